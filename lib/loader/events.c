/* From the rings and the task iterator of bpf/core/events.h to `events` and `in_flight`. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/internal.h"

/* Bounds the memory of one report, at about 100 MiB. */
#define MOST_EVENTS 200000

static size_t event_size(const struct kernel *kernel)
{
	return sizeof(struct event_head) + kernel->plan.key_size;
}

static struct event_head *event_at(const struct kernel *kernel, const struct event_list *list,
				   size_t position)
{
	return (struct event_head *)(list->bytes + position * event_size(kernel));
}

static void list_add(const struct kernel *kernel, struct event_list *list, const void *event)
{
	list->bytes =
		vector_reserve(list->bytes, &list->capacity, list->count + 1, event_size(kernel));
	memcpy(event_at(kernel, list, list->count++), event, event_size(kernel));
}

static int keep_event(void *context, void *event, size_t size)
{
	struct kernel *kernel = context;
	const struct event_head *head = event;

	(void)size;
	if (head->flags & EVENT_FINISHED)
		list_add(kernel, &kernel->in_flight, event);
	else if (kernel->events.count < MOST_EVENTS)
		list_add(kernel, &kernel->events, event);
	else
		kernel->events_refused++;
	/* libbpf reads on for as long as events come, which under a storm is for ever. */
	return --kernel->collect_budget ? 0 : -EAGAIN;
}

int events_open(struct kernel *kernel, struct error *error)
{
	kernel->rings = ring_buffer__new(bpf_map__fd(kernel_map(kernel, "finished")), keep_event,
					 kernel, NULL);
	if (!kernel->rings ||
	    ring_buffer__add(kernel->rings, bpf_map__fd(kernel_map(kernel, "events")), keep_event,
			     kernel))
		return fail_in_kernel(error, "open a BPF ring buffer", -errno);
	return 0;
}

void kernel_collect(struct kernel *kernel)
{
	/* More than the rings hold, so all that was in them is taken. */
	kernel->collect_budget = (bpf_map__max_entries(kernel_map(kernel, "events")) +
				  bpf_map__max_entries(kernel_map(kernel, "finished"))) /
				 event_size(kernel);
	ring_buffer__consume(kernel->rings);
}

int events_scan(struct kernel *kernel, enum scan_kind kind, struct error *error)
{
	struct event_list *list = &kernel->in_flight;
	size_t size = event_size(kernel), filled = list->count * size;
	ssize_t got;

	if (!kernel->scan)
		return 0;
	kernel->gate->scan_kind = kind;
	if (kernel->plan.scan_instead && kernel->plan.scan_instead(kernel->probe))
		return 0;

	int fd = bpf_iter_create(bpf_link__fd(kernel->scan));

	if (fd < 0)
		return fail_in_kernel(error, "iterate over tasks", fd);
	do {
		list->bytes =
			vector_reserve(list->bytes, &list->capacity, filled / size + 64, size);
		got = read(fd, list->bytes + filled, list->capacity * size - filled);
		filled += got > 0 ? (size_t)got : 0;
	} while (got > 0 || (got < 0 && errno == EAGAIN));
	list->count = filled / size;

	int result = got < 0 ? fail_in_kernel(error, "iterate over tasks", -errno) : 0;

	close(fd);
	return result;
}

/* Of equally old ones, disk sleepers and then the youngest processes are likeliest to be hung. */
static int most_telling_first(const void *left, const void *right)
{
	const struct event_head *a = left, *b = right;
	int order = COMPARE(a->flags & EVENT_IDLE, b->flags & EVENT_IDLE);

	if (!order)
		order = COMPARE(b->values[0], a->values[0]);
	if (!order)
		order = COMPARE(b->flags & EVENT_UNINTERRUPTIBLE, a->flags & EVENT_UNINTERRUPTIBLE);
	return order ? order : COMPARE(b->who.task.started_ns, a->who.task.started_ns);
}

static struct row *row_of_event(struct kernel *kernel, const struct table *table,
				const struct event_head *event)
{
	struct row *row = row_new(table->layout);

	row_set(row, COL_TIME, kernel_wall_time(kernel, event->time_ns));
	row_set_who(kernel, row, &event->who, false);
	if (event->values[0]) /* 0 was not timed */
		row_set(row, COL_AGE, event->values[0]);
	row_set(row, COL_FINISHED, !!(event->flags & EVENT_FINISHED));
	if (event->flags & EVENT_IDLE)
		row_set(row, COL_IDLE, true);
	if (kernel->plan.fill_key)
		kernel->plan.fill_key(kernel->probe, row, event + 1);
	if (kernel->plan.fill_event)
		kernel->plan.fill_event(kernel->probe, row, event);
	return row;
}

/* Those of the epoch that is still open stay in the list. */
static void move_to_table(struct kernel *kernel, struct event_list *list, struct table *table,
			  size_t most)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct event_head *event = event_at(kernel, list, i);

		if (event->epoch == kernel->live_epoch)
			memmove(event_at(kernel, list, kept++), event, event_size(kernel));
		else if (table->rows.count < most)
			table_append(table, row_of_event(kernel, table, event));
		else
			table->omitted++;
	}
	list->count = kept;
}

void events_read(struct kernel *kernel, struct report *report)
{
	if (report->events)
		move_to_table(kernel, &kernel->events, report->events, SIZE_MAX);
	if (!report->in_flight)
		return;
	sort_items(kernel->in_flight.bytes, kernel->in_flight.count, event_size(kernel),
		   most_telling_first);
	/* triage judges them all, and cuts the list afterwards. */
	move_to_table(kernel, &kernel->in_flight, report->in_flight,
		      kernel->probe->settings->is_part ? SIZE_MAX : MAX_IN_FLIGHT);
	report->in_flight->omitted += ended_usage(kernel)->in_flight_dropped;
	if (kernel->gate->pidns_level && kernel_map(kernel, "task_slots") &&
	    !kernel->probe->settings->target.program &&
	    !kernel->probe->settings->target.pids.count &&
	    !kernel->probe->settings->target.tids.count)
		report_note(report, "in_flight covers only the tasks of this pid namespace");
}
