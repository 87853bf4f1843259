/* The parts of a row's wall time. They come from the row alone, so a saved one will do. */
#pragma once

#include "cmd/account/columns.h"

extern const char *const subsystem_names[SUBSYSTEMS];

/* The subsystems come first, each with its CPU and its blocked time. */
enum {
	PART_USER = SUBSYSTEMS,
	PART_RUNQ,
	PART_THROTTLED,
	PART_PAUSED,
	PART_UNACCOUNTED,
	PARTS,
};

const char *part_name(int part);

/* The part's column, if it is not a subsystem. */
int part_column(int part);

/* A number in the item of that name in one of the row's maps, or 0. */
uint64_t row_map_number(const struct row *row, int map, const char *name, int column);

uint64_t part_ns(const struct row *row, int part);

/* The mean of the part for COMPARED_TAIL or COMPARED_MEDIAN. */
double part_mean_ns(const struct row *row, int part, int cohort);

/* "filesystem 37.0ms (newfstatat), user 2.10ms", for one of `count`. The caller frees it. */
char *parts_in_words(const struct row *row, uint64_t count);

/* What sets the tail apart from the median, or NULL. The caller frees it. */
char *tail_in_words(const struct row *row);
