/* The files and generated code that user stacks pass through, each with its symbols. */
#pragma once

#include "symbols/module_job.h"

struct module {
	struct module_record record; /* the latest; its path ends with a NUL */
	char *name;                  /* libc.so.6, [vdso], [jit] */
	char *unnamed;               /* what a frame without a symbol is called */
	bool was_found;
	struct elf_symbols elf; /* of generated code, only the table is used */

	enum module_step step; /* what it waits for; in a report, what did not finish in time */
	struct module_job *job;
	unsigned int tries;
	uint64_t map_checked_at;
	uint64_t used_at;
};

/* All zero is empty. */
struct modules {
	struct index by_id;
	VECTOR(struct module *) unfinished; /* those that have a step */
	VECTOR(struct module *) started;    /* those whose step has gone to a worker */
	size_t unread;
	struct patience patience;
	uint64_t now; /* of the last modules_read() */
};

/* Renews the time that the calls below may spend waiting on files. A report gets more. */
void modules_begin(struct modules *modules, bool is_for_report);

/*
 * Takes a record of `size` bytes, and opens its file while that can still be done. Returns false
 * if it is worth trying again through the next process that uses the file.
 */
bool modules_add(struct modules *modules, const struct module_record *record, size_t size);

/* Reads the symbols of the files that were opened, and closes them. */
void modules_read(struct modules *modules);

/* NULL if its record never came. Marks it as used, and brings a perf map up to date. */
struct module *modules_use(struct modules *modules, uint64_t id);

/* NULL without a symbol. The name lasts until the next modules_read(). */
const char *module_function_at(struct module *module, uint64_t offset);

/* Drops those that have long been out of use, so that an endless run stays flat. */
void modules_retire(struct modules *modules);
void modules_free(struct modules *modules);
