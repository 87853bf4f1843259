#include "cmd/sockets/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/sockets/columns.h"
#include "cmd/sockets/problems.h"
#include "format/text.h"

#define DEFAULT_ROWS_PER_ROLE 8
#define MOST_DROPS 5

void sockets_set_style(struct text_style *style, const struct settings *settings)
{
	if (settings->format == FORMAT_TEXT)
		style->leaders = settings->top ? settings->top : DEFAULT_ROWS_PER_ROLE;
}

static bool is_idle(const struct row *row)
{
	static const int signs[] = { COL_REQUESTS,   COL_UNANSWERED,   COL_CONNECTS,
				     COL_CONNECTING, COL_DATAGRAMS,    COL_DROPS,
				     COL_UNREAD,     COL_ACCEPT_QUEUE, COL_OVERFLOWS,
				     COL_ONE_WAY,    COL_ZERO_WINDOW,  COL_CONNECT_FAILURES };

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (row_number(row, signs[i]))
			return false;
	return true;
}

/* One pass over these adds the headers, with a row of NULL, and each further one a row's cells. */
struct line {
	struct aligned *table;
	const struct row *row;
};

static void put(const struct line *line, struct aligned_column column, const char *cell)
{
	if (line->row)
		aligned_add_cell(line->table, cell);
	else
		aligned_add_column(line->table, column);
}

static void put_column(const struct line *line, const struct layout *layout, int number,
		       const char *header, bool is_detail)
{
	const struct row *row = line->row;

	if (number < 0 || !layout->is_shown[number])
		return;

	enum unit unit = layout->columns[number].unit;
	struct aligned_column column = { .header = header,
					 .is_name = unit == UNIT_TEXT,
					 .is_detail = is_detail };

	if (!row || !row_has(row, number))
		put(line, column, row && row_is_other(row) && unit == UNIT_TEXT ? "(other)" : NULL);
	else
		put(line, column,
		    unit == UNIT_TEXT ? row_text(row, number)
				      : show_number(row_number(row, number), unit).text);
}

static void put_reply(const struct line *line, enum statistic statistic, const char *header,
		      bool is_detail)
{
	const struct row *row = line->row;
	uint64_t value = 0;
	bool is_known = row && row_has(row, COL_REPLY) && row->values[COL_REPLY].hist->count &&
			hist_statistic(row->values[COL_REPLY].hist, statistic, &value);

	put(line, (struct aligned_column){ .header = header, .is_detail = is_detail },
	    is_known ? show_ns(value).text : NULL);
}

static void put_keys(const struct line *line, const struct layout *layout, bool is_server)
{
	put_column(line, layout, layout_find(layout, "host"), "HOST", false);
	put_column(line, layout, COL_PID, "PID", false);
	put_column(line, layout, COL_COMM, "COMM", false);
	for (int number = COL_CGROUP; number < COL_AGE; number++)
		if (layout->columns[number].header)
			put_column(line, layout, number, layout->columns[number].header, false);
	if (!layout->is_shown[COL_PROTO]) {
		put_column(line, layout, COL_NETNS, "NETNS", false);
		return;
	}

	char *endpoint = line->row ? endpoint_words(line->row) : NULL;

	/* Each cell is one word, so that awk can cut the table. */
	if (endpoint && line->row && !row_has(line->row, COL_PATH) && strchr(endpoint, ' '))
		*strchr(endpoint, ' ') = ':';
	put(line,
	    (struct aligned_column){ .header = is_server ? "ADDRESS" : "CALLS", .is_name = true },
	    endpoint);
	free(endpoint);
	put_column(line, layout, COL_CLIENT_ADDR, "CLIENT", false);
	put_column(line, layout, COL_CLIENT_PORT, "PORT", false);
	if (!is_server && !layout->is_shown[COL_CLIENT_PORT])
		put_column(line, layout, COL_PEER_COMM, "PEER", false);
}

static void put_line(const struct line *line, const struct layout *layout, bool is_server,
		     bool is_wide)
{
	bool has_flows = layout->is_shown[COL_CLIENT_PORT];

	put_keys(line, layout, is_server);
	if (is_wide && layout->is_shown[COL_PROTO])
		put_column(line, layout, COL_NETNS, "NETNS", false);
	if (!has_flows)
		put_column(line, layout, COL_CONNECTIONS, "CONNS", !is_server);
	put_column(line, layout, COL_REQUESTS, "REQS", false);
	put_reply(line, STAT_P50, "P50", has_flows);
	put_reply(line, STAT_P99, "P99", false);
	put_column(line, layout, COL_WAITING, "WAITED", false);
	if (is_server || is_wide)
		put_column(line, layout, COL_UNANSWERED, "UNANS", true);
	if (!is_wide)
		return;
	put_column(line, layout, COL_UNANSWERED_AGE, "OLDEST", false);
	put_column(line, layout, COL_UNREAD, "UNREAD", false);
	put_column(line, layout, COL_CONNECTS, "CONNECTS", false);
	put_column(line, layout, is_server ? COL_ACCEPT_QUEUE : COL_CONNECTING,
		   is_server ? "ACCEPTQ" : "PENDING", false);
	put_column(line, layout, is_server ? COL_OVERFLOWS : COL_CONNECT_FAILURES,
		   is_server ? "OVERFLOWS" : "FAILED", false);
	put_column(line, layout, COL_DROPS, "DROPS", false);
}

/* Rows at work come first, and idle ones fill the room only if there are no others. */
static void print_role(const struct printer *printer, const struct report *report, bool is_server)
{
	const struct table *rows = report->rows;
	size_t most = report->style.leaders ? report->style.leaders : SIZE_MAX;
	size_t shown = 0, busy = 0, all = 0;
	bool is_wide = printer->width == SIZE_MAX;
	struct aligned table = { 0 };

	put_line(&(struct line){ &table, NULL }, rows->layout, is_server, is_wide);
	for (int wants_idle = 0; wants_idle <= 1; wants_idle++)
		for (size_t i = 0; i < rows->rows.count; i++) {
			const struct row *row = rows->rows.items[i];

			if (row_is_server(row) != is_server || is_idle(row) != wants_idle)
				continue;
			all++;
			busy += !wants_idle;
			if (shown < most && (!wants_idle || !busy || is_wide)) {
				put_line(&(struct line){ &table, row }, rows->layout, is_server,
					 is_wide);
				shown++;
			}
		}
	if (!all) {
		free(table.columns.items);
		return;
	}
	fputc('\n', printer->out);
	print_heading(printer, is_server ? "Servers" : "Clients");
	aligned_print(&table, printer);
	if (shown < most && shown < all)
		fprintf(printer->out, "(%zu idle; --wide shows them.)\n", all - shown);
	else if (shown < all)
		fprintf(printer->out, "(%zu more not shown; -n sets how many.)\n", all - shown);
}

static void print_drops(const struct printer *printer, const struct table *drops)
{
	bool is_wide = printer->width == SIZE_MAX;
	size_t most = is_wide ? SIZE_MAX : MOST_DROPS;
	struct aligned table = { 0 };

	if (!drops || !drops->rows.count)
		return;
	text_add_columns(&table, drops->layout, false);
	for (size_t i = 0; i < drops->rows.count && i < most; i++)
		text_add_cells(&table, drops->rows.items[i], false);
	fputc('\n', printer->out);
	print_heading(printer, "Packets that the kernel dropped");
	aligned_print(&table, printer);
	if (drops->rows.count > most || drops->omitted)
		fprintf(printer->out, "(%" PRIu64 " more; --json lists them.)\n",
			drops->omitted + (drops->rows.count > most ? drops->rows.count - most : 0));
}

void sockets_print(const struct printer *printer, const struct report *report)
{
	if (!report->rows->rows.count)
		fprintf(printer->out, "\n%s\n", report->style.nothing);
	problems_print(printer, report);
	print_role(printer, report, true);
	print_role(printer, report, false);
	print_drops(printer, report_table(report, sockets_drops_shape.name));
}
