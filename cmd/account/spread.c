#include "cmd/account/spread.h"

#include <stdlib.h>

#include "bpf/abi/grid.h"
#include "cmd/account/rows.h"

#define BUCKETS_PER_RANGE (GRID_STEPS / 4)

#define PART_COLUMN(part, name)                                            \
	[SPREAD_PARTS + (part)] = { SUM_COLUMN(name "_ns", NULL, UNIT_NS), \
				    .flags = ONLY_IF_SET | NOT_IN_PROM,    \
				    .help = "Their time in the part " name ", if any." }

static const struct column columns[SPREAD_END + 1] = {
	[SPREAD_ACTION] = { KEY_COLUMN("action", "ACTION", UNIT_TEXT),
			    .help = "The name; null if it could not be read, or did not fit in "
				    "--max-rows." },
	[SPREAD_FROM] = { KEY_COLUMN("from_ns", "FROM", UNIT_NS),
			  .help = "The least latency of the range." },
	[SPREAD_TO] = { KEY_COLUMN("to_ns", "BELOW", UNIT_NS),
			.help = "The least latency of the next." },
	[SPREAD_LARGEST] = { KEY_COLUMN("largest_part", "LARGEST PART", UNIT_TEXT),
			     .help = "The part in which each of these actions spent the most "
				     "time." },
	[SPREAD_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT), .flags = NOT_IN_PROM,
			   .help = "Actions." },
	PART_COLUMN(SUBSYSTEM_OTHER, "other"),
	PART_COLUMN(SUBSYSTEM_FILESYSTEM, "filesystem"),
	PART_COLUMN(SUBSYSTEM_BLOCK, "block"),
	PART_COLUMN(SUBSYSTEM_NETWORK, "network"),
	PART_COLUMN(SUBSYSTEM_MEMORY, "memory"),
	PART_COLUMN(SUBSYSTEM_LOCKS, "locks"),
	PART_COLUMN(SUBSYSTEM_SLEEP, "sleep"),
	PART_COLUMN(PART_USER, "user"),
	PART_COLUMN(PART_RUNQ, "runq"),
	PART_COLUMN(PART_THROTTLED, "throttled"),
	PART_COLUMN(PART_PAUSED, "paused"),
	PART_COLUMN(PART_UNACCOUNTED, "unaccounted"),
};

const struct shape account_spread_shape = {
	.name = SPREAD_TABLE,
	.help = "With --by action: the actions of each name, by their range of latency and the "
		"part in which they spent the most time.",
	.columns = columns,
	.sort = "count",
};

struct alike {
	char *action;
	uint32_t first_bucket;
	int largest;
	uint64_t count;
	uint64_t ns[PARTS];
};

void spread_add(struct spread *spread, const char *name, const struct usage *usage,
		uint64_t latency_ns, size_t most_cells)
{
	uint32_t first_bucket = grid_index(latency_ns) / BUCKETS_PER_RANGE * BUCKETS_PER_RANGE;
	uint64_t ns[PARTS];
	int largest = 0;

	for (int part = 0; part < PARTS; part++) {
		ns[part] = usage_part(usage, part);
		largest = ns[part] > ns[largest] ? part : largest;
	}

	uint64_t nameless = hash_word(first_bucket, (uint64_t)largest);
	uint64_t key = name ? hash_text(nameless, name) : nameless;
	struct alike *cell = index_get(&spread->cells, key);

	if (!cell && spread->cells.count >= most_cells) {
		name = NULL;
		key = nameless;
		cell = index_get(&spread->cells, key);
	}
	if (!cell) {
		cell = xcalloc(1, sizeof(*cell));
		cell->action = name ? xstrdup(name) : NULL;
		cell->first_bucket = first_bucket;
		cell->largest = largest;
		index_put(&spread->cells, key, cell);
	}
	cell->count++;
	for (int part = 0; part < PARTS; part++)
		cell->ns[part] += ns[part];
}

void spread_report(const struct spread *spread, struct table *table)
{
	for (size_t i = 0; i < spread->cells.size; i++) {
		const struct alike *cell = spread->cells.slots[i].value;

		if (!cell)
			continue;

		struct row *row = row_new(table->layout);

		row_set_text(row, SPREAD_ACTION, cell->action);
		row_set(row, SPREAD_FROM, grid_low(cell->first_bucket));
		row_set(row, SPREAD_TO, grid_low(cell->first_bucket + BUCKETS_PER_RANGE));
		row_set_text(row, SPREAD_LARGEST, part_name(cell->largest));
		row_set(row, SPREAD_COUNT, cell->count);
		for (int part = 0; part < PARTS; part++)
			if (cell->ns[part])
				row_set(row, SPREAD_PARTS + part, cell->ns[part]);
		table_add(table, row);
	}
}

static void free_cell(void *value)
{
	struct alike *cell = value;

	free(cell->action);
	free(cell);
}

void spread_clear(struct spread *spread)
{
	index_free(&spread->cells, free_cell);
}
