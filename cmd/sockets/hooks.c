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

static void choose_hooks(struct socket_hooks *hooks)
{
	struct sockets_bpf *skel = hooks->skel;

	hooks->sees_arrivals = btf_has_tracepoint("sk_data_ready");
	skel->rodata->sees_arrivals = hooks->sees_arrivals;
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
				 FEWEST_SOCKETS +
					 (probe->settings->is_part ? 1 : SOCKETS_PER_ROW) *
						 probe->settings->max_rows +
					 2 * files);
	bpf_map__set_max_entries(skel->maps.active, bpf_map__max_entries(skel->maps.sockets));
	loader_grow_on_demand(probe, skel->maps.sockets);
	loader_grow_on_demand(probe, skel->maps.active);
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
	control->sweep_ends_report = false;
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
	const struct control *control = &skel->bss->control;
	/* Without the hooks, an idle connection can come to life unseen. */
	const struct bpf_map *map =
		control->paused_at || control->resumed_at ? skel->maps.sockets : skel->maps.active;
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
	skel->rodata->is_light = hooks->is_light;
	for (unsigned int abi = 0; abi < ABI_COUNT; abi++)
		skel->rodata->connect_numbers[abi] = connect_number(abi);
	skel->bss->control = (struct control){ .weights = { 1, 1, 1 }, .search = 1 };
	if (loader_load(probe, skel, skel->skeleton, plan, error))
		return -1;
	probe->tick_ns = probe->tick_ns    ? probe->tick_ns
			 : hooks->is_light ? PACING_SLICE_NS
					   : SWEEP_EVERY_NS;
	hooks->search_link = bpf_program__attach(skel->progs.search);
	return search(hooks, EPOCH_BEFORE, error);
}

/* The sweep counts into no epoch, and so takes the kernel's counters as they stand for zero. */
int socket_hooks_begin(struct socket_hooks *hooks, struct probe *probe, struct error *error)
{
	uint64_t now = loader_now(probe->loader);

	hooks->skel->bss->control.window_start = now;
	sampling_begin(&hooks->sampling, hooks->skel);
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

/* A sweep before a pause sees what still waits, and one after it brings the entries up to date. */
static int pace(struct socket_hooks *hooks, struct probe *probe, struct error *error)
{
	if (sampling_update(&hooks->sampling) &&
	    sweep_if_rested(hooks, probe, REPORT_REST_FACTOR, error))
		return -1;

	uint64_t rest = REST_FACTOR * hooks->sweep.cost_ns;

	hooks->skel->bss->control.long_reply_ns = rest > SWEEP_EVERY_NS ? rest : SWEEP_EVERY_NS;
	return sampling_apply(&hooks->sampling, probe->loader, error);
}

static bool is_due(const struct periodic *iterator)
{
	return monotonic_ns() - iterator->ran_at >= SWEEP_EVERY_NS * 9 / 10 &&
	       has_rested(iterator, REST_FACTOR);
}

int socket_hooks_tick(struct socket_hooks *hooks, struct probe *probe, struct error *error)
{
	if (hooks->is_light && pace(hooks, probe, error))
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
	sampling_free(&hooks->sampling);
}
