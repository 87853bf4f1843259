#include "report/column.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/abi/abi.h"
#include "base/memory.h"

const struct column shared_columns[COL_OWN] = {
	[COL_TIME] = { .name = "time",
		       .header = "TIME",
		       .help = "When the event ended, in UTC; text shows local time.",
		       .role = ROLE_LABEL,
		       .unit = UNIT_TIME,
		       .in = IN_EVENTS },
	[COL_PID] = { .name = "pid",
		      .header = "PID",
		      .help = "The process, in the caller's pid namespace; null outside it.",
		      .role = ROLE_KEY,
		      .unit = UNIT_ID,
		      .by = BY_PROCESS | BY_THREAD },
	[COL_TID] = { .name = "tid",
		      .header = "TID",
		      .help = "The thread.",
		      .role = ROLE_KEY,
		      .unit = UNIT_ID,
		      .by = BY_THREAD },
	[COL_COMM] = { .name = "comm",
		       .header = "COMM",
		       .help = "The latest name of the process or thread. With --by comm, the "
			       "thread's name at the time of the event.",
		       .role = ROLE_LABEL,
		       .unit = UNIT_TEXT,
		       .by = BY_PROCESS | BY_THREAD | BY_COMM },
	[COL_STARTED] = { .name = "started_ns",
			  .help = "When the process started, since boot. It tells apart two that "
				  "had the same pid.",
			  .role = ROLE_KEY,
			  .unit = UNIT_NS,
			  .by = BY_PROCESS | BY_THREAD },
	[COL_CGROUP] = { .name = "cgroup",
			 .header = "CGROUP",
			 .help = "The v2 cgroup or, where that is the root, the cgroup of the v1 "
				 "cpu controller.",
			 .role = ROLE_KEY,
			 .unit = UNIT_TEXT,
			 .by = BY_CGROUP },
	[COL_SYSTEMD_UNIT] = { KEY_COLUMN("unit", "UNIT", UNIT_TEXT), .by = BY_UNIT,
			       .help = "The innermost unit of systemd in the cgroup's path, or "
				       "null." },
	[COL_POD_NAMESPACE] = { KEY_COLUMN("namespace", "NAMESPACE", UNIT_TEXT),
				.by = BY_POD | BY_CONTAINER,
				.help = "The pod's namespace, or null." },
	[COL_POD] = { KEY_COLUMN("pod", "POD", UNIT_TEXT), .by = BY_POD | BY_CONTAINER,
		      .help = "The pod, or its uid if no file gives its name; null outside pods." },
	[COL_CONTAINER] = { KEY_COLUMN("container", "CONTAINER", UNIT_TEXT), .by = BY_CONTAINER,
			    .help = "The container, or the start of its ID if no file gives its "
				    "name; null outside containers." },
	[COL_CONTAINER_ID] = { KEY_COLUMN("container_id", NULL, UNIT_TEXT), .by = BY_CONTAINER,
			       .help = "The container's whole ID, or null." },
	[COL_CPU] = { .name = "cpu",
		      .header = "CPU",
		      .help = "The CPU.",
		      .role = ROLE_KEY,
		      .unit = UNIT_ID,
		      .by = BY_CPU },
	[COL_AGE] = { .name = "age_ns",
		      .header = "AGE",
		      .help = "How long it has lasted, at least.",
		      .role = ROLE_GAUGE,
		      .unit = UNIT_NS,
		      .in = IN_FLIGHT },
	[COL_FINISHED] = { .name = "finished",
			   .header = "FINISHED",
			   .help = "Whether it ended within the window, having begun before it.",
			   .role = ROLE_LABEL,
			   .unit = UNIT_BOOL,
			   .in = IN_FLIGHT },
	[COL_IDLE] = { .name = "idle",
		       .help = "Present, and true, for a wait for work rather than work.",
		       .role = ROLE_KEY,
		       .unit = UNIT_BOOL,
		       .in = IN_FLIGHT,
		       .flags = ONLY_IF_SET },
	[COL_OTHER] = { .name = "other",
			.help = "Present, and true, on the one row for all that did not fit in "
				"--max-rows. Its keys are null.",
			.role = ROLE_KEY,
			.unit = UNIT_BOOL,
			.in = IN_ROWS,
			.flags = ONLY_IF_SET },
};

static struct layout *layout_new(const struct column *columns, int first)
{
	struct layout *layout = xcalloc(1, sizeof(*layout));

	for (layout->count = first; columns[layout->count].name;)
		layout->count++;
	assert(layout->count <= MAX_COLUMNS);
	layout->columns = xcalloc((size_t)layout->count, sizeof(*layout->columns));
	layout->items = xcalloc((size_t)layout->count, sizeof(struct layout *));
	for (int i = 0; i < layout->count; i++) {
		layout->columns[i] = i < first ? shared_columns[i] : columns[i];
		if (layout->columns[i].items)
			layout->items[i] = layout_of_shape(layout->columns[i].items);
	}
	return layout;
}

void layout_show(struct layout *layout, int column)
{
	layout->shown[layout->shown_count++] = column;
	layout->is_shown[column] = true;
}

struct layout *layout_of_shape(const struct shape *shape)
{
	struct layout *layout = layout_new(shape->columns, 0);

	layout->name = shape->name;
	layout->title = shape->title;
	layout->shape = shape;
	for (int i = 0; i < layout->count; i++)
		layout_show(layout, i);
	layout->other_column = layout_find(layout, shared_columns[COL_OTHER].name);
	return layout;
}

static void show_if_carried(struct layout *layout, int number, unsigned int table, unsigned int by)
{
	struct column *column = &layout->columns[number];
	unsigned int in = column->in ? column->in : column_names_row(column) ? IN_ALL : IN_ROWS;
	/* A single event has every key of the command's own, whatever the rows are. */
	bool needs_key = column->by && (table == IN_ROWS || number < COL_OWN);

	if (!(in & table) || (needs_key && !(column->by & by)))
		return;
	if (table != IN_ROWS && column->role == ROLE_DIST)
		column->role = ROLE_GAUGE;
	layout_show(layout, number);
}

struct layout *layout_standard(const struct column *own, unsigned int table, unsigned int by)
{
	struct layout *layout = layout_new(own, COL_OWN);

	layout->name = table == IN_ROWS ? "rows" : table == IN_EVENTS ? "events" : "in_flight";
	layout->other_column = table == IN_ROWS ? COL_OTHER : -1;
	if (table != IN_ROWS)
		by |= BY_THREAD;
	else if (by & BY_COMM)
		layout->columns[COL_COMM].role = ROLE_KEY;
	for (int i = 0; i < COL_AGE; i++)
		show_if_carried(layout, i, table, by);
	for (int i = COL_OWN; i < layout->count; i++)
		if (column_names_row(&layout->columns[i]))
			show_if_carried(layout, i, table, by);
	show_if_carried(layout, COL_AGE, table, by);
	for (int i = COL_OWN; i < layout->count; i++)
		if (!column_names_row(&layout->columns[i]))
			show_if_carried(layout, i, table, by);
	for (int i = COL_AGE + 1; i < COL_OWN; i++)
		show_if_carried(layout, i, table, by);
	return layout;
}

void layout_free(struct layout *layout)
{
	if (!layout)
		return;
	for (int i = 0; i < layout->count; i++)
		layout_free(layout->items[i]);
	free(layout->items);
	free(layout->columns);
	free(layout);
}

int layout_find(const struct layout *layout, const char *name)
{
	for (int i = 0; i < layout->shown_count; i++)
		if (strcmp(layout->columns[layout->shown[i]].name, name) == 0)
			return layout->shown[i];
	return -1;
}

int layout_first(const struct layout *layout, enum role role)
{
	for (int i = 0; i < layout->shown_count; i++)
		if (layout->columns[layout->shown[i]].role == role)
			return layout->shown[i];
	return -1;
}

void layout_keep_from_text(struct layout *layout, const char *const *names)
{
	for (; *names; names++)
		if (layout_find(layout, *names) >= 0)
			layout->columns[layout_find(layout, *names)].header = NULL;
}

bool column_is_whole_list(const struct column *column)
{
	if (column->role != ROLE_LIST || !column->items)
		return false;
	if (column->rule != GAUGE_USUAL || column->flags & IS_OBJECT)
		return true;
	for (const struct column *item = column->items->columns; item->name; item++)
		if (item->role == ROLE_KEY)
			return false;
	return true;
}

enum gauge_rule column_rule(const struct column *column)
{
	if (column->rule != GAUGE_USUAL)
		return column->rule;
	if (column->role == ROLE_GAUGE)
		return unit_is_real(column->unit) ? GAUGE_RATE : GAUGE_LATEST;
	return column_is_whole_list(column) ? GAUGE_MAX : GAUGE_USUAL;
}

struct word show_number(uint64_t number, enum unit unit)
{
	switch (unit) {
	case UNIT_NS:
		return show_ns(number);
	case UNIT_BYTES:
		return show_bytes(number);
	case UNIT_TIME:
		return show_time_of_day(number, 3);
	case UNIT_BOOL:
		return number ? (struct word){ "yes" } : (struct word){ "no" };
	default:
		return show_count(number);
	}
}

struct word show_in_column(uint64_t number, const struct column *column)
{
	struct word word;

	if (!(column->flags & IS_SIGNED) || (int64_t)number >= 0)
		return show_number(number, column->unit);
	snprintf(word.text, sizeof(word.text), "-%.38s", show_number(-number, column->unit).text);
	return word;
}
