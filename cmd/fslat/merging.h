/* What merging saved reports of `fslat` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules fslat_merge_rules;
