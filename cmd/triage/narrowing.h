#pragma once

#include "cmd/triage/diagnosis.h"

/*
 * After the verdict: takes the rows of other processes out of what watched more than the target,
 * so that the saved reports are those that the commands would give for that target.
 */
void narrow_to_target(const struct diagnosis *diagnosis, const struct sources *sources,
		      struct report *triage);
