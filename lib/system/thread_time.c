#include "system/thread_time.h"

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	value = value < most ? value : most;
	return value > least ? value : least;
}

/* A thread that is on its CPU has had all its waits booked. So if it never slept, the rest ran. */
static int64_t cpu_growth(struct thread_time *time, const struct thread_sample *now,
			  bool never_slept, int64_t owed_wait)
{
	const struct thread_sample *last = &time->last;
	int64_t booked = (int64_t)(now->cpu_ns - last->cpu_ns);
	int64_t most = (int64_t)(now->time_ns - last->time_ns) - owed_wait;

	if (!now->runs_without_tick && !last->runs_without_tick)
		return booked;

	int64_t cpu =
		clamp(now->runs_without_tick && never_slept ? most : booked - time->unbooked_cpu_ns,
		      0, most);

	time->unbooked_cpu_ns = now->runs_without_tick
					? clamp(time->unbooked_cpu_ns + cpu - booked, 0, INT64_MAX)
					: 0;
	return cpu;
}

void thread_time_advance(struct thread_time *time, const struct thread_sample *now)
{
	const struct thread_sample *last = &time->last;
	int64_t booked = (int64_t)(now->wait_ns - last->wait_ns);
	bool has_run = now->runs != last->runs;
	bool never_slept = last->runnable && now->runnable && now->sleeps == last->sleeps;
	int64_t owed = clamp(booked - time->unbooked_ns, 0, booked);
	int64_t cpu = cpu_growth(time, now, never_slept, owed);
	int64_t off_cpu = (int64_t)(now->time_ns - last->time_ns) - cpu;
	int64_t wait = never_slept ? off_cpu : clamp(owed, 0, off_cpu);
	/* The rest of a wait that began before the last sample, when it looked like sleep. */
	int64_t late = clamp(owed - wait, 0, time->doubtful_ns);

	time->cpu_ns += cpu;
	time->wait_ns += wait + late;
	time->sleep_ns += off_cpu - wait - late;
	time->doubtful_ns = never_slept     ? time->doubtful_ns - late
			    : now->runnable ? clamp(off_cpu - wait, 0, off_cpu)
					    : 0;
	if (!never_slept)
		time->unbooked_ns = 0;
	else if (has_run)
		time->unbooked_ns = clamp(time->unbooked_ns + off_cpu - booked, 0, off_cpu);
	else
		time->unbooked_ns = clamp(time->unbooked_ns + off_cpu, 0, INT64_MAX);
	time->last = *now;
}

struct time_split thread_time_take(struct thread_time *time)
{
	/* A running thread's CPU clock lags by up to a tick, and then catches up. */
	int64_t cpu = clamp(time->cpu_ns, 0, INT64_MAX);
	int64_t whole = clamp(time->cpu_ns + time->wait_ns + time->sleep_ns, cpu, INT64_MAX);
	int64_t sleep = clamp(time->sleep_ns, 0, whole - cpu);

	time->cpu_ns = time->wait_ns = time->sleep_ns = time->doubtful_ns = 0;
	return (struct time_split){ (uint64_t)cpu, (uint64_t)(whole - cpu - sleep),
				    (uint64_t)sleep };
}
