/* From the records of workqueue items to their times, under the names of their functions. */
#pragma once

#include "cmd/account/rows.h"
#include "report/report.h"
#include "symbols/kernel_symbols.h"

/* All zero is empty. */
struct work_names {
	struct kernel_symbols symbols;
	struct index by_address;
	bool lacks_name; /* since the last report */
};

/* The function's name lasts until work_names_free(). */
struct work_time work_time_of(struct work_names *names, const struct work_record *record);
struct owner owner_of_work(const struct work_record *record);

void work_names_report(struct work_names *names, struct report *report);
void work_names_free(struct work_names *names);
