/*
 * The one grid of histogram buckets, for the kernel and user space alike: width 1 below 32, then
 * 16 buckets per power of two. Saved reports depend on it, so it never changes.
 */
#pragma once

#include <linux/types.h>

#define GRID_STEPS 16
#define GRID_TOP_BIT 48 /* 78 hours, or 256 TiB */
#define GRID_LAST ((GRID_TOP_BIT - 3) * GRID_STEPS)

#define GRID_TABLE_BITS 12
#define GRID_POWER(bit) [1 << (bit)...(2 << (bit)) - 1] = (bit)

/* BPF cannot count leading zeros. One look here serves for any value of 16 bits. */
static const __u8 grid_log2[1 << GRID_TABLE_BITS] = {
	GRID_POWER(1), GRID_POWER(2), GRID_POWER(3), GRID_POWER(4),  GRID_POWER(5),  GRID_POWER(6),
	GRID_POWER(7), GRID_POWER(8), GRID_POWER(9), GRID_POWER(10), GRID_POWER(11),
};

static inline __attribute__((always_inline)) __u32 grid_index(__u64 value)
{
	__u64 shift = 0, top = value >> 4;

	if (top >> GRID_TABLE_BITS) {
		if (value >> GRID_TOP_BIT)
			return GRID_LAST;
		shift = top >> 2 * GRID_TABLE_BITS ? 2 * GRID_TABLE_BITS : 0;
		shift += top >> shift >> GRID_TABLE_BITS ? GRID_TABLE_BITS : 0;
		top >>= shift;
	}
#ifdef __bpf__
	__asm__ volatile("" : "+r"(top)); /* keeps the mask below, which the verifier needs */
#endif
	shift += grid_log2[top % sizeof(grid_log2)];
	return (__u32)(shift * GRID_STEPS + (value >> shift));
}

static inline __u64 grid_low(__u32 index)
{
	if (index < 2 * GRID_STEPS)
		return index;
	return (__u64)(GRID_STEPS + index % GRID_STEPS) << (index / GRID_STEPS - 1);
}
