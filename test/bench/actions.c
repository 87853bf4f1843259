/*
 * account's workload. It prints the best time per action in ns, and how many it marked.
 * "actions request STEPS" does about 1 ms of work in each: computing, and 20 system calls.
 */
#include "batches.h"

#include "include/rztool.h"

static void empty_actions(long times)
{
	while (times-- > 0) {
		rztool_begin("empty", (uint64_t)times);
		rztool_end((uint64_t)times);
	}
}

static uint64_t steps_per_slice = 1000000;

static void compute(uint64_t steps)
{
	for (uint64_t state = 1; steps; steps--) {
		state = state * 0x9e3779b97f4a7c15 + 1;
		__asm__ volatile("" : "+r"(state));
	}
}

static void requests(long times)
{
	while (times-- > 0) {
		rztool_begin("request", (uint64_t)times);
		for (int i = 0; i < 20; i++) {
			compute(steps_per_slice);
			getppid();
		}
		rztool_value((uint64_t)times, "rows", 20);
		rztool_end((uint64_t)times);
	}
}

/* "actions calibrate" prints the steps that take 50 us, so that all rounds do the same work. */
static void calibrate(void)
{
	long long best = INT64_MAX;

	for (int i = 0; i < 50; i++) {
		long long start = now_ns();

		compute(steps_per_slice);

		long long took = now_ns() - start;

		best = took < best ? took : best;
	}
	printf("%lld\n", (long long)steps_per_slice * 50000 / best);
}

int main(int argc, char **argv)
{
	alarm(LONGEST_LIFE_S);
	pin(0);
	if (argc < 2) {
		time_batches(empty_actions, 100, 1);
	} else if (strcmp(argv[1], "calibrate") == 0) {
		calibrate();
	} else {
		steps_per_slice = (uint64_t)number(argv[2]);
		time_batches(requests, 1, 1);
	}
	return 0;
}
