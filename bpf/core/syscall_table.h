/*
 * The table of system calls, for hooks. User space fills it before loading, with
 * syscall_table_fill(skel->rodata->syscall_table).
 */
#pragma once

#include "bpf/kernel/syscall_regs.h"

const volatile struct syscall_info syscall_table[SYSCALL_SLOTS];

/* Never NULL: a number outside the table, such as -1, gets the last slot, which is all zeros. */
static __always_inline const volatile struct syscall_info *syscall_info(struct syscall_id call)
{
	__u64 slot = syscall_slot(call);

	return &syscall_table[slot < SYSCALL_SLOTS ? slot : SYSCALL_SLOTS - 1];
}
