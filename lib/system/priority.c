/*
 * rztool normally runs at nice -20, with which the scheduler still looks for an idle CPU for it.
 * A nice value counts only within one cgroup and against a few hundred tasks, so on a crowded host
 * rztool becomes real-time instead.
 *
 * Either could starve the host, so a governor thread meters them. A CPU timer wakes it after each
 * slice that rztool has used. If that took less than two slices of wall time, it gives every
 * thread its original priority for the remainder. The raised priority thus gets half of one CPU
 * at most, and on a quiet host rztool is no slower for the limit.
 */
#include "system/priority.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/process.h"

#define SLICE_NS (10 * NS_PER_MS)
#define SLICE_SIGNAL SIGRTMAX
#define BEST_NICE (-20)
#define CROWDED_PER_CPU 2
#define STARVED_PERCENT 80
#define MOST_MEMBERS 256 /* further threads keep the original priority */

/* Real-time priorities, with 0 for none. */
#define NOT_REALTIME 0
#define LOWEST_REALTIME 1
#define HIGH_REALTIME 98
#define HIGHEST_REALTIME 99

/* Each time that rztool is starved in spite of its priority, it takes the next of these. */
static const int steps[] = { NOT_REALTIME, LOWEST_REALTIME, HIGH_REALTIME, NOT_REALTIME };

struct member {
	pid_t id; /* 0 in a free slot */
	bool is_process;
	timer_t timer; /* of a process */
	struct thread_sample seen;
	bool was_runnable;
};

/* A process has one set of threads, so this is global. */
static struct {
	bool is_raised; /* set once, before there are other threads */
	bool may_be_realtime;
	int original_nice;
	int original_slack;
	pid_t governor;
	sem_t governor_runs;

	pthread_mutex_t lock; /* covers the rest */
	int realtime;
	size_t step;
	bool is_resting;
	pid_t exempt; /* the thread that the governor leaves alone */
	uint64_t reviewed_at;
	struct member members[MOST_MEMBERS];
} own;

static int set_realtime(pid_t id, int priority)
{
	return sched_setscheduler(id, priority ? SCHED_FIFO : SCHED_OTHER,
				  &(struct sched_param){ .sched_priority = priority });
}

static void set_raised(pid_t id)
{
	setpriority(PRIO_PROCESS, (id_t)id, BEST_NICE);
	set_realtime(id, own.realtime);
}

static void set_original(pid_t id)
{
	setpriority(PRIO_PROCESS, (id_t)id, own.original_nice);
	set_realtime(id, NOT_REALTIME);
}

static void apply(pid_t id)
{
	if (own.is_resting)
		set_original(id);
	else
		set_raised(id);
}

static void apply_to_all(void)
{
	for (size_t i = 0; i < MOST_MEMBERS; i++)
		if (own.members[i].id && own.members[i].id != own.exempt)
			apply(own.members[i].id);
}

static void set_resting(bool is_resting)
{
	pthread_mutex_lock(&own.lock);
	own.is_resting = is_resting;
	apply_to_all();
	pthread_mutex_unlock(&own.lock);
}

/* Returns how many slices have ended, and waits for the first if asked to. */
static uint64_t take_slices(bool waits)
{
	uint64_t slices = 0;
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SLICE_SIGNAL);
	while (sigtimedwait(&set, &info, waits && !slices ? NULL : &(struct timespec){ 0 }) > 0)
		slices += 1 + (info.si_code == SI_TIMER ? (uint64_t)info.si_overrun : 0);
	return slices;
}

static void *govern(void *unused)
{
	own.governor = gettid();
	sem_post(&own.governor_runs);
	for (uint64_t since = monotonic_ns();; since = monotonic_ns()) {
		uint64_t due = since + 2 * SLICE_NS * take_slices(true), now = monotonic_ns();

		if (now >= due)
			continue;
		set_resting(true);
		sleep_ns(due - now);
		take_slices(false);
		set_resting(false);
	}
	return unused;
}

static bool meter(pid_t process, timer_t *timer)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SLICE_SIGNAL };
	struct itimerspec period = { ns_timespec(SLICE_NS), ns_timespec(SLICE_NS) };
	clockid_t clock;

	event._sigev_un._tid = own.governor;
	return clock_getcpuclockid(process, &clock) == 0 &&
	       timer_create(clock, &event, timer) == 0 &&
	       timer_settime(*timer, 0, &period, NULL) == 0;
}

static struct member *find_member(pid_t id)
{
	for (size_t i = 0; i < MOST_MEMBERS; i++)
		if (own.members[i].id == id)
			return &own.members[i];
	return NULL;
}

static void add_member(pid_t id, bool is_process)
{
	timer_t timer = NULL;

	if (!own.is_raised)
		return;
	pthread_mutex_lock(&own.lock);

	struct member *member = find_member(0);

	if (member && (!is_process || meter(id, &timer))) {
		*member = (struct member){ .id = id, .is_process = is_process, .timer = timer };
		apply(id);
	} else {
		set_original(id);
	}
	pthread_mutex_unlock(&own.lock);
}

void priority_adopt(pid_t pid)
{
	add_member(pid, true);
}

void priority_drop(pid_t pid)
{
	if (!own.is_raised)
		return;
	pthread_mutex_lock(&own.lock);

	struct member *member = find_member(pid);

	if (member && member->is_process)
		timer_delete(member->timer);
	if (member)
		member->id = 0;
	/* It is about to end, and somebody waits for that. */
	set_raised(pid);
	pthread_mutex_unlock(&own.lock);
}

static bool is_crowded(void)
{
	cpu_set_t allowed;
	long cpus = sched_getaffinity(0, sizeof(allowed), &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
								    : CPU_COUNT(&allowed);

	return machine_threads().runnable > CROWDED_PER_CPU * cpus;
}

static int choose_realtime(void)
{
	if (!own.may_be_realtime)
		return NOT_REALTIME;
	return !own.step && is_crowded() ? LOWEST_REALTIME : steps[own.step];
}

/* The kernel adds a wait to schedstat only once it is over, so one that goes on is looked for. */
static bool is_starved(struct member *member, uint64_t span_ns)
{
	struct thread_sample before = member->seen;
	struct thread_stat stat;
	bool was_runnable = member->was_runnable;

	if (schedstat_read(getpid(), member->id, &member->seen))
		return false;
	member->was_runnable =
		member->seen.runs == before.runs && member->seen.cpu_ns == before.cpu_ns &&
		thread_stat_read(getpid(), member->id, &stat) == 0 && stat.state == 'R';
	return (was_runnable && member->was_runnable) ||
	       (before.runs && member->seen.wait_ns - before.wait_ns <= span_ns &&
		member->seen.wait_ns - before.wait_ns > span_ns / 100 * STARVED_PERCENT);
}

void priority_review(void)
{
	uint64_t now = monotonic_ns();
	bool starved = false;

	if (!own.may_be_realtime)
		return;
	pthread_mutex_lock(&own.lock);
	for (size_t i = 0; i < MOST_MEMBERS; i++)
		if (own.members[i].id && !own.members[i].is_process)
			starved |= is_starved(&own.members[i], now - own.reviewed_at);
	own.reviewed_at = now;
	if (starved && own.realtime == steps[1] && !own.step)
		own.step++;
	if (starved && own.step + 1 < COUNT_OF(steps))
		own.step++;

	int realtime = choose_realtime();

	if (realtime != own.realtime) {
		own.realtime = realtime;
		/* Real-time tasks may keep the governor from ending a rest. */
		own.is_resting = false;
		apply_to_all();
	}
	pthread_mutex_unlock(&own.lock);
}

static int create(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	int cause = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return cause;
}

/* A new thread inherits the priority, and could not raise its own before it has run. */
static int create_raised(pthread_t *thread, void *(*run)(void *), void *argument, bool is_watcher)
{
	if (!own.is_raised)
		return create(thread, run, argument);
	pthread_mutex_lock(&own.lock);

	int policy = sched_getscheduler(0), nice = getpriority(PRIO_PROCESS, 0);
	struct sched_param parameters;

	sched_getparam(0, &parameters);
	set_raised(0);

	int cause = create(thread, run, argument);

	if (!cause && is_watcher)
		pthread_setschedparam(*thread, SCHED_OTHER, &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, 0, nice);
	sched_setscheduler(0, policy, &parameters);
	pthread_mutex_unlock(&own.lock);
	return cause;
}

struct start {
	void *(*run)(void *);
	void *argument;
};

static void *run_as_member(void *context)
{
	struct start start = *(struct start *)context;

	free(context);
	add_member(gettid(), false);

	void *result = start.run(start.argument);

	priority_drop(gettid());
	return result;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	struct start *start = xcalloc(1, sizeof(*start));

	*start = (struct start){ run, argument };

	int cause = create_raised(thread, run_as_member, start, false);

	if (cause)
		free(start);
	return cause;
}

int thread_start_unmetered(pthread_t *thread, void *(*run)(void *), void *argument)
{
	return create_raised(thread, run, argument, false);
}

int thread_start_watcher(pthread_t *thread, void *(*run)(void *), void *argument)
{
	return create_raised(thread, run, argument, true);
}

static bool start_governor(void)
{
	pthread_mutexattr_t attributes;
	pthread_t thread;
	timer_t timer;

	/* A thread that holds the lock may be resting. */
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(&own.lock, &attributes) || sem_init(&own.governor_runs, 0, 0) ||
	    create(&thread, govern, NULL))
		return false;
	while (sem_wait(&own.governor_runs) && errno == EINTR)
		;
	return meter(getpid(), &timer);
}

void priority_raise(void)
{
	own.original_nice = getpriority(PRIO_PROCESS, 0);
	own.original_slack = prctl(PR_GET_TIMERSLACK);
	if (sched_getscheduler(0) != SCHED_OTHER || own.original_nice > 0 ||
	    setpriority(PRIO_PROCESS, 0, BEST_NICE))
		return;

	/* The governor inherits this. */
	bool may_be_realtime = set_realtime(0, HIGHEST_REALTIME) == 0;

	if (!start_governor()) {
		set_original(0);
		return;
	}
	own.is_raised = true;
	own.may_be_realtime = may_be_realtime;
	own.realtime = choose_realtime();
	own.reviewed_at = monotonic_ns();
	add_member(gettid(), false);
}

void priority_finish(void)
{
	priority_drop(gettid());
}

void priority_restore_in_child(void)
{
	if (!own.is_raised)
		return;
	set_original(0);
	/* A real-time task has no timer slack, and its child would keep that. */
	prctl(PR_SET_TIMERSLACK, (unsigned long)own.original_slack);
}

bool realtime_begin(void)
{
	if (!own.is_raised)
		return sched_getscheduler(0) == SCHED_OTHER &&
		       set_realtime(0, LOWEST_REALTIME) == 0;
	if (!own.may_be_realtime)
		return false;
	pthread_mutex_lock(&own.lock);

	int priority = own.realtime ? own.realtime : LOWEST_REALTIME;

	own.exempt = gettid();
	set_realtime(0, priority);
	/* As an equal, it cannot preempt this thread either. */
	set_realtime(own.governor, priority);
	pthread_mutex_unlock(&own.lock);
	return true;
}

void realtime_end(void)
{
	if (!own.is_raised) {
		set_realtime(0, NOT_REALTIME);
		return;
	}
	pthread_mutex_lock(&own.lock);
	set_realtime(own.governor, HIGHEST_REALTIME);
	own.exempt = 0;
	apply(0);
	pthread_mutex_unlock(&own.lock);
}
