#include "cmd/tcpretrans/rows.h"

#include <string.h>

#include "system/address.h"

/* The kernel's numbers, in the order in which a connection passes through them. */
static const struct {
	unsigned int number;
	const char *name;
} tcp_states[] = {
	{ 2, "SYN_SENT" },  { 3, "SYN_RECV" },  { 1, "ESTABLISHED" },
	{ 4, "FIN_WAIT1" }, { 5, "FIN_WAIT2" }, { 8, "CLOSE_WAIT" },
	{ 11, "CLOSING" },  { 9, "LAST_ACK" },  { 7, "CLOSE" },
};

void retransmit_fill_key(struct probe *probe, struct row *row, const void *from)
{
	const struct flow *key = from;

	(void)probe;
	row_set_text(row, COL_LADDR, show_address(key->laddr).text);
	row_set_text(row, COL_RADDR, show_address(key->raddr).text);
	row_set(row, COL_LPORT, key->lport);
	row_set(row, COL_RPORT, key->rport);
	row_set_text(row, COL_LOCAL, show_endpoint(key->laddr, key->lport).text);
	row_set_text(row, COL_REMOTE, show_endpoint(key->raddr, key->rport).text);
	if (key->netns)
		row_set(row, COL_NETNS, key->netns);
}

/* Of the states whose bits are set. */
static const char *latest_state(unsigned int states)
{
	for (size_t i = COUNT_OF(tcp_states); i-- > 0;)
		if (states >> tcp_states[i].number & 1)
			return tcp_states[i].name;
	return NULL;
}

void retransmit_add_kind(struct table *kinds, enum kind kind, uint64_t count)
{
	struct row *item = row_new(kinds->layout);

	row_set_text(item, ITEM_KIND, retransmit_kind_names[kind]);
	row_set(item, ITEM_COUNT, count);
	table_add(kinds, item);
}

void retransmit_set_kind(struct row *row, enum kind kind, uint64_t count)
{
	retransmit_add_kind(row_list(row, COL_KINDS), kind, count);
	row_set(row, COL_SYN + (int)kind, count);
}

void retransmit_fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	uint64_t count = 0, segments = 0;
	unsigned int states = 0;
	char kinds[sizeof("+syn+synack+data")] = "";

	for (int series = 0; series <= SERIES_FAILED; series++)
		for (size_t i = 0; i < from->series[series].buckets.count; i++)
			states |= 1U << from->series[series].buckets.items[i].index;
	for (enum kind kind = 0; kind < KINDS; kind++) {
		size_t used = strlen(kinds);

		retransmit_set_kind(row, kind, from->series[kind].count);
		count += from->series[kind].count;
		segments += from->series[kind].sum;
		if (from->series[kind].count)
			snprintf(kinds + used, sizeof(kinds) - used, "+%s",
				 retransmit_kind_names[kind]);
	}
	row_set(row, COL_COUNT, count);
	row_set(row, COL_SEGMENTS, segments);
	row_set(row, COL_STALLED, from->counters[COUNTER_STALLED_NS]);
	if (!(probe->unmeasured & column_bit(COL_FAILED)))
		row_set(row, COL_FAILED, from->series[SERIES_FAILED].count);
	row_unset(row, COL_SENT);
	if (row_is_other(row))
		return;
	row_set_text(row, COL_STATE, latest_state(states));
	row_set_text(row, COL_KIND_LIST, count ? kinds + 1 : NULL);
}

void retransmit_fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	int error = (int)from->values[VALUE_ERROR];

	(void)probe;
	row_set(row, COL_SEGMENTS, from->values[VALUE_SEGMENTS]);
	row_set_text(row, COL_KIND, retransmit_kind_names[from->values[VALUE_KIND]]);
	row_set_text(row, COL_STATE, latest_state(1U << from->values[VALUE_STATE]));
	if (error)
		row_set_text(row, COL_ERROR,
			     error < 0 ? show_errno((unsigned int)-error).text : "dropped");
}
