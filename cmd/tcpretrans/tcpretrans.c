#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/tcpretrans/merging.h"
#include "base/units.h"
#include "loader/flow_choice.h"
#include "loader/sockets.h"
#include "system/address.h"
#include "system/netns.h"
#include "tcpretrans/tcpretrans.skel.h"

enum {
	COL_LADDR = COL_OWN,
	COL_LPORT,
	COL_RADDR,
	COL_RPORT,
	COL_LOCAL,
	COL_REMOTE,
	COL_NETNS,
	COL_STATE,
	COL_KIND,
	COL_KIND_LIST,
	COL_COUNT,
	COL_SEGMENTS,
	COL_SYN, /* these three in the order of enum kind */
	COL_SYNACK,
	COL_DATA,
	COL_FAILED,
	COL_KINDS,
	COL_SENT,
	COL_SHARE,
	COL_STALLED,
	COL_ERROR,
	COL_END,
};

enum {
	ITEM_KIND,
	ITEM_COUNT,
	ITEM_END
};

static const char *const kind_names[KINDS] = { "syn", "synack", "data" };

/* The kernel's numbers, in the order in which a connection passes through them. */
static const struct {
	unsigned int number;
	const char *name;
} tcp_states[] = {
	{ 2, "SYN_SENT" },  { 3, "SYN_RECV" },  { 1, "ESTABLISHED" },
	{ 4, "FIN_WAIT1" }, { 5, "FIN_WAIT2" }, { 8, "CLOSE_WAIT" },
	{ 11, "CLOSING" },  { 9, "LAST_ACK" },  { 7, "CLOSE" },
};

static const struct column kind_columns[ITEM_END + 1] = {
	[ITEM_KIND] = { .name = "kind",
			.role = ROLE_KEY,
			.unit = UNIT_TEXT,
			.help = "syn, synack or data." },
	[ITEM_COUNT] = { .name = "count",
			 .role = ROLE_SUM,
			 .unit = UNIT_COUNT,
			 .help = "Retransmits of this kind." },
};

static void list_kinds(struct strings *names)
{
	for (int kind = 0; kind < KINDS; kind++)
		strings_add(names, kind_names[kind]);
}

static const struct shape kind_shape = { .title = "KIND",
					 .columns = kind_columns,
					 .list_keys = list_kinds };

#define FLOW_KEY(key_name, key_header, key_unit, key_by, key_help)                                \
	{                                                                                         \
		.name = (key_name), .header = (key_header), .role = ROLE_KEY, .unit = (key_unit), \
		.by = (key_by), .help = (key_help)                                                \
	}
#define FLOW_TEXT(text_name, text_header, text_in)                                     \
	{                                                                              \
		.name = (text_name), .header = (text_header), .role = ROLE_LABEL,      \
		.unit = UNIT_TEXT, .by = BY_LADDR, .in = (text_in), .flags = TEXT_ONLY \
	}
#define KIND_TEXT(text_name, text_header)                                       \
	{                                                                       \
		.name = (text_name), .header = (text_header), .role = ROLE_SUM, \
		.unit = UNIT_COUNT, .flags = TEXT_ONLY                          \
	}

static const struct column columns[COL_END + 1] = {
	[COL_LADDR] = FLOW_KEY("laddr", NULL, UNIT_TEXT, BY_LADDR,
			       "The local address. IPv4 on an IPv6 socket is written as IPv4."),
	[COL_LPORT] = FLOW_KEY("lport", "LPORT", UNIT_ID, BY_LPORT, "The local port."),
	[COL_RADDR] = FLOW_KEY("raddr", "RADDR", UNIT_TEXT, BY_RADDR, "The remote address."),
	[COL_RPORT] = FLOW_KEY("rport", "RPORT", UNIT_ID, BY_RPORT, "The remote port."),
	[COL_LOCAL] = FLOW_TEXT("local", "LOCAL", IN_ALL),
	[COL_REMOTE] = FLOW_TEXT("remote", "REMOTE", IN_ALL),
	[COL_NETNS] = FLOW_KEY("netns", "NETNS", UNIT_ID, BY_NETNS,
			       "The inode of the network namespace, as lsns shows it."),
	[COL_STATE] = { .name = "state",
			.header = "STATE",
			.role = ROLE_LABEL,
			.unit = UNIT_TEXT,
			.by = BY_LADDR,
			.help = "The socket's state at its latest retransmit, such as "
				"ESTABLISHED." },
	[COL_KIND] = { .name = "kind",
		       .header = "KIND",
		       .role = ROLE_LABEL,
		       .unit = UNIT_TEXT,
		       .in = IN_EVENTS,
		       .help = "syn, synack or data." },
	[COL_KIND_LIST] = FLOW_TEXT("kind_list", "KIND", IN_ROWS),
	[COL_COUNT] = { .name = "count",
			.header = "COUNT",
			.role = ROLE_SUM,
			.unit = UNIT_COUNT,
			.help = "Retransmits: packets that TCP sent again." },
	[COL_SEGMENTS] = { .name = "segments",
			   .header = "SEGS",
			   .role = ROLE_SUM,
			   .unit = UNIT_COUNT,
			   .in = IN_ROWS | IN_EVENTS,
			   .help = "The segments in them. With offload, a packet holds many." },
	[COL_SYN] = KIND_TEXT("syn", "SYN"),
	[COL_SYNACK] = KIND_TEXT("synack", "SYNACK"),
	[COL_DATA] = KIND_TEXT("data", "DATA"),
	[COL_FAILED] = { .name = "failed",
			 .header = "FAILED",
			 .role = ROLE_SUM,
			 .unit = UNIT_COUNT,
			 .help = "Attempts that did not leave this host; not in count or "
				 "segments." },
	[COL_KINDS] = { .name = "kinds",
			.role = ROLE_MAP,
			.items = &kind_shape,
			.help = "The count, split into syn, synack and data. A FIN is data." },
	[COL_SENT] = { .name = "sent_segments",
		       .header = "SENT",
		       .role = ROLE_SUM,
		       .unit = UNIT_COUNT,
		       .help = "In the total, and in rows by netns alone: all TCP segments sent, "
			       "retransmits included. No filter but --netns narrows it." },
	[COL_SHARE] = { .name = "retransmit_pct",
			.header = "RETRANS%",
			.role = ROLE_GAUGE,
			.unit = UNIT_PERCENT,
			.rule = GAUGE_DERIVED,
			.help = "Beside sent_segments: the share of them that segments is." },
	[COL_STALLED] = { .name = "stalled_ns",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "How long the flows stood still before they sent again, by "
				  "TCP's own timers: the timeout that ran out, or a round trip." },
	[COL_ERROR] = { .name = "error",
			.header = "ERROR",
			.role = ROLE_LABEL,
			.unit = UNIT_TEXT,
			.in = IN_EVENTS,
			.help = "Why the attempt failed: an errno, or dropped for a full queue in "
				"this host. Null if it was sent." },
};

struct tcpretrans {
	struct choice choice;
	struct tcp_hooks hooks;
	struct layout *total_layout; /* the total shows more than a row has room for */
	struct netns_meter meter;
	uint64_t
		segments_due; /* what `segments_seen` must have reached, by the kernel's counters */
	struct tcpretrans_bpf *skel;
};

static int configure_tcpretrans(struct probe *probe, struct error *error)
{
	struct tcpretrans *state = probe->state;
	const char *sort = probe->settings->sort;

	if (sort && probe->by != BY_NETNS &&
	    (strcmp(sort, columns[COL_SENT].name) == 0 ||
	     strcmp(sort, columns[COL_SHARE].name) == 0))
		return fail(error, STATUS_USAGE, "--sort: only the rows of --by netns have %s",
			    sort);
	if (tcp_hooks_find(&state->hooks) && !state->hooks.reports_failures)
		probe->unmeasured = column_bit(COL_FAILED);
	return 0;
}

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	const struct row_key *key = from;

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

static void set_kind(struct row *row, enum kind kind, uint64_t count)
{
	struct table *map = row_list(row, COL_KINDS);
	struct row *item = row_new(map->layout);

	row_set_text(item, ITEM_KIND, kind_names[kind]);
	row_set(item, ITEM_COUNT, count);
	table_add(map, item);
	row_set(row, COL_SYN + (int)kind, count);
}

static void make_null(struct row *row, int column)
{
	row->set &= ~(UINT64_C(1) << column);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	uint64_t count = 0, segments = 0;
	unsigned int states = 0;
	char kinds[sizeof("+syn+synack+data")] = "";

	for (int series = 0; series <= SERIES_FAILED; series++)
		for (size_t i = 0; i < from->series[series].buckets.count; i++)
			states |= 1U << from->series[series].buckets.items[i].index;
	for (enum kind kind = 0; kind < KINDS; kind++) {
		size_t used = strlen(kinds);

		set_kind(row, kind, from->series[kind].count);
		count += from->series[kind].count;
		segments += from->series[kind].sum;
		if (from->series[kind].count)
			snprintf(kinds + used, sizeof(kinds) - used, "+%s", kind_names[kind]);
	}
	row_set(row, COL_COUNT, count);
	row_set(row, COL_SEGMENTS, segments);
	row_set(row, COL_STALLED, from->counters[COUNTER_STALLED_NS]);
	if (!(probe->unmeasured & column_bit(COL_FAILED)))
		row_set(row, COL_FAILED, from->series[SERIES_FAILED].count);
	make_null(row, COL_SENT);
	if (row_is_other(row))
		return;
	row_set_text(row, COL_STATE, latest_state(states));
	row_set_text(row, COL_KIND_LIST, count ? kinds + 1 : NULL);
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	int error = (int)from->values[VALUE_ERROR];

	(void)probe;
	row_set(row, COL_SEGMENTS, from->values[VALUE_SEGMENTS]);
	row_set_text(row, COL_KIND, kind_names[from->values[VALUE_KIND]]);
	row_set_text(row, COL_STATE, latest_state(1U << from->values[VALUE_STATE]));
	if (error)
		row_set_text(row, COL_ERROR,
			     error < 0 ? show_errno((unsigned int)-error).text : "dropped");
}

/* Two endpoints fill half of a line, so a table of flows shows the rest only with --wide. */
static void choose_text_columns(const struct probe *probe, struct layout *layout, bool has_failures)
{
	struct column *shown = layout->columns;

	if (probe->by != BY_NETNS) {
		shown[COL_SENT].header = shown[COL_SHARE].header = NULL;
		shown[COL_SENT].flags = shown[COL_SHARE].flags = ONLY_IF_SET;
	}
	if (!layout->is_shown[COL_LOCAL])
		return;
	shown[COL_TID].header = NULL;
	shown[COL_LPORT].header = shown[COL_RADDR].header = shown[COL_RPORT].header = NULL;
	if (probe->settings->wide)
		return;
	shown[COL_NETNS].header = shown[COL_STATE].header = NULL;
	shown[COL_SYN].header = shown[COL_SYNACK].header = shown[COL_DATA].header = NULL;
	shown[COL_FAILED].header = has_failures ? columns[COL_FAILED].header : NULL;
	shown[COL_ERROR].header = has_failures ? columns[COL_ERROR].header : NULL;
}

/* The coarse clock moves once a jiffy. */
static uint64_t jiffy_ns(void)
{
	struct timespec step = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return timespec_ns(step);
}

static int open_tcpretrans(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.cells_per_row = 3,
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
	};
	struct tcpretrans *state = probe->state;
	struct tcpretrans_bpf *skel = state->skel =
		tcpretrans_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	state->total_layout = layout_standard(columns, IN_ROWS, probe->by);
	/* Of too many events, --top keeps those with the largest gauge. */
	if (probe->lists_events)
		probe->layouts[1]->columns[COL_SEGMENTS].role = ROLE_GAUGE;
	skel->rodata->reports_failures = state->hooks.reports_failures;
	skel->rodata->jiffy_ns = jiffy_ns();
	skel->rodata->choice = state->choice;
	socket_owners_configure(probe, skel->obj, &state->hooks);
	if (loader_load(probe, skel, skel->skeleton, &plan, error))
		return -1;
	return socket_owners_search(skel->obj, error);
}

static void begin_tcpretrans(struct probe *probe)
{
	struct tcpretrans *state = probe->state;

	state->segments_due = state->skel->bss->segments_seen;
	netns_meter_read(&state->meter, state->choice.namespaces, state->choice.netns_count);
}

/*
 * Some kernels leave a hook out without counting that, but RetransSegs gives it away. Where
 * failures are not traced, that counter runs ahead anyway and proves nothing.
 */
static void count_unseen(struct tcpretrans *state, struct report *report)
{
	const volatile __u64 *seen = &state->skel->bss->segments_seen;

	state->segments_due += state->meter.resent;
	if (!state->hooks.reports_failures || *seen >= state->segments_due)
		return;
	sleep_ns(NS_PER_MS); /* the counter moves before the packet is sent, and the hook after */

	uint64_t reached = *seen;

	if (reached >= state->segments_due)
		return;
	if (state->segments_due - reached > report->lost[LOST_SKIPPED])
		report->lost[LOST_SKIPPED] = state->segments_due - reached;
	state->segments_due = reached;
}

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

static int add_shares(struct probe *probe, struct report *report, struct error *error)
{
	struct tcpretrans *state = probe->state;
	struct share_reading reading = { .namespaces = &state->meter.namespaces };
	uint64_t sent = 0;
	bool any_read = false;

	if (loader_drain(probe->loader, state->skel->maps.activity, visit_activity, &reading,
			 error))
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
	make_null(report->total, COL_SENT);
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
	if (row_has(report->total, COL_SENT) && state->meter.missed)
		report_note(report, "sent_segments leaves out network namespaces that ended or "
				    "are out of reach");
	return 0;
}

static void note_doubts(const struct probe *probe, struct report *report)
{
	const struct tcpretrans *state = probe->state;
	struct doubts *doubts = &state->skel->bss->doubts[loader_epoch(probe->loader) & 1];

	if (doubts->unknown)
		report_note(report,
			    "%" PRIu64 " retransmits %s: their sockets are older than this "
			    "run, and no process in sight held them",
			    (uint64_t)doubts->unknown,
			    target_is_everything(&probe->settings->target)
				    ? "have no owner"
				    : "are left out for want of an owner");
	if (doubts->inherited)
		report_note(report,
			    "%" PRIu64 " retransmits on accepted sockets go to the process "
			    "that listened: no other had been seen to use them",
			    (uint64_t)doubts->inherited);
	*doubts = (struct doubts){ 0 };
	if (!state->hooks.reports_failures && probe->settings->format != FORMAT_TEXT)
		report_note(report, "failed is null: this kernel traces only the retransmits that "
				    "it could send");
}

static int read_tcpretrans(struct probe *probe, struct report *report, struct error *error)
{
	struct tcpretrans *state = probe->state;

	netns_meter_read(&state->meter, state->choice.namespaces, state->choice.netns_count);
	report->total->layout = state->total_layout;
	for (enum kind kind = 0; kind < KINDS; kind++)
		set_kind(report->total, kind, 0);
	if (loader_read(probe, report, error) || add_shares(probe, report, error))
		return -1;
	count_unseen(state, report);
	note_doubts(probe, report);
	for (size_t i = 0; i < probe->layout_count; i++)
		choose_text_columns(probe, probe->layouts[i],
				    row_number(report->total, COL_FAILED));
	return 0;
}

static void close_tcpretrans(struct probe *probe)
{
	struct tcpretrans *state = probe->state;

	layout_free(state->total_layout);
	netns_list_free(&state->meter.namespaces);
}

#define CHOICE(parser) \
	.value = "LIST", .parse = (parser), .offset = offsetof(struct tcpretrans, choice)

static const struct option_spec options[] = {
	{ .name = "port",
	  CHOICE(option_ports),
	  .help = "Only flows with one of these ports, at either end" },
	{ .name = "addr",
	  CHOICE(option_networks),
	  .help = "Only flows with an end at one of these addresses or networks (CIDR)" },
	{ .name = "netns",
	  CHOICE(option_namespaces),
	  .help = "Only these network namespaces: names of ip netns, inodes, or paths such as "
		  "/proc/PID/ns/net" },
	{ 0 },
};

static const struct refusal refusals[] = {
	{ "tid", "a socket belongs to a whole process, so use --pid" },
	{ 0 },
};

static const struct key keys[] = {
	{ "flow", BY_FLOW },
	{ "raddr", BY_RADDR },
	{ "rport", BY_RPORT },
	{ "lport", BY_LPORT },
	{ "process", BY_PROCESS },
	{ "netns", BY_NETNS },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool tcpretrans -d 30", "Which connections lose packets, and whose they are" },
	{ "rztool tcpretrans --by raddr,rport --comm nginx", "Which peers of one service" },
	{ "rztool tcpretrans --port 5432 --over 0 -i 1 -d inf", "Follow them as they happen" },
	{ "rztool tcpretrans --by netns --fail-if 'retransmit_pct>1'",
	  "Each container's share; exit 5 if the whole is over 1%" },
	{ 0 },
};

const struct command tcpretrans_command = {
	.name = "tcpretrans",
	.summary = "TCP retransmits per flow, with the process that owns it",
	.description =
		"Counts the SYNs, SYN-ACKs and data that TCP sent again, over IPv4 and IPv6, in "
		"every network namespace. The total gives their share of all segments sent.\n"
		"A socket's owner is the process that last sent on it or, before that, the one "
		"that connected, listened or held it. --pid, --comm, --cgroup and PROGRAM go by "
		"that process, even after it has exited. --over counts segments. Text shows the "
		"state and namespace of flows with --wide.",
	.limits =
		"Only what this host sends again is seen. A loss on the way here shows at the "
		"peer.\n"
		"A socket that was closed before the run, or was opened before it by the kernel "
		"or outside rztool's pid namespace, has no owner until it is used. A socket is "
		"never a thread's: --comm matches the name of the process, and tid is null.\n"
		"Without the tracepoint tcp_sendmsg_locked, as in Linux 6.12, an accepted socket "
		"stays its listener's until a process has read from it, closed it or (not in 5.10 "
		"and 6.1) returned from a send; a note counts such retransmits. Those kernels do "
		"not trace failed attempts, and none traces a failed SYN-ACK.\n"
		"The kernel's RetransSegs also counts attempts that failed after TCP let go of "
		"them, so it exceeds segments where this host drops its own packets.\n"
		"sent_segments covers the namespaces that are mounted or hold a visible process "
		"when the report ends. If another one retransmits, the share is null.",
	.examples = examples,
	.options = options,
	.refusals = refusals,
	.style = { .title = "TCP retransmits", .nothing = "Nothing was retransmitted." },
	.keys = keys,
	.default_by = BY_FLOW,
	.columns = columns,
	.default_sort = "count",
	.merge_rules = &tcpretrans_merge_rules,
	.over_unit = UNIT_COUNT,
	.needs_bpf = true,
	.state_size = sizeof(struct tcpretrans),
	.configure = configure_tcpretrans,
	.open = open_tcpretrans,
	.begin = begin_tcpretrans,
	.read = read_tcpretrans,
	.close = close_tcpretrans,
};
