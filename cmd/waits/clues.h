/* What a sleeping thread's kernel stack tells about its wait. */
#pragma once

#include <pthread.h>

#include "base/index.h"
#include "symbols/kernel_symbols.h"

/* In order of precedence: a write that waits for memory inside the journal waits for memory. */
enum stack_clue {
	CLUE_MEMORY_HIGH,
	CLUE_CGROUP_RECLAIM,
	CLUE_COMPACTION,
	CLUE_RECLAIM,
	CLUE_SWAP_IN,
	CLUE_DIRTY_THROTTLE,
	CLUE_IO_THROTTLE,
	CLUE_THREAD_GROUP_LOCK,
	CLUE_FROZEN,
	CLUE_SERVER,
	CLUE_RWSEM,
	CLUE_MUTEX,
	CLUE_JOURNAL,
	CLUE_WRITEBACK,
	CLUE_BLOCK,
	CLUE_NONE,
};

struct stack_clues {
	const char *wchan; /* NULL without symbols */
	enum stack_clue clue;
};

/* All zero is empty. */
struct known_clues {
	struct kernel_symbols symbols;
	struct index known; /* by a hash of the frames */
	pthread_t reader;
	bool is_reading;
};

/* Reading the kernel's symbols takes a tenth of a second, so this leaves it to a thread. */
void known_clues_prefetch(struct known_clues *names);

/* The frames come innermost first. The result lasts until known_clues_forget(). */
struct stack_clues clues_of(struct known_clues *names, const __u64 *frames, size_t count);

/* Between reports: bounds the memory, and notices modules that were loaded. */
void known_clues_forget(struct known_clues *names);
void known_clues_free(struct known_clues *names);

/* Why the kernel's functions have no names, or NULL if they have. */
const char *known_clues_missing(struct known_clues *names);
