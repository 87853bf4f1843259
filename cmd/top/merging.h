/* What merging saved reports of `top` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules top_merge_rules;
