/* What merging saved reports of `triage` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules triage_merge_rules;
