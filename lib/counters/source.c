#include "counters/source.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "counters/stacking.h"

#define FIRST_CAPACITY 8192
#define LARGEST_FILE (64 << 20)
#define MOST_READ_TRIES 3
#define READ_STEP 512
#define FULL_READ 3072 /* a page, less the longest line that may not have fitted */

/* The kernel rotates perf groups at its tick, and a sample needs several turns. */
#define MULTIPLEXED_PERIOD_NS (50 * NS_PER_MS)

/* Far above any real growth in one sample, and low enough to add up without overflow. */
#define LARGEST_AMOUNT (INT64_C(1) << 52)

void source_add_counter(struct source *source, const struct counter *counter)
{
	size_t pick = source->parser.pick_count++;

	assert(pick < MOST_PICKS);
	source->counters[pick] = counter;
	source->parser.picks[pick] = counter->pick;
}

static uint64_t period_of(const struct source *source, const struct counter *counter)
{
	/* Each file of a sum is rounded by itself. */
	if (counter->flags & IN_TICKS)
		return TICKS_PERIOD_NS * (source->feeds.count ? source->feeds.count : 1);
	return source->origin->period_ns;
}

static struct series *new_series(const struct source *source, size_t pick, const char *device)
{
	const struct counter *counter = source->counters[pick];

	if (!selection_has_row(source->selection, counter, device))
		return NULL;

	struct series *series = xcalloc(1, sizeof(*series));

	series_init(series, counter, period_of(source, counter), source->tick_ns);
	series->cpus = source->scope == SCOPE_MACHINE;
	series_start_report(series, source->report_start_ns);
	return series;
}

static bool sums_devices(const struct source *source)
{
	return source->origin->devices != DEVICES_CPUS;
}

static struct device *new_device(struct source *source, const char *name)
{
	struct device *device = xcalloc(1, sizeof(*device));

	snprintf(device->last.device, sizeof(device->last.device), "%s", name);
	device->is_in_sum =
		sums_devices(source) && !device_is_stacked(source->origin->devices, name);
	for (size_t i = 0; i < source->parser.pick_count; i++) {
		if (source_measures(source, i) && !source->counters[i]->pick.key)
			device->series[i] = new_series(source, i, name);
		device->is_watched |= device->series[i] || (device->is_in_sum && source->series[i]);
	}
	VECTOR_ADD(source->devices, device);
	return device;
}

static struct device *find_device(struct source *source, const char *name)
{
	for (size_t i = 0; i < source->devices.count; i++) {
		size_t at = (source->next_device + i) % source->devices.count;

		if (strcmp(source->devices.items[at]->last.device, name) == 0) {
			source->next_device = at + 1;
			return source->devices.items[at];
		}
	}
	return new_device(source, name);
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
	source->dropped += device->is_watched && source->before_ns && sound != record->present;
	/* A disk or link with one counter that went back is a new one under the old name. */
	if (sound != comparable && *device->last.device && sums_devices(source))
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
	struct device *device = find_device(source, record->device);

	if (device->pass == source->pass) {
		source->was_damaged = true;
		return;
	}
	source->sum.devices++;
	take_record(source, device, record);
}

/* A file of many lines comes a page at a time, so only a read well short of one is its end. */
static int read_file(struct feed *feed)
{
	for (feed->size = 0; feed->size < LARGEST_FILE;) {
		if (feed->capacity - feed->size < FULL_READ)
			feed->text = vector_reserve(feed->text, &feed->capacity,
						    feed->size + FIRST_CAPACITY, 1);

		size_t room = feed->enough ? feed->enough : feed->capacity - feed->size;
		ssize_t length = pread(feed->fd, feed->text + feed->size, room, (off_t)feed->size);

		if (length < 0)
			return errno;
		feed->size += (size_t)length;
		if (feed->enough || length < FULL_READ)
			return 0;
	}
	return EFBIG;
}

/* The kernel formats only as much as is read, and gathers vmstat anew for each page. */
static void find_enough(const struct parser *parser, struct feed *feed)
{
	struct record record;

	for (size_t size = READ_STEP; size < feed->size && size <= FULL_READ; size += READ_STEP) {
		procfs_parse(parser, feed->text, size, &record);
		if ((size_t)__builtin_popcount(record.present) == parser->pick_count) {
			feed->enough = size + READ_STEP; /* numbers grow longer */
			return;
		}
	}
}

/* If we were preempted while reading, the time of the values is unknown and could fake a burst. */
static uint64_t read_feeds(struct source *source, uint64_t start)
{
	for (int tries = 1;; tries++) {
		for (size_t i = 0; i < source->feeds.count; i++) {
			struct feed *feed = &source->feeds.items[i];

			feed->cause =
				feed->fd < 0 ? perf_group_read(&feed->group) : read_file(feed);
		}

		uint64_t took = monotonic_ns() - start;

		if (!source->quickest_ns || took < source->quickest_ns)
			source->quickest_ns = took;
		if (tries == MOST_READ_TRIES ||
		    took <= 4 * source->quickest_ns + source->tick_ns / 16)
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
		if (feed->cause != ESRCH)
			source->cause = feed->cause;
		return;
	}
	if (feed->fd >= 0) {
		source->was_damaged |=
			!procfs_parse(&source->parser, feed->text, feed->size, &record);
	} else {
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

void source_sample(struct source *source, bool must)
{
	uint64_t start = monotonic_ns();

	if (!source->feeds.count || (!must && start - source->now_ns < source->least_ns))
		return;
	source->before_ns = source->now_ns;
	source->now_ns = read_feeds(source, start);
	source->pass++;
	source->sum = (struct pass_sum){ 0 };
	for (size_t i = 0; i < source->feeds.count; i++)
		take_feed(source, &source->feeds.items[i]);
	if (source->origin->devices == DEVICES_CPUS)
		count_cpus(source);
	if (!source->before_ns)
		return;
	for (size_t i = 0; i < source->devices.count; i++)
		source->dropped += source->devices.items[i]->is_watched &&
				   source->devices.items[i]->pass + 1 == source->pass;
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
		uint64_t least =
			least_of_period(period_of(source, source->counters[i]), source->tick_ns);

		source->series[i] = new_series(source, i, "");
		if (least < source->least_ns)
			source->least_ns = least;
	}
	for (size_t i = 0; i < source->feeds.count; i++)
		source->feeds.items[i].whole.is_in_sum = source->feeds.items[i].whole.is_watched =
			true;
	source_sample(source, true);
	for (size_t i = 0; source->parser.syntax == SYNTAX_NAMED && i < source->feeds.count; i++)
		find_enough(&source->parser, &source->feeds.items[i]);
}

char *source_why_absent(const struct source *source, size_t pick)
{
	uint32_t present = 0;

	if (!source_measures(source, pick))
		return xstrdup(source->absences[pick]);
	for (size_t i = 0; i < source->feeds.count; i++)
		if (!source->feeds.items[i].cause)
			present |= source->feeds.items[i].whole.last.present;
	for (size_t i = 0; i < source->devices.count; i++)
		if (source->devices.items[i]->pass == source->pass)
			present |= source->devices.items[i]->last.present;
	if (present >> (source->counters[pick]->kind == KIND_RATIO ? 0 : pick) & 1)
		return NULL;
	if (source->cause)
		return xasprintf("cannot read %s: %s", source->label, strerror(source->cause));
	if (!has_living_feed(source))
		return xstrdup("the target has exited");
	if (!source->origin->file)
		return xstrdup("the PMU had no room for them");
	return xasprintf("missing or malformed in %s", source->label);
}

void source_rewind(struct source *source)
{
	source->pass++;
	source->now_ns = 0;
}

static void free_device(struct device *device)
{
	for (size_t i = 0; i < MOST_PICKS; i++)
		series_free(device->series[i]);
	free(device);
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
			free_device(device);
		}
	}
	source->devices.count = kept;
	source->dropped = 0;
	source->unread = 0;
	source->was_damaged = false;
	source->cause = 0;
}

void source_close_feeds(struct source *source)
{
	for (; source->feeds.count; source->feeds.count--) {
		struct feed *feed = &source->feeds.items[source->feeds.count - 1];

		if (feed->fd >= 0)
			close(feed->fd);
		perf_group_close(&feed->group);
		free(feed->text);
	}
}

void source_free(struct source *source)
{
	source_close_feeds(source);
	for (size_t i = 0; i < source->devices.count; i++)
		free_device(source->devices.items[i]);
	for (size_t i = 0; i < MOST_PICKS; i++) {
		series_free(source->series[i]);
		free(source->absences[i]);
	}
	free(source->devices.items);
	free(source->feeds.items);
	free(source->label);
	free(source);
}
