/* The names of system calls, for each ABI that this architecture's kernel runs. */
#pragma once

#include "base/units.h"
#include "bpf/abi/syscall.h"

const char *syscall_abi_name(unsigned int abi);

/* NULL for a number without a name. */
const char *syscall_known_name(struct syscall_id call);

/* The name, or syscall_400. */
struct word syscall_name(struct syscall_id call);
