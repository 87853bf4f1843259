#include "cmd/triage/rule.h"

/* The build writes one RULE(name) for each file in cmd/triage/rules. */
#define RULE(name) extern const struct rule name##_rule;
#include "rules.inc"
#undef RULE

const struct rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "rules.inc"
#undef RULE
};

const size_t rule_count = COUNT_OF(rules);
