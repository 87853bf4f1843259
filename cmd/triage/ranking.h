/* From the rules' candidates to the findings and leads of a report. */
#pragma once

#include "cmd/triage/diagnosis.h"

/* The diagnosis owns the findings, and the caller frees both lists' items. */
struct ranking {
	struct findings findings; /* the most serious first, and each symptom after its cause */
	struct findings leads;
};

struct ranking rank_findings(const struct diagnosis *diagnosis);
