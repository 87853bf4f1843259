/* How a system call is identified, in the kernel and in user space. */
#pragma once

#include <linux/types.h>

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
