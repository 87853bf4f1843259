#include "cmd/triage/stalls.h"

#include <stdlib.h>

#include "base/units.h"
#include "loader/btf_query.h"
#include "loader/paths.h"
#include "system/syscall_names.h"
#include "loader/file_name.h"
#include "triage/triage.skel.h"
#include "cmd/triage/call_traits.h"
#include "cmd/triage/rules.h"

#define MOST_PATHS 4096
#define CPU_BLOCKS_PER_ROW 4

#define KEY(key_name, key_unit)                                          \
	{                                                                \
		.name = (key_name), .role = ROLE_KEY, .unit = (key_unit) \
	}

static const struct column columns[STALLS_END + 1] = {
	[STALLS_STALL] = KEY("stall", UNIT_ID),
	[STALLS_SYSCALL] = KEY("syscall", UNIT_TEXT),
	[STALLS_ERRNO] = KEY("errno", UNIT_TEXT),
	[STALLS_PATH] = KEY("path", UNIT_TEXT),
	[STALLS_MOUNT] = KEY("mount", UNIT_TEXT),
	[STALLS_FSTYPE] = KEY("fstype", UNIT_TEXT),
	[STALLS_DEVICE] = KEY("device", UNIT_ID),
	[STALLS_COUNT] = { .name = "count", .role = ROLE_SUM, .unit = UNIT_COUNT },
	[STALLS_LOST] = { .name = "lost_ns", .role = ROLE_SUM, .unit = UNIT_NS },
	[STALLS_LATENCY] = { .name = "latency_ns", .role = ROLE_DIST, .unit = UNIT_NS },
	[STALLS_STILL] = { .name = "still_ns",
			   .role = ROLE_GAUGE,
			   .unit = UNIT_NS,
			   .in = IN_FLIGHT },
	[STALLS_UNINTERRUPTIBLE] = { .name = "uninterruptible",
				     .role = ROLE_LABEL,
				     .unit = UNIT_BOOL,
				     .in = IN_FLIGHT },
};

struct stalls {
	struct triage_bpf *skel;
	struct paths paths;
	struct history history;
};

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	const struct stalls *state = probe->state;
	const struct row_key *key = from;
	const struct mount_name *mount = paths_mount(&state->paths, key->mount);

	row_set(row, STALLS_STALL, key->stall);
	if (key->number >= 0)
		row_set_text(row, STALLS_SYSCALL,
			     syscall_name((struct syscall_id){ key->number, key->abi }).text);
	if (key->error)
		row_set_text(row, STALLS_ERRNO, show_errno(key->error).text);
	row_set_text(row, STALLS_PATH, paths_text(&state->paths, key->path));
	if (!mount)
		return;
	row_set_text(row, STALLS_MOUNT, mount->point);
	row_set_text(row, STALLS_FSTYPE, mount->fstype);
	row_set(row, STALLS_DEVICE, key->device);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	(void)probe;
	row_set(row, STALLS_COUNT, from->counters[COUNTER_EVENTS]);
	row_set(row, STALLS_LOST, from->counters[COUNTER_LOST_NS]);
	row_set_hist(row, STALLS_LATENCY, &from->series[SERIES_LATENCY]);
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	const struct row_key *key = (const struct row_key *)(from + 1);

	(void)probe;
	row_set(row, STALLS_STILL, from->values[VALUE_STILL_NS]);
	row_set(row, STALLS_UNINTERRUPTIBLE, !!(from->flags & EVENT_UNINTERRUPTIBLE));
	if (key->file_kind == FILE_PATH)
		return;

	char *name = pathless_file_name(key->file_kind, from->values[VALUE_INODE],
					row_text(row, STALLS_PATH));

	row_set_text(row, STALLS_PATH, name);
	free(name);
}

static bool has_memory_cgroups(void)
{
	return btf_has_tracepoint("mm_vmscan_memcg_reclaim_begin");
}

static int open_stalls(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.cells_per_row = 2,
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
	};
	struct stalls *state = probe->state;
	struct triage_bpf *skel = state->skel = triage_bpf__open_opts(loader_open_options());
	bool has_cgroups = has_memory_cgroups();

	if (!skel)
		return loader_fail_to_open(error);
	for (uint32_t abi = 0; abi < ABI_COUNT; abi++)
		for (int n = 0; n < SYSCALL_NUMBERS; n++)
			skel->rodata->traits[abi * SYSCALL_NUMBERS + (uint32_t)n] =
				call_traits(syscall_known_name((struct syscall_id){ n, abi }));
	skel->rodata->slow_call_ns = rules[FS_STALL].slow_ns;
	skel->rodata->lists_futexes = target_names_processes(&probe->settings->target);
	bpf_program__set_autoload(skel->progs.on_own_reclaim, has_cgroups);
	bpf_program__set_autoload(skel->progs.on_own_reclaimed, has_cgroups);
	bpf_map__set_max_entries(
		skel->maps.cpu_blocks,
		loader_map_size(probe, CPU_BLOCKS_PER_ROW * probe->settings->max_rows));
	loader_grow_on_demand(probe, skel->maps.cpu_blocks);
	paths_configure(probe, skel->obj, &skel->data_paths->path_globals, MOST_PATHS);
	return loader_load(probe, skel, skel->skeleton, &plan, error);
}

static void keep_block(void *history, uint64_t key, const void *block)
{
	(void)key;
	history_add(history, block);
}

static int read_stalls(struct probe *probe, struct report *report, struct error *error)
{
	struct stalls *state = probe->state;
	struct triage_bpf *skel = state->skel;
	bool *overflowed = &skel->bss->history_overflowed[loader_epoch(probe->loader) & 1];

	history_start(&state->history, skel->data_gate->gate.scan_time, report->duration_ns);
	state->history.has_gaps = *overflowed;
	*overflowed = false;
	if (loader_drain(probe->loader, skel->maps.cpu_blocks, keep_block, &state->history,
			 error) ||
	    paths_read(&state->paths, probe, skel->obj, &skel->data_paths->path_globals, error))
		return -1;
	return loader_read(probe, report, error);
}

static void close_stalls(struct probe *probe)
{
	struct stalls *state = probe->state;

	paths_free(&state->paths);
	history_free(&state->history);
}

const struct history *stalls_history(const struct probe *probe)
{
	return &((const struct stalls *)probe->state)->history;
}

const struct command stalls_command = {
	.name = "triage",
	.default_by = BY_PROCESS,
	.columns = columns,
	.default_sort = "lost_ns",
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct stalls),
	.open = open_stalls,
	.read = read_stalls,
	.close = close_stalls,
};
