/*
 * An incident is the findings that have the same identity. It adds up their lost time, unites the
 * spans of their reports, and takes every other column from its worst finding. Each step is a sum,
 * a union or a maximum, so the order and grouping of the reports make no difference.
 *
 * Ranks count within one report. So a finding's cause is kept by its key, and the ranks are given
 * anew at the end.
 */
#include "saved/incidents.h"

#include <stdlib.h>
#include <string.h>

#include "base/period.h"
#include "saved/fold.h"

#define MOST_SPANS 200 /* of one incident on one host */
#define MOST_NAMED_HOSTS 3
#define DEEPEST_SYMPTOM 8

#define FIELD(name_, unit_) .name = (name_), .role = ROLE_LABEL, .unit = (unit_)

static const struct column span_columns[SPAN_COLUMNS + 1] = {
	[SPAN_HOST] = { FIELD("host", UNIT_TEXT) },
	[SPAN_START] = { FIELD("start", UNIT_TIME) },
	[SPAN_END] = { FIELD("end", UNIT_TIME) },
};

static const struct shape span_shape = { .columns = span_columns };

const struct column incident_columns[INCIDENT_COLUMNS] = {
	[INCIDENT_FIRST_SEEN] = { FIELD("first_seen", UNIT_TIME) },
	[INCIDENT_LAST_SEEN] = { FIELD("last_seen", UNIT_TIME) },
	[INCIDENT_HOSTS] = { FIELD("hosts", UNIT_TEXT), .flags = IS_STACK },
	[INCIDENT_REPORTS] = { FIELD("reports", UNIT_COUNT) },
	[INCIDENT_SPANS] = { .name = "spans", .role = ROLE_LIST, .items = &span_shape },
	[INCIDENT_KEY] = { .name = "incident_key", .role = ROLE_KEY, .unit = UNIT_TEXT },
	[INCIDENT_CAUSE] = { FIELD("cause_key", UNIT_TEXT) },
	[INCIDENT_WORST] = { FIELD("worst_lost_ns", UNIT_NS) },
	[INCIDENT_WEIGHT] = { FIELD("weight_ns", UNIT_NS) },
	[INCIDENT_BEST_RANK] = { FIELD("best_rank", UNIT_ID) },
};

static int column_in(const struct layout *layout, enum incident_column column)
{
	return added_column(layout, ADDED_HOST) - INCIDENT_COLUMNS + (int)column;
}

static int at(const struct row *row, enum incident_column column)
{
	return column_in(row->layout, column);
}

static uint64_t figure(const struct row *row, enum incident_column column)
{
	return row_number(row, at(row, column));
}

static int compare_texts(const struct row *a, const struct row *b, int column)
{
	return strverscmp(row_has(a, column) ? row_text(a, column) : "",
			  row_has(b, column) ? row_text(b, column) : "");
}

const struct table *incident_spans(const struct row *incident)
{
	return incident->values[at(incident, INCIDENT_SPANS)].table;
}

static int by_host_and_start(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int order = compare_texts(a, b, SPAN_HOST);

	return order ? order : COMPARE(row_number(a, SPAN_START), row_number(b, SPAN_START));
}

/* Joins sorted spans that lie within `gap_ns`, and returns the most that are left of one host. */
static size_t join_spans(struct table *spans, uint64_t gap_ns)
{
	size_t kept = 0, of_host = 0, most = 0;

	for (size_t i = 0; i < spans->rows.count; i++) {
		struct row *span = spans->rows.items[i];
		struct row *last = kept ? spans->rows.items[kept - 1] : NULL;
		bool is_same_host = last && !compare_texts(last, span, SPAN_HOST);

		if (is_same_host &&
		    row_number(span, SPAN_START) <= row_number(last, SPAN_END) + gap_ns) {
			if (row_number(span, SPAN_END) > row_number(last, SPAN_END))
				row_set(last, SPAN_END, row_number(span, SPAN_END));
			row_free(span);
			continue;
		}
		spans->rows.items[kept++] = span;
		of_host = is_same_host ? of_host + 1 : 1;
		most = of_host > most ? of_host : most;
	}
	spans->rows.count = kept;
	return most;
}

/* An incident that comes and goes for days loses its shortest pauses, to bound the memory. */
static void settle_spans(struct row *incident)
{
	struct table *spans = row_list(incident, at(incident, INCIDENT_SPANS));

	sort_items(spans->rows.items, spans->rows.count, sizeof(struct row *), by_host_and_start);
	for (uint64_t gap_ns = PERIOD_SLACK_NS; join_spans(spans, gap_ns) > MOST_SPANS;)
		gap_ns *= 2;
	fold_set_added(incident, ADDED_PARTS, spans->rows.count);
}

static void add_span(struct row *finding, const struct envelope *envelope)
{
	struct table *spans = row_list(finding, at(finding, INCIDENT_SPANS));
	struct row *span = row_new(spans->layout);
	uint64_t start_ns = envelope->start_ns, length_ns = envelope->duration_ns;

	/* Release 0.1.0 merged findings as they were, and kept only the start of their reports. */
	if (envelope->reports > 1 && row_has_named(finding, "time")) {
		size_t hosts = envelope->host ? 1 : json_array_size(envelope->hosts);

		start_ns = row_number_of(finding, "time");
		length_ns /= envelope->reports > hosts ? envelope->reports / hosts : 1;
	}
	start_ns -= start_ns % NS_PER_MS;
	row_set_text(span, SPAN_HOST, row_text(finding, added_column(finding->layout, ADDED_HOST)));
	row_set(span, SPAN_START, start_ns);
	row_set(span, SPAN_END, start_ns + length_ns - length_ns % NS_PER_MS);
	table_append(spans, span);
}

/* Findings of one report are different incidents, so those with one identity are numbered. */
static void set_key(struct row *finding, struct table *seen)
{
	char *identity = finding->layout->shape->identify(finding);
	struct row *like = row_new(seen->layout);

	row_set_text(like, at(like, INCIDENT_KEY), identity);

	struct row *known = table_find(seen, like);
	uint64_t earlier = known ? figure(known, INCIDENT_REPORTS) : 0;

	row_set(like, at(like, INCIDENT_REPORTS), earlier + 1);
	table_add(seen, like);
	row_take_text(finding, at(finding, INCIDENT_KEY),
		      xasprintf("%s %s", identity, show_count(earlier + 1).text));
	free(identity);
}

/*
 * Makes each of one report's findings an incident. A finding weighs as much as any that its report
 * ranked below it, which keeps that order also where no lost time could be measured.
 */
static void begin_incidents(struct row **findings, size_t count, const struct envelope *envelope)
{
	struct table *seen = table_new(findings[0]->layout);
	uint64_t weight_ns = 0;

	for (size_t i = 0; i < count; i++)
		set_key(findings[i], seen);
	table_free(seen);
	for (size_t i = count; i--;) {
		struct row *finding = findings[i];
		uint64_t lost_ns = row_number_of(finding, "time_lost_ns");
		uint64_t cause = row_number_of(finding, "symptom_of");

		weight_ns = lost_ns > weight_ns ? lost_ns : weight_ns;
		row_set(finding, at(finding, INCIDENT_REPORTS), 1);
		row_set(finding, at(finding, INCIDENT_WORST), lost_ns);
		row_set(finding, at(finding, INCIDENT_WEIGHT), weight_ns);
		row_set(finding, at(finding, INCIDENT_BEST_RANK), row_number_of(finding, "rank"));
		if (cause && cause <= count)
			row_set_text(finding, at(finding, INCIDENT_CAUSE),
				     row_text(findings[cause - 1], at(finding, INCIDENT_KEY)));
		add_span(finding, envelope);
	}
}

/* Of equally bad findings the earliest stands. */
static bool is_worse(const struct row *a, const struct row *b)
{
	int order = COMPARE(figure(a, INCIDENT_WORST), figure(b, INCIDENT_WORST));

	if (!order)
		order = COMPARE(row_number_of(b, "time"), row_number_of(a, "time"));
	return order ? order > 0 : compare_texts(a, b, added_column(a->layout, ADDED_HOST)) < 0;
}

static bool add_column(struct row *into, const struct row *from, int column)
{
	uint64_t sum;
	bool fits =
		!__builtin_add_overflow(row_number(into, column), row_number(from, column), &sum);

	if (row_has(from, column))
		row_set(into, column, sum);
	return fits;
}

/* Takes `from`. */
static bool join_incident(struct row *into, struct row *from)
{
	int spans = at(into, INCIDENT_SPANS), best = at(into, INCIDENT_BEST_RANK);

	/* The spans are the long part, so they stay where they are. */
	if (is_worse(from, into))
		for (int i = 0; i <= added_column(into->layout, ADDED_HOST); i++)
			if (i != spans)
				row_swap_value(into, from, i);

	struct table *list = row_list(into, spans), *more = row_list(from, spans);
	bool fits = add_column(into, from, row_column(into, "time_lost_ns")) &&
		    add_column(into, from, at(into, INCIDENT_WEIGHT)) &&
		    add_column(into, from, at(into, INCIDENT_REPORTS));

	if (row_number(from, best) < row_number(into, best))
		row_set(into, best, row_number(from, best));
	for (size_t i = 0; i < more->rows.count; i++)
		table_append(list, more->rows.items[i]);
	more->rows.count = 0;
	row_free(from);
	/* Sorting only when they have doubled keeps a large fleet from taking quadratic time. */
	if (list->rows.count > 2 * row_number(into, added_column(into->layout, ADDED_PARTS)))
		settle_spans(into);
	return fits;
}

static bool is_incident(const struct row *row)
{
	return row_has(row, at(row, INCIDENT_KEY)) && row_has(row, at(row, INCIDENT_SPANS));
}

bool incidents_add(struct table *incidents, struct layout *layout, struct table *findings,
		   const struct envelope *envelope, bool by_host)
{
	struct row **rows = findings->rows.items;
	size_t count = findings->rows.count;
	int host = added_column(layout, ADDED_HOST);
	bool fits = true;

	layout->columns[host].role = by_host ? ROLE_KEY : ROLE_LABEL;
	/* In a merge by release 0.1.0, the ranks start again with each report. */
	for (size_t first = 0, end = 1; first < count; first = end++) {
		if (is_incident(rows[first]))
			continue;
		while (end < count && !is_incident(rows[end]) &&
		       (envelope->reports == 1 || row_number_of(rows[end], "rank") > 1))
			end++;
		begin_incidents(rows + first, end - first, envelope);
	}
	for (size_t i = 0; i < count; i++) {
		const struct table *spans = incident_spans(rows[i]);

		/* The report may have been given another name since it was merged. */
		for (size_t n = 0; envelope->host && n < spans->rows.count; n++)
			row_set_text(spans->rows.items[n], SPAN_HOST, row_text(rows[i], host));

		struct row *known = table_find(incidents, rows[i]);

		if (known)
			fits &= join_incident(known, rows[i]);
		else
			table_add(incidents, rows[i]);
	}
	findings->rows.count = 0;
	return fits;
}

static void sum_up_spans(struct row *incident)
{
	const struct table *spans = incident_spans(incident);
	uint64_t first_ns = UINT64_MAX, last_ns = 0;
	char *hosts;
	size_t size;
	FILE *out = memory_stream(&hosts, &size);

	for (size_t i = 0; i < spans->rows.count; i++) {
		const struct row *span = spans->rows.items[i];

		if (row_number(span, SPAN_START) < first_ns)
			first_ns = row_number(span, SPAN_START);
		if (row_number(span, SPAN_END) > last_ns)
			last_ns = row_number(span, SPAN_END);
		if (row_has(span, SPAN_HOST) &&
		    (!i || compare_texts(span, spans->rows.items[i - 1], SPAN_HOST)))
			fprintf(out, "%s%s", ftell(out) ? ";" : "", row_text(span, SPAN_HOST));
	}
	memory_stream_close(out);
	row_take_text(incident, at(incident, INCIDENT_HOSTS), hosts);
	row_set(incident, at(incident, INCIDENT_FIRST_SEEN), last_ns ? first_ns : 0);
	row_set(incident, at(incident, INCIDENT_LAST_SEEN), last_ns);
}

/* NULL if it has none, or if that was cut. */
static struct row *cause_of(const struct table *incidents, const struct row *incident)
{
	int host = added_column(incident->layout, ADDED_HOST);
	struct row *like = row_new(incident->layout);

	row_set_text(like, at(like, INCIDENT_KEY), row_text(incident, at(like, INCIDENT_CAUSE)));
	row_set_text(like, host, row_text(incident, host));

	struct row *cause = table_find(incidents, like);

	row_free(like);
	return cause;
}

struct placed {
	struct row *incident;
	const struct row *cause; /* NULL for a root */
	const struct row *root;
	int depth;
};

/* Two incidents may each explain the other in their worst reports. Neither is then a symptom. */
static struct placed place(const struct table *incidents, struct row *incident)
{
	struct placed placed = { incident, cause_of(incidents, incident), incident, 0 };

	for (const struct row *up = placed.cause; up; up = cause_of(incidents, up)) {
		if (++placed.depth > DEEPEST_SYMPTOM)
			return (struct placed){ incident, NULL, incident, 0 };
		placed.root = up;
	}
	return placed;
}

static int compare_weights(const struct row *a, const struct row *b)
{
	int order = COMPARE(figure(b, INCIDENT_WEIGHT), figure(a, INCIDENT_WEIGHT));

	if (!order)
		order = COMPARE(figure(a, INCIDENT_BEST_RANK), figure(b, INCIDENT_BEST_RANK));
	if (!order)
		order = compare_texts(a, b, at(a, INCIDENT_KEY));
	return order ? order : compare_texts(a, b, added_column(a->layout, ADDED_HOST));
}

static int causes_first(const void *left, const void *right)
{
	const struct placed *a = left, *b = right;

	if (a->root != b->root)
		return compare_weights(a->root, b->root);
	return a->depth != b->depth ? COMPARE(a->depth, b->depth)
				    : compare_weights(a->incident, b->incident);
}

static void rank(struct table *incidents)
{
	struct placed *places = xcalloc(incidents->rows.count, sizeof(*places));
	int cause = layout_find(incidents->layout, "symptom_of");

	for (size_t i = 0; i < incidents->rows.count; i++)
		places[i] = place(incidents, incidents->rows.items[i]);
	sort_items(places, incidents->rows.count, sizeof(*places), causes_first);
	for (size_t i = 0; i < incidents->rows.count; i++) {
		struct row *incident = incidents->rows.items[i] = places[i].incident;

		row_set(incident, row_column(incident, "rank"), i + 1);
		row_unset(incident, cause);
		if (places[i].cause)
			row_set(incident, cause, row_number_of(places[i].cause, "rank"));
	}
	free(places);
}

void incidents_finish(struct table *incidents, struct layout *layout, uint64_t reports,
		      bool is_resumable)
{
	enum incident_column hidden = reports <= 1   ? INCIDENT_FIRST_SEEN
				      : is_resumable ? INCIDENT_COLUMNS
						     : INCIDENT_KEY;

	for (size_t i = 0; i < incidents->rows.count; i++) {
		settle_spans(incidents->rows.items[i]);
		sum_up_spans(incidents->rows.items[i]);
	}
	if (reports > 1)
		rank(incidents);
	/* A table without keys makes no Prometheus series, as in a live run. */
	layout->columns[column_in(layout, INCIDENT_KEY)].role = ROLE_LABEL;
	layout->columns[added_column(layout, ADDED_HOST)].role = ROLE_LABEL;
	for (; hidden < INCIDENT_COLUMNS; hidden++)
		layout_hide(layout, bit_of(column_in(layout, hidden)));
}

static void print_hosts(FILE *out, const char *hosts)
{
	size_t count = 1;

	for (const char *rest = hosts; (rest = strchr(rest, ';')); rest++)
		count++;

	size_t named = count > MOST_NAMED_HOSTS + 1 ? MOST_NAMED_HOSTS : count;

	for (size_t i = 0; i < named; i++) {
		int length = (int)strcspn(hosts, ";");

		fprintf(out, "%s%.*s",
			!i               ? " on "
			: i + 1 == count ? " and "
					 : ", ",
			length, hosts);
		hosts += length + (i + 1 < count);
	}
	if (named < count)
		fprintf(out, " and %zu more hosts", count - named);
}

char *incident_whereabouts(const struct row *finding)
{
	uint64_t first_ns = row_number_of(finding, "first_seen");
	uint64_t last_ns = row_number_of(finding, "last_seen");

	if (!last_ns)
		return xstrdup("");

	const struct table *spans = incident_spans(finding);
	bool has_pauses = false;
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	for (size_t i = 1; i < spans->rows.count; i++)
		has_pauses |=
			!compare_texts(spans->rows.items[i - 1], spans->rows.items[i], SPAN_HOST);
	if (row_column(finding, "host") >= 0)
		print_hosts(out, row_text_of(finding, "hosts"));
	fprintf(out, " from %s to %s", show_time_of_day(first_ns, 1).text,
		show_time_of_day(last_ns, 1).text);
	if (last_ns - first_ns >= 24 * 3600 * NS_PER_S)
		fprintf(out, ", over %.1f days", (double)(last_ns - first_ns) / 86400e9);
	if (has_pauses)
		fputs(", on and off", out);
	memory_stream_close(out);
	return text;
}
