#include "cmd/top/status_bar.h"

#include "cmd/top/columns.h"
#include "cmd/top/troubles.h"

#define BUSY_CPU_PCT 90
#define FULL_MEMORY_PCT 90
#define HIGH_PRESSURE_PCT 10

static double share(const struct row *total, int column)
{
	return row_has(total, column) ? row_real(total, column) : 0;
}

static const char *busiest_name(const struct table *rows)
{
	static const int names[] = { COL_COMM, COL_CONTAINER, COL_POD, COL_SYSTEMD_UNIT,
				     COL_CGROUP };
	const struct row *busiest = NULL;

	for (size_t i = 0; i < rows->rows.count; i++)
		if (row_number(rows->rows.items[i], COL_CPU_NS) >
		    (busiest ? row_number(busiest, COL_CPU_NS) : 0))
			busiest = rows->rows.items[i];
	for (size_t i = 0; busiest && i < COUNT_OF(names); i++)
		if (row_has(busiest, names[i]))
			return row_text(busiest, names[i]);
	return NULL;
}

static struct word percent(bool is_known, double value)
{
	struct word word = { "-" };

	if (is_known)
		snprintf(word.text, sizeof(word.text), "%.0f%%", value);
	return word;
}

void top_summarize(const struct report *report, struct status_line *line)
{
	const struct row *total = report->total;
	double memory = share(total, COL_MEMORY_TOTAL), cpu_pct = share(total, COL_BUSY);
	bool has_memory = memory > 0 && row_has(total, COL_MEMORY_AVAILABLE);
	double memory_pct =
		has_memory ? 100 - 100 * share(total, COL_MEMORY_AVAILABLE) / memory : 0;
	const char *name = busiest_name(report->rows);

	line->text =
		xasprintf("cpu %s mem %s%s%s", percent(row_has(total, COL_BUSY), cpu_pct).text,
			  percent(has_memory, memory_pct).text, name ? " " : "", name ? name : "");
	line->percentage = (int)(cpu_pct + 0.5);
	line->health = troubles_health(report);
	if (line->health == HEALTH_NORMAL &&
	    (cpu_pct >= BUSY_CPU_PCT || memory_pct >= FULL_MEMORY_PCT ||
	     share(total, COL_MEMORY_PRESSURE) >= HIGH_PRESSURE_PCT ||
	     share(total, COL_IO_PRESSURE) >= HIGH_PRESSURE_PCT))
		line->health = HEALTH_WARNING;
}
