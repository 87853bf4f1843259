#include "cmd/triage/own_probe.h"

#include <stdlib.h>

#include "cmd/triage/bursts.h"
#include "cmd/triage/own_tables.h"
#include "loader/btf_query.h"
#include "loader/pacing.h"
#include "loader/paths.h"
#include "system/syscall_names.h"
#include "system/syscall_table.h"
#include "triage/triage.skel.h"

#define MOST_PATHS 4096
#define CPU_BLOCKS_PER_ROW 2

/* From this many calls a second on one CPU, the hook takes about 1% of that CPU. */
#define COSTLY_CALLS_PER_S 100000

/* After a refusal the hook stays attached for this long, whatever it costs. */
#define AFTER_REFUSAL_NS NS_PER_S

struct own_probe {
	struct triage_bpf *skel;
	struct paths paths;
	struct cpu_history history;

	struct pacing pacing;
	struct probe *kmalloc;
	size_t cpus;
	struct cpu_activity *activity; /* of each CPU: at the last tick, and then room for now */
	uint64_t attached_until;
	double watched_share;
};

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	const struct own_probe *own = probe->state;
	const struct row_key *key = from;
	const struct mount_name *mount = paths_mount(&own->paths, key->mount);

	row_set(row, RAW_EVENT, key->event);
	if (key->number >= 0)
		row_set_text(row, RAW_SYSCALL,
			     syscall_name((struct syscall_id){ key->number, key->abi }).text);
	if (key->error)
		row_set_text(row, RAW_ERRNO, show_errno(key->error).text);
	row_set_text(row, RAW_PATH, paths_text(&own->paths, key->path));
	row_set_text(row, RAW_MOUNT, mount ? mount->point : NULL);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	(void)probe;
	row_set(row, RAW_COUNT, from->counters[COUNTER_EVENTS]);
	row_set(row, RAW_CALLS, from->counters[COUNTER_CALLS]);
	row_set(row, RAW_NS, from->counters[COUNTER_NS]);
}

static int open_own(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.cells_per_row = 1,
		.fill_key = fill_key,
		.fill_row = fill_row,
	};
	struct own_probe *own = probe->state;
	struct triage_bpf *skel = own->skel = triage_bpf__open_opts(loader_open_options());
	bool has_cgroups = btf_has_tracepoint("mm_vmscan_memcg_reclaim_begin");
	struct timespec tick;

	if (!skel)
		return loader_fail_to_open(error);
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	skel->rodata->tick_ns = timespec_ns(tick);
	syscall_table_fill(skel->rodata->syscall_table);
	bpf_program__set_autoload(skel->progs.on_cgroup_reclaim, has_cgroups);
	bpf_program__set_autoload(skel->progs.on_cgroup_reclaimed, has_cgroups);
	bpf_map__set_max_entries(
		skel->maps.cpu_blocks,
		loader_map_size(probe, CPU_BLOCKS_PER_ROW * probe->settings->max_rows));
	loader_grow_on_demand(probe, skel->maps.cpu_blocks);
	paths_configure(probe, skel->obj, &skel->data_paths->path_globals, MOST_PATHS);
	own->cpus = (size_t)libbpf_num_possible_cpus();
	own->activity = xcalloc(2 * own->cpus, sizeof(*own->activity));
	/* A program's run may be shorter than one pause. */
	if (!probe->settings->strict && !probe->settings->target.program)
		probe->tick_ns = PACING_SLICE_NS;
	return loader_load(probe, skel, skel->skeleton, &plan, error);
}

/* A CPU that mostly fails its calls is what the hook looks for, so it is never too costly there. */
static bool hook_is_costly(struct own_probe *own)
{
	struct cpu_activity *before = own->activity, *after = own->activity + own->cpus;
	uint64_t now = monotonic_ns(), slice_ns = now - own->pacing.slice_start;
	bool is_costly = false, sees_failures = false;
	uint32_t only = 0;

	if (bpf_map__lookup_elem(own->skel->maps.activity, &only, sizeof(only), after,
				 own->cpus * sizeof(*after), 0))
		return false;
	for (size_t cpu = 0; cpu < own->cpus; cpu++) {
		uint64_t calls = after[cpu].calls - before[cpu].calls;
		bool is_busy = calls * NS_PER_S > COSTLY_CALLS_PER_S * slice_ns;

		is_costly |= is_busy;
		sees_failures |=
			is_busy && 2 * (after[cpu].failures - before[cpu].failures) > calls;
		if (after[cpu].refusals != before[cpu].refusals)
			own->attached_until = now + AFTER_REFUSAL_NS;
		before[cpu] = after[cpu];
	}
	return is_costly && !sees_failures && now >= own->attached_until;
}

static void begin_own(struct probe *probe)
{
	struct own_probe *own = probe->state;

	hook_is_costly(own);
	pacing_begin(&own->pacing);
}

static void tick_own(struct probe *probe)
{
	struct own_probe *own = probe->state;

	if (!pacing_update(&own->pacing, !own->pacing.is_paused && hook_is_costly(own)))
		return;
	hooks_pause(probe->loader, "sys_exit", own->pacing.is_paused, &probe->failure);
	if (own->kmalloc)
		hooks_pause(own->kmalloc->loader, "alloc", own->pacing.is_paused,
			    &own->kmalloc->failure);
}

static void keep_block(void *history, uint64_t key, const void *block)
{
	(void)key;
	cpu_history_add(history, block);
}

static int read_own(struct probe *probe, struct report *report, struct error *error)
{
	struct own_probe *own = probe->state;
	struct triage_bpf *skel = own->skel;
	bool *overflowed = &skel->bss->history_overflowed[loader_epoch(probe->loader) & 1];

	own->watched_share = pacing_take_share(&own->pacing);
	cpu_history_start(&own->history, loader_epoch_end(probe->loader), report->duration_ns);
	own->history.has_gaps = *overflowed;
	*overflowed = false;
	if (loader_drain(probe->loader, skel->maps.cpu_blocks, keep_block, &own->history, error) ||
	    paths_read(&own->paths, probe, skel->obj, &skel->data_paths->path_globals, error))
		return -1;
	return loader_read(probe, report, error);
}

static void close_own(struct probe *probe)
{
	struct own_probe *own = probe->state;

	paths_free(&own->paths);
	cpu_history_free(&own->history);
	free(own->activity);
}

const struct command own_probe_command = {
	.name = "triage",
	.default_by = BY_PROCESS,
	.columns = raw_columns,
	.default_sort = "count",
	.needs_bpf = true,
	.state_size = sizeof(struct own_probe),
	.open = open_own,
	.begin = begin_own,
	.tick = tick_own,
	.read = read_own,
	.close = close_own,
};

double own_probe_watched_share(const struct probe *own)
{
	return ((const struct own_probe *)own->state)->watched_share;
}

void own_probe_pace_too(struct probe *own, struct probe *kmalloc)
{
	((struct own_probe *)own->state)->kmalloc = kmalloc;
}

bool own_probe_fill_tables(const struct probe *own, struct report *triage)
{
	const struct cpu_history *history = &((const struct own_probe *)own->state)->history;

	own_tables_fill(own->report->rows, triage);
	if (!history->has_gaps)
		bursts_find(history, triage);
	return !history->has_gaps;
}
