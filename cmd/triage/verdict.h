#pragma once

#include "cmd/triage/sources.h"

/* Applies every rule to the sources' reports, and fills `rows` and `findings`. */
void verdict_write(const struct sources *sources, const struct probe *triage,
		   struct report *report);
