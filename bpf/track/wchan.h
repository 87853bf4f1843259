/* Whether another task sleeps inside a filesystem, for a task iterator. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/abi/wchan.h"

#define KNOWN_WCHANS 64

static char wchan_name[WCHAN_PREFIX_BYTES + 8];

/* Finding a name is slow, and threads sleep in few places. */
static struct known_wchan {
	__u64 address;
	__u64 is_in_filesystem;
} known_wchans[KNOWN_WCHANS];

/* Before Linux 5.13 a program cannot ask for the name, and this is false. */
__noinline int address_is_in_filesystem(__u64 address)
{
	static const char format[] = "%ps";
	__u64 slot = address * 0x9e3779b97f4a7c15ULL >> 32;

	if (!HAS_HELPER(snprintf))
		return false;
	barrier_var(slot);

	struct known_wchan *known = &known_wchans[slot & (KNOWN_WCHANS - 1)];

	if (known->address != address) {
		known->address = address;
		bpf_snprintf(wchan_name, sizeof(wchan_name), format, &known->address,
			     sizeof(address));
		known->is_in_filesystem = wchan_is_in_filesystem(wchan_name);
	}
	return known->is_in_filesystem != 0;
}

static __always_inline bool sleeps_in_filesystem(struct task_struct *task)
{
	static __u64 frame;

	/* The scheduler's own frames are left out, so the first is the wchan. */
	return !task_is_on_cpu(task) && bpf_get_task_stack(task, &frame, sizeof(frame), 0) > 0 &&
	       address_is_in_filesystem(frame);
}
