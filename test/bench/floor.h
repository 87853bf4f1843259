/* The floor: hooks that read the clock, if the command must, and only count that they ran. */
#pragma once

#include <linux/types.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 hits;

#define FLOOR(tracepoint, clock_reads, events) \
	SEC("tp_btf/" #tracepoint)             \
	int on_##tracepoint(void *ctx)         \
	{                                      \
		if (clock_reads)               \
			bpf_ktime_get_ns();    \
		if (events)                    \
			hits++;                \
		return 0;                      \
	}
