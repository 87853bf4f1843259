#include "cmd/account/work.h"

#include <stdlib.h>
#include <string.h>

static const char *name_at(struct work_names *names, uint64_t address)
{
	char *name = index_get(&names->by_address, address);

	if (!name) {
		kernel_symbols_update(&names->symbols);

		const char *found = kernel_function_at(&names->symbols, address);

		name = xstrdup(found ? found : "");
		index_put(&names->by_address, address, name);
	}
	names->lacks_name |= !*name;
	return *name ? name : NULL;
}

struct work_time work_time_of(struct work_names *names, const struct work_record *record)
{
	uint64_t queued = record->head.time, started = record->started;

	/* The clocks of two CPUs can differ by a little. */
	return (struct work_time){ .function = name_at(names, record->function),
				   .count = 1,
				   .run_ns = record->ended > started ? record->ended - started : 0,
				   .wait_ns = started > queued ? started - queued : 0 };
}

struct owner owner_of_work(const struct work_record *record)
{
	struct thread_record reading = { .head = record->head,
					 .thread = record->thread,
					 .tid = record->tid };

	memcpy(reading.comm, record->comm, COMM_SIZE);
	return owner_of_reading(&reading);
}

void work_names_report(struct work_names *names, struct report *report)
{
	if (names->lacks_name && names->symbols.why_none)
		report_note(report, "work functions have no names: %s", names->symbols.why_none);
	names->lacks_name = false;
}

void work_names_free(struct work_names *names)
{
	kernel_symbols_free(&names->symbols);
	index_free(&names->by_address, free);
}
