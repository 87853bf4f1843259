#include "cmd/counters/source.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system/file.h"

#include "cmd/counters/devices.h"
#include "cmd/counters/feeds.h"

#define MOST_READ_TRIES 3
#define READ_STEP 512
#define LONGEST_BEGINNING 3072

/* The kernel rotates perf groups at its tick, and a sample needs several turns. */
#define MULTIPLEXED_PERIOD_NS (50 * NS_PER_MS)

/* A report is unknown if its events waited for the PMU, in vain, for more of it than one in this.
 */
#define WAITING_SHARE 10

/* Far above any real growth in one sample, and low enough to add up without overflow. */
#define LARGEST_AMOUNT (INT64_C(1) << 52)

void source_add_counter(struct source *source, const struct counter *counter)
{
	size_t pick = source->parser.pick_count++;

	assert(pick < MOST_PICKS);
	source->counters[pick] = counter;
	source->parser.picks[pick] = counter->pick;
}

bool source_is_spared(const struct source *source)
{
	return source->origin->spared_ns && source->selection->is_default;
}

/* In bytes, nanoseconds or events. False if it went backwards, or is absurd. */
static bool amount_of(const struct counter *counter, uint64_t now, uint64_t before, int64_t *amount)
{
	uint64_t factor = counter->flags & IN_PAGES ? (uint64_t)getpagesize() : counter->factor;
	/* Time moves between idle and iowait after the fact. */
	int64_t least = counter->flags & IN_TICKS ? -(int64_t)ROUNDING_NS : 0;

	if (kind_is_level(counter->kind))
		before = counter->flags & COUNTS_US && now;
	return !__builtin_sub_overflow(now, before, amount) &&
	       !__builtin_mul_overflow(*amount, factor, amount) && *amount >= least &&
	       *amount <= LARGEST_AMOUNT;
}

static void add_to_series(const struct source *source, struct series *const *series,
			  const int64_t *amounts, uint32_t present)
{
	const uint32_t pair = 3;

	for (size_t i = 0; i < source->parser.pick_count; i++) {
		const struct counter *counter = source->counters[i];
		bool is_ratio = counter->kind == KIND_RATIO;

		if (!series[i] || (is_ratio ? (present & pair) != pair : !(present >> i & 1)))
			continue;

		int64_t amount = amounts[is_ratio ? 1 : i];

		if (counter->flags & IS_REST)
			amount = (int64_t)(source->now_ns - source->before_ns) * series[i]->cpus -
				 amount;
		series_add(series[i], amount, amounts[0], source->before_ns, source->now_ns);
	}
}

static void take_record(struct source *source, struct device *device, const struct record *record)
{
	bool follows = device->pass && device->pass + 1 == source->pass;
	uint32_t comparable = follows ? record->present & device->last.present : 0, sound = 0;
	int64_t amounts[MOST_PICKS] = { 0 };

	for (size_t i = 0; i < source->parser.pick_count; i++) {
		if (comparable >> i & 1 && amount_of(source->counters[i], record->values[i],
						     device->last.values[i], &amounts[i]))
			sound |= 1U << i;
		if (record->present >> i & 1)
			device->last.values[i] = record->values[i];
	}
	if (source->before_ns && source_watches(source, device)) {
		source->dropped += sound != record->present;
		source->missed += source->origin->file && device->last.present & ~record->present;
	}
	/* A disk or link with one counter that went back is a new one under the old name. */
	if (sound != comparable && *device->last.device && source_sums_devices(source))
		sound = 0;
	device->last.present = record->present;
	device->pass = source->pass;
	add_to_series(source, device->series, amounts, sound);
	for (size_t i = 0; device->is_in_sum && i < source->parser.pick_count; i++)
		if (sound >> i & 1 && source->sum.amounts[i] < INT64_MAX / 2)
			source->sum.amounts[i] += amounts[i];
	source->sum.present |= device->is_in_sum ? sound : 0;
}

static void take_device(void *context, const struct record *record)
{
	struct source *source = context;
	struct device *device = source_find_device(source, record->device);

	if (device->pass == source->pass) {
		source->was_damaged = true;
		return;
	}
	source->sum.devices++;
	take_record(source, device, record);
}

static int read_file(struct feed *feed)
{
	return file_read_again(feed->fd, &feed->text, feed->enough);
}

/* The kernel formats only as much as is read, and gathers vmstat anew for each page. */
static void find_enough(const struct parser *parser, struct feed *feed)
{
	struct record record;

	for (size_t size = READ_STEP; size < feed->text.count && size <= LONGEST_BEGINNING;
	     size += READ_STEP) {
		procfs_parse(parser, feed->text.items, size, &record);
		if ((size_t)__builtin_popcount(record.present) == parser->pick_count) {
			feed->enough = size + READ_STEP; /* numbers grow longer */
			return;
		}
	}
}

/* The folder of a thread that has exited shows no memory, not even a program's one page. */
static bool has_lost_its_thread(const struct source *source, const struct feed *feed)
{
	static const char no_memory[] = "0 0 0 ";

	return feed->cause == ESRCH ||
	       (!feed->cause && source->origin->syntax == SYNTAX_NUMBERS &&
		feed->text.count >= strlen(no_memory) &&
		memcmp(feed->text.items, no_memory, strlen(no_memory)) == 0);
}

static void read_feed(struct source *source, struct feed *feed)
{
	if (feed->has_ended)
		return;
	feed->cause = feed->fd < 0 ? perf_group_read(&feed->group) : read_file(feed);
	if (feed->process && has_lost_its_thread(source, feed))
		feed->cause = feeds_move_to_living_thread(source, feed) ? read_file(feed) : ESRCH;
	/* Its cgroup was removed, or its CPU went offline. */
	if (feed->cause == ENODEV && source->places.count) {
		source->dropped += feed->fd < 0;
		feed_end(feed);
	}
}

/* If we were preempted while reading, the time of the values is unknown and could fake a burst. */
static uint64_t read_feeds(struct source *source, uint64_t start)
{
	for (int tries = 1;; tries++) {
		for (size_t i = 0; i < source->feeds.count; i++)
			read_feed(source, &source->feeds.items[i]);

		uint64_t took = monotonic_ns() - start;

		if (!source->quickest_ns || took < source->quickest_ns)
			source->quickest_ns = took;
		if (tries == MOST_READ_TRIES ||
		    took <= 4 * source->quickest_ns + source->tick_ns / 32)
			return start + took / 2;
		start += took;
	}
}

static uint32_t picks_where(const struct source *source, unsigned int flag)
{
	uint32_t picks = 0;

	for (size_t i = 0; i < source->parser.pick_count; i++)
		picks |= (uint32_t)((source->counters[i]->flags & flag) != 0) << i;
	return picks;
}

static void take_feed(struct source *source, struct feed *feed)
{
	struct record record;

	if (feed->cause) {
		/* A task that has exited adds nothing more, and that is no fault. */
		if (feed->cause != ESRCH) {
			source->cause = feed->cause;
			source->missed += feed->was_read;
		}
		return;
	}
	feed->was_read = true;
	if (feed->fd >= 0) {
		source->was_damaged |=
			!procfs_parse(&source->parser, feed->text.items, feed->text.count, &record);
		if (feed->own_io && record.present &&
		    !own_io_correct(feed->own_io, &source->parser, feed->fd, &record)) {
			source->missed++;
			source->gap =
				"a thread exited just as its process waited for a child, so the "
				"thread's last disk bytes may be missing";
		}
	} else {
		source->enabled_ns += feed->group.now.enabled_ns - feed->enabled_ns;
		feed->enabled_ns = feed->group.now.enabled_ns;
		perf_group_record(&feed->group, &record);
		memcpy(record.device, feed->whole.last.device, sizeof(record.device));
		if (feed->group.was_scaled && !source->is_multiplexed)
			source->least_ns = least_of_period(MULTIPLEXED_PERIOD_NS, source->tick_ns);
		source->is_multiplexed |= feed->group.was_scaled;
	}
	if (*record.device)
		take_device(source, &record);
	else
		take_record(source, &feed->whole, &record);
}

/* The machine's CPU time is a share of the CPUs that were online throughout. */
static void count_cpus(struct source *source)
{
	uint32_t shares = picks_where(source, IN_TICKS);

	if (!source->sum.devices || source->sum.devices != source->cpus) {
		source->dropped += (source->sum.present & shares) && source->sum.devices;
		source->sum.present &= ~shares;
	}
	source->cpus = source->sum.devices;
	for (size_t i = 0; source->cpus && i < source->parser.pick_count; i++)
		if (source->series[i])
			source->series[i]->cpus = source->cpus;
}

static bool has_living_feed(const struct source *source)
{
	for (size_t i = 0; i < source->feeds.count; i++)
		if (source->feeds.items[i].cause != ESRCH)
			return true;
	return false;
}

/* The errno of a feed that could not be read in the latest pass, or 0. */
static int latest_failure(const struct source *source)
{
	for (size_t i = 0; i < source->feeds.count; i++)
		if (source->feeds.items[i].cause && source->feeds.items[i].cause != ESRCH)
			return source->feeds.items[i].cause;
	return 0;
}

void source_sample(struct source *source, bool must)
{
	if (!source->feeds.count)
		return;

	uint64_t start = monotonic_ns();

	if (!must && start - source->now_ns < source->least_ns)
		return;
	source->before_ns = source->now_ns;
	source->now_ns = read_feeds(source, start);
	source->pass++;
	source->sum = (struct pass_sum){ 0 };
	for (size_t i = 0; i < source->feeds.count; i++)
		take_feed(source, &source->feeds.items[i]);
	if (source->origin->devices == DEVICES_CPUS)
		count_cpus(source);
	source_choose_devices_to_sum(source);
	if (!source->before_ns)
		return;
	/* A part of a sum would be a wrong answer. */
	if (latest_failure(source))
		source->sum.present = 0;
	for (size_t i = 0; i < source->devices.count; i++)
		source->dropped += source->devices.items[i]->pass + 1 == source->pass &&
				   source_watches(source, source->devices.items[i]);
	if (has_living_feed(source))
		source->unread |= ~source->sum.present;
	add_to_series(source, source->series, source->sum.amounts, source->sum.present);
}

void source_prepare(struct source *source)
{
	source->parser.syntax = source->origin->syntax;
	source->parser.on_device = take_device;
	source->parser.context = source;
	source->least_ns = FOREVER;
	for (size_t i = 0; i < source->parser.pick_count; i++) {
		uint64_t least = least_of_period(source_period_of(source, source->counters[i]),
						 source->tick_ns);

		source->series[i] = source_new_series(source, i, "");
		if (least < source->least_ns)
			source->least_ns = least;
	}
	for (size_t i = 0; i < source->feeds.count; i++)
		source->feeds.items[i].whole.is_in_sum = true;
	if (source->origin->devices == DEVICES_LINKS && source_has_own_rows(source)) {
		source->links = xcalloc(1, sizeof(*source->links));
		links_open(source->links);
	}
	source_sample(source, true);
	for (size_t i = 0; source->parser.syntax == SYNTAX_NAMED && i < source->feeds.count; i++)
		find_enough(&source->parser, &source->feeds.items[i]);
}

void source_add_new_feed(struct source *source, struct feed feed)
{
	feed.whole.is_in_sum = true;
	feed.whole.pass = source->pass;
	for (size_t i = 0; feed.fd >= 0 && i < source->parser.pick_count; i++)
		feed.whole.last.present |= 1U << i;
	for (size_t i = 0; i < feed.group.count; i++)
		if (feed.group.picks[i] != NO_PICK)
			feed.whole.last.present |= 1U << feed.group.picks[i];
	VECTOR_ADD(source->feeds, feed);
}

static void forget(const struct source *source, struct series *const *series)
{
	for (size_t i = 0; i < source->parser.pick_count; i++)
		if (series[i])
			series_forget_report(series[i]);
}

void source_forget_report(struct source *source, char *reason)
{
	free(source->why_unknown);
	source->why_unknown = reason;
	forget(source, source->series);
	for (size_t i = 0; i < source->devices.count; i++)
		forget(source, source->devices.items[i]->series);
}

static void check_turns(struct source *source)
{
	uint64_t waiting = 0;

	for (size_t i = 0; i < source->feeds.count; i++)
		waiting += perf_group_waiting_ns(&source->feeds.items[i].group);
	if (waiting * WAITING_SHARE <= source->enabled_ns || !source->enabled_ns)
		return;
	source->missed++;
	source_forget_report(source, xstrdup("the PMU had no room for them"));
	/* Otherwise a later report would get an estimate for this one's time. */
	for (size_t i = 0; i < source->feeds.count; i++)
		source->feeds.items[i].group.last = source->feeds.items[i].group.now;
}

static char *explain_failure(const struct source *source, int cause)
{
	return xasprintf("cannot read %s: %s", source->label, strerror(cause));
}

void source_end_report(struct source *source)
{
	for (size_t i = 0; i < source->parser.pick_count; i++)
		if (source->series[i] && !source_measures(source, i))
			series_forget_report(source->series[i]);
	if (latest_failure(source))
		source_forget_report(source, explain_failure(source, latest_failure(source)));
	else if (!source->origin->file)
		check_turns(source);
}

char *source_why_absent(const struct source *source, size_t pick)
{
	uint32_t present = 0;

	if (!source_measures(source, pick))
		return xstrdup(source->absences[pick]);
	if (source->why_unknown)
		return xstrdup(source->why_unknown);
	for (size_t i = 0; i < source->feeds.count; i++)
		if (!source->feeds.items[i].cause)
			present |= source->feeds.items[i].whole.last.present;
	for (size_t i = 0; i < source->devices.count; i++)
		if (source->devices.items[i]->pass == source->pass)
			present |= source->devices.items[i]->last.present;
	if (present >> (source->counters[pick]->kind == KIND_RATIO ? 0 : pick) & 1)
		return NULL;
	if (source->cause)
		return explain_failure(source, source->cause);
	if (!has_living_feed(source))
		return xstrdup(source->scope == SCOPE_CGROUP ? "the cgroup was removed"
							     : "the target has exited");
	if (!source->origin->file)
		return xstrdup("the PMU had no room for them");
	return xasprintf("missing or malformed in %s", source->label);
}

void source_rewind(struct source *source)
{
	source->pass++;
	source->now_ns = 0;
}

static void restart(const struct source *source, struct series *const *series)
{
	for (size_t i = 0; i < source->parser.pick_count; i++)
		if (series[i])
			series_start_report(series[i], source->now_ns);
}

void source_start_report(struct source *source)
{
	size_t kept = 0;

	source->report_start_ns = source->now_ns;
	restart(source, source->series);
	for (size_t i = 0; i < source->devices.count; i++) {
		struct device *device = source->devices.items[i];

		if (device->pass == source->pass) {
			restart(source, device->series);
			source->devices.items[kept++] = device;
		} else {
			device_free(device);
		}
	}
	source->devices.count = kept;
	source->dropped = source->missed = source->enabled_ns = 0;
	source->gap = NULL;
	free(source->why_unknown);
	source->why_unknown = NULL;
	source->unread = 0;
	source->was_damaged = false;
	source->cause = 0;
}

void feed_end(struct feed *feed)
{
	if (feed->fd >= 0)
		close(feed->fd);
	perf_group_close(&feed->group);
	own_io_free(feed->own_io);
	free(feed->text.items);
	*feed = (struct feed){
		.fd = -1, .cause = ESRCH, .has_ended = true, .place = feed->place, .cpu = feed->cpu
	};
}

void source_close_feeds(struct source *source)
{
	for (; source->feeds.count; source->feeds.count--)
		feed_end(&source->feeds.items[source->feeds.count - 1]);
}

void source_free(struct source *source)
{
	source_close_feeds(source);
	for (size_t i = 0; i < source->devices.count; i++)
		device_free(source->devices.items[i]);
	for (size_t i = 0; i < MOST_PICKS; i++) {
		series_free(source->series[i]);
		free(source->absences[i]);
	}
	for (size_t i = 0; i < source->places.count; i++)
		free(source->places.items[i].folder);
	if (source->links)
		links_close(source->links);
	free(source->links);
	free(source->places.items);
	free(source->why_unknown);
	free(source->devices.items);
	free(source->feeds.items);
	free(source->label);
	free(source);
}
