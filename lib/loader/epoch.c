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
void epoch_configure(struct kernel *kernel)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(kernel->object, "is_in_hook");

	if (!KEEPS_STORES_IN_ORDER || kernel->probe->settings->strict)
		kernel->is_in_hook = program;
	bpf_program__set_autoload(program, kernel->is_in_hook);
	bpf_program__set_autoattach(program, false);
}

uint32_t kernel_epoch(const struct kernel *kernel)
{
	return kernel->ended_epoch;
}

uint64_t kernel_now(const struct kernel *kernel)
{
	return monotonic_ns() + kernel->clock_offset;
}

uint64_t kernel_epoch_end(const struct kernel *kernel)
{
	return kernel->gate->scan_time;
}

uint64_t kernel_wall_time(const struct kernel *kernel, uint64_t time_ns)
{
	return time_ns + clock_ns(CLOCK_REALTIME) - kernel_now(kernel);
}

volatile struct epoch_usage *ended_usage(const struct kernel *kernel)
{
	return &kernel->gate->usage[kernel->ended_epoch & 1];
}

static uint64_t count_skipped(const struct kernel *kernel)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, kernel->object) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			skipped += info.recursion_misses;
	}
	return skipped;
}

/* Adds what was lost since the last call. These counters only grow. */
void losses_read(struct kernel *kernel, uint64_t lost[LOSS_REASONS])
{
	const volatile struct cpu_status *status = kernel->cpu_status.memory;
	uint64_t now[LOSS_REASONS] = { [LOST_SKIPPED] = count_skipped(kernel),
				       [LOST_EVENTS_DROPPED] = kernel->events_refused };

	for (int reason = 0; reason < LOSS_REASONS; reason++) {
		for (uint32_t cpu = 0; cpu < kernel->cpus; cpu++)
			now[reason] += status[cpu].lost[reason];
		lost[reason] += now[reason] - kernel->lost_before[reason];
		kernel->lost_before[reason] = now[reason];
	}
}

int kernel_prepare(struct kernel *kernel, struct error *error)
{
	kernel->lost_before[LOST_SKIPPED] = count_skipped(kernel);
	kernel->gate->scan_time = monotonic_ns() + kernel->clock_offset;
	return events_scan(kernel, SCAN_OPENING, error);
}

/* A hook that sees the new epoch must also see that its counters have been cleared. */
static void move_gate(struct kernel *kernel, uint32_t epoch)
{
	atomic_thread_fence(memory_order_release);
	kernel->gate->epoch = kernel->live_epoch = epoch;
	atomic_thread_fence(memory_order_seq_cst);
}

void kernel_open_gate(struct kernel *kernel)
{
	move_gate(kernel, EPOCH_BEFORE + 1);
}

void kernel_end_epoch(struct kernel *kernel, bool last)
{
	/* Wrapping keeps odd and even in turn, which the usage counters go by. */
	uint32_t next =
		kernel->live_epoch + 1 == EPOCH_AFTER ? EPOCH_BEFORE + 1 : kernel->live_epoch + 1;

	kernel->ended_epoch = kernel->live_epoch;
	move_gate(kernel, last ? EPOCH_AFTER : next);
	kernel->gate->scan_time = monotonic_ns() + kernel->clock_offset;
	atomic_thread_fence(memory_order_release);
	kernel->gate->scan_epoch = kernel->ended_epoch;
}

/*
 * Returns whether the interrupt found the CPU outside every hook. What it stored until then is
 * visible here afterwards, and its later hooks see the new epoch.
 */
static bool interrupt_finds_no_hook(const struct kernel *kernel, uint32_t cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	return kernel->is_in_hook &&
	       bpf_prog_test_run_opts(bpf_program__fd(kernel->is_in_hook), &options) == 0 &&
	       !options.retval;
}

static void wait_for_flags(struct kernel *kernel, uint32_t cpu, uint64_t deadline)
{
	for (int hook = 0; hook < MAX_HOOKS; hook++)
		while (kernel->gate->busy[cpu % MAX_FLAGGED_CPUS][hook]) {
			if (monotonic_ns() > deadline) {
				kernel->hook_is_late = true;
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
static void wait_for_hooks(struct kernel *kernel)
{
	uint64_t deadline = monotonic_ns() + LONGEST_HOOK_NS;

	kernel->hook_is_late = false;
	/* Hooks raise their flag without a fence. An x86 store is visible long before this ends. */
	if (!kernel->is_in_hook)
		sleep_ns(20 * NS_PER_US);
	for (uint32_t cpu = 0; cpu < kernel->cpus; cpu++) {
		if (interrupt_finds_no_hook(kernel, cpu))
			continue;
		wait_for_flags(kernel, cpu, deadline);
		/* A lowered flag can be seen before what its hook stored. */
		interrupt_finds_no_hook(kernel, cpu);
	}
	atomic_thread_fence(memory_order_seq_cst);
}

void epoch_add_notes(const struct kernel *kernel, struct report *report)
{
	if (kernel->hook_is_late)
		report_note(report, "a hook was held up past the end of the window, so its event "
				    "may be missing");
	if (kernel->cpus > MAX_FLAGGED_CPUS)
		report_note(report,
			    "with more than %d possible CPUs, an event at the very end of the "
			    "window may be missing",
			    MAX_FLAGGED_CPUS);
}

int kernel_settle(struct kernel *kernel, struct error *error)
{
	bool uses_epochs = !kernel->plan.keeps_own_books || kernel->probe->by & BY_CGROUP;

	if (uses_epochs)
		wait_for_hooks(kernel);
	kernel_collect(kernel);
	if (events_scan(kernel, kernel->live_epoch == EPOCH_AFTER ? SCAN_FINAL : SCAN_INTERVAL,
			error))
		return -1;
	return uses_epochs ? names_read(kernel, error) : 0;
}

/* While a reader of any map is preempted, its CPU skips the classic tracepoints. */
bool map_reading_begin(const struct kernel *kernel)
{
	return kernel->probe->settings->strict && realtime_begin();
}

int kernel_drain(struct kernel *kernel, const struct bpf_map *map,
		 void (*visit)(void *context, uint64_t key, const void *value), void *context,
		 struct error *error)
{
	size_t size = bpf_map__value_size(map);
	char *values = xcalloc(BATCH, size);
	uint64_t keys[BATCH], position;
	int fd = bpf_map__fd(map), result = 0;
	bool is_realtime = map_reading_begin(kernel);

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
			if (!epoch || epoch == kernel->live_epoch)
				continue;
			visit(context, keys[i], values + i * size);
			keys[ended++] = keys[i];
		}
		result = ended && kernel->live_epoch != EPOCH_AFTER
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
