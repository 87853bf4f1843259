#include <stdlib.h>

#include "cmd/sockets/columns.h"
#include "cmd/sockets/rows.h"
#include "cmd/sockets/services.h"
#include "cmd/sockets/text.h"
#include "loader/flow_choice.h"

struct sockets {
	struct choice choice;
	bool follows_peers;
	struct socket_hooks hooks;
	struct pieces pieces; /* of the report being read */
};

static int configure_sockets(struct probe *probe, struct error *error)
{
	const struct sockets *state = probe->state;

	if (state->follows_peers && !(probe->by & BY_ENDPOINT))
		return fail(error, STATUS_USAGE, "--peers needs rows by service or by flow");
	probe_add_table(probe, &sockets_drops_shape);
	sockets_set_style(&probe->style, probe->settings);
	return 0;
}

static void fill_key(struct probe *probe, struct row *row, const void *key)
{
	const struct sockets *state = probe->state;

	socket_row_set_key(&state->hooks, row, key);
}

static void clear_levels(struct row *row)
{
	static const int levels[] = { COL_CONNECTIONS, COL_UNANSWERED, COL_NEVER_ANSWERED,
				      COL_ONE_WAY,     COL_UNREAD,     COL_CONNECTING };

	for (size_t i = 0; i < COUNT_OF(levels); i++)
		row_set(row, levels[i], 0);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	const struct sockets *state = probe->state;

	clear_levels(row);
	socket_row_set_counts(&state->hooks, row, from);
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	(void)probe;
	row_set(row, COL_REPLY, from->values[0]);
}

static void take_row(struct probe *probe, struct row *row, const struct row_head *head,
		     const struct raw_row *from)
{
	struct sockets *state = probe->state;

	VECTOR_ADD(state->pieces,
		   (struct piece){
			   .row = row,
			   .id = from->id,
			   .key = *(const struct row_key *)(head + 1),
			   .who = head->who,
			   .send_blocked_ns = from->counters[COUNTER_SEND_BLOCKED_NS],
			   .receive_full_ns = from->counters[COUNTER_RECEIVE_FULL_NS],
		   });
}

static int open_sockets(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
		.take_row = take_row,
	};
	struct sockets *state = probe->state;

	return socket_hooks_open(&state->hooks, probe, &state->choice, &plan, error);
}

static void begin_sockets(struct probe *probe)
{
	struct sockets *state = probe->state;

	socket_hooks_begin(&state->hooks, probe, &probe->failure);
}

static void tick_sockets(struct probe *probe)
{
	struct sockets *state = probe->state;

	socket_hooks_tick(&state->hooks, probe, &probe->failure);
}

static void note_limits(const struct probe *probe, struct report *report)
{
	const struct sockets *state = probe->state;

	if (loader_scan_is_partial(probe->loader))
		report_note(report, "sockets outside this pid namespace are seen only once they "
				    "are used");
	if (!state->hooks.sees_arrivals)
		report_note(report, "before Linux 6.3, messages on Unix sockets are timed when "
				    "they are read, and not when they are sent");
	if (!state->hooks.has_drop_reasons && probe->settings->format != FORMAT_TEXT)
		report_note(report, "reason is null: this kernel gives none for a drop");
}

static int read_sockets(struct probe *probe, struct report *report, struct error *error)
{
	struct sockets *state = probe->state;
	struct bytes levels = { 0 };

	clear_levels(report->total);

	int result = socket_hooks_end_report(&state->hooks, probe, &levels, error) ||
		     loader_read_names(probe->loader, error) || loader_read(probe, report, error);

	services_add_levels(&state->pieces, &levels, report);
	services_join(probe, &state->pieces, state->follows_peers, report);
	free(levels.items);
	if (result)
		return -1;
	if (state->hooks.is_light)
		sampling_note(&state->hooks.sampling, report);
	note_limits(probe, report);
	return socket_drops_read(&state->hooks, probe, report, error);
}

static void close_sockets(struct probe *probe)
{
	struct sockets *state = probe->state;

	socket_hooks_close(&state->hooks);
	free(state->pieces.items);
}

static void restyle(struct report *report, const struct settings *settings)
{
	sockets_set_style(&report->style, settings);
}

static const struct option_spec options[] = {
	FLOW_OPTIONS(struct sockets),
	{ .name = "peers",
	  .offset = offsetof(struct sockets, follows_peers),
	  .help = "With a target, also show the local servers that it calls, and what they call" },
	{ .name = "light",
	  .offset = offsetof(struct sockets, hooks.is_light),
	  .help = "Sample requests while they are very frequent, so that a busy service pays next "
		  "to nothing; a note then names the figures that are estimates" },
	{ 0 },
};

static const struct refusal refusals[] = {
	{ "tid", "a socket belongs to a whole process, so use --pid" },
	{ 0 },
};

#define BY_SERVICE (BY_ENDPOINT | BY_NETNS | BY_PROCESS)

static const struct key keys[] = {
	{ "service", BY_SERVICE },
	{ "flow", BY_SERVICE | BY_CLIENT | BY_WORKER },
	{ "process", BY_PROCESS | BY_WORKER },
	CGROUP_KEYS,
	{ "netns", BY_NETNS },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool sockets -d 5", "Which service is slow, full or unreachable" },
	{ "rztool sockets --comm nginx --peers", "One service, and those that it depends on" },
	{ "rztool sockets --port 5432 --by service,process", "Each worker of one server" },
	{ "rztool sockets --over 500ms -i 1 -d inf", "Follow the slow replies as they happen" },
	{ 0 },
};

const struct command sockets_command = {
	.name = "sockets",
	.question = QUESTION_NETWORK,
	.summary = "Each service's requests, reply times, queues and failed connects",
	.description =
		"Shows the health of each service from its sockets alone, over TCP, UDP and Unix "
		"sockets, in every network namespace. It parses no protocol, so TLS makes no "
		"difference. A request is a run of bytes from the client, and its reply time runs "
		"from its last byte to the first byte back.\n"
		"A row is a service as one side sees it: a listener here, or an endpoint that one "
		"process here calls. A call within this host is in two rows, and twice in the "
		"total. A server's row has the process that holds its listener, and --by "
		"service,process splits it among its workers. A target goes by the process that "
		"uses each connection. --over lists the replies that took at least so long.",
	.limits =
		"Pipelined requests count as one, timed from the last of them. With multiplexing, "
		"as in HTTP/2, any frame from the server ends the wait, so reply times are too "
		"short. A streamed reply is timed to its first byte. A long poll, or a client's "
		"acknowledgement that needs no answer, looks like a slow or unanswered request.\n"
		"TCP requests from before the run have their age to within a jiffy. The kernel "
		"keeps no such times for UDP and Unix sockets. Their earlier requests are seen "
		"only "
		"if they lie unread, the client sleeps in a read, or they are DNS queries, and "
		"their age counts from the start of the run.\n"
		"Queues are read ten times a second, or less often where that would take over 1% "
		"of a CPU. The receiving side of zero_window_ns, and all of it for Unix sockets, "
		"is "
		"estimated from those readings.\n"
		"peer_pid is null if NAT changes the server's address, and for a wildcard listener "
		"in another namespace that no packet has reached. Socket pairs, raw sockets and "
		"SCTP are left out. Unix datagrams are counted but not timed.\n"
		"A peer that is awake can take a message before the hook has seen it. Over UDP the "
		"request may then be left out, and counts in lost.unmatched. A Unix reply that "
		"comes so early counts as taking no time. Two races give no warning. One request "
		"is missed if a Unix sender stalls just then, while another of its threads reads "
		"the peer's next message. One is missed too if a UDP client reads its reply and "
		"closes the socket before the hook has run.\n"
		"While --light samples, a service that the hooks slow down is counted too low, and "
		"a rare failure of a Unix connect can be missed.",
	.examples = examples,
	.options = options,
	.refusals = refusals,
	.style = { .title = "Services",
		   .nothing = "No socket was in use.",
		   .print_body = sockets_print },
	.keys = keys,
	.default_by = BY_SERVICE,
	.columns = sockets_columns,
	.default_sort = "waiting_ns",
	.tables = (const struct shape *const[]){ &sockets_drops_shape, NULL },
	.over_unit = UNIT_NS,
	.needs_bpf = true,
	.merge_rules = &(const struct merge_rules){ .restyle = restyle },
	.state_size = sizeof(struct sockets),
	.configure = configure_sockets,
	.open = open_sockets,
	.begin = begin_sockets,
	.tick = tick_sockets,
	.read = read_sockets,
	.close = close_sockets,
};
