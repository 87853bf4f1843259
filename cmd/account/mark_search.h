/* All that touches a file that may have marks. Each step is a job: it may lie on a dead mount. */
#pragma once

#include "cmd/account/uprobes.h"
#include "system/worker.h"

#define MOST_STALLED_SEARCHES 16

enum search_step {
	LIST_MAPPED,  /* the files that `pid` runs code from */
	LIST_PROGRAM, /* the program that the word in `file.path` names, if it names one */
	LIST_NAMED,   /* `file.path` itself */
	READ_MARKS,
	ATTACH_MARKS,
};

struct candidate {
	char *path;
	char *name;       /* for messages */
	bool is_guessed;  /* the libraries that it needs are candidates too */
	uint64_t device;  /* as /proc/PID/maps gives it; 0 if it was not found there */
	uint64_t inode;   /* a file with probes keeps this, */
	uint64_t version; /* but a rebuild may take over the inode of one without */
};

struct mark_search {
	struct io_job job;
	enum search_step step;
	pid_t pid;
	struct candidate file; /* LIST_MAPPED keeps `device` at the one that it is looking at */
	uint64_t stalled_devices[MOST_STALLED_SEARCHES]; /* their files are only named */

	int cause; /* 0 or an errno; ENOEXEC for what is not a regular file */
	VECTOR(struct candidate) found;
	struct strings left_out;
	size_t unreadable;
	int fd; /* open from READ_MARKS to ATTACH_MARKS, if there are marks */
	struct elf_marks marks;
	struct uprobes *uprobes; /* for ATTACH_MARKS; nobody else may add to them meanwhile */
};

void mark_search_start(struct mark_search *search, enum search_step step);
void mark_search_free(struct mark_search *search);
