/*
 * A thread would not do. Some waits cannot be ended even by SIGKILL, such as a write to a frozen
 * filesystem or the close() of a file on FUSE, and a process has not exited for its parent until
 * all its threads have. So a worker is a process, which rztool can leave behind.
 *
 * It shares rztool's memory and descriptors, as a thread does. Each is cloned by a thread of its
 * own, which then only waits for it. The worker has the use of that thread's stack and
 * thread-local storage, so all of the C library works in it.
 */
#include "system/worker.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/descriptors.h"
#include "system/priority.h"
#include "system/process.h"

#define MOST_WORKERS 64
#define STACK_BYTES (256 << 10)
#define POLL_NS (20 * NS_PER_MS)
#define PATH_STALL_NS (3 * NS_PER_S)

struct worker {
	pthread_t thread;
	pid_t pid; /* -1 if it could not be cloned */
	sem_t started;
	sem_t called;
	struct io_job *job; /* NULL while it is free; a call without one ends it */
};

/* A process has one set of children, so this is global. */
static struct {
	pid_t owner; /* 0 until workers are enabled */
	pthread_mutex_t lock;
	size_t count;
	struct worker workers[MOST_WORKERS];
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

void workers_enable(void)
{
	pool.owner = getpid();
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

static int serve(void *context)
{
	struct worker *worker = context;

	prctl(PR_SET_NAME, "rztool-io");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != pool.owner)
		return 0;
	worker->pid = getpid();
	sem_post(&worker->started);
	for (;;) {
		take(&worker->called);

		struct io_job *job = worker->job;

		if (!job)
			return 0;
		job->run(job);
		__atomic_store_n(&worker->job, NULL, __ATOMIC_RELEASE);
		__atomic_store_n(&job->is_running, 0, __ATOMIC_RELEASE);
		/* The job may be freed by now, which a wake-up does not mind. */
		syscall(SYS_futex, &job->is_running, FUTEX_WAKE_PRIVATE, 1);
	}
}

static void *lend_thread(void *context)
{
	_Alignas(16) char stack[STACK_BYTES];
	struct worker *worker = context;
	int status = 0;
	pid_t pid = clone(serve, stack + sizeof(stack), CLONE_VM | CLONE_FILES, worker);

	if (pid < 0) {
		worker->pid = -1;
		sem_post(&worker->started);
		return NULL;
	}
	/*
	 * CLONE_VFORK would wait too, but in a way that no stop signal ends, so Ctrl-Z would hang.
	 * waitpid() would use the thread-local storage, which is now the worker's.
	 */
	syscall(SYS_wait4, pid, &status, __WALL, NULL);
	/* It may have died holding a lock, so rztool shares its end. */
	if (status)
		workers_abandon(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	return NULL;
}

static struct worker *add_worker(void)
{
	if (pool.count == MOST_WORKERS)
		return NULL;

	struct worker *worker = &pool.workers[pool.count];

	sem_init(&worker->started, 0, 0);
	sem_init(&worker->called, 0, 0);
	if (thread_start_unmetered(&worker->thread, lend_thread, worker))
		return NULL;
	take(&worker->started);
	if (worker->pid < 0) {
		pthread_join(worker->thread, NULL);
		return NULL;
	}
	priority_adopt(worker->pid);
	__atomic_store_n(&pool.count, pool.count + 1, __ATOMIC_RELEASE);
	return worker;
}

static bool is_free(const struct worker *worker)
{
	return !__atomic_load_n(&worker->job, __ATOMIC_ACQUIRE);
}

void io_job_start(struct io_job *job, void (*run)(struct io_job *job))
{
	struct worker *worker = NULL;

	*job = (struct io_job){ .run = run, .seen_at = monotonic_ns() };
	pthread_mutex_lock(&pool.lock);
	for (size_t i = 0; !worker && i < pool.count; i++)
		if (is_free(&pool.workers[i]))
			worker = &pool.workers[i];
	if (!worker && pool.owner)
		worker = add_worker();
	if (worker) {
		job->is_running = 1;
		job->worker = worker->pid;
		worker->job = job;
		sem_post(&worker->called);
	}
	pthread_mutex_unlock(&pool.lock);
	if (!worker)
		run(job);
}

bool io_job_is_done(const struct io_job *job)
{
	return !__atomic_load_n(&job->is_running, __ATOMIC_ACQUIRE);
}

static void observe(struct io_job *job, uint64_t waited_ns)
{
	struct thread_stat stat;
	uint64_t now = monotonic_ns(), cpu_ns = process_cpu_ns(job->worker);
	uint64_t ran_ns = cpu_ns - job->seen_cpu_ns;
	bool is_runnable = procfs_is_ours() &&
			   thread_stat_read(job->worker, job->worker, &stat) == 0 &&
			   stat.state == 'R';

	job->stalled_ns = ran_ns || is_runnable ? 0 : job->stalled_ns + now - job->seen_at;
	if (!is_runnable && waited_ns > ran_ns)
		job->blocked_ns += waited_ns - ran_ns;
	job->seen_at = now;
	job->seen_cpu_ns = cpu_ns;
}

bool io_job_poll(struct io_job *job)
{
	struct timespec longest = ns_timespec(POLL_NS);

	if (io_job_is_done(job))
		return true;

	bool has_timed_out =
		syscall(SYS_futex, &job->is_running, FUTEX_WAIT_PRIVATE, 1, &longest) &&
		errno == ETIMEDOUT;

	if (io_job_is_done(job))
		return true;
	observe(job, has_timed_out ? POLL_NS : 0);
	return false;
}

bool io_job_await(struct io_job *job, struct patience *patience)
{
	/* It may have moved on, or stalled for longer, since it was last seen. */
	if (!io_job_is_done(job) && job->seen_cpu_ns)
		observe(job, 0);
	while (!io_job_is_done(job) && job->stalled_ns < patience->stall_ns &&
	       patience->blocked_ns) {
		uint64_t before = job->blocked_ns;

		io_job_poll(job);

		uint64_t spent = job->blocked_ns - before;

		patience->blocked_ns -= spent < patience->blocked_ns ? spent : patience->blocked_ns;
	}
	return io_job_is_done(job);
}

struct path_check {
	struct io_job job;
	char *path;
};

static void look_at_path(struct io_job *job)
{
	struct stat status;

	stat(((struct path_check *)job)->path, &status);
}

int path_check_answers(const char *path, struct error *error)
{
	struct path_check *check = xcalloc(1, sizeof(*check));

	check->path = xstrdup(path);
	io_job_start(&check->job, look_at_path);
	if (!io_job_await(&check->job, &(struct patience){ PATH_STALL_NS, PATH_STALL_NS }))
		return fail(error, STATUS_FAILED, "the filesystem of '%s' does not answer", path);
	free(check->path);
	free(check);
	return 0;
}

bool is_own_process(pid_t pid)
{
	for (size_t i = __atomic_load_n(&pool.count, __ATOMIC_ACQUIRE); i--;)
		if (pool.workers[i].pid == pid)
			return true;
	return pid == (pool.owner ? pool.owner : getpid());
}

void workers_abandon(int status)
{
	/* A worker that outlives rztool would keep its hooks attached and its pipes open. */
	descriptors_close_all_but_files();
	_exit(status);
}

void workers_finish(int status)
{
	pthread_mutex_lock(&pool.lock);
	pool.owner = 0;
	for (size_t i = 0; i < pool.count; i++)
		if (!is_free(&pool.workers[i]))
			workers_abandon(status);
	while (pool.count) {
		struct worker *worker = &pool.workers[--pool.count];

		priority_drop(worker->pid);
		sem_post(&worker->called);
		pthread_join(worker->thread, NULL);
	}
	pthread_mutex_unlock(&pool.lock);
}
