/* What merging saved reports of `profile` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules profile_merge_rules;
