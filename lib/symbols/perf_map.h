/*
 * The names that a just-in-time compiler gives its code, as "START SIZE NAME" lines that it appends
 * to /tmp/perf-PID.map. An address is used again once its code is dropped, so its name depends on
 * how long the file was when the code ran.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The file as it was at one look. All zero is no file. */
struct perf_map_state {
	uint64_t size;
	uint64_t inode;
	uint64_t modified_ns;
	uint64_t tail_hash;
	uint32_t edition; /* grows whenever the file is written anew, and not appended to */
};

struct perf_map_query {
	uint64_t address;
	/* When the code ran, the size of the file was between these two. */
	uint64_t least_size;
	uint64_t most_size;
	uint64_t key; /* the caller's */

	char *name;        /* NULL if no line tells; the caller frees it */
	bool is_ambiguous; /* lines with different names could each be the right one */
	uint64_t name_hash;
	uint64_t name_at;
	size_t name_length;
};

void perf_map_check(struct perf_map_state *state, int fd);

/*
 * Sorts the queries, and answers them in one pass that keeps no more of the file than their names.
 * Returns false, with no answers, if it could not read the first `size` bytes in reasonable time.
 */
bool perf_map_answer(int fd, uint64_t size, struct perf_map_query *queries, size_t count);
