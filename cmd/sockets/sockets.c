#include "bpf/sockets/abi.h"
#include "cmd/sockets/columns.h"
#include "probe/probe.h"

struct sockets {
	bool is_light;
	bool follows_peers;
};

static int configure_sockets(struct probe *probe, struct error *error)
{
	(void)error;
	probe_add_table(probe, &sockets_drops_shape);
	return 0;
}

static int read_sockets(struct probe *probe, struct report *report, struct error *error)
{
	(void)probe;
	(void)error;
	report_note(report, "sockets has no hooks yet, so nothing was measured");
	return 0;
}

static const struct option_spec options[] = {
	{ .name = "light",
	  .offset = offsetof(struct sockets, is_light),
	  .help = "Sample requests while they are very frequent, so that a busy service pays next "
		  "to nothing" },
	{ .name = "peers",
	  .offset = offsetof(struct sockets, follows_peers),
	  .help = "With a target, also show the local servers that it calls, and what they call" },
	{ 0 },
};

#define BY_SERVICE (BY_ENDPOINT | BY_NETNS | BY_PROCESS | BY_PEER)

static const struct key keys[] = {
	{ "service", BY_SERVICE },
	{ "flow", BY_SERVICE | BY_CLIENT | BY_WORKER },
	{ "process", BY_PROCESS | BY_WORKER },
	{ "cgroup", BY_CGROUP },
	{ "netns", BY_NETNS },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool sockets -d 5", "Which service is slow, full or unreachable" },
	{ 0 },
};

const struct command sockets_command = {
	.name = "sockets",
	.question = QUESTION_NETWORK,
	.summary = "Each service's requests, reply times, queues and failed connects",
	.description = "Shows the health of each service from its sockets alone.",
	.limits = "Protocols are not parsed.",
	.examples = examples,
	.options = options,
	.style = { .title = "Services", .nothing = "No socket was in use." },
	.keys = keys,
	.default_by = BY_SERVICE,
	.columns = sockets_columns,
	.default_sort = "waiting_ns",
	.tables = (const struct shape *const[]){ &sockets_drops_shape, NULL },
	.state_size = sizeof(struct sockets),
	.configure = configure_sockets,
	.read = read_sockets,
};
