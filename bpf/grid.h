/*
 * The one grid of histogram buckets, for the kernel and user space alike: width 1 below 32, then
 * 16 buckets per power of two. Saved reports depend on it, so it never changes.
 */
#pragma once

#include <linux/types.h>

#define GRID_STEPS 16
#define GRID_TOP_BIT 48 /* 78 hours, or 256 TiB */
#define GRID_LAST ((GRID_TOP_BIT - 3) * GRID_STEPS)

#define GRID_REPEAT_4(n) n, n, n, n
#define GRID_REPEAT_16(n) GRID_REPEAT_4(n), GRID_REPEAT_4(n), GRID_REPEAT_4(n), GRID_REPEAT_4(n)
#define GRID_REPEAT_64(n) GRID_REPEAT_16(n), GRID_REPEAT_16(n), GRID_REPEAT_16(n), GRID_REPEAT_16(n)

/* BPF cannot count leading zeros. */
static const __u8 grid_log2[256] = {
	0,
	0,
	1,
	1,
	GRID_REPEAT_4(2),
	GRID_REPEAT_4(3),
	GRID_REPEAT_4(3),
	GRID_REPEAT_16(4),
	GRID_REPEAT_16(5),
	GRID_REPEAT_16(5),
	GRID_REPEAT_64(6),
	GRID_REPEAT_64(7),
	GRID_REPEAT_64(7),
};

static inline __attribute__((always_inline)) __u32 grid_index(__u64 value)
{
	__u64 shift = 0, top = value >> 4;

	if (top >> 8) {
		if (value >> GRID_TOP_BIT)
			return GRID_LAST;
		/* No branches here: each would double the paths that the verifier walks. */
		shift = (0xffffffffULL - top) >> 63 << 5;
		shift += (0xffffULL - (top >> shift)) >> 63 << 4;
		shift += (0xffULL - (top >> shift)) >> 63 << 3;
		top >>= shift;
	}
#ifdef __bpf__
	__asm__ volatile("" : "+r"(top)); /* keeps the mask below, which the verifier needs */
#endif
	shift += grid_log2[top & 0xff];
	return (__u32)(shift * GRID_STEPS + (value >> shift));
}

static inline __u64 grid_low(__u32 index)
{
	if (index < 2 * GRID_STEPS)
		return index;
	return (__u64)(GRID_STEPS + index % GRID_STEPS) << (index / GRID_STEPS - 1);
}
