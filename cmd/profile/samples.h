/* How the samples of each of the kernel's rows, which are by task, divide among stacks. */
#pragma once

#include "base/index.h"
#include "base/memory.h"

struct stack_count {
	uint64_t stack;
	uint64_t samples;
};

struct row_samples {
	uint32_t epoch;
	struct index by_stack; /* of struct stack_count */
};

/* All zero is empty. */
struct samples {
	struct index by_row; /* of struct row_samples */
};

/* For struct call_stacks, whose context is a struct samples. */
void samples_count(void *context, uint32_t epoch, uint64_t row, uint64_t stack);

/* Forgets the rows up to that epoch. */
void samples_retire(struct samples *samples, uint32_t epoch);
