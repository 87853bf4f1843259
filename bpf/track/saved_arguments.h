/* The arguments of the system call that another task is in, for a task iterator. */
#pragma once

#include "bpf/kernel/syscall_regs.h"

/* As regs_argument(), for the first five, and for registers from task_regs(). */
static __always_inline __u64 saved_argument(struct pt_regs *regs, __u32 abi, __u32 index)
{
#if defined(__TARGET_ARCH_x86)
	if (index == 4)
		return abi == ABI_COMPAT ? (__u32)BPF_CORE_READ(regs, di) : BPF_CORE_READ(regs, r8);
	if (index == 3)
		return abi == ABI_COMPAT ? (__u32)BPF_CORE_READ(regs, si)
					 : BPF_CORE_READ(regs, r10);

	__u64 value = index == 2 ? BPF_CORE_READ(regs, dx)
		      : abi == ABI_COMPAT
			      ? (index ? BPF_CORE_READ(regs, cx) : BPF_CORE_READ(regs, bx))
		      : index ? BPF_CORE_READ(regs, si)
			      : BPF_CORE_READ(regs, di);
#elif defined(__TARGET_ARCH_arm64)
	__u64 value = index == 4   ? BPF_CORE_READ(regs, regs[4])
		      : index == 3 ? BPF_CORE_READ(regs, regs[3])
		      : index == 2 ? BPF_CORE_READ(regs, regs[2])
		      : index      ? BPF_CORE_READ(regs, regs[1])
				   : BPF_CORE_READ(regs, orig_x0);
#endif

	return abi == ABI_COMPAT ? (__u32)value : value;
}
