/* The files and generated code that user stacks pass through, with their tables and names. */
#pragma once

#include "symbols/module_job.h"

enum module_kind {
	MODULE_FILE,
	MODULE_GENERATED, /* all the code of one process that is in no file */
	MODULE_VDSO,
};

struct module {
	uint64_t id;
	enum module_kind kind;
	char *name;                  /* libc.so.6, [vdso], [jit] */
	char *unnamed;               /* what a frame is called whose function is unknown */
	struct module_source source; /* the latest */

	bool has_code; /* the file was found, and `code` was read */
	struct elf_code code;
	struct elf_symbols symbols;
	struct index offset_names; /* of functions without a symbol, by address */
	struct jit_names jit;

	enum module_step step; /* what it waits for; in a report, what did not finish in time */
	struct module_job *job;
	bool has_started; /* the step has gone to a worker */
	bool is_overdue;  /* and a wait for it has run out */
	unsigned int tries;
	uint64_t tried_process;
	uint64_t used_in; /* the number of a report */
	uint64_t used_at;
};

/* All zero is empty. */
struct modules {
	bool is_hurried; /* a report waits no longer for files than a tick does */
	struct index by_id;
	VECTOR(struct module *) unfinished; /* those that have a step */
	VECTOR(struct module *) generated;
	struct patience patience;
	bool is_for_report;
	uint64_t now;    /* of the last modules_begin() */
	uint64_t report; /* the number of the next */
};

/* Renews the time that the calls below may spend waiting on files. A report gets more. */
void modules_begin(struct modules *modules, bool is_for_report);

/* Takes a record of `size` bytes. The file is opened only once a stack passes through it. */
void modules_add(struct modules *modules, const struct module_record *record, size_t size);

/* NULL if its record never came. Marks it as used. */
struct module *modules_use(struct modules *modules, uint64_t id);

/* The same for a mapping's file, whose code it reads if need be, through that process. */
struct module *modules_use_file(struct modules *modules, const struct code_mapping *mapping,
				const struct process_description *process);
struct module *modules_use_vdso(struct modules *modules, bool is_32_bit);

/* Also looks at the process's perf map, unless that was done after `wall_time`. */
struct module *modules_use_generated(struct modules *modules,
				     const struct process_description *process, uint64_t wall_time);

/* Goes on reading symbols and perf maps: in the background or, for a report, to the end. */
void modules_read(struct modules *modules);

/*
 * The function at an offset in a file or the vDSO. Without a symbol it returns [FILE+0xOFFSET] or
 * [FILE], and sets `*lacks_symbol`. The name lasts until the next modules_begin().
 */
const char *module_function_at(struct module *module, uint64_t offset, bool *lacks_symbol);

/* After a report: drops those that have long been out of use, so that an endless run stays flat. */
void modules_retire(struct modules *modules);
void modules_free(struct modules *modules);
