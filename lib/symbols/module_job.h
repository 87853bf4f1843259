/* All that touches a module's files. Each step is a job, because they may lie on a dead mount. */
#pragma once

#include "symbols/elf_symbols.h"
#include "symbols/jit_names.h"
#include "symbols/module_files.h"
#include "system/worker.h"

enum module_step {
	STEP_NONE,
	STEP_READ_CODE, /* opens the file, while its process can still lead to it */
	STEP_READ_SYMBOLS,
	STEP_READ_DEBUG_FILE,
	STEP_CHECK_PERF_MAP,
	STEP_READ_PERF_MAP,
	STEP_CLOSE,
};

struct module_job {
	struct io_job job;
	struct module_source source;
	int fd; /* of a file until its symbols are read; of a perf map while the module lives */

	/* What a step found, for the caller to take. For a debug file, set `symbols.link` first. */
	struct elf_code code;
	struct elf_symbols symbols;
	struct perf_map_state map;
	uint64_t map_checked_at; /* by the wall clock */
	struct perf_map_queries queries;
	bool has_read;
};

void module_job_start(struct module_job *job, enum module_step step);
