/* Moving the gate, and emptying the maps of the epoch that has ended. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "loader/internal.h"
#include "system/priority.h"

#define BATCH 512
#define LONGEST_HOOK_NS NS_PER_S

#ifdef __x86_64__
#define KEEPS_STORES_IN_ORDER true
#else
#define KEEPS_STORES_IN_ORDER false
#endif

/* An interrupt disturbs an idle or isolated CPU, so x86 gets them only under --strict. */
void epoch_configure(struct loader *loader)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(loader->object, "is_in_hook");

	if (!KEEPS_STORES_IN_ORDER || loader->probe->settings->strict)
		loader->is_in_hook = program;
	bpf_program__set_autoload(program, loader->is_in_hook);
	bpf_program__set_autoattach(program, false);
}

uint32_t loader_epoch(const struct loader *loader)
{
	return loader->ended_epoch;
}

uint32_t loader_live_epoch(const struct loader *loader)
{
	return loader->live_epoch;
}

uint64_t loader_now(const struct loader *loader)
{
	return monotonic_ns() + loader->clock_offset;
}

uint64_t loader_epoch_end(const struct loader *loader)
{
	return loader->gate->scan_time;
}

uint64_t loader_wall_time(const struct loader *loader, uint64_t time_ns)
{
	return time_ns + clock_ns(CLOCK_REALTIME) - loader_now(loader);
}

volatile struct epoch_usage *ended_usage(const struct loader *loader)
{
	return &loader->gate->usage[loader->ended_epoch & 1];
}

static uint64_t count_skipped(const struct loader *loader)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, loader->object) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			skipped += info.recursion_misses;
	}
	return skipped;
}

/* Adds what was lost since the last call. These counters only grow. */
void loader_read_losses(struct loader *loader, struct report *report)
{
	uint64_t *lost = report->lost;
	const volatile struct cpu_status *status = loader->cpu_status.memory;
	uint64_t now[LOSS_REASONS] = { [LOST_SKIPPED] = count_skipped(loader),
				       [LOST_EVENTS_DROPPED] = loader->events_refused };

	for (int reason = 0; reason < LOSS_REASONS; reason++) {
		for (uint32_t cpu = 0; cpu < loader->cpus; cpu++)
			now[reason] += status[cpu].lost[reason];
		lost[reason] += now[reason] - loader->lost_before[reason];
		loader->lost_before[reason] = now[reason];
	}
}

int loader_prepare(struct loader *loader, struct error *error)
{
	loader->lost_before[LOST_SKIPPED] = count_skipped(loader);
	loader->gate->scan_time = monotonic_ns() + loader->clock_offset;
	return events_scan(loader, SCAN_OPENING, error);
}

/* A hook that sees the new epoch must also see that its counters have been cleared. */
static void move_gate(struct loader *loader, uint32_t epoch)
{
	atomic_thread_fence(memory_order_release);
	loader->gate->epoch = loader->live_epoch = epoch;
	atomic_thread_fence(memory_order_seq_cst);
}

void loader_open_gate(struct loader *loader)
{
	move_gate(loader, EPOCH_BEFORE + 1);
}

void loader_end_epoch(struct loader *loader, bool last)
{
	/* Wrapping keeps odd and even in turn, which the usage counters go by. */
	uint32_t next =
		loader->live_epoch + 1 == EPOCH_AFTER ? EPOCH_BEFORE + 1 : loader->live_epoch + 1;

	loader->ended_epoch = loader->live_epoch;
	move_gate(loader, last ? EPOCH_AFTER : next);
	loader->gate->scan_time = monotonic_ns() + loader->clock_offset;
	atomic_thread_fence(memory_order_release);
	loader->gate->scan_epoch = loader->ended_epoch;
}

/*
 * Returns whether the interrupt found the CPU outside every hook. What it stored until then is
 * visible here afterwards, and its later hooks see the new epoch.
 */
static bool interrupt_finds_no_hook(const struct loader *loader, uint32_t cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	return loader->is_in_hook &&
	       bpf_prog_test_run_opts(bpf_program__fd(loader->is_in_hook), &options) == 0 &&
	       !options.retval;
}

static void wait_for_flags(struct loader *loader, uint32_t cpu, uint64_t deadline)
{
	for (int hook = 0; hook < MAX_HOOKS; hook++)
		while (loader->gate->busy[cpu % MAX_FLAGGED_CPUS][hook]) {
			if (monotonic_ns() > deadline) {
				loader->hook_is_late = true;
				return;
			}
			sleep_ns(20 * NS_PER_US);
		}
}

/*
 * A hook that is seen idle once has left the old epoch for good. Waiting for an RCU grace period
 * would prove the same, but takes tens of milliseconds, and far longer on a starved machine. So
 * does membarrier(), whose quick forms reach only the CPUs that run a registered process.
 */
static void wait_for_hooks(struct loader *loader)
{
	uint64_t deadline = monotonic_ns() + LONGEST_HOOK_NS;

	loader->hook_is_late = false;
	/* Hooks raise their flag without a fence. An x86 store is visible long before this ends. */
	if (!loader->is_in_hook)
		sleep_ns(20 * NS_PER_US);
	for (uint32_t cpu = 0; cpu < loader->cpus; cpu++) {
		if (interrupt_finds_no_hook(loader, cpu))
			continue;
		wait_for_flags(loader, cpu, deadline);
		/* A lowered flag can be seen before what its hook stored. */
		interrupt_finds_no_hook(loader, cpu);
	}
	atomic_thread_fence(memory_order_seq_cst);
}

void epoch_add_notes(const struct loader *loader, struct report *report)
{
	if (loader->hook_is_late)
		report_note(report, "a hook was held up past the end of the window, so its event "
				    "may be missing");
	if (loader->cpus > MAX_FLAGGED_CPUS)
		report_note(report,
			    "with more than %d possible CPUs, an event at the very end of the "
			    "window may be missing",
			    MAX_FLAGGED_CPUS);
}

int loader_settle(struct loader *loader, struct error *error)
{
	bool uses_epochs = !loader->plan.takes_raw_events || loader->probe->by & BY_CGROUP;

	if (uses_epochs)
		wait_for_hooks(loader);
	loader_collect(loader);
	if (events_scan(loader, loader->live_epoch == EPOCH_AFTER ? SCAN_FINAL : SCAN_INTERVAL,
			error))
		return -1;
	return uses_epochs ? loader_read_names(loader, error) : 0;
}

int loader_settle_names(struct loader *loader, struct error *error)
{
	if (loader->probe->by & BY_CGROUP)
		return 0;
	wait_for_hooks(loader);
	return loader_read_names(loader, error);
}

/* While a reader of any map is preempted, its CPU skips the classic tracepoints. */
bool map_reading_begin(const struct loader *loader)
{
	return loader->probe->settings->strict && realtime_begin();
}

int loader_drain(struct loader *loader, const struct bpf_map *map,
		 void (*visit)(void *context, uint64_t key, const void *value), void *context,
		 struct error *error)
{
	size_t size = bpf_map__value_size(map);
	char *values = xcalloc(BATCH, size);
	uint64_t keys[BATCH], position;
	int fd = bpf_map__fd(map), result = 0;
	bool is_realtime = map_reading_begin(loader);

	for (bool first = true, more = true; more && !result; first = false) {
		uint32_t count = BATCH, ended = 0;

		result = bpf_map_lookup_batch(fd, first ? NULL : &position, &position, keys, values,
					      &count, NULL);
		more = result != -ENOENT;
		if (result && more)
			break;
		for (uint32_t i = 0; i < count; i++) {
			uint32_t epoch;

			memcpy(&epoch, values + i * size, sizeof(epoch));
			/* An entry without an epoch is one that a hook is still filling in. */
			if (!epoch || epoch == loader->live_epoch)
				continue;
			visit(context, keys[i], values + i * size);
			keys[ended++] = keys[i];
		}
		result = ended && loader->live_epoch != EPOCH_AFTER
				 ? bpf_map_delete_batch(fd, keys, &ended, NULL)
				 : 0;
	}
	if (is_realtime)
		realtime_end();
	free(values);
	if (result)
		return fail(error, STATUS_FAILED, "cannot read the BPF map %s: %s",
			    bpf_map__name(map), strerror(-result));
	return 0;
}
