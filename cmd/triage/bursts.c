#include "cmd/triage/bursts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* A slot is in a burst above this many times the median, plus this share of one CPU. */
#define TIMES_USUAL 3
#define RISE_PCT 60

/* A dip of one slot does not end a burst: another process may have had the CPU for a moment. */
#define LONGEST_DIP 1

/* Shorter ones are too few samples to mean anything. */
#define SHORTEST_BURST_NS (100 * NS_PER_MS)

enum {
	BURST_START,
	BURST_DURATION,
	BURST_CPU,
	BURST_USUAL,
	BURST_PID,
	BURST_COMM,
	BURST_STARTED,
	BURST_PROCESSES,
	BURST_SHARE,
	BURST_END,
};

#define FIELD(field_name, field_unit, field_help)                               \
	{                                                                       \
		.name = (field_name), .role = ROLE_LABEL, .unit = (field_unit), \
		.flags = NOT_IN_PROM, .help = (field_help)                      \
	}

static const struct column columns[BURST_END + 1] = {
	[BURST_START] = FIELD("start", UNIT_TIME, "When it began."),
	[BURST_DURATION] = FIELD("duration_ns", UNIT_NS, "How long it lasted."),
	[BURST_CPU] = FIELD("cpu_ns", UNIT_NS, "The CPU time within it, as sampled at each tick."),
	[BURST_USUAL] = FIELD("usual_pct", UNIT_PERCENT, "The median use, where 100 is one CPU."),
	[BURST_PID] = FIELD("pid", UNIT_ID, "The busiest process of the program that rose most."),
	[BURST_COMM] = FIELD("comm", UNIT_TEXT, "Its name."),
	[BURST_STARTED] = FIELD("started_ns", UNIT_NS, "When it started, since boot."),
	[BURST_PROCESSES] = FIELD("processes", UNIT_COUNT, "The processes of that name that ran."),
	[BURST_SHARE] = FIELD("culprit_pct", UNIT_PERCENT, "Their share of cpu_ns."),
};

const struct shape bursts_shape = {
	.name = "bursts",
	.help = "Stretches of 100 ms or more in which the target used 0.6 CPUs more than three "
		"times its median. They begin and end within the report.",
	.columns = columns,
};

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

void cpu_history_start(struct cpu_history *history, uint64_t end_ns, uint64_t duration_ns)
{
	uint64_t start_ns = end_ns - duration_ns, end_slot = end_ns / SLOT_NS;

	cpu_history_free(history);
	history->first_slot = start_ns / SLOT_NS + 1;
	history->lead_ns = history->first_slot * SLOT_NS - start_ns;
	history->slots = end_slot > history->first_slot ? end_slot - history->first_slot : 0;
	history->used_ns = xcalloc(history->slots + 1, sizeof(uint64_t));
}

void cpu_history_add(struct cpu_history *history, const struct cpu_block *block)
{
	for (size_t i = 0; i < BLOCK_SLOTS; i++) {
		uint64_t slot = block->first_slot + i - history->first_slot;

		if (slot < history->slots)
			history->used_ns[slot] += block->used_us[i] * NS_PER_US;
	}
	VECTOR_ADD(history->blocks, *block);
}

void cpu_history_free(struct cpu_history *history)
{
	free(history->blocks.items);
	free(history->used_ns);
	*history = (struct cpu_history){ 0 };
}

static uint64_t block_ns(const struct cpu_history *history, const struct cpu_block *block,
			 size_t first, size_t end)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < BLOCK_SLOTS; i++) {
		uint64_t slot = block->first_slot + i - history->first_slot;

		if (slot >= first && slot < end)
			sum += block->used_us[i] * NS_PER_US;
	}
	return sum;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t median_slot_ns(const struct cpu_history *history)
{
	uint64_t *sorted = xcalloc(history->slots + 1, sizeof(*sorted));

	memcpy(sorted, history->used_ns, history->slots * sizeof(*sorted));
	sort_items(sorted, history->slots, sizeof(*sorted), ascending);

	uint64_t median = sorted[history->slots / 2];

	free(sorted);
	return median;
}

/* The slots beside it hold its first and last moments. */
static struct burst measure_burst(const struct cpu_history *history, size_t first, size_t end,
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

static void free_use(void *use)
{
	index_free(&((struct program_use *)use)->processes, NULL);
	free(use);
}

static void add_uses(struct index *uses, const struct cpu_history *history, struct burst burst)
{
	for (size_t i = 0; i < history->blocks.count; i++) {
		const struct cpu_block *block = &history->blocks.items[i];
		uint64_t key = hash_text(0, block->process.comm);
		uint64_t in_burst = block_ns(history, block, burst.first, burst.end);
		struct program_use *use = index_get(uses, key);

		if (!use) {
			use = xcalloc(1, sizeof(*use));
			index_put(uses, key, use);
		}
		use->in_window_ns += block_ns(history, block, 0, history->slots);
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
static void set_culprit(struct row *row, const struct cpu_history *history, struct burst burst)
{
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
		if (culprit->busiest.pid)
			row_set(row, BURST_PID, culprit->busiest.pid);
		row_set_text(row, BURST_COMM, culprit->busiest.comm);
		row_set(row, BURST_STARTED, culprit->busiest.started_ns);
		row_set(row, BURST_PROCESSES, culprit->processes.count);
		row_set_real(row, BURST_SHARE,
			     100 * (double)culprit->in_burst_ns / (double)burst.cpu_ns);
	}
	index_free(&uses, free_use);
}

static void add_burst(struct report *triage, const struct cpu_history *history, struct burst burst,
		      uint64_t usual)
{
	struct table *table = report_table(triage, bursts_shape.name);
	struct row *row = row_new(table->layout);

	row_set(row, BURST_START,
		triage->start_ns + history->lead_ns + (burst.first + 1) * SLOT_NS);
	row_set(row, BURST_DURATION, burst.length_ns);
	row_set(row, BURST_CPU, burst.cpu_ns);
	row_set_real(row, BURST_USUAL, 100 * (double)usual / SLOT_NS);
	set_culprit(row, history, burst);
	table_append(table, row);
}

void bursts_find(const struct cpu_history *history, struct report *triage)
{
	uint64_t usual = median_slot_ns(history);
	uint64_t threshold = TIMES_USUAL * usual + SLOT_NS * RISE_PCT / 100;

	for (size_t first = 0, end; first < history->slots; first = end) {
		end = first + 1;
		if (history->used_ns[first] < threshold)
			continue;
		for (size_t slot = end; slot < history->slots && slot <= end + LONGEST_DIP; slot++)
			if (history->used_ns[slot] >= threshold)
				end = slot + 1;
		/* One that touches an end of the window may be the usual level. */
		if (!first || end == history->slots)
			continue;

		struct burst burst = measure_burst(history, first, end, usual);

		if (burst.length_ns >= SHORTEST_BURST_NS)
			add_burst(triage, history, burst, usual);
	}
}
