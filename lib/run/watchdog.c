#include "run/watchdog.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/signals.h"
#include "system/file.h"
#include "system/priority.h"
#include "system/process.h"
#include "system/worker.h"

#define LOOK_EVERY_NS (500 * NS_PER_MS)
/* Counted, not timed, because rztool may be suspended meanwhile. It is past every other deadline.
 */
#define LOOKS_UNTIL_ENDING (STALL_NS / LOOK_EVERY_NS + 1)
#define LEAST_WORK_NS NS_PER_MS
#define LAST_WORDS \
	"rztool: ended by a signal while blocked in the kernel; the report is incomplete\n"

struct activity {
	uint64_t main_ns;
	uint64_t all_ns; /* but for the watchdog's own */
};

static clockid_t main_clock;

static bool has_worked(struct activity *seen)
{
	struct activity before = *seen;
	struct thread_stat stat;

	seen->main_ns = clock_ns(main_clock);
	seen->all_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return seen->main_ns != before.main_ns ||
	       (int64_t)(seen->all_ns - before.all_ns) > (int64_t)LEAST_WORK_NS ||
	       (thread_stat_read(getpid(), getpid(), &stat) == 0 && stat.state == 'R');
}

static void write_last_words(struct io_job *job)
{
	(void)job;
	file_write_all(STDERR_FILENO, LAST_WORDS, strlen(LAST_WORDS));
}

static void *watch(void *unused)
{
	static struct io_job job;
	struct activity seen = { 0 };

	for (uint64_t blocked = 0; blocked < LOOKS_UNTIL_ENDING;) {
		sleep_ns(LOOK_EVERY_NS);
		priority_review();
		blocked = signals_ask_to_stop() && !has_worked(&seen) ? blocked + 1 : 0;
	}
	workers_enable();
	io_job_start(&job, write_last_words);
	io_job_await(&job, &(struct patience){ BRIEF_STALL_NS, BRIEF_STALL_NS });
	workers_abandon(STATUS_FAILED);
	return unused;
}

void watchdog_start(void)
{
	pthread_t thread;

	/* A host with no thread to spare is measured without one. */
	if (pthread_getcpuclockid(pthread_self(), &main_clock) == 0)
		thread_start_watcher(&thread, watch, NULL);
}
