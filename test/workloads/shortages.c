/* Processes that grow, end badly, or run into a limit, for top. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "workload.h"

#define MIB (1L << 20)

static void *take_memory(long bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void *complain(void *unused)
{
	CHECK(write(open("/dev/null", O_WRONLY), "no config\n", 10) == 10);
	return unused;
}

/* Its threads all end at once, and the one that printed has gone before them. */
static void fail_with_threads(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, complain, NULL) == 0);
	pthread_join(thread, NULL);
	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
	_exit(7);
}

static void crash(void)
{
	take_memory(24 * MIB);
	nap(30 * MS);
	prctl(PR_SET_DUMPABLE, 0);
	raise(SIGSEGV);
}

static void be_killed(void)
{
	raise(SIGKILL);
}

static void succeed(void)
{
	_exit(0);
}

static void run_children(const char *name, long count, void (*run)(void))
{
	struct rusage usage = { 0 };
	long long began = now_ns();
	long peak_kib = 0;
	pid_t child = 0;

	for (long i = 0; i < count; i++) {
		if (!(child = spawn(name)))
			run();
		CHECK(wait4(child, NULL, 0, &usage) == child);
		peak_kib = usage.ru_maxrss > peak_kib ? usage.ru_maxrss : peak_kib;
	}
	printf("{\"%s\": {\"pid\": %d, \"wall_ns\": %lld, \"peak_bytes\": %ld}}\n", name, child,
	       now_ns() - began, peak_kib * 1024);
}

/* ends COUNT: so many fail with a status, three crash, one is killed and five succeed. */
static void ends(char **arguments)
{
	hold();
	run_children("failer", number(arguments[0]), fail_with_threads);
	run_children("crasher", 3, crash);
	run_children("killed", 1, be_killed);
	run_children("fine", 5, succeed);
	hold();
}

/* resize MIB: takes that much in one step, and frees it in the next. */
static void resize(char **arguments)
{
	long bytes = number(arguments[0]) * MIB;

	hold();

	void *memory = take_memory(bytes);

	hold();
	munmap(memory, bytes);
	hold();
}

/* leak MIB_PER_S: for 20 s, and by the clock, so that it catches up after a delay. */
static void leak(char **arguments)
{
	const long piece = 128 << 10;
	long long taken = 0;

	hold();
	for (long long began = now_ns(); now_ns() - began < 20000 * MS; nap(MS))
		for (; taken < (now_ns() - began) / MS * number(arguments[0]) * MIB / 1000;
		     taken += piece)
			take_memory(piece);
}

/* squeeze MIB: holds that much, while a child that the kernel prefers to kill takes the rest. */
static void squeeze(char **arguments)
{
	long bytes = number(arguments[0]) * MIB;
	int status;

	CHECK(madvise(take_memory(bytes), bytes, MADV_DONTFORK) == 0);
	hold();

	pid_t child = spawn("smaller");

	if (!child) {
		CHECK(write(open("/proc/self/oom_score_adj", O_WRONLY), "1000", 4) == 4);
		for (int i = 0; i < 256; i++)
			take_memory(MIB);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child);
	printf("{\"victim\": %d, \"status\": %d}\n", child, status);
	hold();
}

/* descriptors LIMIT: opens files until it is refused. */
static void descriptors(char **arguments)
{
	rlim_t most = (rlim_t)number(arguments[0]);

	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }) == 0);
	while (dup(STDIN_FILENO) >= 0)
		;
	CHECK(errno == EMFILE);
	hold();
	for (int fd = 10; fd < 20; fd++)
		close(fd);
	hold();
}

/* threads REFUSALS: starts threads until it has been refused so often. */
static void threads(char **arguments)
{
	pthread_attr_t small;
	pthread_t thread;
	int started = 0;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	hold();
	for (long refused = 0; refused < number(arguments[0]) && started < 200;)
		if (pthread_create(&thread, &small, idle, NULL))
			refused++;
		else
			started++;
	printf("{\"threads\": %d}\n", started + 1);
	hold();
}

/* deleted PATH MIB: holds a file of that size without a name, twice, and as much again of a hole.
 */
static void deleted(char **arguments)
{
	static char block[MIB];
	int fd = open(arguments[0], O_WRONLY | O_CREAT, 0600);

	CHECK(fd >= 0 && dup(fd) >= 0 && unlink(arguments[0]) == 0);
	for (long i = 0; i < number(arguments[1]); i++)
		CHECK(write(fd, block, MIB) == MIB);
	CHECK(ftruncate(fd, 2 * number(arguments[1]) * MIB) == 0 && fsync(fd) == 0);
	hold();
}

/* ports connect|close|bind: uses local ports until none is left. `close` leaves TIME_WAIT. */
static void ports(char **arguments)
{
	struct sockaddr_in server = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct sockaddr_in any = { .sin_family = AF_INET };
	int listener = socket(AF_INET, SOCK_STREAM, 0), count = 0;

	CHECK(bind(listener, (void *)&server, sizeof(server)) == 0 && listen(listener, 8) == 0);
	for (; count < 400; count++) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);
		int binds = strcmp(arguments[0], "bind") == 0;

		if (binds ? bind(fd, (void *)&any, sizeof(any))
			  : connect(fd, (void *)&server, sizeof(server)))
			break;

		int accepted = binds ? -1 : accept(listener, NULL, NULL);

		if (strcmp(arguments[0], "close") == 0) {
			close(fd);
			close(accepted);
		}
	}
	CHECK(errno == EADDRNOTAVAIL || errno == EADDRINUSE);
	printf("{\"ports\": %d}\n", count);
	hold();
}

/* datagrams COUNT: sends one to each of so many ports on loopback. */
static void datagrams(char **arguments)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	pin(0);
	hold();
	for (long i = 0; i < number(arguments[0]); i++) {
		struct sockaddr_in to = {
			AF_INET, htons(1024 + i % 50000), { htonl(INADDR_LOOPBACK) }, { 0 }
		};

		CHECK(sendto(fd, "x", 1, 0, (void *)&to, sizeof(to)) == 1);
	}
	printf("{\"cpu\": %d}\n", sched_getcpu());
	hold();
}

/* direct DEVICE COUNT: writes so many blocks of 4 KiB, and then reads twice as many. */
static void direct(char **arguments)
{
	static _Alignas(4096) char block[4096];
	int fd = open(arguments[0], O_RDWR | O_DIRECT);

	hold();
	for (long i = 0; i < number(arguments[1]); i++)
		CHECK(pwrite(fd, block, sizeof(block), 0) == sizeof(block));
	for (long i = 0; i < 2 * number(arguments[1]); i++)
		CHECK(pread(fd, block, sizeof(block), 0) == sizeof(block));
	hold();
}

/* spin MS: uses so much CPU time. */
static void spin(char **arguments)
{
	hold();
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + number(arguments[0]) * MS;
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
		spin_for(MS / 10);
	hold();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "ends", ends },
		{ "resize", resize },
		{ "leak", leak },
		{ "squeeze", squeeze },
		{ "descriptors", descriptors },
		{ "threads", threads },
		{ "deleted", deleted },
		{ "ports", ports },
		{ "datagrams", datagrams },
		{ "direct", direct },
		{ "spin", spin },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
