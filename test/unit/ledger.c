#include "cmd/top/columns.h"
#include "cmd/top/shortlist.h"
#include "unit.h"

#define THREADS 500

/* Of the sanitizers' runtime; gcc ships no header for it. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
					      void (*on_free)(const volatile void *));

static size_t allocations;

static void count_malloc(const volatile void *memory, size_t size)
{
	(void)memory;
	(void)size;
	allocations++;
}

static void ignore_free(const volatile void *memory)
{
	(void)memory;
}

/* Five threads to a process. The kernel reuses addresses, and so does this. */
static void enter(struct ledger *ledger, uint64_t id, enum top_moment moment, uint64_t cpu_ns)
{
	struct {
		struct event_head head;
		struct top_thread thread;
	} event = {
		.head = { .who.task = { .id = id, .pid = (uint32_t)id / 5 + 1 },
			  .values[TOP_CPU_NS] = cpu_ns },
		.thread = { .address = (id % THREADS) << 40,
			    .process = UINT32_MAX + id / 5,
			    .rss_pages = moment == TOP_AT_SCAN,
			    .has_memory = moment == TOP_AT_SCAN,
			    .tells_of_process = id % 5 == (moment == TOP_AT_SCAN ? 0 : 4),
			    .moment = moment,
			    .state = TOP_SLEEPING,
			    .is_wanted = true },
	};

	ledger_enter(ledger, &event.head);
}

TEST(ledger_is_exact_and_allocates_nothing_once_warm)
{
	struct ledger ledger = { .by = BY_PROCESS, .max_rows = 10000, .is_open = true };
	uint64_t ids[THREADS], clocks[THREADS] = { 0 };

	for (size_t i = 0; i < THREADS; i++)
		ids[i] = i;
	__sanitizer_install_malloc_and_free_hooks(count_malloc, ignore_free);
	for (size_t report = 0; report < 200; report++) {
		size_t before = allocations;
		uint64_t used = 0, exited = 0;

		for (size_t i = 0; i < THREADS; i++) {
			uint64_t step = random_below(1000);

			/* In each report, ten processes give way to new ones. */
			if (i / 50 == report % 10) {
				enter(&ledger, ids[i], TOP_AT_EXIT, clocks[i] + step / 2);
				enter(&ledger, ids[i], TOP_AT_LAST_SWITCH, clocks[i] + step);
				exited += step;
				ids[i] += THREADS;
				clocks[i] = 0;
			}
			used += step;
			clocks[i] += step;
			enter(&ledger, ids[i], TOP_AT_SCAN, clocks[i]);
		}
		processes_settle(&ledger.processes);
		shortlist_mark(&ledger, leader_rankings, 5);

		struct usage total = ledger.total;

		ledger_next_report(&ledger);

		/* Before the checks, which allocate. */
		size_t made = allocations - before;

		ck_assert_msg(report == 0 ? made > 0 : report < 3 || made == 0, "%zu in report %zu",
			      made, report);
		ck_assert_uint_eq(total.used[TOP_CPU_NS], used + exited);
		ck_assert_uint_eq(total.exited_cpu_ns, exited);
		ck_assert_uint_eq(total.exits, 50);
		ck_assert_uint_eq(total.memory.rss_pages, THREADS / 5);
		ck_assert_int_eq(total.growth.rss_pages, report ? 0 : THREADS / 5);
	}
	ledger_free(&ledger);
}

TEST(shortlist_holds_the_heaviest)
{
	for (size_t length = 1; length <= LONGEST_SHORTLIST; length++) {
		struct ledger ledger = { .by = BY_THREAD, .max_rows = 10000, .is_open = true };
		size_t rows = random_below(200), listed = 0;
		uint64_t least_in = UINT64_MAX, most_out = 0;

		for (size_t id = 0; id < rows; id++)
			enter(&ledger, id, TOP_AT_SCAN, random_below(100));
		shortlist_mark(&ledger, leader_rankings, length);
		for (size_t i = 0; i < rows; i++) {
			const struct usage *row = &ledger.rows.items[i];
			uint64_t weight = usage_value(row, COL_CPU_NS);

			listed += row->is_shortlisted;
			if (row->is_shortlisted && weight < least_in)
				least_in = weight;
			if (!row->is_shortlisted && weight > most_out)
				most_out = weight;
		}
		ck_assert_uint_eq(listed, rows < length ? rows : length);
		ck_assert_uint_ge(least_in, most_out);
		ledger_free(&ledger);
	}
}
