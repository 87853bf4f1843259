/*
 * Raises a USDT semaphore as its program or library starts; see cmd/account/semaphores.h. It is an
 * object of its own because a kernel may refuse a program that writes to a process, or log it.
 */
#include "bpf/account/abi.h"
#include "bpf/kernel/types.h"

/* Of the program counter in struct pt_regs, whose layout is part of the ABI. */
#ifdef __TARGET_ARCH_arm64
#define PROGRAM_COUNTER 32
#else
#define PROGRAM_COUNTER 16
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 failures;

SEC("uprobe")
int raise_semaphore(__u64 *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	void *semaphore = (void *)regs[PROGRAM_COUNTER] + START_COOKIE_NUMBER(cookie);
	__u16 wanted = START_COOKIE_VALUE(cookie), value = 0;

	bpf_probe_read_user(&value, sizeof(value), semaphore);
	if (!value && bpf_probe_write_user(semaphore, &wanted, sizeof(wanted)))
		__sync_fetch_and_add(&failures, 1);
	return 0;
}
