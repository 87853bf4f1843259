/*
 * Details that are too costly or too private to collect for every process. They are fetched after
 * the ranking, for the few suspects that the first findings name, and only add to their summaries.
 */
#pragma once

#include "cmd/triage/ranking.h"

/* Incidents in `ongoing` were followed up when they began; see verdict.h. */
void follow_up(const struct ranking *ranking, const struct index *ongoing, bool may_sample);
