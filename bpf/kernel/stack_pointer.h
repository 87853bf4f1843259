/* Where the kernel's stack of a task ended when it last left a CPU. */
#pragma once

#include "bpf/kernel/types.h"

#if defined(__TARGET_ARCH_x86)
struct task_struct___stack_pointer {
	struct {
		unsigned long sp;
	} KERNEL_TYPE thread;
} KERNEL_TYPE;
#define SAVED_STACK_POINTER thread.sp
#elif defined(__TARGET_ARCH_arm64)
struct task_struct___stack_pointer {
	struct {
		struct {
			unsigned long sp;
		} KERNEL_TYPE cpu_context;
	} KERNEL_TYPE thread;
} KERNEL_TYPE;
#define SAVED_STACK_POINTER thread.cpu_context.sp
#endif

static __always_inline __u64 saved_stack_pointer(struct task_struct *task)
{
	return ((struct task_struct___stack_pointer *)task)->SAVED_STACK_POINTER;
}
