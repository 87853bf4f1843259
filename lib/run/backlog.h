/* For --until: the latest reports of a run, held back in bounded memory. */
#pragma once

#include "report/report.h"

/* Set `keep_ns`, and zero the rest. */
struct backlog {
	uint64_t keep_ns;
	VECTOR(struct report *) reports; /* the oldest first; they own their parts */
	size_t size;                     /* in rows and items of lists */
	uint64_t measured_ns;            /* by all reports so far */
	bool was_cut;                    /* the size, and not the time, decided the oldest */
	bool has_dropped_losses;
};

/* Takes all that the report and its parts hold, and drops the reports that have grown too old. */
void backlog_add(struct backlog *backlog, struct report *report);

/* Notes on that report what the dropped ones would have told. */
void backlog_note(const struct backlog *backlog, struct report *report);
void backlog_free(struct backlog *backlog);
