#include "cmd/waits/feed.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "loader/interrupt.h"
#include "loader/late.h"
#include "loader/loader.h"
#include "system/syscall_table.h"
#include "cmd/waits/holders.h"
#include "waits/waits.skel.h"

#define RING_BYTES (4 << 20)
#define STRICT_RING_BYTES (32 << 20)
#define TICK_NS (20 * NS_PER_MS)
#define QUICK_TICK_NS (5 * NS_PER_MS)

#define USUAL_BRIEF_NS (100 * NS_PER_US)
#define LONGEST_BRIEF_NS NS_PER_S
/* A thread has one brief wait described each time that they add up to this many times the limit. */
#define BRIEF_LIMITS_PER_SAMPLE 10
/* Describing this many takes about 1% of one CPU. */
#define MOST_RECORDS_PER_S 4000
/* A burst of this many is let through. */
#define MOST_RECORDS_AT_ONCE 2000

static const struct wait_record *record_at(const struct bytes *records, size_t at)
{
	return at < records->count ? (const void *)(records->items + at) : NULL;
}

#define FOR_EACH_RECORD(record, records)                                       \
	for (const struct wait_record *record = record_at(records, 0); record; \
	     record = record_at(records,                                       \
				(size_t)((const char *)record - (records)->items) + record->size))

static int take_record(void *context, void *data, size_t size)
{
	struct feed *feed = context;
	const struct wait_record *record = data;

	feed->records_since_pacing += record->type == RECORD_ENDED;
	if (record->until < feed->boundary)
		tracker_take(&feed->tracker, record);
	else
		bytes_add(&feed->later, data, size);
	/* libbpf reads on for as long as records come, which under a storm is for ever. */
	feed->budget -= MIN(feed->budget, size);
	return feed->budget ? 0 : -EAGAIN;
}

static void empty_ring(struct feed *feed, uint64_t boundary)
{
	feed->boundary = boundary;
	feed->budget = bpf_map__max_entries(feed->skel->maps.records);
	ring_buffer__consume(feed->ring);
}

/* --over must see each wait that it lists, and --strict all. */
static void set_brief_limit(struct feed *feed, const struct probe *probe, uint64_t limit)
{
	volatile struct sampling *sampling = &feed->skel->bss->sampling;

	if (probe->lists_events)
		limit = MIN(limit, probe->over);
	if (probe->settings->strict)
		limit = 0;
	sampling->sample_ns = limit * BRIEF_LIMITS_PER_SAMPLE;
	sampling->brief_ns = limit;
	feed->longest_brief_ns = MAX(feed->longest_brief_ns, limit);
}

/* The limit doubles as soon as a second's records have come early, and halves in a quiet second. */
static void pace(struct feed *feed, const struct probe *probe)
{
	uint64_t now = monotonic_ns(), limit = feed->skel->bss->sampling.brief_ns;
	uint64_t allowed = (now - feed->paced_at) * MOST_RECORDS_PER_S / NS_PER_S;

	if (feed->records_since_pacing > allowed + MOST_RECORDS_AT_ONCE)
		limit = MIN(limit * (feed->records_since_pacing > 8 * allowed ? 4 : 2),
			    LONGEST_BRIEF_NS);
	else if (now - feed->paced_at < NS_PER_S)
		return;
	else if (feed->records_since_pacing < allowed / 4)
		limit /= 2;
	set_brief_limit(feed, probe, MAX(limit, USUAL_BRIEF_NS));
	feed->paced_at = now;
	feed->records_since_pacing = 0;
}

static void configure_tracker(struct tracker *tracker, const struct probe *probe)
{
	tracker->by = probe->by;
	tracker->lists_events = probe->lists_events;
	tracker->over_ns = probe->over;
	tracker->has_target = target_names_processes(&probe->settings->target);
	tracker->scan_is_partial = in_nested_pid_namespace();
	/* A small --max-rows limits the report, and not what a chain may pass through. */
	tracker->graph.most_nodes = 2 * (size_t)MAX(probe->settings->max_rows, DEFAULT_MAX_ROWS);
	tracker->catalog.most_waits = 2 * tracker->graph.most_nodes;
}

bool feed_scan(struct feed *feed, const struct probe *probe)
{
	struct error *error = &feed->scan_failure;

	if (loader_epoch(probe->loader) == EPOCH_BEFORE)
		return false;
	if (!feed->closing_scan)
		feed->closing_scan = late_program_attach(feed->skel->progs.late_scan, error);
	if (feed->closing_scan && !feed->owners)
		feed->owners = late_program_attach(feed->skel->progs.late_owners, error);
	if (feed->owners)
		iterator_read_all(feed->closing_scan, &feed->scanned, error);
	return true;
}

int feed_open(struct feed *feed, struct probe *probe, bool (*scan)(struct probe *probe),
	      struct error *error)
{
	const struct loader_plan plan = { .key_size = sizeof(struct row_key),
					  .takes_raw_events = true,
					  .scan_instead = scan };
	struct waits_bpf *skel = feed->skel = waits_bpf__open_opts(loader_open_options());
	bool is_strict = probe->settings->strict;

	if (!skel)
		return loader_fail_to_open(error);

	bool sees_locks = btf_has_tracepoint("contention_begin");

	configure_tracker(&feed->tracker, probe);
	syscall_table_fill(skel->rodata->syscall_table);
	skel->rodata->interrupts = interrupt_configure(skel->obj);
	set_brief_limit(feed, probe, USUAL_BRIEF_NS);
	bpf_map__set_max_entries(skel->maps.records, is_strict ? STRICT_RING_BYTES : RING_BYTES);
	bpf_program__set_autoload(skel->progs.on_contention, sees_locks);
	bpf_program__set_autoload(skel->progs.on_contention_end, sees_locks);
	bpf_program__set_autoattach(skel->progs.late_scan, false);
	bpf_program__set_autoattach(skel->progs.late_owners, false);
	waiter_stacks_configure(&feed->stacks, skel);
	probe->tick_ns = is_strict || feed->stacks.are_wanted ? QUICK_TICK_NS : TICK_NS;
	if (loader_load(probe, skel, skel->skeleton, &plan, error) ||
	    waiter_stacks_open(&feed->stacks, skel, probe->loader, error))
		return -1;
	feed->ring = ring_buffer__new(bpf_map__fd(skel->maps.records), take_record, feed, NULL);
	return feed->ring ? 0 : fail_in_kernel(error, "open a BPF ring buffer", -errno);
}

void feed_begin(struct feed *feed, struct probe *probe)
{
	uint64_t start = feed->tracker.opened_at = loader_now(probe->loader);

	feed->scanned = loader_take_scan(probe->loader);
	FOR_EACH_RECORD(record, &feed->scanned)
	tracker_take(&feed->tracker, record);
	empty_ring(feed, start);
	feed_next_window(feed, start);
	late_programs_begin(feed->skel->obj);
	feed->paced_at = monotonic_ns();
	feed->records_since_pacing = 0;
}

void feed_tick(struct feed *feed, struct probe *probe)
{
	empty_ring(feed, FOREVER);
	pace(feed, probe);
	waiter_stacks_collect(&feed->stacks, false);
}

static int find_owners(const struct feed *feed, struct owners *owners, struct error *error)
{
	struct bytes found = { 0 };
	int result = iterator_read_all(feed->owners, &found, error);

	for (size_t i = 0; i < found.count / sizeof(struct owner_record); i++)
		owners_add(owners, (const struct owner_record *)found.items + i);
	free(found.items);
	return result;
}

int feed_end_window(struct feed *feed, uint64_t end, struct error *error)
{
	struct tracker *tracker = &feed->tracker;
	struct owners owners = { 0 };

	if (feed->scan_failure.status) {
		*error = feed->scan_failure;
		return -1;
	}
	empty_ring(feed, end);
	waiter_stacks_collect(&feed->stacks, true);
	FOR_EACH_RECORD(record, &feed->later)
	tracker_take_closing(tracker, record, end);
	FOR_EACH_RECORD(record, &feed->scanned)
	tracker_take_closing(tracker, record, end);
	tracker_close(tracker, end);
	owners_list_keys(&owners, tracker);

	int result = find_owners(feed, &owners, error);

	if (!result)
		holders_resolve(tracker, &owners, end);
	owners_free(&owners);
	return result;
}

void feed_next_window(struct feed *feed, uint64_t start)
{
	tracker_restart(&feed->tracker, start);
	FOR_EACH_RECORD(record, &feed->later)
	tracker_take(&feed->tracker, record);
	feed->later.count = 0;
	free(feed->scanned.items);
	feed->scanned = (struct bytes){ 0 };
	feed->longest_brief_ns = feed->skel->bss->sampling.brief_ns;
	feed->skel->bss->was_crowded = false;
}

bool feed_was_paced(const struct feed *feed)
{
	return feed->longest_brief_ns > USUAL_BRIEF_NS || feed->skel->bss->was_crowded;
}

void feed_close(struct feed *feed)
{
	ring_buffer__free(feed->ring);
	bpf_link__destroy(feed->closing_scan);
	bpf_link__destroy(feed->owners);
	waiter_stacks_close(&feed->stacks);
	tracker_free(&feed->tracker);
	free(feed->later.items);
	free(feed->scanned.items);
}
