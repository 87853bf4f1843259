/* From the rings and the task iterator of bpf/core/events.h to `events` and `in_flight`. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/internal.h"

/* Bounds the memory of one report, at about 100 MiB. */
#define MOST_EVENTS 200000
#define READ_BYTES 65536

static size_t event_size(const struct loader *loader)
{
	return sizeof(struct event_head) + loader->plan.key_size;
}

/* A hook may leave out the end of a key, to save room in the ring. */
static void add_padded(struct bytes *list, const void *event, size_t size, size_t full_size)
{
	list->items = vector_reserve(list->items, &list->capacity, list->count + full_size, 1);
	memset(list->items + list->count, 0, full_size);
	memcpy(list->items + list->count, event, size < full_size ? size : full_size);
	list->count += full_size;
}

static int keep_event(void *context, void *event, size_t size)
{
	struct loader *loader = context;
	const struct event_head *head = event;

	if (head->flags & EVENT_FINISHED)
		add_padded(&loader->in_flight, event, size, event_size(loader));
	else if (loader->events.count < MOST_EVENTS * event_size(loader))
		bytes_add(&loader->events, event, event_size(loader));
	else
		loader->events_refused++;
	/* libbpf reads on for as long as events come, which under a storm is for ever. */
	return --loader->collect_budget ? 0 : -EAGAIN;
}

int events_open(struct loader *loader, struct error *error)
{
	loader->rings = ring_buffer__new(bpf_map__fd(loader_map(loader, "finished")), keep_event,
					 loader, NULL);
	if (!loader->rings ||
	    ring_buffer__add(loader->rings, bpf_map__fd(loader_map(loader, "events")), keep_event,
			     loader))
		return fail_in_kernel(error, "open a BPF ring buffer", -errno);
	return 0;
}

void loader_collect(struct loader *loader)
{
	/* More than the rings hold, so all that was in them is taken. */
	loader->collect_budget = (bpf_map__max_entries(loader_map(loader, "events")) +
				  bpf_map__max_entries(loader_map(loader, "finished"))) /
				 sizeof(struct event_head);
	ring_buffer__consume(loader->rings);
}

void loader_add_in_flight(struct loader *loader, const void *events, size_t count)
{
	if (count)
		bytes_add(&loader->in_flight, events, count * event_size(loader));
}

void loader_take_events(struct loader *loader,
			void (*visit)(void *context, const struct event_head *event), void *context)
{
	loader_collect(loader);
	for (size_t at = 0; at < loader->in_flight.count; at += event_size(loader))
		visit(context, (const struct event_head *)(loader->in_flight.items + at));
	loader->in_flight.count = 0;
}

struct bytes loader_take_scan(struct loader *loader)
{
	struct bytes records = loader->in_flight;

	loader->in_flight = (struct bytes){ 0 };
	return records;
}

bool loader_scan_is_partial(const struct loader *loader)
{
	const struct target *target = &loader->probe->settings->target;

	return loader->gate->pidns_level && !target->program && !target->pids.count &&
	       !target->tids.count;
}

int iterator_read_pieces(const struct bpf_link *link, struct bytes *output,
			 struct iterator_pause pause, struct error *error)
{
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -errno;
	struct bytes nothing = { 0 };
	ssize_t got;
	int cause;

	if (fd < 0)
		return fail_in_kernel(error, "run a BPF iterator", fd);
	output = output ? output : &nothing;
	/* The kernel pauses with EAGAIN after each million objects. */
	do {
		output->items = vector_reserve(output->items, &output->capacity,
					       output->count + pause.after_bytes, 1);
		got = read(fd, output->items + output->count, pause.after_bytes);
		cause = got < 0 ? errno : 0;
		output->count += got > 0 ? (size_t)got : 0;
		if (got && pause.call)
			pause.call(pause.context);
	} while (got > 0 || cause == EAGAIN);

	int result = cause ? fail_in_kernel(error, "run a BPF iterator", -cause) : 0;

	close(fd);
	free(nothing.items);
	return result;
}

int iterator_read_all(const struct bpf_link *link, struct bytes *output, struct error *error)
{
	return iterator_read_pieces(link, output,
				    (struct iterator_pause){ .after_bytes = READ_BYTES }, error);
}

int events_scan(struct loader *loader, enum scan_kind kind, struct error *error)
{
	if (!loader->scan)
		return 0;
	loader->gate->scan_kind = kind;
	if (loader->plan.scan_instead && loader->plan.scan_instead(loader->probe))
		return 0;
	return iterator_read_all(loader->scan, &loader->in_flight, error);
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

static struct row *row_of_event(struct loader *loader, const struct table *table,
				const struct event_head *event)
{
	struct row *row = row_new(table->layout);

	row_set(row, COL_TIME, loader_wall_time(loader, event->time_ns));
	row_set_who(loader, row, &event->who, false);
	if (event->values[0]) /* 0 was not timed */
		row_set(row, COL_AGE, event->values[0]);
	row_set(row, COL_FINISHED, !!(event->flags & EVENT_FINISHED));
	if (event->flags & EVENT_IDLE)
		row_set(row, COL_IDLE, true);
	if (loader->plan.fill_key)
		loader->plan.fill_key(loader->probe, row, event + 1);
	if (loader->plan.fill_event)
		loader->plan.fill_event(loader->probe, row, event);
	return row;
}

/* Those of the epoch that is still open stay in the list. */
static void move_to_table(struct loader *loader, struct bytes *list, struct table *table,
			  size_t most)
{
	size_t kept = 0, size = event_size(loader);

	for (size_t at = 0; at < list->count; at += size) {
		const struct event_head *event = (const struct event_head *)(list->items + at);

		if (event->epoch == loader->live_epoch)
			memmove(list->items + size * kept++, event, size);
		else if (table->rows.count < most)
			table_append(table, row_of_event(loader, table, event));
		else
			table->omitted++;
	}
	list->count = kept * size;
}

void events_read(struct loader *loader, struct report *report)
{
	if (report->events)
		move_to_table(loader, &loader->events, report->events, SIZE_MAX);
	if (!report->in_flight)
		return;
	sort_items(loader->in_flight.items, loader->in_flight.count / event_size(loader),
		   event_size(loader), most_telling_first);
	/* triage judges them all, and cuts the list afterwards. */
	move_to_table(loader, &loader->in_flight, report->in_flight,
		      loader->probe->settings->is_part ? SIZE_MAX : MAX_IN_FLIGHT);
	report->in_flight->omitted += ended_usage(loader)->in_flight_dropped;
	if (loader_scan_is_partial(loader) && loader_map(loader, "task_slots"))
		report_note(report, "in_flight covers only the tasks of this pid namespace");
}
