/* All that touches a module's files. Each step is a job, because they may lie on a dead mount. */
#pragma once

#include <sys/stat.h>

#include "bpf/abi/call_stack.h"
#include "symbols/elf_symbols.h"
#include "system/worker.h"

enum module_step {
	STEP_NONE,
	STEP_OPEN, /* the file or the perf map, while its process can still lead to it */
	STEP_READ,
	STEP_READ_DEBUG_FILE,
	STEP_READ_PERF_MAP,
	STEP_CLOSE,
};

struct module_job {
	struct io_job job;
	struct module_record record;
	int fd; /* of a file until it is read; of a perf map for as long as the module lives */
	struct stat map_status; /* of the perf map, when it was read */

	/* What a reading step found, for the caller to take. For a debug file, set the build id. */
	struct elf_symbols elf;
	bool has_read;
};

void module_job_start(struct module_job *job, enum module_step step);
