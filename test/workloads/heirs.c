/* Processes that go on without their first main thread, or their first program. */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

#define MIB (1 << 20)

static void use_cpu(long long ns)
{
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + ns;
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
		;
}

static void write_directly(const char *path, long mebibytes)
{
	void *block = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = open(path, O_WRONLY | O_DIRECT);

	CHECK(fd >= 0 && block != MAP_FAILED);
	while (mebibytes--)
		CHECK(write(fd, block, MIB) == MIB);
	close(fd);
}

static void in_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, argument) == 0);
	pthread_join(thread, NULL);
}

static pthread_t main_thread;

static void *outlive(void *mebibytes)
{
	size_t size = (size_t)number(mebibytes) * MIB;

	pthread_join(main_thread, NULL);
	CHECK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		   -1, 0) != MAP_FAILED);
	hold();
	use_cpu(200 * MS);
	hold();
	exit(0);
}

/* leaderless MIB: the main thread exits. Another takes that much memory, and then 200 ms of CPU. */
static void leaderless(char **arguments)
{
	pthread_t thread;

	main_thread = pthread_self();
	hold();
	CHECK(pthread_create(&thread, NULL, outlive, arguments[0]) == 0);
	pthread_exit(NULL);
}

static void *spin_and_exec(void *context)
{
	char **arguments = context;

	use_cpu(number(arguments[0]) * MS);
	hold();
	use_cpu(number(arguments[1]) * MS);
	execvp(arguments[2], arguments + 2);
	exit(99);
}

/* usurp MS MS PROGRAM...: a second thread uses CPU before and after it holds, and calls exec. */
static void usurp(char **arguments)
{
	in_thread(spin_and_exec, arguments);
}

/* become PROGRAM...: the main thread calls exec. */
static void become(char **arguments)
{
	hold();
	execvp(arguments[0], arguments);
	exit(99);
}

/* work MS: uses that much CPU. */
static void work(char **arguments)
{
	hold();
	use_cpu(number(arguments[0]) * MS);
	hold();
}

static void *write_two(void *path)
{
	write_directly(path, 2);
	return NULL;
}

/* reap DEVICE: writes 2 MiB from a brief thread, and then 1 MiB as it waits for a child of 8. */
static void reap(char **arguments)
{
	siginfo_t ended;
	pid_t child = spawn("child");

	if (!child) {
		write_directly(arguments[0], 8);
		_exit(0);
	}
	CHECK(waitid(P_PID, child, &ended, WEXITED | WNOWAIT) == 0 && !ended.si_status);
	hold();
	in_thread(write_two, arguments[0]);
	hold();
	write_directly(arguments[0], 1);
	wait(NULL);
	hold();
}

/* spin: never sleeps, and never reads its own CPU clock, which would make the kernel book it. */
static void spin(char **arguments)
{
	(void)arguments;
	hold();
	for (;;) {
#ifdef __x86_64__
		/* An emulator then gives its other CPUs a turn. */
		__builtin_ia32_pause();
#endif
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "leaderless", leaderless },
		{ "usurp", usurp },
		{ "become", become },
		{ "work", work },
		{ "reap", reap },
		{ "spin", spin },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
