/* Processes that use a known amount of CPU, memory and I/O, for top. */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

#define MIB (1L << 20)

/* The kernel's estimate of a smaller RSS can be zero. */
#define VISIBLE_MIB 2

/* By the thread's own CPU clock, so that a busy machine does not change the answer. */
static void burn(long long ns)
{
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + ns;
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
		spin_for(MS / 20);
}

static long long number_in(const char *path, const char *name)
{
	char text[4096] = "";
	int fd = open(path, O_RDONLY);

	CHECK(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	close(fd);

	const char *at = strstr(text, name);

	CHECK(at);
	return strtoll(at + strlen(name), NULL, 10);
}

static void await_zombie(pid_t child)
{
	siginfo_t info;

	CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
}

/* A new zombie has a little work left. This file says "running" until it has left the CPU. */
static int is_still_running(pid_t zombie)
{
	char path[64], letter;

	snprintf(path, sizeof(path), "/proc/%d/syscall", zombie);

	int fd = open(path, O_RDONLY);

	CHECK(fd >= 0 && read(fd, &letter, 1) == 1);
	close(fd);
	return letter == 'r';
}

static char *touched_memory(long mib)
{
	/* Small pages take long enough to free for that time to show. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

	char *memory = mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

/* brief N MS [MIB]: children in turn. The truth is the kernel's count, read from each zombie. */
static void brief(char **arguments)
{
	long count = number(arguments[0]), ms = number(arguments[1]);
	long long cpu_ns = 0;
	char path[64];

	hold();
	for (long i = 0; i < count; i++) {
		pid_t child = spawn("brief");

		if (!child) {
			if (arguments[2])
				touched_memory(number(arguments[2]));
			burn(ms * MS);
			_exit(0);
		}
		await_zombie(child);
		while (is_still_running(child))
			nap(MS / 4);
		snprintf(path, sizeof(path), "/proc/%d/schedstat", child);
		cpu_ns += number_in(path, "");
		CHECK(waitpid(child, NULL, 0) == child);
	}
	printf("{\"cpu_ns\":%lld}\n", cpu_ns);
	hold();
}

static void *no_work(void *unused)
{
	return unused;
}

/* storm N: that many times, a hundred threads that exit at once. */
static void storm(char **arguments)
{
	pthread_t threads[100];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	hold();
	for (long round = 0; round < number(arguments[0]); round++) {
		for (int i = 0; i < 100; i++)
			CHECK(pthread_create(&threads[i], &small, no_work, NULL) == 0);
		for (int i = 0; i < 100; i++)
			CHECK(pthread_join(threads[i], NULL) == 0);
	}
	hold();
}

static void *idle_thread(void *unused)
{
	pause();
	return unused;
}

static void start_idle_threads(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&thread, &small, idle_thread, NULL) == 0);
}

static void transfer(const char *device, long written_mib, long read_mib, char *buffer)
{
	int fd = open(device, O_RDWR | O_DIRECT);

	CHECK(fd >= 0);
	for (long i = 0; i < written_mib; i++)
		CHECK(pwrite(fd, buffer, MIB, 0) == MIB);
	for (long i = 0; i < read_mib; i++)
		CHECK(pread(fd, buffer, MIB, 0) == MIB);
}

/* hoard MIB DEVICE: four threads share the memory. Does I/O before the hold, and after it. */
static void hoard(char **arguments)
{
	char *memory = touched_memory(number(arguments[0]));

	call_me("hoarder");
	start_idle_threads(3);
	transfer(arguments[1], 1, 1, memory);

	long long read_before = number_in("/proc/self/io", "\nread_bytes:");

	hold();
	transfer(arguments[1], 3, 2, memory);
	printf("{\"rss_bytes\":%lld,\"read_bytes\":%lld}\n",
	       1024 * number_in("/proc/self/status", "VmRSS:"),
	       number_in("/proc/self/io", "\nread_bytes:") - read_before);
	hold();
}

static int stay(void *unused)
{
	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	call_me("unborn");
	return pause();
}

static void begin_family(void)
{
	setpgid(0, 0);
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
}

/* init can take its time with orphans, and a later test would find their zombies by name. */
static void end_family(void)
{
	signal(SIGUSR1, SIG_IGN);
	CHECK(kill(-getpid(), SIGUSR1) == 0);
	while (wait(NULL) > 0)
		;
}

/* stuck: a zombie, a process in uninterruptible sleep, and one whose main thread has left. */
static void stuck(char **arguments)
{
	static char stack[64 << 10] __attribute__((aligned(16)));

	(void)arguments;
	begin_family();

	pid_t zombie = spawn("undead");

	if (!zombie)
		_exit(0);
	await_zombie(zombie);

	pid_t blocked = spawn("blocked");

	if (!blocked)
		_exit(clone(stay, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL) < 0);

	touched_memory(VISIBLE_MIB);

	pid_t headless = spawn("headless");

	if (!headless) {
		start_idle_threads(1);
		pthread_exit(NULL);
	}
	printf("{\"zombie\":%d,\"blocked\":%d,\"headless\":%d}\n", zombie, blocked, headless);
	hold();
	end_family();
}

static void *exec_from_thread(void *unused)
{
	char before[32];

	burn(300 * MS);
	hold();
	snprintf(before, sizeof(before), "%lld", clock_of(CLOCK_PROCESS_CPUTIME_ID));
	execl("/proc/self/exe", "consumers", "heir", before, NULL);
	return unused;
}

/* takeover: a second thread uses CPU time, holds, and then calls exec. */
static void takeover(char **arguments)
{
	pthread_t thread;

	(void)arguments;
	CHECK(pthread_create(&thread, NULL, exec_from_thread, NULL) == 0);
	pause();
}

static void heir(char **arguments)
{
	call_me("heir");
	burn(100 * MS);
	printf("{\"cpu_ns\":%lld}\n", clock_of(CLOCK_PROCESS_CPUTIME_ID) - number(arguments[0]));
	hold();
}

/* crowd PROCESSES THREADS: each of the processes has that many threads, all asleep. */
static void crowd(char **arguments)
{
	int ready[2];
	char byte;

	begin_family();
	CHECK(pipe(ready) == 0);
	touched_memory(VISIBLE_MIB);
	for (long i = 0; i < number(arguments[0]); i++) {
		if (!spawn("crowd")) {
			start_idle_threads(number(arguments[1]) - 1);
			CHECK(write(ready[1], "", 1) == 1);
			pause();
		}
		CHECK(read(ready[0], &byte, 1) == 1);
	}
	hold();
	end_family();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "brief", brief },       { "storm", storm },
		{ "hoard", hoard },       { "stuck", stuck },
		{ "takeover", takeover }, { "heir", heir },
		{ "crowd", crowd },       { 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
