#include "cmd/sockets/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loader/btf_query.h"
#include "system/file.h"
#include "system/syscall_names.h"

#define FEWEST_SOCKETS 20000
#define SOCKETS_PER_ROW 4

#define SWEEP_EVERY_NS (100 * NS_PER_MS)
/* Between reports, each iterator rests this many times as long as it ran. */
#define REST_FACTOR 200
/* For a report, or at the edge of a pause, a shorter rest will do. */
#define REPORT_REST_FACTOR 50
#define KEYS_PER_READ 256
#define LARGEST_WEIGHT 255

/* Above these runs in a second on all CPUs together, --light pauses the hooks. */
static const uint64_t costly_rates[HOOK_SETS] = {
	[HOOKS_OF_PACKETS] = 40000,
	[HOOKS_OF_CALLS] = 100000,
};

static const char *const *const paced_sections[HOOK_SETS] = {
	[HOOKS_OF_PACKETS] = NAMES("net_dev_queue", "sk_data_ready", "tcp_probe",
				   "netif_receive_skb", "skb_copy_datagram_iovec"),
	[HOOKS_OF_CALLS] = NAMES("sys_exit"),
};

static void choose_hooks(struct socket_hooks *hooks)
{
	struct sockets_bpf *skel = hooks->skel;

	hooks->sees_arrivals = btf_has_tracepoint("sk_data_ready");
	skel->rodata->drop_arguments = btf_argument_count("kfree_skb");
	hooks->has_drop_reasons = skel->rodata->drop_arguments > 2;
	btf_enumerator_names("skb_drop_reason", &hooks->drop_reasons);
	load_only_if_traced(skel->progs.on_error);
	bpf_program__set_autoload(skel->progs.on_data_ready, hooks->sees_arrivals);
	bpf_program__set_autoload(skel->progs.on_tcp_packet, !hooks->sees_arrivals);
	bpf_program__set_autoload(skel->progs.on_any_packet, !hooks->sees_arrivals);
	bpf_program__set_autoload(skel->progs.on_unix_read, !hooks->sees_arrivals);
	bpf_program__set_autoattach(skel->progs.search, false);
	bpf_program__set_autoattach(skel->progs.sweep, false);
}

static int connect_number(unsigned int abi)
{
	for (int number = 0; number < SYSCALL_NUMBERS; number++) {
		const char *name = syscall_known_name((struct syscall_id){ number, abi });

		if (name && strcmp(name, "connect") == 0)
			return number;
	}
	return -1;
}

static void size_tables(const struct probe *probe, struct sockets_bpf *skel)
{
	/* No count of sockets covers all kinds and all namespaces, but that of open files does. */
	uint32_t files = (uint32_t)file_number(0, "/proc/sys/fs/file-nr");

	bpf_map__set_max_entries(skel->maps.sockets,
				 FEWEST_SOCKETS + SOCKETS_PER_ROW * probe->settings->max_rows +
					 2 * files);
	loader_grow_on_demand(probe, skel->maps.sockets);
	loader_grow_on_demand(probe, skel->maps.ports);
	loader_grow_on_demand(probe, skel->maps.drops);
}

static void note_run(struct periodic *job, uint64_t cpu_before)
{
	job->cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	job->ran_at = monotonic_ns();
}

static bool has_rested(const struct periodic *iterator, uint64_t factor)
{
	return monotonic_ns() - iterator->ran_at >= factor * iterator->cost_ns;
}

static int search(struct socket_hooks *hooks, uint32_t epoch, struct error *error)
{
	struct control *control = &hooks->skel->bss->control;
	uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	control->search++;
	control->sweep_epoch = epoch;

	int result = iterator_read_all(hooks->search_link, NULL, error);

	note_run(&hooks->search, before);
	return result;
}

static int sweep_keys(struct sockets_bpf *skel, const __u64 *keys, uint32_t count,
		      struct bytes *levels)
{
	struct sweep_batch *batch = &skel->bss->batch;
	int result = 0;

	for (uint32_t at = 0; at < count && !result; at += SWEEP_BATCH) {
		LIBBPF_OPTS(bpf_test_run_opts, options);

		batch->key_count = count - at < SWEEP_BATCH ? count - at : SWEEP_BATCH;
		memcpy(batch->keys, keys + at, batch->key_count * sizeof(*keys));
		result = bpf_prog_test_run_opts(bpf_program__fd(skel->progs.sweep), &options);
		if (levels && !result)
			bytes_add(levels, (const char *)batch->levels,
				  batch->level_count * sizeof(*batch->levels));
	}
	return result;
}

static int sweep_all(struct sockets_bpf *skel, struct bytes *levels)
{
	const struct bpf_map *map = skel->maps.sockets;
	void *entries = xcalloc(KEYS_PER_READ, bpf_map__value_size(map));
	__u64 keys[KEYS_PER_READ];
	uint32_t position;
	int result = 0;

	for (void *from = NULL; !result; from = &position) {
		uint32_t count = KEYS_PER_READ;
		int listed = bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys, entries,
						  &count, NULL);

		if (!listed || listed == -ENOENT)
			result = sweep_keys(skel, keys, count, levels);
		result = result ? result : listed;
	}
	free(entries);
	return result == -ENOENT ? 0 : result;
}

/* Only a sweep that ends a report has `levels`. */
static int sweep(struct socket_hooks *hooks, uint32_t epoch, uint64_t time, struct bytes *levels,
		 struct error *error)
{
	struct control *control = &hooks->skel->bss->control;
	uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	control->sweep_epoch = epoch;
	control->sweep_ends_report = levels != NULL;
	control->previous_sweep_time = control->sweep_time;
	control->sweep_time = time;

	int result = sweep_all(hooks->skel, levels);

	note_run(&hooks->sweep, before);
	return result ? fail_in_kernel(error, "read the table of sockets", result) : 0;
}

int socket_hooks_open(struct socket_hooks *hooks, struct probe *probe, const struct choice *choice,
		      const struct loader_plan *plan, struct error *error)
{
	struct sockets_bpf *skel = hooks->skel = sockets_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	choose_hooks(hooks);
	size_tables(probe, skel);
	skel->rodata->choice = *choice;
	skel->rodata->jiffy_ns = jiffy_ns();
	skel->rodata->counts_runs = hooks->is_light;
	for (unsigned int abi = 0; abi < ABI_COUNT; abi++)
		skel->rodata->connect_numbers[abi] = connect_number(abi);
	skel->bss->control = (struct control){ .weights = { 1, 1 }, .search = 1 };
	if (loader_load(probe, skel, skel->skeleton, plan, error))
		return -1;
	probe->tick_ns = probe->tick_ns    ? probe->tick_ns
			 : hooks->is_light ? PACING_SLICE_NS
					   : SWEEP_EVERY_NS;
	hooks->search_link = bpf_program__attach(skel->progs.search);
	return search(hooks, EPOCH_BEFORE, error);
}

static uint64_t runs_so_far(const struct socket_hooks *hooks, enum hook_set set)
{
	size_t cpus = (size_t)libbpf_num_possible_cpus();
	struct hook_runs *each = xcalloc(cpus, sizeof(*each));
	uint32_t only = 0;
	uint64_t runs = 0;

	bpf_map_lookup_elem(bpf_map__fd(hooks->skel->maps.hook_runs), &only, each);
	for (size_t cpu = 0; cpu < cpus; cpu++)
		runs += each[cpu].runs[set];
	free(each);
	return runs;
}

/* The sweep counts into no epoch, and so takes the kernel's counters as they stand for zero. */
int socket_hooks_begin(struct socket_hooks *hooks, struct probe *probe, struct error *error)
{
	uint64_t now = loader_now(probe->loader);

	hooks->skel->bss->control.window_start = now;
	for (enum hook_set set = 0; set < HOOK_SETS; set++) {
		pacing_begin(&hooks->paced[set].pacing);
		hooks->paced[set].runs = runs_so_far(hooks, set);
	}
	return sweep(hooks, EPOCH_BEFORE, now, NULL, error);
}

static int sweep_if_rested(struct socket_hooks *hooks, struct probe *probe, uint64_t factor,
			   struct error *error)
{
	if (!has_rested(&hooks->sweep, factor))
		return 0;
	return sweep(hooks, loader_live_epoch(probe->loader), loader_now(probe->loader), NULL,
		     error);
}

/*
 * A sweep before a pause sees what the slice has left waiting, and one after it brings the entries
 * up to date for the hooks. A slice then stands for itself and for the pause before it.
 */
static int switch_hooks(struct socket_hooks *hooks, struct probe *probe, enum hook_set set,
			struct error *error)
{
	struct control *control = &hooks->skel->bss->control;
	struct paced_hooks *paced = &hooks->paced[set];
	bool pauses = paced->pacing.is_paused;

	if (set == HOOKS_OF_PACKETS && sweep_if_rested(hooks, probe, REPORT_REST_FACTOR, error))
		return -1;

	uint64_t now = loader_now(probe->loader), rest = REST_FACTOR * hooks->sweep.cost_ns;
	uint64_t weight = 1 + (now - paced->paused_at + PACING_SLICE_NS / 2) / PACING_SLICE_NS;

	paced->paused_at = now;
	if (set == HOOKS_OF_PACKETS) {
		control->long_reply_ns = rest > SWEEP_EVERY_NS ? rest : SWEEP_EVERY_NS;
		control->paused_at = pauses ? now : 0;
		control->resumed_at = pauses ? control->resumed_at : now;
	}
	control->weights[set] =
		pauses ? 0 : (uint32_t)(weight < LARGEST_WEIGHT ? weight : LARGEST_WEIGHT);
	for (const char *const *section = paced_sections[set]; *section; section++)
		if (hooks_pause(probe->loader, *section, pauses, error))
			return -1;
	return 0;
}

static int pace(struct socket_hooks *hooks, struct probe *probe, enum hook_set set,
		struct error *error)
{
	struct paced_hooks *paced = &hooks->paced[set];
	uint64_t slice_ns = monotonic_ns() - paced->pacing.slice_start;

	/* With --over, ticks come more often than slices end. */
	if (slice_ns < PACING_SLICE_NS * 3 / 4)
		return 0;

	uint64_t runs = paced->pacing.is_paused ? paced->runs : runs_so_far(hooks, set);
	bool is_costly = (runs - paced->runs) * NS_PER_S > costly_rates[set] * slice_ns;

	paced->runs = runs;
	if (pacing_update(&paced->pacing, is_costly))
		return switch_hooks(hooks, probe, set, error);
	if (!paced->pacing.is_paused)
		hooks->skel->bss->control.weights[set] = 1;
	return 0;
}

static bool is_due(const struct periodic *iterator)
{
	return monotonic_ns() - iterator->ran_at >= SWEEP_EVERY_NS * 9 / 10 &&
	       has_rested(iterator, REST_FACTOR);
}

int socket_hooks_tick(struct socket_hooks *hooks, struct probe *probe, struct error *error)
{
	for (enum hook_set set = 0; hooks->is_light && set < HOOK_SETS; set++)
		if (pace(hooks, probe, set, error))
			return -1;
	if (is_due(&hooks->search) && search(hooks, loader_live_epoch(probe->loader), error))
		return -1;
	return is_due(&hooks->sweep) ? sweep_if_rested(hooks, probe, REST_FACTOR, error) : 0;
}

int socket_hooks_end_report(struct socket_hooks *hooks, struct probe *probe, struct bytes *levels,
			    struct error *error)
{
	uint32_t epoch = loader_epoch(probe->loader);
	bool is_last = loader_live_epoch(probe->loader) == EPOCH_AFTER;

	if ((is_last || has_rested(&hooks->search, REPORT_REST_FACTOR)) &&
	    search(hooks, epoch, error))
		return -1;
	return sweep(hooks, epoch, loader_epoch_end(probe->loader), levels, error);
}

void socket_hooks_close(struct socket_hooks *hooks)
{
	bpf_link__destroy(hooks->search_link);
	strings_free(&hooks->drop_reasons);
}
