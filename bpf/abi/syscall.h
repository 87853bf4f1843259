/* How a system call is identified, in the kernel and in user space. */
#pragma once

#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>

enum {
	ABI_NATIVE,
	ABI_COMPAT, /* i386, or 32-bit Arm */
	ABI_X32,
	ABI_COUNT,
};

/* Higher numbers are counted too; they only have no entry in tables. */
#define SYSCALL_NUMBERS 1024

struct syscall_id {
	__s32 number;
	__u32 abi;
};

/* The kernel's own errors for a call that a signal interrupted. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

/* Whether an idle wait ends with this error as a matter of course: no work came, or a signal did.
 */
static inline bool error_ends_idle_wait(__u32 error)
{
	return error == EAGAIN || error == ETIMEDOUT || error == ECHILD || error == ENOMSG ||
	       error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK);
}
