#include "base/clock.h"
#include "system/thread_time.h"
#include "unit.h"

#define SAMPLE_EVERY 50 /* steps of a millisecond */

enum state {
	RUNNING,
	WAITING,
	ASLEEP
};

/* Simulates a thread, and a kernel that books each wait when it ends. */
TEST(sampled_waiting_follows_a_simulated_thread)
{
	for (int round = 0; round < 300; round++) {
		struct thread_sample kernel = { .runnable = true };
		struct thread_time time = { .last = kernel };
		uint64_t truth[3] = { 0 }, pending = 0, left = 1, longest = round % 2 ? 20 : 2000;
		enum state state = RUNNING;

		for (int step = 1; step <= 10000; step++) {
			truth[state] += NS_PER_MS;
			kernel.time_ns += NS_PER_MS;
			kernel.cpu_ns += state == RUNNING ? NS_PER_MS : 0;
			pending += state == WAITING ? NS_PER_MS : 0;
			if (!--left) {
				state = state == WAITING                     ? RUNNING
					: state == ASLEEP || random_below(2) ? WAITING
									     : ASLEEP;
				left = 1 + random_below(longest);
				kernel.sleeps += state == ASLEEP;
				kernel.runs += state == RUNNING;
				kernel.wait_ns += pending;
				pending = 0;
			}
			kernel.runnable = state != ASLEEP;
			if (step % SAMPLE_EVERY == 0)
				thread_time_advance(&time, &kernel);
		}

		struct time_split split = thread_time_take(&time);

		ck_assert_uint_eq(split.cpu_ns, truth[RUNNING]);
		ck_assert_uint_eq(split.cpu_ns + split.wait_ns + split.sleep_ns, kernel.time_ns);
		ck_assert_uint_le(split.wait_ns, truth[WAITING]);
		ck_assert_uint_ge(split.wait_ns + SAMPLE_EVERY * NS_PER_MS, truth[WAITING]);
	}
}

TEST(a_cpu_clock_that_catches_up_loses_nothing)
{
	struct thread_time time = { .last = { .runnable = true } };
	struct thread_sample now = { .time_ns = 100 * NS_PER_MS, .cpu_ns = 103 * NS_PER_MS };

	thread_time_advance(&time, &now);

	struct time_split split = thread_time_take(&time);

	ck_assert_uint_eq(split.cpu_ns, now.cpu_ns);
	ck_assert_uint_eq(split.wait_ns + split.sleep_ns, 0);
}
