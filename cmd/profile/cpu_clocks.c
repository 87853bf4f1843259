#include "cmd/profile/cpu_clocks.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/rights.h"

#define WIDEST_SPREAD_NS (10 * NS_PER_MS)

static void stop(struct cpu_clocks *clocks, int cpu)
{
	if (clocks->fds[cpu] >= 0)
		close(clocks->fds[cpu]);
	clocks->fds[cpu] = -1;
}

/*
 * Timers that fire together distort each other's samples: while one holds up a client, its server
 * runs out of work, and the next finds that CPU idle. So their starts are spread over the period.
 */
static void delay_next_start(uint64_t period_ns)
{
	uint64_t spread = period_ns < WIDEST_SPREAD_NS ? period_ns : WIDEST_SPREAD_NS;

	sleep_ns(spread / (uint64_t)get_nprocs());
}

/* Returns 0 or an errno. */
static int start(struct cpu_clocks *clocks, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = clocks->period_ns,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	clocks->fds[cpu] = fd;
	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, clocks->program) == 0) {
		delay_next_start(clocks->period_ns);
		return 0;
	}

	int cause = errno;

	stop(clocks, cpu);
	return cause;
}

static int explain(int cause, struct error *error)
{
	const char *policy = policy_that_refused_perf(cause);

	if (policy) {
		fail(error, STATUS_DENIED, "not permitted to open a perf event: %s", policy);
		return error_advise(error, POLICY_REMEDY " --off-cpu needs no perf event.");
	}
	if (cause == EACCES || cause == EPERM) {
		fail(error, STATUS_DENIED,
		     "not permitted to open a perf event, even with CAP_PERFMON");
		return error_advise(
			error, "With kernel.perf_event_paranoid above 2 it takes CAP_SYS_ADMIN. "
			       "--off-cpu needs no perf event.");
	}
	if (cause == EMFILE || cause == ENFILE || cause == ENOMEM) {
		fail(error, STATUS_FAILED, "cannot open a perf event for each CPU: %s",
		     strerror(cause));
		return cause == EMFILE ? error_advise(error, "Raise the limit with `ulimit -n`.")
				       : -1;
	}
	fail(error, STATUS_UNSUPPORTED,
	     "this kernel cannot sample on cpu-clock (CONFIG_PERF_EVENTS): %s", strerror(cause));
	return error_advise(error, "`rztool threads` samples without it.");
}

int cpu_clocks_open(struct cpu_clocks *clocks, int program, uint64_t period_ns,
		    const __u64 *hotplug_steps, struct error *error)
{
	int cpus = libbpf_num_possible_cpus(), started = 0;

	*clocks = (struct cpu_clocks){ .fds = xcalloc((size_t)cpus, sizeof(int)),
				       .program = program,
				       .period_ns = period_ns,
				       .hotplug_steps = hotplug_steps,
				       .followed_at = monotonic_ns() };
	while (clocks->cpus < cpus) {
		int cause = start(clocks, clocks->cpus++);

		if (cause && cause != ENODEV)
			return explain(cause, error);
		started += !cause;
	}
	return started ? 0 : explain(ENODEV, error);
}

/* The clock of a CPU that went offline stands still, even once the CPU is back. */
static bool is_running(int fd)
{
	uint64_t first, second;

	return fd >= 0 && read(fd, &first, sizeof(first)) > 0 &&
	       read(fd, &second, sizeof(second)) > 0 && first != second;
}

void cpu_clocks_follow(struct cpu_clocks *clocks)
{
	if (!clocks->cpus)
		return;

	uint64_t since = clocks->followed_at;

	clocks->followed_at = monotonic_ns();

	uint64_t steps = *clocks->hotplug_steps;

	if (steps == clocks->steps_seen && !clocks->refusal)
		return;
	clocks->steps_seen = steps;
	clocks->has_seen_hotplug = true;
	clocks->refusal = 0;
	for (int cpu = 0; cpu < clocks->cpus; cpu++) {
		if (is_running(clocks->fds[cpu]))
			continue;
		stop(clocks, cpu);

		int cause = start(clocks, cpu);

		if (cause == ENODEV)
			continue;
		clocks->refusal = cause ? cause : clocks->refusal;
		clocks->missed += (monotonic_ns() - since) / clocks->period_ns + 1;
	}
}

void cpu_clocks_explain(struct cpu_clocks *clocks, struct report *report)
{
	if (clocks->has_seen_hotplug)
		report_note(report,
			    "CPUs went offline or came online; sampling follows them, but can "
			    "miss the first moments of each");
	if (clocks->refusal)
		report_note(report, "a CPU that came online is not sampled: %s",
			    strerror(clocks->refusal));
	report->lost[LOST_SAMPLES_MISSED] += clocks->missed;
	clocks->has_seen_hotplug = false;
	clocks->missed = 0;
}

void cpu_clocks_close(struct cpu_clocks *clocks)
{
	for (int cpu = 0; cpu < clocks->cpus; cpu++)
		stop(clocks, cpu);
	free(clocks->fds);
}
