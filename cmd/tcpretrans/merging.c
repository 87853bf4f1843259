#include "cmd/tcpretrans/merging.h"

#include <math.h>
#include <string.h>

#include "cmd/tcpretrans/rows.h"

/* Of too many events, those with the largest gauge are kept. */
static void rank_by_segments(struct layout *events)
{
	events->columns[layout_find(events, "segments")].role = ROLE_GAUGE;
}

static void derive_share(struct row *row)
{
	int sent = row_column(row, "sent_segments");
	double resent = (double)row_number_of(row, "segments");

	if (!row_has(row, sent))
		row_unset(row, row_column(row, "retransmit_pct"));
	else if (row_has_named(row, "retransmit_pct"))
		row_set_real(row, row_column(row, "retransmit_pct"),
			     resent ? 100 * resent / fmax(row_real(row, sent), resent) : 0);
}

/* A total of no rows has every kind too. */
static void derive_row(struct row *row)
{
	int column = row_column(row, "kinds");
	struct table *kinds = row_has(row, column) ? row_list(row, column) : NULL;

	if (kinds && !kinds->rows.count)
		for (enum kind kind = 0; kind < KINDS; kind++)
			retransmit_add_kind(kinds, kind, 0);
	derive_share(row);
}

static void restore_endpoint(struct row *row, const char *shown, const char *address,
			     const char *port)
{
	const char *text = row_text_of(row, address);

	if (text && row_has_named(row, port))
		row_take_text(row, row_column(row, shown),
			      xasprintf(strchr(text, ':') ? "[%s]:%s" : "%s:%s", text,
					show_count(row_number_of(row, port)).text));
}

static void restore_flow(struct row *row, const struct settings *settings)
{
	int column = row_column(row, "kinds");
	char kinds[sizeof("+syn+synack+data")] = "";

	(void)settings;
	restore_endpoint(row, "local", "laddr", "lport");
	restore_endpoint(row, "remote", "raddr", "rport");
	for (const char *const *kind = NAMES("syn", "synack", "data"); *kind; kind++) {
		struct field field = { .column = column };
		size_t used = strlen(kinds);
		long double count;

		snprintf(field.item, sizeof(field.item), "%s", *kind);
		if (column < 0 || !field_read(row, &field, &count))
			return;
		row_set(row, row_column(row, *kind), (uint64_t)count);
		if (count > 0)
			snprintf(kinds + used, sizeof(kinds) - used, "+%s", *kind);
	}
	row_set_text(row, row_column(row, "kind_list"), *kinds ? kinds + 1 : NULL);
}

/* Two endpoints fill half of a line, so a table of flows shows the rest only with --wide. */
static void present_flows(struct layout *layout, struct table *table,
			  const struct settings *settings)
{
	if (layout_find(layout, "local") < 0)
		return;
	layout_keep_from_text(layout, NAMES("tid", "lport", "raddr", "rport"));
	if (settings->wide || settings->format == FORMAT_HTML)
		return;
	layout_keep_from_text(layout, NAMES("netns", "state", "syn", "synack", "data"));
	if (!table_has_nonzero(table, "failed") && !table_has_nonzero(table, "error"))
		layout_keep_from_text(layout, NAMES("failed", "error"));
}

const struct merge_rules tcpretrans_merge_rules = {
	.prepare_events = rank_by_segments,
	.derive = derive_row,
	.restore = restore_flow,
	.present = present_flows,
};
