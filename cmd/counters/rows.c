#include "cmd/counters/rows.h"

#include <stdlib.h>
#include <string.h>

#define NARROWEST_SPARKLINE 8
#define WIDEST_SPARKLINE 32
#define FIGURES_WIDTH 38 /* TOTAL, MEAN, P99, MAX and MAX_AT, with their gaps */
#define P50_WIDTH 6

enum {
	COL_NAME = COL_OWN,
	COL_DEVICE,
	COL_UNIT,
	COL_RANK,
	COL_TOTAL,
	COL_MEAN,
	COL_P50,
	COL_P90,
	COL_P99,
	COL_MAX,
	COL_MAX_AT,
	COL_SAMPLES,
	COL_BURSTS,
	COL_BUCKETS,
	COL_SPARKLINE,
	COL_END,
};

enum {
	BURST_NAME,
	BURST_DEVICE,
	BURST_UNIT,
	BURST_START,
	BURST_DURATION,
	BURST_PEAK,
	BURST_USUAL,
	BURST_END,
};

enum {
	LIST_NAME,
	LIST_UNIT,
	LIST_STATUS,
	LIST_DESCRIPTION,
	LIST_REASON,
	LIST_END,
};

enum unit unit_of_kind(enum counter_kind kind, bool of_total)
{
	switch (kind) {
	case KIND_BYTES:
	case KIND_SIZE:
		return UNIT_BYTES;
	case KIND_TIME:
		return of_total ? UNIT_NS : UNIT_PERCENT;
	default:
		return UNIT_COUNT;
	}
}

static enum counter_kind kind_in(const struct row *row)
{
	const char *unit = row_text(row, layout_find(row->layout, "unit"));

	for (int kind = 0; unit && kind < KINDS; kind++)
		if (strcmp(unit, kind_units[kind]) == 0)
			return (enum counter_kind)kind;
	return KIND_EVENTS;
}

static enum unit unit_of_total(const struct row *row)
{
	return unit_of_kind(kind_in(row), true);
}

static enum unit unit_of_sample(const struct row *row)
{
	return unit_of_kind(kind_in(row), false);
}

#define TEXT(how) .role = (how), .unit = UNIT_TEXT
#define FIGURE .role = ROLE_GAUGE, .unit = UNIT_REAL, .unit_in = unit_of_sample

const struct column counter_columns[COL_END + 1] = {
	[COL_NAME] = { .name = "name", .header = "NAME", TEXT(ROLE_KEY), .help = "The counter." },
	[COL_DEVICE] = { .name = "device",
			 .header = "DEVICE",
			 TEXT(ROLE_KEY),
			 .by = BY_DEVICE,
			 .help = "The CPU, disk or interface; null for the machine or the "
				 "target." },
	[COL_UNIT] = { .name = "unit",
		       TEXT(ROLE_LABEL),
		       .flags = NOT_IN_PROM,
		       .help = "Of all figures but the total: events/s, bytes/s or percent for "
			       "what "
			       "grows, count or bytes for a level, or ratio." },
	[COL_RANK] = { .name = "rank",
		       .role = ROLE_LABEL,
		       .unit = UNIT_ID,
		       .flags = TEXT_ONLY,
		       .help = "The default order: as --list has them, but in text the main "
			       "counters "
			       "that moved come first." },
	[COL_TOTAL] = { .name = "total",
			.header = "TOTAL",
			.role = ROLE_SUM,
			.unit = UNIT_COUNT,
			.unit_in = unit_of_total,
			.help = "What it grew by: events, bytes or, for a percentage, time over "
				"all "
				"its CPUs (ns in JSON and CSV). A level or a ratio has none." },
	[COL_MEAN] = { .name = "mean",
		       .header = "MEAN",
		       FIGURE,
		       .rule = GAUGE_MEAN,
		       .help = "The mean over the report." },
	[COL_P50] = { .name = "p50",
		      .header = "P50",
		      FIGURE,
		      .rule = GAUGE_NONE,
		      .help = "The median of the report's samples." },
	[COL_P90] = { .name = "p90",
		      FIGURE,
		      .rule = GAUGE_NONE,
		      .help = "The 90th percentile of the report's samples." },
	[COL_P99] = { .name = "p99",
		      .header = "P99",
		      FIGURE,
		      .rule = GAUGE_NONE,
		      .help = "The 99th percentile of the report's samples." },
	[COL_MAX] = { .name = "max",
		      .header = "MAX",
		      FIGURE,
		      .rule = GAUGE_MAX,
		      .help = "The report's highest sample." },
	[COL_MAX_AT] = { .name = "max_at",
			 .header = "MAX_AT",
			 .role = ROLE_GAUGE,
			 .unit = UNIT_TIME,
			 .rule = GAUGE_WITH_MAX,
			 .help = "When the highest sample began." },
	[COL_SAMPLES] = { .name = "samples",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Samples taken." },
	[COL_BURSTS] = { .name = "bursts",
			 .role = ROLE_SUM,
			 .unit = UNIT_COUNT,
			 .help = "Bursts that ended." },
	[COL_BUCKETS] = { .name = "buckets",
			  .role = ROLE_DIST,
			  .unit = UNIT_COUNT,
			  .flags = BUCKETS_ONLY | NOT_IN_PROM,
			  .help = "The samples as [low, high, count], in whole units." },
	[COL_SPARKLINE] = { .name = "sparkline",
			    TEXT(ROLE_GAUGE),
			    .flags = TEXT_ONLY,
			    .help = "On a terminal: the peaks over time, from zero to the highest, "
				    "or to 100%." },
};

static const struct column burst_columns[BURST_END + 1] = {
	[BURST_NAME] = { .name = "name",
			 .header = "NAME",
			 TEXT(ROLE_LABEL),
			 .help = "The counter." },
	[BURST_DEVICE] = { .name = "device",
			   .header = "DEVICE",
			   TEXT(ROLE_LABEL),
			   .help = "Its device, or null." },
	[BURST_UNIT] = { .name = "unit",
			 TEXT(ROLE_LABEL),
			 .help = "Of the peak and the usual level." },
	[BURST_START] = { .name = "start",
			  .header = "START",
			  .role = ROLE_LABEL,
			  .unit = UNIT_TIME,
			  .help = "When it began, to within a sample." },
	[BURST_DURATION] = { .name = "duration_ns",
			     .header = "LENGTH",
			     .role = ROLE_GAUGE,
			     .unit = UNIT_NS,
			     .help = "How long it lasted. One that is shorter than a sample reads "
				     "as long as the sample." },
	[BURST_PEAK] = { .name = "peak", .header = "PEAK", FIGURE, .help = "Its highest sample." },
	[BURST_USUAL] = { .name = "usual",
			  .header = "USUAL",
			  FIGURE,
			  .help = "The median of the samples around it." },
};

const struct shape burst_shape = {
	.name = "bursts",
	.title = "Bursts",
	.help = "Stretches well above a counter's usual level, in the report in which they ended. "
		"A row lists its 64 highest at most.",
	.columns = burst_columns,
};

static const struct column list_columns[LIST_END + 1] = {
	[LIST_NAME] = { .name = "name", .header = "NAME", TEXT(ROLE_KEY), .help = "The counter." },
	[LIST_UNIT] = { .name = "unit",
			.header = "UNIT",
			TEXT(ROLE_LABEL),
			.help = "Of its samples." },
	[LIST_STATUS] = { .name = "status",
			  .header = "STATUS",
			  TEXT(ROLE_LABEL),
			  .help = "default, optional (it needs -e) or unavailable." },
	[LIST_DESCRIPTION] = { .name = "description",
			       .header = "DESCRIPTION",
			       TEXT(ROLE_LABEL),
			       .help = "What it counts." },
	[LIST_REASON] = { .name = "reason", TEXT(ROLE_LABEL), .help = "Why it is unavailable." },
};

const struct shape counter_list_shape = { .name = "rows", .columns = list_columns };

struct listed_burst {
	const struct burst *burst;
	const struct series *series;
	const char *device;
	size_t place; /* among those of its row, highest first */
	uint64_t rank;
};

struct filling {
	const struct probe *probe;
	const struct sampler *sampler;
	size_t sparkline_width;
	struct report *report;
	struct table *burst_table;
	VECTOR(struct listed_burst) bursts;
};

static size_t wider(size_t width, const char *text)
{
	return strlen(text) > width ? strlen(text) : width;
}

size_t rows_fit_sparkline(struct probe *probe, const struct sampler *sampler)
{
	struct column *columns = probe->layouts[0]->columns;
	size_t names = strlen("NAME"), devices = strlen("DEVICE");

	if (!probe->terminal_width)
		return 0;
	for (size_t s = 0; s < sampler->sources.count; s++) {
		const struct source *source = sampler->sources.items[s];

		for (size_t i = 0; i < source->parser.pick_count; i++)
			names = wider(names, source->counters[i]->name);
		for (size_t i = 0; i < source->devices.count; i++)
			devices = wider(devices, source->devices.items[i]->last.device);
	}

	size_t taken = names + 1 + devices + 1 + FIGURES_WIDTH;

	columns[COL_SPARKLINE].header = "TIMELINE";
	if (probe->terminal_width >= taken + P50_WIDTH + WIDEST_SPARKLINE)
		return WIDEST_SPARKLINE;
	columns[COL_P50].header = NULL;
	if (probe->terminal_width >= taken + WIDEST_SPARKLINE)
		return WIDEST_SPARKLINE;
	return probe->terminal_width > taken + NARROWEST_SPARKLINE ? probe->terminal_width - taken
								   : NARROWEST_SPARKLINE;
}

/* Text has room for few rows, so what says most goes first. */
static uint64_t tier_of(const struct series *series, const char *device)
{
	enum {
		MAIN,
		MAIN_OF_DEVICE,
		MOVED,
		STILL,
		UNMEASURED
	};

	if (!series->tally.covered_ns)
		return UNMEASURED;
	if (series->tally.max <= 0 && series->tally.total <= 0)
		return STILL;
	return !(series->counter->flags & HEADLINE) ? MOVED : device ? MAIN_OF_DEVICE : MAIN;
}

static void set_figures(const struct filling *filling, const struct series *series, struct row *row)
{
	const struct tally *tally = &series->tally;
	struct hist buckets = { 0 };
	double mean, percentiles[3];

	if (!tally->covered_ns)
		return;
	if (kind_grows(series->counter->kind))
		row_set(row, COL_TOTAL, tally->total > 0 ? (uint64_t)tally->total : 0);
	if (series_mean(series, &mean))
		row_set_real(row, COL_MEAN, mean);
	row_set(row, COL_SAMPLES, tally->samples);
	row_set(row, COL_BURSTS, series->history ? series->history->bursts.count : 0);
	if (tally->samples) {
		series_spread(series, percentiles, &buckets);
		for (int i = 0; i < (int)COUNT_OF(percentiles); i++)
			row_set_real(row, COL_P50 + i, percentiles[i]);
		row_set_real(row, COL_MAX, tally->max);
		row_set(row, COL_MAX_AT, tally->max_at_ns + filling->sampler->wall_offset_ns);
	}
	row_set_hist(row, COL_BUCKETS, &buckets);
	hist_free(&buckets);
}

static void set_sparkline(const struct filling *filling, const struct series *series,
			  struct row *row)
{
	/* Scaled to its own peak, an idle CPU's rounding would look like load. */
	double top = series->counter->kind == KIND_TIME && series->tally.max < 100
			     ? 100
			     : series->tally.max;
	char *line = sparkline_draw(series->history ? &series->history->sparkline : NULL,
				    filling->report->duration_ns, top, filling->sparkline_width,
				    filling->probe->terminal_has_unicode);

	row_set_text(row, COL_SPARKLINE, line);
	free(line);
}

static void collect_bursts(struct filling *filling, const struct series *series, const char *device,
			   uint64_t rank)
{
	const struct bursts *bursts = &series->history->bursts;

	filling->burst_table->omitted += bursts->count - bursts->kept_count;
	for (size_t i = 0; i < bursts->kept_count; i++) {
		struct listed_burst listed = { &bursts->kept[i], series, device, 0, rank };

		for (size_t j = 0; j < bursts->kept_count; j++)
			listed.place += bursts->kept[j].peak > listed.burst->peak ||
					(bursts->kept[j].peak == listed.burst->peak && j < i);
		VECTOR_ADD(filling->bursts, listed);
	}
}

static void add_row(struct filling *filling, struct series *series, const char *device,
		    bool is_gone, uint64_t position)
{
	struct report *report = filling->report;
	struct row *row = row_new(report->rows->layout);

	series_end_report(series, is_gone || report->ended != ENDED_INTERVAL);

	uint64_t rank = tier_of(series, device) << 32 | position;

	row_set_text(row, COL_NAME, series->counter->name);
	row_set_text(row, COL_DEVICE, device);
	row_set_text(row, COL_UNIT, kind_units[series->counter->kind]);
	row_set(row, COL_RANK, filling->probe->settings->format == FORMAT_TEXT ? rank : position);
	set_figures(filling, series, row);
	if (filling->sparkline_width && series->tally.samples)
		set_sparkline(filling, series, row);
	if (series->history)
		collect_bursts(filling, series, device, rank);
	table_add(report->rows, row);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct listed_burst *a = left, *b = right;

	return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->rank, b->rank);
}

static int earliest_first(const void *left, const void *right)
{
	const struct listed_burst *a = left, *b = right;

	return a->burst->start_ns != b->burst->start_ns
		       ? COMPARE(a->burst->start_ns, b->burst->start_ns)
		       : COMPARE(a->rank, b->rank);
}

/* Of too many, each row keeps its highest before any row keeps a second. */
static void add_bursts(struct filling *filling)
{
	const struct settings *settings = filling->probe->settings;
	size_t count = filling->bursts.count;
	size_t top = settings->top                     ? settings->top
		     : settings->format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS
						       : SIZE_MAX;

	sort_items(filling->bursts.items, count, sizeof(struct listed_burst), most_telling_first);
	if (count > top) {
		filling->burst_table->omitted += count - top;
		count = top;
	}
	sort_items(filling->bursts.items, count, sizeof(struct listed_burst), earliest_first);
	for (size_t i = 0; i < count; i++) {
		const struct listed_burst *listed = &filling->bursts.items[i];
		struct row *row = row_new(filling->burst_table->layout);

		row_set_text(row, BURST_NAME, listed->series->counter->name);
		row_set_text(row, BURST_DEVICE, listed->device);
		row_set_text(row, BURST_UNIT, kind_units[listed->series->counter->kind]);
		row_set(row, BURST_START,
			listed->burst->start_ns + filling->sampler->wall_offset_ns);
		row_set(row, BURST_DURATION, listed->burst->length_ns);
		row_set_real(row, BURST_PEAK, listed->burst->peak);
		row_set_real(row, BURST_USUAL, listed->burst->usual);
		table_append(filling->burst_table, row);
	}
}

void rows_add(const struct probe *probe, const struct sampler *sampler, size_t sparkline_width,
	      struct report *report)
{
	struct filling filling = { .probe = probe,
				   .sampler = sampler,
				   .sparkline_width = sparkline_width,
				   .report = report,
				   .burst_table = report_table(report, burst_shape.name) };

	/* Different counters cannot share an "other" row. */
	report->rows->max_rows = 0;
	for (size_t s = 0; s < sampler->sources.count; s++) {
		const struct source *source = sampler->sources.items[s];

		for (size_t i = 0; i < source->parser.pick_count; i++) {
			uint64_t position = s * MOST_PICKS + i;

			if (!sampler_reports(sampler, source, i))
				continue;
			if (source->series[i])
				add_row(&filling, source->series[i], NULL, false, position);
			for (size_t d = 0; d < source->devices.count; d++) {
				const struct device *device = source->devices.items[d];

				if (device->series[i])
					add_row(&filling, device->series[i], device->last.device,
						device->pass != source->pass, position);
			}
		}
	}
	add_bursts(&filling);
	free(filling.bursts.items);
}

void rows_list(const struct sampler *sampler, struct table *table)
{
	for (size_t s = 0; s < sampler->sources.count; s++) {
		const struct source *source = sampler->sources.items[s];

		for (size_t i = 0; i < source->parser.pick_count; i++) {
			const struct counter *counter = source->counters[i];

			if (!sampler_reports(sampler, source, i) ||
			    !selection_has_counter(&sampler->selection, counter))
				continue;

			struct row *row = row_new(table->layout);
			char *reason = source_why_absent(source, i);

			row_set_text(row, LIST_NAME, counter->name);
			row_set_text(row, LIST_UNIT, kind_units[counter->kind]);
			row_set_text(row, LIST_STATUS,
				     reason                        ? "unavailable"
				     : counter->flags & ON_REQUEST ? "optional"
								   : "default");
			row_set_text(row, LIST_DESCRIPTION, counter->help);
			row_set_text(row, LIST_REASON, reason);
			table_append(table, row);
			free(reason);
		}
	}
}
