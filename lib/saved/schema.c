#include "saved/schema.h"

#include <assert.h>
#include <string.h>

#include "saved/incidents.h"

#define EVERY_KEY (~0U)
#define MARK .unit = UNIT_NS, .flags = ONLY_IF_SET

static const struct column added_columns[ADDED_COLUMNS] = {
	[ADDED_HOST] = { .name = "host",
			 .header = "HOST",
			 .help = "The machine.",
			 .role = ROLE_KEY,
			 .unit = UNIT_TEXT },
	[ADDED_STAMP] = { .name = "level_age_ns", .role = ROLE_LABEL, MARK },
	[ADDED_NAMED] = { .name = "name_age_ns", .role = ROLE_LABEL, MARK },
	[ADDED_WEIGHT] = { .name = "mean_over_ns", .role = ROLE_SUM, MARK },
	[ADDED_LEVELS] = { .name = "host_levels", .role = ROLE_LABEL, MARK },
	[ADDED_PARTS] = { .name = "parts", .role = ROLE_SUM, .unit = UNIT_COUNT },
};

static void append_columns(struct layout *layout, const struct column *columns, size_t more)
{
	size_t old = (size_t)layout->count, count = old + more, room = old;

	assert(count <= MAX_COLUMNS);
	layout->columns = vector_reserve(layout->columns, &room, count, sizeof(struct column));
	room = old;
	layout->items = vector_reserve(layout->items, &room, count, sizeof(struct layout *));
	for (size_t i = 0; i < more; i++) {
		layout->columns[old + i] = columns[i];
		layout->items[old + i] =
			columns[i].items ? layout_of_shape(columns[i].items) : NULL;
	}
	layout->count = (int)count;
}

static void add_columns(struct layout *layout)
{
	for (int i = 0; i < layout->count; i++)
		if (layout->columns[i].role == ROLE_LIST)
			add_columns(layout->items[i]);
	append_columns(layout, added_columns, ADDED_COLUMNS);
	memmove(layout->shown + 1, layout->shown, (size_t)layout->shown_count++ * sizeof(int));
	layout->shown[0] = added_column(layout, ADDED_HOST);
	/* The marks can be read and set, and no format sees them until they are listed. */
	for (enum added_column column = ADDED_HOST; column <= ADDED_WEIGHT; column++)
		layout->is_shown[added_column(layout, column)] = true;
}

void schema_add_levels(struct schema *schema, column_set levels)
{
	static const struct shape by_host = { .sort = "host" };
	struct layout *layout = schema->layout, *items = xcalloc(1, sizeof(*items));
	int number = added_column(layout, ADDED_LEVELS);

	*items = *layout;
	items->shape = &by_host;
	items->items = xcalloc((size_t)layout->count, sizeof(struct layout *));
	items->columns = xcalloc((size_t)layout->count, sizeof(struct column));
	for (int i = 0; i < layout->count; i++) {
		items->columns[i] = layout->columns[i];
		items->columns[i].flags |= ONLY_IF_SET;
		if (column_is_nested(&items->columns[i]))
			items->columns[i] = added_columns[ADDED_PARTS];
	}
	layout_hide(items, ~(levels | bit_of(added_column(layout, ADDED_HOST))));
	layout->items[number] = items;
	layout->columns[number].role = ROLE_LIST;
	layout->is_shown[number] = true;
}

void layout_show_marks(struct layout *layout)
{
	for (int i = 0; i < layout->count; i++)
		if (layout->columns[i].role == ROLE_LIST)
			layout_show_marks(layout->items[i]);
	for (enum added_column column = ADDED_STAMP; column <= ADDED_LEVELS; column++) {
		struct column *mark = &layout->columns[added_column(layout, column)];

		/* JSON writes no labels in a total. */
		mark->role = mark->role == ROLE_LABEL ? ROLE_GAUGE : mark->role;
		layout->shown[layout->shown_count++] = added_column(layout, column);
	}
}

struct schema schema_standard(const struct command *command, unsigned int table)
{
	/* A command without these keys may have a column of its own that is called "unit". */
	unsigned int by = (EVERY_KEY & ~BY_CGROUP_NAME) | command_keys(command);
	struct layout *layout = layout_standard(command->columns, table, by);

	layout->columns[COL_COMM].role = ROLE_LABEL;
	add_columns(layout);
	return (struct schema){ .layout = layout, .table = table };
}

struct schema schema_of_shape(const struct shape *shape)
{
	struct layout *layout = layout_of_shape(shape);

	if (shape->identify) {
		append_columns(layout, incident_columns, INCIDENT_COLUMNS);
		for (int i = layout->count - INCIDENT_COLUMNS; i < layout->count; i++)
			layout_show(layout, i);
	}
	add_columns(layout);
	return (struct schema){ .layout = layout };
}

static column_set key_columns(const struct layout *layout, unsigned int by, unsigned int without)
{
	column_set columns = 0;

	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (column->by & by && column_names_row(column) && !(column->flags & without))
			columns |= bit_of(layout->shown[i]);
	}
	return columns;
}

column_set schema_key_columns(const struct schema *schema, unsigned int by)
{
	return key_columns(schema->layout, by, TEXT_ONLY);
}

unsigned int schema_possible_by(const struct schema *schema, column_set members)
{
	unsigned int by = 0;

	for (unsigned int bit = 1; bit; bit <<= 1) {
		column_set needed = key_columns(schema->layout, bit, TEXT_ONLY | ONLY_IF_SET);

		if (needed && !(needed & ~members))
			by |= bit;
	}
	return by;
}

unsigned int schema_least_by(const struct schema *schema, unsigned int by)
{
	column_set columns = schema_key_columns(schema, by);

	for (unsigned int bit = 1; bit; bit <<= 1)
		if (by & bit && schema_key_columns(schema, by & ~bit) == columns)
			by &= ~bit;
	return by;
}

bool layout_has_pids(const struct layout *layout)
{
	return layout_find(layout, "pid") >= 0 || layout_find(layout, "tid") >= 0;
}

void layout_hide(struct layout *layout, column_set columns)
{
	int kept = 0;

	for (int i = 0; i < layout->shown_count; i++)
		if (columns & bit_of(layout->shown[i]))
			layout->is_shown[layout->shown[i]] = false;
		else
			layout->shown[kept++] = layout->shown[i];
	layout->shown_count = kept;
}

static void narrow_lists(struct layout *layout, bool has_many_hosts)
{
	for (int i = 0; i < added_column(layout, ADDED_HOST); i++) {
		struct layout *items = layout->items[i];

		if (layout->columns[i].role != ROLE_LIST)
			continue;
		if (!has_many_hosts || !layout_has_pids(items))
			layout_hide(items, bit_of(added_column(items, ADDED_HOST)));
		narrow_lists(items, has_many_hosts);
	}
}

static bool is_left_out(const struct schema *schema, int number, unsigned int by)
{
	const struct column *column = &schema->layout->columns[number];

	if (!column->by || !schema->table)
		return false;
	if (schema->table == IN_ROWS)
		return !(column->by & by) &&
		       (column_names_row(column) || !(schema->present & bit_of(number)));
	return number < COL_OWN && !(schema->present & bit_of(number)) &&
	       !(column->by & (schema->present ? BY_THREAD : by | BY_THREAD));
}

/* A merge fills these in, whether or not its reports had them. */
static bool is_of_incident(const struct layout *layout, int column)
{
	return layout_is_of_findings(layout) &&
	       column >= added_column(layout, ADDED_HOST) - INCIDENT_COLUMNS;
}

void schema_narrow(struct schema *schema, unsigned int by, bool with_host, bool has_many_hosts)
{
	struct layout *layout = schema->layout;
	int host = added_column(layout, ADDED_HOST);
	column_set hidden = with_host ? 0 : bit_of(host);

	for (int i = 0; i < host; i++) {
		struct column *column = &layout->columns[i];

		if (is_left_out(schema, i, by))
			hidden |= bit_of(i);
		if (column->flags & TEXT_ONLY)
			continue;
		if (schema->absent & bit_of(i) && !is_of_incident(layout, i))
			column->flags |= ONLY_IF_SET;
		/* Text has no room for columns that would hold only dashes. */
		if (schema->table == IN_ROWS && schema->present &&
		    !((column_names_row(column) ? schema->present : schema->valued) & bit_of(i)) &&
		    !(column_names_row(column) && column->by)) {
			column->header = NULL;
			memset(column->statistics, 0, sizeof(column->statistics));
		}
	}
	layout_hide(layout, hidden);
	narrow_lists(layout, has_many_hosts);
}
