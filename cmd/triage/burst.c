/* cpu_burst: stretches in which the measured processes used far more CPU than they usually do. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/triage/inquiry.h"
#include "cmd/triage/history.h"

/* A slot is in a burst above this many times the median, plus this share of one CPU. */
#define TIMES_USUAL 3
#define RISE_PCT 60

/* A dip of one slot does not end a burst: another process may have had the CPU for a moment. */
#define LONGEST_DIP 1

struct burst {
	size_t first;
	size_t end;
	uint64_t cpu_ns;
	uint64_t length_ns;
};

/* The processes of one name, which many short ones may share. */
struct program_use {
	struct task_info busiest;
	uint64_t busiest_ns;
	uint64_t in_burst_ns;
	uint64_t in_window_ns;
	struct index processes;
};

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t median_slot_ns(const struct history *history)
{
	uint64_t *sorted = xcalloc(history->slots + 1, sizeof(*sorted));

	memcpy(sorted, history->used_ns, history->slots * sizeof(*sorted));
	sort_items(sorted, history->slots, sizeof(*sorted), ascending);

	uint64_t median = sorted[history->slots / 2];

	free(sorted);
	return median;
}

/* The slots beside it hold its first and last moments. */
static struct burst measure_burst(const struct history *history, size_t first, size_t end,
				  uint64_t usual)
{
	struct burst burst = { first - 1, end + 1, 0, 0 };
	uint64_t inside = 0;

	for (size_t slot = burst.first; slot < burst.end; slot++)
		burst.cpu_ns += history->used_ns[slot];
	for (size_t slot = first; slot < end; slot++)
		inside += history->used_ns[slot];

	double height = (double)inside / (double)(end - first) - (double)usual;
	double slots =
		((double)burst.cpu_ns - (double)usual * (double)(burst.end - burst.first)) / height;

	burst.length_ns =
		(uint64_t)(fmin(fmax(slots, 1), (double)(burst.end - burst.first)) * SLOT_NS);
	return burst;
}

/* Returns how many there are. One that touches an end of the window may be the usual level. */
static size_t find_largest(const struct history *history, uint64_t usual, uint64_t shortest_ns,
			   struct burst *largest)
{
	uint64_t threshold = TIMES_USUAL * usual + SLOT_NS * RISE_PCT / 100;
	size_t count = 0;

	for (size_t first = 0, end; first < history->slots; first = end) {
		end = first + 1;
		if (history->used_ns[first] < threshold)
			continue;
		for (size_t slot = end; slot < history->slots && slot <= end + LONGEST_DIP; slot++)
			if (history->used_ns[slot] >= threshold)
				end = slot + 1;
		if (!first || end == history->slots)
			continue;

		struct burst burst = measure_burst(history, first, end, usual);

		count += burst.length_ns >= shortest_ns;
		if (burst.length_ns >= shortest_ns && burst.cpu_ns > largest->cpu_ns)
			*largest = burst;
	}
	return count;
}

static void free_use(void *use)
{
	index_free(&((struct program_use *)use)->processes, NULL);
	free(use);
}

static void add_uses(struct index *uses, const struct history *history, struct burst burst)
{
	for (size_t i = 0; i < history->blocks.count; i++) {
		const struct cpu_block *block = &history->blocks.items[i];
		uint64_t key = hash_text(0, block->process.comm);
		uint64_t in_burst = history_block_ns(history, block, burst.first, burst.end);
		struct program_use *use = index_get(uses, key);

		if (!use) {
			use = xcalloc(1, sizeof(*use));
			index_put(uses, key, use);
		}
		use->in_window_ns += history_block_ns(history, block, 0, history->slots);
		use->in_burst_ns += in_burst;
		if (in_burst && !index_get(&use->processes, block->process.id))
			index_put(&use->processes, block->process.id, use);
		if (in_burst > use->busiest_ns) {
			use->busiest = block->process;
			use->busiest_ns = in_burst;
		}
	}
}

/* The program that rose most above its own level, and not one that is always busy. */
static void name_culprit(struct inquiry *inquiry, struct finding *finding, struct burst burst)
{
	const struct history *history = inquiry->history;
	double part = (double)(burst.end - burst.first) / (double)history->slots, highest = 0;
	const struct program_use *culprit = NULL;
	struct index uses = { 0 };

	add_uses(&uses, history, burst);
	for (size_t i = 0; i < uses.size; i++) {
		const struct program_use *use = uses.slots[i].value;
		double rise = use ? (double)use->in_burst_ns - part * (double)use->in_window_ns : 0;

		if (rise > highest) {
			highest = rise;
			culprit = use;
		}
	}
	if (culprit) {
		double share = 100 * (double)culprit->in_burst_ns / (double)burst.cpu_ns;

		finding->culprit =
			(struct party){ .pid = (pid_t)culprit->busiest.pid,
					.comm = inquiry_keep(inquiry, culprit->busiest.comm),
					.started_ns = culprit->busiest.started_ns };
		row_set_real(finding->evidence, SEEN_CULPRIT_SHARE, share);
		finding_say(finding, "; ");
		finding_say_program(finding, finding->culprit, culprit->processes.count);
		finding_say(finding, " used %.0f%% of it", share);
	}
	index_free(&uses, free_use);
}

void check_bursts(struct inquiry *inquiry, const struct rule *rule)
{
	const struct history *history = inquiry->history;
	uint64_t usual = median_slot_ns(history);
	struct burst burst = { 0 };

	if (history->has_gaps) {
		inquiry->gave_up[CPU_BURST] = true;
		inquiry->remarks[CPU_BURST] =
			xstrdup("the record of CPU time was full; a shorter "
				"--interval or a larger --max-rows avoids that");
		return;
	}

	size_t count = find_largest(history, usual, rule->slow_ns, &burst);

	if (!count)
		return;

	struct finding *finding = inquiry_add(inquiry, CPU_BURST, NULL);
	uint64_t start = inquiry->start_ns + history->lead_ns + (burst.first + 1) * SLOT_NS;
	double usual_pct = 100 * (double)usual / SLOT_NS;

	finding->is_certain = finding->is_untimed = true;
	row_set(finding->evidence, SEEN_COUNT, count);
	row_set(finding->evidence, SEEN_CPU, burst.cpu_ns);
	row_set(finding->evidence, SEEN_START, start);
	row_set(finding->evidence, SEEN_DURATION, burst.length_ns);
	row_set_real(finding->evidence, SEEN_USUAL, usual_pct);
	finding_say(finding, "CPU use rose from %.0f%% to %.0f%% of one CPU for %s at %s",
		    usual_pct, 100 * (double)burst.cpu_ns / (double)burst.length_ns,
		    show_ns(burst.length_ns).text, show_time_of_day(start, 2).text);
	if (count > 1)
		finding_say(finding, ", the largest of %zu bursts", count);
	name_culprit(inquiry, finding, burst);
	finding_say(finding, ".");
	finding_advise(finding, "rztool profile");
	finding_advise_target(inquiry, finding, finding->culprit);
}
