#include "cmd/account/parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/account/views.h"
#include "base/units.h"

const char *const subsystem_names[SUBSYSTEMS] = {
	[SUBSYSTEM_OTHER] = "other",   [SUBSYSTEM_FILESYSTEM] = "filesystem",
	[SUBSYSTEM_BLOCK] = "block",   [SUBSYSTEM_NETWORK] = "network",
	[SUBSYSTEM_MEMORY] = "memory", [SUBSYSTEM_LOCKS] = "locks",
	[SUBSYSTEM_SLEEP] = "sleep",
};

#define MOST_PARTS_IN_WORDS 4
#define LEAST_PERCENT_IN_WORDS 2

static const struct part {
	const char *where;
	const char *name;
	int column;
} parts[PARTS] = {
	[SUBSYSTEM_OTHER] = { .where = "in other kernel work" },
	[SUBSYSTEM_FILESYSTEM] = { .where = "in filesystem calls" },
	[SUBSYSTEM_BLOCK] = { .where = "on block I/O" },
	[SUBSYSTEM_NETWORK] = { .where = "in network calls" },
	[SUBSYSTEM_MEMORY] = { .where = "in memory management" },
	[SUBSYSTEM_LOCKS] = { .where = "on locks" },
	[SUBSYSTEM_SLEEP] = { .where = "asleep" },
	[PART_USER] = { "in user code", "user", COL_USER },
	[PART_RUNQ] = { "waiting for a CPU", "runq", COL_RUNQ },
	[PART_THROTTLED] = { "throttled by a CPU quota", "throttled", COL_THROTTLED },
	[PART_PAUSED] = { "in pauses", "paused", COL_PAUSED },
	[PART_UNACCOUNTED] = { "unaccounted for", "unaccounted", COL_UNACCOUNTED },
};

const char *part_name(int part)
{
	return part < SUBSYSTEMS ? subsystem_names[part] : parts[part].name;
}

int part_column(int part)
{
	return parts[part].column;
}

static bool has_text(const struct row *row, int column, const char *text)
{
	return row_has(row, column) && strcmp(row_text(row, column), text) == 0;
}

uint64_t row_map_number(const struct row *row, int map, const char *name, int column)
{
	const struct table *items = row_has(row, map) ? row->values[map].table : NULL;

	for (size_t i = 0; items && i < items->rows.count; i++)
		if (has_text(items->rows.items[i], 0, name))
			return row_number(items->rows.items[i], column);
	return 0;
}

uint64_t part_ns(const struct row *row, int part)
{
	if (part >= SUBSYSTEMS)
		return row_number(row, part_column(part));
	return row_map_number(row, COL_SUBSYSTEMS, part_name(part), SPLIT_CPU) +
	       row_map_number(row, COL_SUBSYSTEMS, part_name(part), SPLIT_BLOCKED);
}

static double mean(const struct row *row, uint64_t sum, int cohort)
{
	uint64_t count =
		row_number(row, cohort == COMPARED_TAIL ? COL_TAIL_COUNT : COL_MEDIAN_COUNT);

	return count ? (double)sum / (double)count : 0;
}

double part_mean_ns(const struct row *row, int part, int cohort)
{
	return mean(row, row_map_number(row, COL_TAIL_PARTS, part_name(part), cohort), cohort);
}

typedef double call_weight(const struct row *row, const struct row *call);

static double whole_time(const struct row *row, const struct row *call)
{
	(void)row;
	return (double)row_number(call, CALLED_TIME);
}

static double excess_in_tail(const struct row *row, const struct row *call)
{
	return mean(row, row_number(call, CALLED_TAIL), COMPARED_TAIL) -
	       mean(row, row_number(call, CALLED_MEDIAN), COMPARED_MEDIAN);
}

/* The call that explains at least half of `ns`, or NULL. */
static const char *main_call(const struct row *row, int part, double ns, call_weight *weigh)
{
	const struct table *calls = row_has(row, COL_CALLS) ? row->values[COL_CALLS].table : NULL;
	const char *name = NULL;
	double heaviest = ns / 2;

	for (size_t i = 0; calls && part < SUBSYSTEMS && i < calls->rows.count; i++) {
		const struct row *call = calls->rows.items[i];
		/* It is calls to a filesystem that wait for its disk. */
		bool is_of_part =
			has_text(call, CALLED_SUBSYSTEM, part_name(part)) ||
			(part == SUBSYSTEM_BLOCK &&
			 has_text(call, CALLED_SUBSYSTEM, part_name(SUBSYSTEM_FILESYSTEM)));

		if (is_of_part && weigh(row, call) >= heaviest) {
			heaviest = weigh(row, call);
			name = row_text(call, CALLED_SYSCALL);
		}
	}
	return name;
}

static int largest(const double values[PARTS])
{
	int found = 0;

	for (int part = 1; part < PARTS; part++)
		if (values[part] > values[found])
			found = part;
	return found;
}

char *parts_in_words(const struct row *row, uint64_t count)
{
	double ns[PARTS], least = (double)row_number(row, COL_WALL) * LEAST_PERCENT_IN_WORDS / 100;
	char *words;
	size_t size;
	FILE *out = memory_stream(&words, &size);

	for (int part = 0; part < PARTS; part++)
		ns[part] = (double)part_ns(row, part);
	for (int shown = 0; count && shown < MOST_PARTS_IN_WORDS; shown++) {
		int part = largest(ns);

		if (ns[part] <= least)
			break;

		const char *call = main_call(row, part, ns[part], whole_time);

		fprintf(out, "%s%s %s", shown ? ", " : "", part_name(part),
			show_ns(part_ns(row, part) / count).text);
		if (call)
			fprintf(out, " (%s)", call);
		ns[part] = 0;
	}
	memory_stream_close(out);
	return words;
}

char *tail_in_words(const struct row *row)
{
	uint64_t count = row_number(row, COL_COUNT), in_tail = row_number(row, COL_TAIL_COUNT);
	double excess[PARTS];

	for (int part = 0; part < PARTS; part++)
		excess[part] = part_mean_ns(row, part, COMPARED_TAIL) -
			       part_mean_ns(row, part, COMPARED_MEDIAN);

	int part = largest(excess);

	if (excess[part] < 1 || excess[part] >= (double)INT64_MAX || in_tail >= count)
		return NULL;

	const char *call = main_call(row, part, excess[part], excess_in_tail);
	/* Rounding up makes the tail of a few actions more than a hundredth. */
	char *who = count >= 100 && in_tail * 50 <= count ? xstrdup("1% spend")
		    : in_tail == 1 ? xasprintf("of %" PRIu64 " spends", count)
				   : xasprintf("%" PRIu64 " of %" PRIu64 " spend", in_tail, count);
	char *words = xasprintf("the slowest %s %s more %s%s%s", who,
				show_ns((uint64_t)excess[part]).text, parts[part].where,
				call ? ", mostly " : "", call ? call : "");

	free(who);
	return words;
}

void account_summarize_tail(struct row *row)
{
	if (!row->layout->is_shown[COL_TAIL_SUMMARY])
		return;

	char *words = tail_in_words(row);

	row_unset(row, COL_TAIL_SUMMARY);
	row_set_text(row, COL_TAIL_SUMMARY, words);
	free(words);
}
