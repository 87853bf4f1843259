/* Rows grouped by a key, so that a rule that looks from each row to others stays linear. */
#pragma once

#include "report/table.h"

/* All zero is empty. The rows stay their report's. */
struct row_groups {
	struct index tables;
};

void row_groups_add(struct row_groups *groups, uint64_t key, const struct row *row);
void row_groups_free(struct row_groups *groups);

/* For FOR_EACH_ROW. NULL if no row has that key. */
static inline const struct table *row_group(const struct row_groups *groups, uint64_t key)
{
	return index_get(&groups->tables, key);
}
