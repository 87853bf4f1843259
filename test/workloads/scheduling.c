/* Workloads that wait for a CPU in known ways. */
#include <sys/mman.h>

#include "workload.h"

struct schedstat {
	long long cpu_ns, wait_ns, runs;
};

static struct schedstat own_schedstat(void)
{
	struct schedstat stat;
	char text[128], *at = text;
	FILE *file = fopen("/proc/thread-self/schedstat", "r");

	CHECK(file && fgets(text, sizeof(text), file));
	fclose(file);
	stat.cpu_ns = strtoll(at, &at, 10);
	stat.wait_ns = strtoll(at, &at, 10);
	stat.runs = strtoll(at, &at, 10);
	return stat;
}

static void send_byte(int fd)
{
	CHECK(write(fd, "x", 1) == 1);
}

static void await_byte(int fd)
{
	char byte;

	CHECK(read(fd, &byte, 1) == 1);
}

static long long *shared_numbers(void)
{
	long long *numbers =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(numbers != MAP_FAILED);
	return numbers;
}

/*
 * neighbour ROUNDS MS [MS]: "backup" wakes "api" and keeps the CPU; then, if a second time is
 * given, so does "indexer". With "move" in its place, backup moves api to another CPU instead.
 */
static void neighbour(char **arguments)
{
	enum {
		WOKEN_AT,
		WAITED,
		YIELDED,
		RAN,
		FIRST_HELD,
		SECOND_HELD
	};
	long rounds = number(arguments[0]), first_ms = number(arguments[1]);
	int moves = arguments[2] && strcmp(arguments[2], "move") == 0;
	long second_ms = arguments[2] && !moves ? number(arguments[2]) : 0;
	long long *times = shared_numbers();
	int to_victim[2], to_second[2], done[2], other_cpu = pin(1), cpu = pin(0);
	cpu_set_t elsewhere;

	CPU_ZERO(&elsewhere);
	CPU_SET(other_cpu, &elsewhere);
	CHECK(pipe(to_victim) == 0 && pipe(to_second) == 0 && pipe(done) == 0);

	pid_t victim = spawn("api");

	if (!victim) {
		for (send_byte(done[1]);;) {
			long long cpu_start = clock_of(CLOCK_THREAD_CPUTIME_ID);

			await_byte(to_victim[0]);
			times[WAITED] += now_ns() - times[WOKEN_AT];
			times[RAN] += clock_of(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
			pin(0);

			/* Waking backup costs it the CPU once more. */
			long long start = now_ns();

			cpu_start = clock_of(CLOCK_THREAD_CPUTIME_ID);
			send_byte(done[1]);
			times[RAN] += clock_of(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
			times[YIELDED] += now_ns() - start;
		}
	}

	pid_t second = spawn("indexer");

	if (!second) {
		for (go_realtime(1), send_byte(done[1]);;) {
			await_byte(to_second[0]);

			long long start = now_ns();

			spin_for(second_ms * MS);
			times[SECOND_HELD] += now_ns() - start;
		}
	}
	await_byte(done[0]);
	await_byte(done[0]);
	call_me("backup");
	go_realtime(2);
	hold();
	for (long round = 0; round < rounds; round++) {
		/* Lets api get back to sleep, and keeps clear of the limit on real-time tasks. */
		nap(first_ms * MS / 2);
		times[WOKEN_AT] = now_ns();
		send_byte(to_victim[1]);
		if (second_ms)
			send_byte(to_second[1]);
		spin_for(first_ms * MS);
		times[FIRST_HELD] += now_ns() - times[WOKEN_AT];
		if (moves)
			CHECK(sched_setaffinity(victim, sizeof(elsewhere), &elsewhere) == 0);
		await_byte(done[0]);
	}
	nap(first_ms * MS / 2);
	printf("{\"victim\":%d,\"first\":%d,\"second\":%d,\"cpu\":%d,\"waited_ns\":%lld,"
	       "\"yielded_ns\":%lld,\"ran_ns\":%lld,\"first_ns\":%lld,\"second_ns\":%lld}\n",
	       victim, getpid(), second, cpu, times[WAITED], times[YIELDED], times[RAN],
	       times[FIRST_HELD], times[SECOND_HELD]);
}

/* spin MS: on one CPU, by the wall clock. */
static void spin(char **arguments)
{
	pin(0);
	call_me("spinner");
	hold();

	struct schedstat before = own_schedstat();
	long long start = now_ns();

	spin_for(number(arguments[0]) * MS);

	struct schedstat after = own_schedstat();

	printf("{\"wall_ns\":%lld,\"cpu_ns\":%lld}\n", now_ns() - start,
	       after.cpu_ns - before.cpu_ns);
}

/* naps N: sleeps N times, and gives the kernel's own count and sum of its waits. */
static void naps(char **arguments)
{
	hold();

	struct schedstat before = own_schedstat();

	for (long i = number(arguments[0]); i > 0; i--)
		nap(MS / 5);

	struct schedstat after = own_schedstat();

	printf("{\"runs\":%lld,\"wait_ns\":%lld}\n", after.runs - before.runs,
	       after.wait_ns - before.wait_ns);
}

/* starve: "hog" keeps "starved" from its CPU until the workload is released. */
static void starve(char **arguments)
{
	long long *flags = shared_numbers();
	int ready[2];

	(void)arguments;
	CHECK(pipe(ready) == 0);

	/* Both are real-time, so no share of the CPU is kept for the starved one. */
	pid_t victim = spawn("starved");

	if (!victim) {
		pin(0);
		go_realtime(1);
		send_byte(ready[1]);
		while (!__atomic_load_n(&flags[0], __ATOMIC_RELAXED))
			;
		_exit(0);
	}
	pin(1);
	await_byte(ready[0]);

	pid_t hog = spawn("hog");

	if (!hog) {
		go_realtime(2);
		pin(0);
		send_byte(ready[1]);
		for (long long end = now_ns() + 20000 * MS;
		     now_ns() < end && !__atomic_load_n(&flags[0], __ATOMIC_RELAXED);)
			;
		_exit(0);
	}
	await_byte(ready[0]);
	hold();
	__atomic_store_n(&flags[0], 1, __ATOMIC_RELAXED);
	while (wait(NULL) > 0)
		;
	printf("{\"victim\":%d,\"hog\":%d}\n", victim, hog);
}

/*
 * interrupted: "api" waits while "backup" holds the CPU for 200 ms and then "indexer" for 30, and
 * "ticker" cuts in thousands of times.
 */
static void interrupted(char **arguments)
{
	static const struct {
		const char *name;
		long ms;
	} holders[] = { { "api", 0 }, { "indexer", 30 }, { "backup", 200 } };
	long long *spans = shared_numbers();
	pid_t pids[3];
	int ready[2], go[3][2];

	(void)arguments;
	pin(0);
	CHECK(pipe(ready) == 0);
	for (int i = 0; i < 3; i++) {
		CHECK(pipe(go[i]) == 0);
		pids[i] = spawn(holders[i].name);
		if (!pids[i]) {
			go_realtime(1 + i);
			send_byte(ready[1]);
			await_byte(go[i][0]);

			long long start = now_ns();

			spin_for(holders[i].ms * MS);
			spans[i] = now_ns() - start;
			_exit(0);
		}
		await_byte(ready[0]);
	}
	call_me("ticker");
	go_realtime(4);
	hold();
	nap(10 * MS);
	for (int i = 0; i < 3; i++)
		send_byte(go[i][1]);
	while (waitpid(pids[0], NULL, WNOHANG) == 0)
		nap(MS / 10);
	printf("{\"victim\":%d,\"first\":%d,\"first_ns\":%lld,\"ticker_ns\":%lld}\n", pids[0],
	       pids[2], spans[2], clock_of(CLOCK_PROCESS_CPUTIME_ID));
}

static pthread_barrier_t barrier;
static long long spun_cpu_ns, spun_wall_ns;

static void *spinning_thread(void *ms)
{
	call_me("worker");
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);

	long long start = now_ns();

	spin_for(*(long *)ms * MS);
	__atomic_fetch_add(&spun_wall_ns, now_ns() - start, __ATOMIC_RELAXED);
	__atomic_fetch_add(&spun_cpu_ns, clock_of(CLOCK_THREAD_CPUTIME_ID), __ATOMIC_RELAXED);
	pthread_barrier_wait(&barrier);
	pause();
	return NULL;
}

/* threads N MS: a sleeping main thread and N spinners on one CPU; lives on until released again. */
static void threads(char **arguments)
{
	long count = number(arguments[0]), ms = number(arguments[1]);
	pthread_t thread;

	pin(0);
	call_me("threaded");
	pthread_barrier_init(&barrier, NULL, count + 1);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&thread, NULL, spinning_thread, &ms) == 0);
	pthread_barrier_wait(&barrier);
	hold();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	printf("{\"cpu_ns\":%lld,\"wall_ns\":%lld}\n", spun_cpu_ns, spun_wall_ns);
	hold();
}

static void *brief_thread(void *unused)
{
	spin_for(3 * MS);
	return unused;
}

/* churn MS: one short-lived thread after another; lives on until released again. */
static void churn(char **arguments)
{
	hold();

	long long before = clock_of(CLOCK_PROCESS_CPUTIME_ID);

	for (long long end = now_ns() + number(arguments[0]) * MS; now_ns() < end;) {
		pthread_t thread;

		CHECK(pthread_create(&thread, NULL, brief_thread, NULL) == 0);
		pthread_join(thread, NULL);
	}
	printf("{\"cpu_ns\":%lld}\n", clock_of(CLOCK_PROCESS_CPUTIME_ID) - before);
	hold();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "neighbour", neighbour }, { "interrupted", interrupted },
		{ "spin", spin },           { "naps", naps },
		{ "starve", starve },       { "threads", threads },
		{ "churn", churn },         { 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
