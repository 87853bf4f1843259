/* Turns a ranked diagnosis into the rows, findings and leads of triage's report. */
#pragma once

#include "cmd/triage/ranking.h"

/*
 * `ongoing` carries the start of each incident from one report to the next. It begins empty, and
 * is freed with index_free(ongoing, free).
 */
void verdict_write(const struct diagnosis *diagnosis, const struct ranking *ranking,
		   const struct probe *triage, struct index *ongoing, struct report *report);
