/* What each system call is and does. bpf/abi/syscall.h describes the fields. */
#pragma once

#include <stdbool.h>

#include "bpf/abi/syscall.h"

/* These return zeros for a call that the table does not describe. The name may be NULL. */
struct syscall_info syscall_info(struct syscall_id call);
struct syscall_info syscall_info_by_name(const char *name);

/* Fills a table for hooks, such as the `syscall_table` of bpf/core/syscall_table.h. */
void syscall_table_fill(struct syscall_info table[SYSCALL_SLOTS]);

/* As error_ends_idle_wait(), by a name such as "EAGAIN". */
bool errno_name_ends_idle_wait(const char *name);
