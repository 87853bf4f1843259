/* Reading a system call from the registers saved at kernel entry, for each ABI. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/abi/syscall.h"

#define MAX_ERRNO 4095

static __always_inline bool is_error(long result)
{
	return (unsigned long)result >= (unsigned long)-MAX_ERRNO;
}

/* The call's place in a table. The caller must check that it is below SYSCALL_SLOTS. */
static __always_inline __u64 syscall_slot(struct syscall_id call)
{
	__u64 slot = (__u32)call.number < SYSCALL_NUMBERS
			     ? (__u64)call.abi * SYSCALL_NUMBERS + (__u32)call.number
			     : SYSCALL_SLOTS;

	/* The barrier keeps the caller's check, which the verifier must see. */
	barrier_var(slot);
	return slot;
}

#if defined(__TARGET_ARCH_x86)

#define TS_COMPAT 0x2
#define X32_BIT 0x40000000

struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, bp, r8, r9, r10, orig_ax, ip, sp;
} KERNEL_TYPE;

#define PROGRAM_COUNTER ip

static __always_inline int regs_number(struct pt_regs *regs, bool typed)
{
	return READ_IF_TYPED(typed, regs, orig_ax);
}

/* The flag is per call: a 64-bit program can make 32-bit calls too. */
static __always_inline bool is_compat_call(struct task_struct *task)
{
	return READ(task, thread_info.status) & TS_COMPAT;
}

static __always_inline struct syscall_id syscall_id_of(struct task_struct *task, int number)
{
	if (__builtin_expect(is_compat_call(task), 0))
		return (struct syscall_id){ number, ABI_COMPAT };
	if (__builtin_expect(number >= X32_BIT, 0))
		return (struct syscall_id){ number - X32_BIT, ABI_X32 };
	return (struct syscall_id){ number, ABI_NATIVE };
}

static __always_inline __u64 regs_argument(struct pt_regs *regs, __u32 abi, __u32 index)
{
	if (abi == ABI_COMPAT)
		return (__u32)(index == 0   ? regs->bx
			       : index == 1 ? regs->cx
			       : index == 2 ? regs->dx
			       : index == 3 ? regs->si
					    : regs->di);
	return index == 0   ? regs->di
	       : index == 1 ? regs->si
	       : index == 2 ? regs->dx
	       : index == 3 ? regs->r10
			    : regs->r8;
}

/* Entry stores -ENOSYS as the result, and interrupts store no call number. */
static __always_inline bool regs_are_in_call(struct pt_regs *regs, struct task_struct *task)
{
	return regs_number(regs, false) >= 0 && (long)BPF_CORE_READ(regs, ax) == -ENOSYS;
}

#elif defined(__TARGET_ARCH_arm64)

#define TIF_32BIT (1UL << 22)

struct pt_regs {
	__u64 regs[31];
	__u64 orig_x0;
	int syscallno;
	__u64 pc;
	__u64 sp;
} KERNEL_TYPE;

#define PROGRAM_COUNTER pc

static __always_inline int regs_number(struct pt_regs *regs, bool typed)
{
	return READ_IF_TYPED(typed, regs, syscallno);
}

static __always_inline bool is_compat_call(struct task_struct *task)
{
	return READ(task, thread_info.flags) & TIF_32BIT;
}

static __always_inline struct syscall_id syscall_id_of(struct task_struct *task, int number)
{
	return (struct syscall_id){ number, is_compat_call(task) ? ABI_COMPAT : ABI_NATIVE };
}

static __always_inline __u64 regs_argument(struct pt_regs *regs, __u32 abi, __u32 index)
{
	__u64 value = index == 0   ? regs->orig_x0
		      : index == 1 ? regs->regs[1]
		      : index == 2 ? regs->regs[2]
		      : index == 3 ? regs->regs[3]
				   : regs->regs[4];

	return abi == ABI_COMPAT ? (__u32)value : value;
}

/* The number stays until the next entry to the kernel, so only a sleeper's can be trusted. */
static __always_inline bool regs_are_in_call(struct pt_regs *regs, struct task_struct *task)
{
	return regs_number(regs, false) >= 0 && task_run_state(task) != TASK_RUNNING;
}

#endif

#define KERNEL_STACK_SIZE 16384

/* Read the result with BPF_CORE_READ. */
static __always_inline struct pt_regs *task_regs(struct task_struct *task)
{
	if (HAS_HELPER(task_pt_regs))
		return (struct pt_regs *)bpf_task_pt_regs(task);
	return BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE - bpf_core_type_size(struct pt_regs);
}

/* For a task iterator. The kernel's threads carry a copy of another task's registers. */
static __always_inline bool task_is_in_call(struct task_struct *task, struct pt_regs *regs)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) &&
	       regs_are_in_call(regs, task);
}
