/* Which file each frame of a report's stacks is in, so that it can be named again elsewhere. */
#pragma once

#include "report/report.h"
#include "symbols/stack_names.h"

/* The further table `modules`, with each file's path and build ID. */
extern const struct shape modules_shape;

/* All zero is empty. */
struct stack_modules {
	struct index used; /* of struct module */
};

void stack_modules_add(struct stack_modules *modules, const struct named_stack *stack);

/* Fills the report's table, if it has one, and leaves the set empty. */
void stack_modules_report(struct stack_modules *modules, struct report *report);

/* The frames' modules from the root, as in "app;libc.so.6*2;[kernel]*5". The caller frees it. */
char *named_stack_modules(const struct named_stack *stack);
