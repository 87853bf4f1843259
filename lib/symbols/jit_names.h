/*
 * The names of one process's generated code. Each frame becomes a question, which notes the size of
 * the perf map at its time. Questions are answered in batches, since each batch reads the whole
 * map.
 */
#pragma once

#include "base/index.h"
#include "base/memory.h"
#include "symbols/perf_map.h"

enum jit_runtime {
	JIT_OTHER,
	JIT_JAVA,
	JIT_NODE,
};

struct perf_map_queries {
	struct perf_map_query *items;
	size_t count;
	size_t capacity;
};

/* All zero is empty. Times are by the wall clock, as the file's are. */
struct jit_names {
	enum jit_runtime runtime;
	struct index questions;
	struct perf_map_state map;
	uint64_t checked_at;
	struct perf_map_state earlier_map;
	uint64_t earlier_checked_at;
	bool has_news; /* a question, or lines for the open ones, since the last batch */
	uint64_t answered_at;
	bool was_unreadable;
};

/* Takes the state of the map, from a look that began at `time`. */
void jit_names_note_map(struct jit_names *names, const struct perf_map_state *map, uint64_t time);

/* Returns the key of the question for code that ran at `time`, which must precede the last look. */
uint64_t jit_names_ask(struct jit_names *names, uint64_t address, uint64_t time, uint64_t report);

/* Whether a batch would cost so little that it need not wait for the report. */
bool jit_names_are_cheap(const struct jit_names *names, uint64_t now);

/* The first fills an empty list with the open questions, and the second takes it back answered. */
void jit_names_begin_batch(struct jit_names *names, struct perf_map_queries *batch, uint64_t now);
void jit_names_end_batch(struct jit_names *names, struct perf_map_queries *batch, bool was_read);

/* The name, or NULL. `report` is the number of the report that uses it. */
const char *jit_names_answer(struct jit_names *names, uint64_t key, uint64_t report,
			     bool *is_ambiguous);

/* Drops the questions that no report has used since `oldest_report`. */
void jit_names_retire(struct jit_names *names, uint64_t oldest_report);
void jit_names_free(struct jit_names *names);
