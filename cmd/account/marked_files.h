/* Finding the programs and libraries that have marks. */
#pragma once

#include <sys/types.h>

#include "cmd/account/mark_search.h"
#include "base/index.h"
#include "report/report.h"

struct read_result {
	int cause;
	bool has_marks;
};

/* All zero is empty. */
struct marked_files {
	struct uprobes uprobes;
	struct index seen;
	VECTOR(struct mark_search *) stalled;
	bool has_stalled; /* ever */
	struct read_result last_read;
	size_t attached;
	bool is_late;         /* the window is open, so a file's marks may have fired already */
	size_t unsearched;    /* processes and files that were gone or closed to us */
	struct strings notes; /* for the next report */
	struct error failure; /* the first, if its status is set */
};

/* A file that the user named, which must have marks. */
int marked_files_add(struct marked_files *files, const char *path, struct error *error);

/* Before PROGRAM starts: the programs that its words name, and the libraries that they need. */
void marked_files_guess(struct marked_files *files, char *const *arguments);

/* All that a process has mapped. */
void marked_files_search(struct marked_files *files, pid_t pid);

/* Goes on with the searches whose files had stalled and have now answered. */
void marked_files_resume(struct marked_files *files);

void marked_files_report(struct marked_files *files, struct report *report);
void marked_files_free(struct marked_files *files);
