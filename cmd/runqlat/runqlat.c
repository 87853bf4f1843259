#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "cmd/runqlat/columns.h"
#include "loader/loader.h"
#include "runqlat/runqlat.skel.h"
#include "system/cgroup_name.h"

#define FEWEST_CHARGES 4096

struct runqlat {
	struct runqlat_bpf *skel;
	VECTOR(struct charge) charges; /* of the report being read, by owner */
};

static int by_owner(const void *a, const void *b)
{
	return COMPARE(((const struct charge *)a)->owner, ((const struct charge *)b)->owner);
}

static size_t first_charge(const struct runqlat *state, uint64_t owner)
{
	size_t low = 0, high = state->charges.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (state->charges.items[middle].owner < owner)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void set_quota_cgroup(struct row *item, const char *path)
{
	char *title = cgroup_title(path);

	row_set_text(item, QUOTA_CGROUP, path);
	if (strcmp(title, path) != 0)
		row_set_text(item, QUOTA_NAME, title);
	free(title);
}

/* Returns the time blamed on processes. */
static uint64_t add_causes(struct probe *probe, struct row *row, uint64_t owner)
{
	const struct runqlat *state = probe->state;
	struct table *blamed = row_list(row, COL_BLAMED), *quotas = row_list(row, COL_QUOTAS);
	uint64_t blamed_ns = 0;

	for (size_t i = first_charge(state, owner);
	     blamed && i < state->charges.count && state->charges.items[i].owner == owner; i++) {
		const struct charge *charge = &state->charges.items[i];
		struct table *list = charge->is_quota ? quotas : blamed;
		struct row *item = row_new(list->layout);

		if (charge->is_quota) {
			const char *path = loader_cgroup_path(probe->loader, charge->quota.cgroup);

			set_quota_cgroup(item, path);
			if (charge->quota.quota_ns != UINT64_MAX)
				row_set(item, QUOTA_QUOTA, charge->quota.quota_ns);
			row_set(item, QUOTA_PERIOD, charge->quota.period_ns);
			row_set(item, QUOTA_THROTTLED, charge->ns);
		} else {
			loader_set_process(probe->loader, item, &charge->process, BLAMED_PID,
					   BLAMED_COMM, BLAMED_STARTED);
			row_set(item, BLAMED_WAIT, charge->ns);
			blamed_ns += charge->ns;
		}
		table_add(list, item);
	}
	return blamed_ns;
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	const struct hist *latency = &from->series[SERIES_LATENCY];
	uint64_t throttled = from->counters[COUNTER_THROTTLED_NS];
	uint64_t explained = throttled + add_causes(probe, row, from->id);

	row_set(row, COL_COUNT, latency->count + from->counters[COUNTER_UNTIMED]);
	row_set_hist(row, COL_LATENCY, latency);
	row_set(row, COL_THROTTLED, throttled);
	row_set(row, COL_UNATTRIBUTED, latency->sum > explained ? latency->sum - explained : 0);
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	row_set(row, COL_LATENCY, from->values[VALUE_WAIT_NS]);
	row_set(row, COL_THROTTLED, from->values[VALUE_THROTTLED_NS]);
	add_causes(probe, row, from->values[VALUE_OWNER]);
}

static int open_runqlat(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.names_culprits = true,

		.fill_row = fill_row,
		.fill_event = fill_event,
	};
	struct runqlat *state = probe->state;
	struct runqlat_bpf *skel = state->skel = runqlat_bpf__open_opts(loader_open_options());
	uint32_t cpus = (uint32_t)libbpf_num_possible_cpus();

	if (!skel)
		return loader_fail_to_open(error);
	bpf_map__set_max_entries(skel->maps.cpu_logs, cpus);
	bpf_map__set_max_entries(skel->maps.runs, cpus * RINGS_PER_CPU * RUNS_PER_RING);
	bpf_map__set_max_entries(
		skel->maps.charges,
		loader_map_size(probe, FEWEST_CHARGES + probe->settings->max_rows));
	return loader_load(probe, skel, skel->skeleton, &plan, error);
}

static void keep_charge(void *context, uint64_t key, const void *value)
{
	struct runqlat *state = context;

	(void)key;
	VECTOR_ADD(state->charges, *(const struct charge *)value);
}

static int read_runqlat(struct probe *probe, struct report *report, struct error *error)
{
	struct runqlat *state = probe->state;

	state->charges.count = 0;
	if (loader_drain(probe->loader, state->skel->maps.charges, keep_charge, state, error))
		return -1;
	sort_items(state->charges.items, state->charges.count, sizeof(struct charge), by_owner);
	if (state->skel->bss->blame_cut_short)
		report_note(report,
			    "there were too many switches to explain every wait, so the causes "
			    "cover only a part of the time; a target or --strict may explain more");
	if (state->skel->bss->quota_is_too_far)
		report_note(report,
			    "a thread was throttled in cgroups too deeply nested to find the "
			    "quota, so throttled_by leaves that time out");
	state->skel->bss->blame_cut_short = state->skel->bss->quota_is_too_far = false;
	return loader_read(probe, report, error);
}

static void close_runqlat(struct probe *probe)
{
	struct runqlat *state = probe->state;

	free(state->charges.items);
}

static const struct key keys[] = {
	{ "process", BY_PROCESS }, { "thread", BY_THREAD },
	{ "comm", BY_COMM },       CGROUP_KEYS,
	{ "cpu", BY_CPU },         { 0 },
};

static const struct example examples[] = {
	{ "rztool runqlat -d 10", "Who waited for a CPU, and why" },
	{ "rztool runqlat -p \"$(pidof nginx)\" --by thread --over 10ms",
	  "One service's threads, and each wait of 10 ms or more" },
	{ "rztool runqlat --by cgroup -i 5 -d 1m", "Each container, every five seconds" },
	{ "rztool runqlat --fail-if 'p99>5ms' -- make check",
	  "Fail a CI job whose processes were starved" },
	{ 0 },
};

const struct command runqlat_command = {
	.name = "runqlat",
	.question = QUESTION_WHY_WAITING,
	.summary = "How long threads waited for a CPU, and because of whom",
	.description = "Measures how long runnable threads waited for a CPU: from a wake-up or a "
		       "preemption until they ran.\n"
		       "Each wait is charged to the CPU quota that throttled it, or to the "
		       "processes that held the CPU, by how long each held it. A thread that never "
		       "got a CPU shows under in_flight, with its cause.",
	.limits = "Time that nobody is blamed for is in unattributed_ns. It holds waits under 50 "
		  "microseconds, time while the CPU was idle or ran rztool, and whatever lies "
		  "more than two migrations back. A note says when more is missing: each CPU "
		  "remembers only some hundreds of runs, and blaming is held to about 1% of it. "
		  "--strict lifts the 50 microseconds and the 1%.\n"
		  "Runs under 25 microseconds are recorded together for up to half a millisecond, "
		  "and those more than 256 runs ago for up to 20 ms, so their charges are "
		  "approximate at the start of a wait. Interrupts are charged to the process that "
		  "they interrupted. Throttling of real-time and deadline tasks counts as plain "
		  "waiting.\n"
		  "Before Linux 6.6 the kernel's throttle clock is scaled by CPU frequency, so "
		  "throttled time can read low. Some kernels fail to report a switch now and "
		  "then. The wait then ends at the scheduler's record of the thread's arrival or, "
		  "if that is gone too, counts in lost.unmatched.",
	.examples = examples,
	.style = { .title = "Run queue latency",
		   .nothing = "No thread waited for a CPU and then got one.",
		   .details = "Why they waited" },
	.keys = keys,
	.default_by = BY_PROCESS,
	.columns = runqlat_columns,
	.default_sort = "latency_ns",
	.over_unit = UNIT_NS,
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct runqlat),
	.open = open_runqlat,
	.read = read_runqlat,
	.close = close_runqlat,
};
