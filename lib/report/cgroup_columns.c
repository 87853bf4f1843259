#include "report/cgroup_columns.h"

#include "system/cgroup_name.h"

void row_set_cgroup(struct row *row, const char *path)
{
	if (!path)
		return;
	row_set_text(row, COL_CGROUP, path);
	if (row->layout->is_shown[COL_SYSTEMD_UNIT])
		row_take_text(row, COL_SYSTEMD_UNIT, cgroup_unit(path));
	/* Only these take a runtime's files. A container brings its pod along. */
	if (!row->layout->is_shown[COL_POD])
		return;

	struct cgroup_name name = cgroup_name_of(path);

	row_set_text(row, COL_POD_NAMESPACE, name.namespace);
	row_set_text(row, COL_POD, name.pod);
	row_set_text(row, COL_CONTAINER, name.container);
	row_set_text(row, COL_CONTAINER_ID, name.container_id);
	cgroup_name_free(&name);
}

uint64_t cgroup_row_key(const struct layout *layout, const char *path)
{
	struct row *row = row_new(layout);
	uint64_t key = 0;

	row_set_cgroup(row, path);
	for (int column = COL_CGROUP; column <= COL_CONTAINER_ID; column++)
		key = hash_text(hash_word(key, (uint64_t)column),
				row_has(row, column) ? row_text(row, column) : "");
	row_free(row);
	return key;
}
