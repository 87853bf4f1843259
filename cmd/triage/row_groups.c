#include "cmd/triage/row_groups.h"

#include <stdlib.h>

void row_groups_add(struct row_groups *groups, uint64_t key, const struct row *row)
{
	struct table *group = index_get(&groups->tables, key);

	if (!group) {
		group = xcalloc(1, sizeof(*group));
		index_put(&groups->tables, key, group);
	}
	VECTOR_ADD(group->rows, (struct row *)row);
}

static void free_group(void *group)
{
	free(((struct table *)group)->rows.items);
	free(group);
}

void row_groups_free(struct row_groups *groups)
{
	index_free(&groups->tables, free_group);
}
