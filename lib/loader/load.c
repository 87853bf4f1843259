/* Sizing, loading and attaching a command's BPF object. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loader/internal.h"
#include "system/tickless.h"

#define DEFAULT_CELLS_PER_ROW 6
#define MOST_KEYS 1000000
#define FEWEST_CELLS 8192
#define CPU_CELLS 512
#define SPARING_CPU_CELLS 32
#define MANY_CPUS 32
#define FEWEST_NAMES 4096
#define FEWEST_TASK_SLOTS 4096
#define MOST_TASK_SLOTS 65536
#define SPARING_TASK_SLOTS 16384
#define FEWEST_HASHED_TASKS 32768
#define EVENT_RING_BYTES (4 << 20)
#define FINISHED_RING_BYTES (256 << 10)
#define COLLECT_EVERY_NS (10 * NS_PER_MS)

static bool must_spare_memory(const struct loader *loader)
{
	return loader->probe->settings->is_part && loader->cpus > MANY_CPUS;
}

struct bpf_map *loader_map(const struct loader *loader, const char *name)
{
	return bpf_object__find_map_by_name(loader->object, name);
}

static void resize(const struct loader *loader, const char *map, uint32_t entries)
{
	bpf_map__set_max_entries(loader_map(loader, map), entries);
}

static uint32_t at_least(uint32_t least, uint32_t value)
{
	return value > least ? value : least;
}

uint32_t loader_most_keys(const struct probe *probe, const struct loader_plan *plan)
{
	uint32_t rows = probe->settings->max_rows, keys = rows * at_least(1, plan->keys_per_row);

	return at_least(rows, keys < MOST_KEYS ? keys : MOST_KEYS);
}

uint32_t loader_map_size(const struct probe *probe, uint32_t per_epoch)
{
	/* CPUs that race past a limit each add one. */
	const uint32_t slack = 256;

	/* The next epoch has only the moments of the reading in which to fill its part. */
	return per_epoch + slack + (probe->interval_ns ? at_least(1024, per_epoch / 4) : 0);
}

/*
 * Since 6.1 a hash map can grow safely inside any hook, which saves zeroing megabytes at the start.
 * User ring buffers came in the same release, and can be tested for.
 */
void loader_grow_on_demand(const struct probe *probe, struct bpf_map *map)
{
	static int is_safe = -1;

	if (is_safe < 0)
		is_safe = libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) > 0;
	/* It can find no memory at the wrong moment, and its events then count as "other". */
	if (map && is_safe && !probe->settings->strict)
		bpf_map__set_map_flags(map, BPF_F_NO_PREALLOC);
}

static void grow_shared_tables(const struct loader *loader)
{
	static const char *const maps[] = { "rows",    "cells",     "names",
					    "cgroups", "task_hash", "family" };

	for (size_t i = 0; !loader->plan.preallocates && i < COUNT_OF(maps); i++)
		loader_grow_on_demand(loader->probe, loader_map(loader, maps[i]));
}

static void size_tables(struct loader *loader, struct config *config)
{
	const struct probe *probe = loader->probe;
	uint32_t rows = config->max_rows;
	uint32_t per_row =
		loader->plan.cells_per_row ? loader->plan.cells_per_row : DEFAULT_CELLS_PER_ROW;
	bool names = loader->plan.names_culprits || probe->by & (BY_PROCESS | BY_THREAD);

	names &= !loader->plan.takes_raw_events;
	/* Nine parts share one bound on memory, and seldom fill their rows. */
	config->max_cells =
		at_least(FEWEST_CELLS, rows * per_row / (probe->settings->is_part ? 2 : 1));
	loader->cpu_cells = must_spare_memory(loader) ? SPARING_CPU_CELLS : CPU_CELLS;
	if (loader->plan.takes_raw_events)
		rows = config->max_cells = loader->cpu_cells = 1;
	config->cpu_cells = loader->cpu_cells;

	resize(loader, "rows", loader_map_size(probe, rows));
	resize(loader, "cells", loader_map_size(probe, config->max_cells));
	resize(loader, "cpu_cells", 2 * loader->cpus * loader->cpu_cells);
	resize(loader, "cpu_status", loader->cpus);
	if (names)
		resize(loader, "names",
		       loader_map_size(probe, at_least(FEWEST_NAMES, rows + rows / 2)));
	bpf_program__set_autoload(bpf_object__find_program_by_name(loader->object, "note_rename"),
				  names);
	if (probe->by & BY_CGROUP || loader->plan.names_culprits)
		resize(loader, "cgroups",
		       loader_map_size(probe, probe->by & BY_CGROUP
						      ? at_least(1024, config->max_rows / 2)
						      : 512));
	resize(loader, "events", probe->lists_events ? EVENT_RING_BYTES : (uint32_t)getpagesize());
	resize(loader, "finished", at_least(FINISHED_RING_BYTES, loader->plan.finished_ring_bytes));
}

static void size_task_state(struct loader *loader, struct config *config)
{
	if (!loader_map(loader, "task_slots"))
		return;

	uint32_t threads = (uint32_t)machine_threads().all, slots = FEWEST_TASK_SLOTS;
	uint32_t most = must_spare_memory(loader) ? SPARING_TASK_SLOTS : MOST_TASK_SLOTS;

	while (slots < 4 * threads && slots < most)
		slots *= 2;
	config->task_slot_mask = slots - 1;
	resize(loader, "task_slots", slots);
	resize(loader, "task_hash", at_least(FEWEST_HASHED_TASKS, 2 * threads));
}

/* libbpf maps each data section, and keeps it at the same address across the load. */
static void *section_of(const struct loader *loader, const char *name)
{
	size_t size;

	return (void *)bpf_map__initial_value(loader_map(loader, name), &size);
}

static void configure(struct loader *loader)
{
	const struct probe *probe = loader->probe;
	struct config *config = section_of(loader, ".rodata.config");

	config->by = probe->by;
	config->over = probe->over;
	config->list_events = probe->lists_events;
	config->strict = probe->settings->strict;
	config->max_rows = loader_most_keys(probe, &loader->plan);
	config->in_container = loader->in_container;
	config->has_tickless_cpus = any_cpu_is_tickless();
	filter_configure(loader, config);
	epoch_configure(loader);
	size_tables(loader, config);
	size_task_state(loader, config);
	grow_shared_tables(loader);
}

static int map_array(struct loader *loader, const char *name, struct mapping *mapping,
		     struct error *error)
{
	const struct bpf_map *map = loader_map(loader, name);
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (memory == MAP_FAILED)
		return fail_in_kernel(error, "map a BPF array", -errno);
	*mapping = (struct mapping){ memory, size };
	return 0;
}

static int identify_self(struct loader *loader, struct bpf_program *program, struct error *error)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	uint64_t before = monotonic_ns();
	int result = bpf_prog_test_run_opts(bpf_program__fd(program), &options);
	uint64_t after = monotonic_ns(), theirs = loader->gate->identified_at;

	if (result)
		return fail_in_kernel(error, "run a BPF program on request, as Linux 5.10 can",
				      result);
	if (theirs < before || theirs > after)
		loader->clock_offset = theirs - after;
	return 0;
}

static int attach(struct loader *loader, struct error *error)
{
	struct bpf_program *identification =
		bpf_object__find_program_by_name(loader->object, "identify_self");
	struct bpf_program *program;

	if (identify_self(loader, identification, error))
		return -1;
	bpf_object__for_each_program(program, loader->object) {
		if (program == identification || !bpf_program__autoload(program) ||
		    !bpf_program__autoattach(program))
			continue;

		struct bpf_link *link = bpf_program__attach(program);

		if (!link) {
			int cause = -errno;
			char action[128];

			snprintf(action, sizeof(action), "attach to %s",
				 bpf_program__section_name(program));
			return fail_in_kernel(error, action, cause);
		}
		VECTOR_ADD(loader->hooks, (struct attached_hook){ program, link });
		if (strcmp(bpf_program__name(program), "scan") == 0)
			loader->scan = link;
	}
	return 0;
}

int loader_load(struct probe *probe, void *skel, struct bpf_object_skeleton *skeleton,
		const struct loader_plan *plan, struct error *error)
{
	struct loader *loader = probe->loader = xcalloc(1, sizeof(*loader));

	loader->probe = probe;
	loader->plan = *plan;
	loader->skel = skel;
	loader->skeleton = skeleton;
	loader->object = *skeleton->obj;
	loader->cpus = (uint32_t)libbpf_num_possible_cpus();
	loader->in_container = in_nested_pid_namespace();

	configure(loader);
	if (object_load(skeleton, probe->settings, error))
		return -1;
	loader->gate = section_of(loader, ".data.gate");
	if (probe->lists_events && !probe->tick_ns)
		probe->tick_ns = COLLECT_EVERY_NS;
	if (map_array(loader, "cpu_status", &loader->cpu_status, error) ||
	    map_array(loader, "other_cells", &loader->other_cells, error) ||
	    events_open(loader, error) || filter_fill(loader, error) || attach(loader, error))
		return -1;
	return filter_follow_cgroups(loader, error);
}

void loader_free(struct loader *loader)
{
	if (!loader)
		return;
	for (size_t i = 0; i < loader->hooks.count; i++)
		bpf_link__destroy(loader->hooks.items[i].link);
	ring_buffer__free(loader->rings);
	if (loader->cpu_status.memory)
		munmap(loader->cpu_status.memory, loader->cpu_status.size);
	if (loader->other_cells.memory)
		munmap(loader->other_cells.memory, loader->other_cells.size);
	late_programs_drop(loader->object);
	bpf_object__destroy_skeleton(loader->skeleton);
	names_free(loader);
	free(loader->events.items);
	free(loader->in_flight.items);
	free(loader->hooks.items);
	free(loader->skel);
	free(loader);
}
