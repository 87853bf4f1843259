/*
 * preempted WAKEUPS: one thread makes calls without a pause, and another on its CPU keeps waking
 * to make some too, often while the first is inside a hook. Gives the calls that both made.
 */
#include <stdatomic.h>
#include <sys/resource.h>

#include "workload.h"

#define UNUSED_CALL 400
#define CALLS_PER_WAKEUP 5

static atomic_bool is_over;

static void *call_until_over(void *calls)
{
	/* Of this thread alone, so that the other's wake-ups preempt it. */
	CHECK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5) == 0);
	for (; !is_over; ++*(long *)calls)
		syscall(UNUSED_CALL);
	return NULL;
}

int main(int argc, char **argv)
{
	long wakeups = number(argc > 1 ? argv[1] : NULL), background_calls = 0;
	pthread_t background;

	alarm(LONGEST_LIFE_S);
	pin(0);
	CHECK(pthread_create(&background, NULL, call_until_over, &background_calls) == 0);
	for (long i = 0; i < wakeups; i++) {
		nap(MS);
		for (int call = 0; call < CALLS_PER_WAKEUP; call++)
			syscall(UNUSED_CALL);
	}
	is_over = 1;
	pthread_join(background, NULL);
	printf("{\"calls\":%ld}\n", wakeups * CALLS_PER_WAKEUP + background_calls);
	return 0;
}
