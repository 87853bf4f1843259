#include "cmd/top/limits.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cmd/top/tables.h"
#include "system/cgroup_name.h"
#include "system/file.h"

static const char *const resource_names[RESOURCES] = {
	"files", "tasks", "memory", "space", "inodes", "ports", "conntrack", "io", "dirty",
};

static struct row *row_of_limit(const struct layout *layout, const struct limit *limit,
				double used_pct)
{
	struct row *row = row_new(layout);

	row_set_text(row, LIMIT_RESOURCE, resource_names[limit->resource]);
	row_set_text(row, LIMIT_OBJECT, limit->object);
	row_set_text(row, LIMIT_SETTING, limit->setting);
	row_set_text(row, LIMIT_CGROUP, limit->cgroup);
	if (limit->cgroup)
		row_take_text(row, LIMIT_NAME, cgroup_title(limit->cgroup));
	row_set_text(row, LIMIT_DEVICE, limit->device);
	row_set_text(row, LIMIT_UNIT, limit->unit ? limit->unit : "count");
	row_set_real(row, LIMIT_USED_PCT, used_pct);
	row_set(row, LIMIT_USED, limit->used);
	row_set(row, LIMIT_LIMIT, limit->limit);
	if (limit->namespace)
		row_set(row, LIMIT_NAMESPACE, limit->namespace);
	if (limit->refusals.is_known)
		row_set(row, LIMIT_REFUSALS, limit->refusals.value);
	if (!limit->holder)
		return row;
	row_set(row, LIMIT_PID, limit->holder->pid);
	row_set_text(row, LIMIT_COMM, limit->holder->comm);
	if (limit->holder_used.is_known)
		row_set(row, LIMIT_HOLDER_USED, limit->holder_used.value);
	return row;
}

struct row *limits_add(struct limits *limits, const struct limit *limit)
{
	/* A limit of 0 that nothing has run into is a setting, and no shortage. */
	if (!limit->limit && !limit->refusals.value)
		return NULL;

	double used_pct = limit->limit ? 100 * (double)limit->used / (double)limit->limit : 100;
	struct row **fullest = &limits->fullest[limit->resource];
	bool is_notable = used_pct >= LISTED_FROM_PCT || limit->refusals.value;

	if (!is_notable && *fullest && used_pct <= row_real(*fullest, LIMIT_USED_PCT))
		return NULL;

	struct row *row = row_of_limit(limits->table->layout, limit, used_pct);

	if (is_notable) {
		table_append(limits->table, row);
	} else {
		row_free(*fullest);
		*fullest = row;
	}
	return row;
}

struct amount limits_growth(struct limits *limits, uint64_t key, uint64_t count, bool is_new)
{
	/* An index cannot hold 0, so it has each count plus one. */
	uint64_t stored = (uintptr_t)index_get(&limits->counters[1], key);
	uint64_t before = stored ? stored - 1 : 0;

	index_put(&limits->counters[0], key, (void *)(uintptr_t)(count + 1));
	if (!stored && !is_new)
		return (struct amount){ 0 };
	/* Some can be reset. */
	return KNOWN(count >= before ? count - before : count);
}

bool limits_concern(const struct limits *limits, const struct process *process)
{
	return !limits->has_target || process->is_wanted;
}

void limits_note(struct limits *limits, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	VECTOR_ADD(limits->notes, xvasprintf(format, arguments));
	va_end(arguments);
}

struct word device_name(unsigned int major, unsigned int minor)
{
	char link[512];
	struct word name;

	if (file_read_link(link, sizeof(link), "/sys/dev/block/%u:%u", major, minor) > 0)
		snprintf(name.text, sizeof(name.text), "%.39s", basename(link));
	else
		snprintf(name.text, sizeof(name.text), "%u:%u", major, minor);
	return name;
}

static void begin_reading(struct limits *limits, const struct layout *layout,
			  const struct processes *processes)
{
	uint64_t now = monotonic_ns();

	table_free(limits->table);
	limits->table = table_new(layout);
	strings_free(&limits->notes);
	index_free(&limits->counters[1], NULL);
	limits->counters[1] = limits->counters[0];
	limits->counters[0] = (struct index){ 0 };
	limits->processes = processes;
	limits->span_ns = now - limits->read_at;
	limits->read_at = now;
}

static bool has_fuller(const struct table *table, const struct row *like)
{
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (strcmp(row_text(row, LIMIT_RESOURCE), row_text(like, LIMIT_RESOURCE)) == 0 &&
		    row_real(row, LIMIT_USED_PCT) >= row_real(like, LIMIT_USED_PCT))
			return true;
	}
	return false;
}

static void end_reading(struct limits *limits)
{
	for (int i = 0; i < RESOURCES; i++) {
		if (limits->fullest[i] && !has_fuller(limits->table, limits->fullest[i]))
			table_append(limits->table, limits->fullest[i]);
		else
			row_free(limits->fullest[i]);
		limits->fullest[i] = NULL;
	}
	for (size_t i = 0; i < limits->processes->living.count; i++)
		memset(limits->processes->living.items[i]->io_bytes, 0,
		       sizeof(limits->processes->living.items[i]->io_bytes));
	limits->open_file_count = 0;
}

void limits_begin(struct limits *limits, const struct layout *layout,
		  const struct processes *processes)
{
	begin_reading(limits, layout, processes);
	cgroup_limits_read(limits);
	conntrack_limits_read(limits);
	end_reading(limits);
}

void limits_read(struct limits *limits, const struct processes *processes,
		 const struct bytes *open_files)
{
	begin_reading(limits, limits->table->layout, processes);
	limits->open_files = (const void *)open_files->items;
	limits->open_file_count = open_files->count / sizeof(struct open_file);
	cgroup_limits_read(limits);
	conntrack_limits_read(limits);
	process_limits_read(limits);
	machine_limits_read(limits);
	port_limits_read(limits);
	space_limits_read(limits);
	end_reading(limits);
}

void limits_report(struct limits *limits, struct report *report)
{
	static const int counts[] = { LIMIT_REFUSALS, LIMIT_REFAULTED };
	struct table *table = report_table(report, limits_shape.name);

	for (size_t i = 0; i < limits->table->rows.count; i++) {
		struct row *row = limits->table->rows.items[i];

		/* Two limits with the same keys must not add up. */
		if (!table_find(table, row))
			table_add(table, row_copy(row));
		for (size_t c = 0; c < COUNT_OF(counts); c++)
			if (row_has(row, counts[c]))
				row_set(row, counts[c], 0);
	}
	for (size_t i = 0; i < limits->notes.count; i++)
		report_note(report, "%s", limits->notes.items[i]);
}

void limits_free(struct limits *limits)
{
	table_free(limits->table);
	strings_free(&limits->notes);
	index_free(&limits->counters[0], NULL);
	index_free(&limits->counters[1], NULL);
	cgroup_tree_free(&limits->cgroups);
	space_free(limits->space);
}
