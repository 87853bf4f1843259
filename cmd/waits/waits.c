#include "probe/probe.h"
#include "cmd/waits/columns.h"

static int configure_waits(struct probe *probe, struct error *error)
{
	(void)error;
	probe_add_table(probe, &chains_shape);
	return 0;
}

static int read_waits(struct probe *probe, struct report *report, struct error *error)
{
	(void)probe;
	(void)report;
	return fail(error, STATUS_FAILED, "waits has its tables, but no hooks yet");
}

static const struct key keys[] = {
	{ "process", BY_PROCESS }, { "thread", BY_THREAD }, { "comm", BY_COMM },
	{ "cgroup", BY_CGROUP },   { "wait", BY_WAIT },     { "object", BY_OBJECT },
	{ "waker", BY_WAKER },     { "chain", BY_CHAIN },   { 0 },
};

static const struct shape *const tables[] = { &chains_shape, NULL };

const struct command waits_command = {
	.name = "waits",
	.summary = "What threads wait for, and who is at the root of it",
	.description = "Measures blocked time by process, kind of wait, object and waker.",
	.keys = keys,
	.default_by = BY_PROCESS | BY_WAIT | BY_WAKER,
	.columns = waits_columns,
	.tables = tables,
	.default_sort = "blocked_ns",
	.over_unit = UNIT_NS,
	.has_in_flight = true,
	.configure = configure_waits,
	.read = read_waits,
};
