#include "cmd/profile/samples.h"

#include <stdlib.h>

void samples_count(void *context, uint32_t epoch, uint64_t row, uint64_t stack)
{
	struct samples *samples = context;
	struct row_samples *of_row = index_get(&samples->by_row, row);

	if (!of_row)
		index_put(&samples->by_row, row, of_row = xcalloc(1, sizeof(*of_row)));
	of_row->epoch = epoch;

	struct stack_count *count = index_get(&of_row->by_stack, stack);

	if (!count)
		index_put(&of_row->by_stack, stack, count = xcalloc(1, sizeof(*count)));
	count->stack = stack;
	count->samples++;
}

void samples_retire(struct samples *samples, uint32_t epoch)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < samples->by_row.size; i++) {
		struct row_samples *of_row = samples->by_row.slots[i].value;

		if (of_row && of_row->epoch > epoch) {
			index_put(&kept, samples->by_row.slots[i].key, of_row);
		} else if (of_row) {
			index_free(&of_row->by_stack, free);
			free(of_row);
		}
	}
	index_free(&samples->by_row, NULL);
	samples->by_row = kept;
}
