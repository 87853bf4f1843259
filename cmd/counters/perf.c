#include "cmd/counters/perf.h"

#include <assert.h>
#include <errno.h>
#include <libgen.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "system/file.h"

#define MOST_READ_TRIES 5000
#define READ_RETRY_US 100

/* Only the PMU of a core has the file "cpus". */
const struct core_kinds *core_kinds(void)
{
	static struct core_kinds kinds;
	static bool were_read;
	struct strings found = { 0 };

	if (!were_read)
		file_list(&found, "/sys/bus/event_source/devices/*/cpus");
	were_read = true;
	for (size_t i = 0; found.count > 1 && i < found.count && i < MOST_CORE_KINDS; i++) {
		long long type = file_number(-1, "%s/type", dirname(found.items[i]));

		if (type >= 0)
			kinds.types[kinds.count++] = (uint32_t)type;
	}
	strings_free(&found);
	return &kinds;
}

static int add_event(struct perf_group *group, struct perf_place place, uint32_t type,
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

/* Without a PMU's type in its upper half, a task's event counts on one kind of core alone. */
int perf_group_add(struct perf_group *group, struct perf_place place, uint32_t type,
		   uint64_t config, size_t pick)
{
	if (type == PERF_TYPE_SOFTWARE || place.cpu >= 0 || !core_kinds()->count)
		return add_event(group, place, type, config, pick);

	size_t count = group->count;
	struct perf_group *part = group;
	int cause = 0;

	for (size_t i = 0; !cause && i < core_kinds()->count; i++) {
		if (i && !part->next_kind)
			part->next_kind = xcalloc(1, sizeof(*part));
		part = i ? part->next_kind : part;
		cause = add_event(part, place, type,
				  config | (uint64_t)core_kinds()->types[i] << 32, pick);
	}
	for (part = group; cause && part; part = part->next_kind)
		if (part->count > count)
			close(part->fds[--part->count]);
	return cause;
}

static int read_kind(const struct perf_group *group, struct perf_reading *reading)
{
	*reading = (struct perf_reading){ 0 };

	/* The kernel refuses while a child that forks or exits holds only part of the group. */
	for (int tries = 1; read(group->fds[0], reading, sizeof(*reading)) < 0; tries++) {
		if (errno != ECHILD || tries == MOST_READ_TRIES)
			return errno;
		usleep(READ_RETRY_US);
	}
	/* A CPU that goes offline breaks its groups up. */
	return reading->count == group->count ? 0 : ENODEV;
}

/* Each kind is enabled whenever the task runs, and counts while it runs on that kind. */
void perf_reading_add_kind(struct perf_reading *sum, const struct perf_reading *kind)
{
	if (kind->enabled_ns < sum->enabled_ns)
		sum->enabled_ns = kind->enabled_ns;
	sum->running_ns += kind->running_ns;
	for (size_t i = 0; i < MOST_IN_GROUP; i++)
		sum->values[i] += kind->values[i];
}

int perf_group_read(struct perf_group *group)
{
	struct perf_reading sum, kind;
	int cause = read_kind(group, &sum);

	for (const struct perf_group *part = group->next_kind; !cause && part;
	     part = part->next_kind) {
		cause = read_kind(part, &kind);
		perf_reading_add_kind(&sum, &kind);
	}
	if (!cause)
		group->now = sum;
	return cause;
}

void perf_group_record(struct perf_group *group, struct record *record)
{
	const struct perf_reading *now = &group->now;
	struct perf_reading *last = &group->last;

	/* Time in which it never ran waits for the next reading in which it did. */
	if (now->running_ns > last->running_ns) {
		uint64_t running = now->running_ns - last->running_ns;
		uint64_t enabled = now->enabled_ns - last->enabled_ns;
		/* The kinds of core are read in turn, so their sum runs ahead by a varying amount.
		 */
		bool is_partial = now->enabled_ns > last->enabled_ns && enabled > running &&
				  now->enabled_ns > now->running_ns;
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
		if (group->picks[i] == NO_PICK)
			continue;
		record->values[group->picks[i]] = group->scaled[i];
		record->present |= 1U << group->picks[i];
	}
}

void perf_group_close(struct perf_group *group)
{
	for (struct perf_group *part = group, *next; part; part = next) {
		next = part->next_kind;
		part->next_kind = NULL;
		for (; part->count; part->count--)
			close(part->fds[part->count - 1]);
		if (part != group)
			free(part);
	}
}
