#include <inttypes.h>
#include <string.h>

#include "cmd/tcpretrans/merging.h"
#include "cmd/tcpretrans/rows.h"
#include "cmd/tcpretrans/shares.h"
#include "loader/flow_choice.h"
#include "cmd/tcpretrans/owners.h"
#include "tcpretrans/tcpretrans.skel.h"

struct tcpretrans {
	struct choice choice;
	struct tcp_hooks hooks;
	struct layout *total_layout; /* the total shows more than a row has room for */
	struct netns_meter meter;
	/* What `segments_seen` must have reached, by the kernel's counters. */
	uint64_t segments_due;
	struct tcpretrans_bpf *skel;
};

static int configure_tcpretrans(struct probe *probe, struct error *error)
{
	struct tcpretrans *state = probe->state;
	const char *sort = probe->settings->sort;

	if (sort && probe->by != BY_NETNS &&
	    (strcmp(sort, tcpretrans_columns[COL_SENT].name) == 0 ||
	     strcmp(sort, tcpretrans_columns[COL_SHARE].name) == 0))
		return fail(error, STATUS_USAGE, "--sort: only the rows of --by netns have %s",
			    sort);
	if (tcp_hooks_find(&state->hooks) && !state->hooks.reports_failures)
		probe->unmeasured = column_bit(COL_FAILED);
	return 0;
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
	shown[COL_FAILED].header = has_failures ? tcpretrans_columns[COL_FAILED].header : NULL;
	shown[COL_ERROR].header = has_failures ? tcpretrans_columns[COL_ERROR].header : NULL;
}

static int open_tcpretrans(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.cells_per_row = 3,
		.fill_key = retransmit_fill_key,
		.fill_row = retransmit_fill_row,
		.fill_event = retransmit_fill_event,
	};
	struct tcpretrans *state = probe->state;
	struct tcpretrans_bpf *skel = state->skel =
		tcpretrans_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	state->total_layout = layout_standard(tcpretrans_columns, IN_ROWS, probe->by);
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
static void count_skipped_hooks(struct tcpretrans *state, struct report *report)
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

static void note_uncertain_owners(const struct probe *probe, struct report *report)
{
	const struct tcpretrans *state = probe->state;
	struct uncertain_owners *owners =
		&state->skel->bss->uncertain_owners[loader_epoch(probe->loader) & 1];

	if (owners->unknown)
		report_note(report,
			    "%" PRIu64 " retransmits %s: their sockets are older than this "
			    "run, and no process in sight held them",
			    (uint64_t)owners->unknown,
			    target_is_everything(&probe->settings->target)
				    ? "have no owner"
				    : "are left out for want of an owner");
	if (owners->inherited)
		report_note(report,
			    "%" PRIu64 " retransmits on accepted sockets go to the process "
			    "that listened: no other had been seen to use them",
			    (uint64_t)owners->inherited);
	*owners = (struct uncertain_owners){ 0 };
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
		retransmit_set_kind(report->total, kind, 0);
	if (loader_read(probe, report, error) ||
	    retransmit_shares_add(probe, &state->meter, state->skel->maps.activity, report, error))
		return -1;
	count_skipped_hooks(state, report);
	note_uncertain_owners(probe, report);
	for (size_t i = 0; i < probe->layout_count; i++)
		if (!probe->layouts[i]->shape)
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

static const struct option_spec options[] = {
	FLOW_OPTIONS(struct tcpretrans),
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
	.question = QUESTION_NETWORK,
	.summary = "TCP retransmits per flow, with the process that owns it",
	.description =
		"Counts the SYNs, SYN-ACKs and data that TCP sent again, over IPv4 and IPv6, in "
		"every network namespace. The total gives their share of all segments sent.\n"
		"A socket's owner is the process that last sent on it or, before that, the one "
		"that connected, listened or held it. --pid, --comm, --cgroup and PROGRAM go by "
		"that process, even after it has exited. --over counts segments. Text shows the "
		"state and namespace of flows with --wide.",
	.limits = "Only what this host sends again is seen. A loss on the way here shows at the "
		  "peer.\n"
		  "A socket that was closed before the run, or was opened before it by the kernel "
		  "or outside rztool's pid namespace, has no owner until it is used. A socket is "
		  "never a thread's: --comm matches the name of the process, and tid is null.\n"
		  "Without the tracepoint tcp_sendmsg_locked, as in Linux 6.12, an accepted "
		  "socket stays its listener's until a process has read from it, closed it or "
		  "(not in 5.10 and 6.1) returned from a send; a note counts such retransmits. "
		  "Those kernels do not trace failed attempts, and none traces a failed SYN-ACK.\n"
		  "The kernel's RetransSegs also counts attempts that failed after TCP let go of "
		  "them, so it exceeds segments where this host drops its own packets.\n"
		  "sent_segments covers the namespaces that are mounted or hold a visible process "
		  "when the report ends. If another one retransmits, the share is null.\n"
		  "A socket that was open before the run belongs to a process that holds it; of "
		  "several, to the first that the filters choose. A SYN-ACK belongs to its "
		  "listener. A socket without an owner has a null pid, a filter by process leaves "
		  "it out, and a note counts it.\n"
		  "sent_segments includes acknowledgements and retransmits, and only --netns "
		  "narrows it. Reading it takes CAP_SYS_ADMIN for a namespace without a process, "
		  "and CAP_SYS_PTRACE for one with only other users' processes.\n"
		  "stalled_ns is an estimate: each stall can be off by a kernel tick, which is 1 "
		  "to 10 ms. A recovery counts once, however many packets it sends.\n"
		  "When many flows retransmit at once, a timer can interrupt the hook, and the "
		  "kernel skips the nested call. lost.skipped bounds the shortfall. Where "
		  "failures are traced, it also covers segments that RetransSegs has and no hook "
		  "saw.",
	.examples = examples,
	.options = options,
	.refusals = refusals,
	.style = { .title = "TCP retransmits", .nothing = "Nothing was retransmitted." },
	.keys = keys,
	.default_by = BY_FLOW,
	.columns = tcpretrans_columns,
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
