/*
 * Tables of findings, in which one incident becomes one row, however many intervals and hosts saw
 * it. A table is of findings if its shape has `identify`. It must have the columns rank, kind,
 * summary, time_lost_ns, symptom_of, next and time.
 */
#pragma once

#include "saved/envelope.h"

/* A merge adds these after the table's own columns. One report alone shows none of them. */
enum incident_column {
	INCIDENT_FIRST_SEEN,
	INCIDENT_LAST_SEEN,
	INCIDENT_HOSTS,
	INCIDENT_REPORTS,
	INCIDENT_SPANS,
	/* The rest is written only for a later merge. */
	INCIDENT_KEY,
	INCIDENT_CAUSE,
	INCIDENT_WORST,
	INCIDENT_WEIGHT,
	INCIDENT_BEST_RANK,
	INCIDENT_COLUMNS,
};

enum {
	SPAN_HOST,
	SPAN_START,
	SPAN_END,
	SPAN_COLUMNS,
};

extern const struct column incident_columns[INCIDENT_COLUMNS];

static inline bool layout_is_of_findings(const struct layout *layout)
{
	return layout->shape && layout->shape->identify;
}

/* The spans of a row of a merge, by host and then by time. */
const struct table *incident_spans(const struct row *incident);

/*
 * Where and when a finding was seen, such as " on db1 and db2 from 10:00:02.0 to 10:00:31.0". It is
 * empty unless the finding was merged from several reports. The caller frees it.
 */
char *incident_whereabouts(const struct row *finding);

/* Takes the findings of one report out of `findings`. False if a sum passed 2^64. */
bool incidents_add(struct table *incidents, struct layout *layout, struct table *findings,
		   const struct envelope *envelope, bool by_host);

/* Ranks the incidents of `reports` reports. `is_resumable` keeps what a later merge needs. */
void incidents_finish(struct table *incidents, struct layout *layout, uint64_t reports,
		      bool is_resumable);
