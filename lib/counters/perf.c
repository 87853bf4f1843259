#include "counters/perf.h"

#include <assert.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_READ_TRIES 5000
#define READ_RETRY_US 100

int perf_group_add(struct perf_group *group, struct perf_place place, uint32_t type,
		   uint64_t config, size_t pick)
{
	bool waits_for_exec = place.reach == REACH_PROGRAM && !group->count;
	bool of_cgroup = place.cgroup >= 0;
	struct perf_event_attr attributes = {
		.type = type,
		.size = sizeof(attributes),
		.config = config,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = waits_for_exec,
		.enable_on_exec = waits_for_exec,
		.inherit = place.reach != REACH_ONE,
		.inherit_thread = place.reach == REACH_THREADS,
		.exclude_kernel = place.user_only,
		.exclude_hv = place.user_only,
	};

	assert(group->count < MOST_IN_GROUP);

	int fd = (int)syscall(SYS_perf_event_open, &attributes,
			      of_cgroup ? place.cgroup : place.task, place.cpu,
			      group->count ? group->fds[0] : -1,
			      PERF_FLAG_FD_CLOEXEC | (of_cgroup ? PERF_FLAG_PID_CGROUP : 0));

	if (fd < 0)
		return errno;
	group->picks[group->count] = pick;
	group->fds[group->count++] = fd;
	return 0;
}

int perf_group_read(struct perf_group *group)
{
	struct perf_reading reading = { 0 };

	/* The kernel refuses while a child that forks or exits holds only part of the group. */
	for (int tries = 1; read(group->fds[0], &reading, sizeof(reading)) < 0; tries++) {
		if (errno != ECHILD || tries == MOST_READ_TRIES)
			return errno;
		usleep(READ_RETRY_US);
	}
	/* A CPU that goes offline breaks its groups up. */
	if (reading.count != group->count)
		return ENODEV;
	group->now = reading;
	return 0;
}

void perf_group_record(struct perf_group *group, struct record *record)
{
	const struct perf_reading *now = &group->now;
	struct perf_reading *last = &group->last;

	/* Time in which it never ran waits for the next reading in which it did. */
	if (now->running_ns > last->running_ns) {
		uint64_t running = now->running_ns - last->running_ns;
		uint64_t enabled = now->enabled_ns - last->enabled_ns;
		bool is_partial = now->enabled_ns > last->enabled_ns && enabled > running;
		double scale = is_partial ? (double)enabled / (double)running : 1;

		group->was_scaled |= is_partial;
		for (size_t i = 0; i < group->count; i++)
			if (now->values[i] > last->values[i])
				group->scaled[i] += (uint64_t)round(
					(double)(now->values[i] - last->values[i]) * scale);
		*last = *now;
	}
	record->present = 0;
	for (size_t i = 0; i < group->count && (now->running_ns || !now->enabled_ns); i++) {
		record->values[group->picks[i]] = group->scaled[i];
		record->present |= 1U << group->picks[i];
	}
}

void perf_group_close(struct perf_group *group)
{
	for (; group->count; group->count--)
		close(group->fds[group->count - 1]);
}
