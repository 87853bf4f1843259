#include "cmd/tcpretrans/shares.h"

#include "cmd/tcpretrans/columns.h"

struct share_reading {
	struct netns_list *namespaces;
	uint32_t unread; /* a namespace whose retransmits are in the report, but not its segments */
};

static void visit_activity(void *context, uint64_t key, const void *value)
{
	struct share_reading *reading = context;
	const struct netns_activity *activity = value;
	struct netns *netns = netns_list_find(reading->namespaces, activity->netns);

	(void)key;
	if (netns && netns->has_growth)
		netns->growth -=
			activity->synacks < netns->growth ? activity->synacks : netns->growth;
	else if (activity->counted)
		reading->unread = activity->netns;
}

static void set_share(struct row *row, uint64_t sent)
{
	uint64_t segments = row_number(row, COL_SEGMENTS);

	row_set(row, COL_SENT, sent);
	/* The kernel's counters are read a moment after the window moves, and may lag it. */
	row_set_real(row, COL_SHARE,
		     !segments         ? 0
		     : sent > segments ? 100.0 * (double)segments / (double)sent
				       : 100);
}

int retransmit_shares_add(struct probe *probe, struct netns_meter *meter,
			  const struct bpf_map *activity, struct report *report,
			  struct error *error)
{
	struct share_reading reading = { .namespaces = &meter->namespaces };
	uint64_t sent = 0;
	bool any_read = false;

	if (loader_drain(probe->loader, activity, visit_activity, &reading, error))
		return -1;
	for (size_t i = 0; probe->by == BY_NETNS && i < report->rows->rows.count; i++) {
		struct row *row = report->rows->rows.items[i];
		const struct netns *netns =
			netns_list_find(reading.namespaces, (uint32_t)row_number(row, COL_NETNS));

		if (netns && netns->has_growth)
			set_share(row, netns->growth);
	}
	for (size_t i = 0; i < reading.namespaces->count; i++) {
		sent += reading.namespaces->items[i].growth;
		any_read |= reading.namespaces->items[i].has_growth;
	}
	row_unset(report->total, COL_SENT);
	if (reading.unread)
		report_note(report,
			    "the share of segments is unknown: network namespace %u has "
			    "retransmits, but has ended or is out of reach",
			    reading.unread);
	else if (!any_read)
		report_note(report,
			    "the share of segments is unknown: /proc/net/snmp could not be read");
	else
		set_share(report->total, sent);
	if (row_has(report->total, COL_SENT) && meter->missed)
		report_note(report, "sent_segments leaves out network namespaces that ended or "
				    "are out of reach");
	return 0;
}
