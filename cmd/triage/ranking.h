#pragma once

#include "cmd/triage/inquiry.h"

/*
 * Merges what the checks added, drops what is under the thresholds, and returns the rest in order.
 * The caller frees the array; the findings stay the inquiry's.
 */
struct findings rank_findings(const struct inquiry *inquiry);
