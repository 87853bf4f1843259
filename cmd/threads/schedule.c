#include "cmd/threads/schedule.h"

#include "base/index.h"

static void choose_moment(struct schedule *schedule)
{
	schedule->due =
		schedule->period_start + hash_word(0, schedule->period_start) % schedule->period_ns;
}

void schedule_start(struct schedule *schedule, uint64_t now)
{
	schedule->period_start = now;
	choose_moment(schedule);
}

uint64_t schedule_skip_missed(struct schedule *schedule, uint64_t now)
{
	/* A moment near the end of its period needs some grace, so each gets a period more. */
	if (now < schedule->period_start + 2 * schedule->period_ns)
		return 0;

	uint64_t missed = (now - schedule->period_start) / schedule->period_ns;

	schedule_start(schedule, schedule->period_start + missed * schedule->period_ns);
	return missed;
}

void schedule_advance(struct schedule *schedule)
{
	schedule_start(schedule, schedule->period_start + schedule->period_ns);
}
