/* What triage must find, or must leave alone, beyond the other workloads. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "workload.h"

static char data[1 << 20];

static void spin_cpu(long long ns)
{
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + ns;
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
		spin_for(MS / 10);
}

/* fsync PATH: writes, holds, and times one fsync. */
static void sync_file(char **arguments)
{
	int fd = open(arguments[0], O_WRONLY | O_CREAT, 0600);

	call_me("db");
	CHECK(fd >= 0 && write(fd, data, 4096) == 4096);
	hold();
	/* The first write may have reached the disk meanwhile. */
	CHECK(pwrite(fd, data, 4096, 0) == 4096);

	long long start = now_ns();

	CHECK(fsync(fd) == 0);
	printf("{\"db\":%d,\"fsync_ns\":%lld}\n", getpid(), now_ns() - start);
}

/* brief COUNT MS: children in turn, with a longer quiet time around them. */
static void brief(char **arguments)
{
	long count = number(arguments[0]), ms = number(arguments[1]);

	pin(0);
	nap(100 * MS);

	long long start = now_ns();

	for (long i = 0; i < count; i++) {
		if (!spawn("job")) {
			spin_cpu(ms * MS);
			_exit(0);
		}
		wait(NULL);
	}
	nap((now_ns() - start) * 5 / 4);
}

static void *read_for_ever(void *fd)
{
	CHECK(read(*(int *)fd, data, 1) < 0);
	return NULL;
}

/* epoll: a server without clients, with a helper thread that waits on a pipe. */
static void sleep_in_epoll(char **arguments)
{
	struct epoll_event event;
	int poller = epoll_create1(0), ends[2];
	pthread_t helper;

	(void)arguments;
	call_me("server");
	CHECK(pipe(ends) == 0 && pthread_create(&helper, NULL, read_for_ever, &ends[0]) == 0);
	hold();
	while (epoll_wait(poller, &event, 1, -1) < 0)
		;
}

/* selfpipe: reads a pipe that nobody else can write to. */
static void read_own_pipe(char **arguments)
{
	int ends[2];

	(void)arguments;
	CHECK(pipe(ends) == 0);
	hold();
	read_for_ever(&ends[0]);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *take_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	return unused;
}

/* deadlock: waits for a thread that waits for its lock. */
static void deadlock(char **arguments)
{
	pthread_t thread;

	(void)arguments;
	take_lock(NULL);
	CHECK(pthread_create(&thread, NULL, take_lock, NULL) == 0);
	hold();
	pthread_join(thread, NULL);
}

static void serve(int client, const char *log_path)
{
	int log = open(log_path, O_WRONLY | O_CREAT, 0600);

	CHECK(log >= 0);
	while (read(client, data, 64) > 0) {
		CHECK(recv(client, data, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
		CHECK(pwrite(log, data, 64, 0) == 64 && write(client, data, 64) == 64);
	}
}

/* healthy MS LOG: a server and its client fill one CPU, and a computation another if there is one.
 */
static void healthy(char **arguments)
{
	hold();

	long long end = now_ns() + number(arguments[0]) * MS, requests = 0;
	int ends[2];

	if (pin(1) != pin(0) && !spawn("compute")) {
		pin(1);
		spin_for(end - now_ns());
		_exit(0);
	}
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	if (!spawn("server")) {
		close(ends[0]);
		serve(ends[1], arguments[1]);
		_exit(0);
	}
	call_me("client");
	for (; now_ns() < end; requests++)
		CHECK(write(ends[0], data, 64) == 64 && read(ends[0], data, 64) == 64);
	close(ends[0]);
	while (wait(NULL) > 0)
		;
	printf("{\"requests\":%lld}\n", requests);
}

/* thrash PATH MS: touches pages all over a file of holes, which it maps as 64 processes would. */
static void thrash(char **arguments)
{
	const size_t size = 256 << 20;
	int fd = open(arguments[0], O_RDWR | O_CREAT, 0600);
	volatile char *pages = NULL;

	call_me("scanner");
	CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
	for (int i = 0; i < 64; i++) {
		pages = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
		CHECK(pages != MAP_FAILED && madvise((void *)pages, size, MADV_RANDOM) == 0);
	}
	/* The time counts from when it has more than its limit can hold. */
	for (size_t at = 0; at < size / 16; at += 4096)
		*data = pages[at];

	long long end = clock_of(CLOCK_PROCESS_CPUTIME_ID) + number(arguments[1]) * MS;

	while (clock_of(CLOCK_PROCESS_CPUTIME_ID) < end)
		for (int i = 0; i < 100; i++)
			*data = pages[(size_t)random() % size];
	printf("{\"scanner\":%d}\n", getpid());
}

/* descriptors TIMES NAME: runs out of them that often. */
static void exhaust_descriptors(char **arguments)
{
	call_me(arguments[1]);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	for (long i = number(arguments[0]); i > 0; i--)
		CHECK(open("/dev/null", O_RDONLY) < 0 && errno == EMFILE);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "fsync", sync_file },
		{ "brief", brief },
		{ "epoll", sleep_in_epoll },
		{ "selfpipe", read_own_pipe },
		{ "deadlock", deadlock },
		{ "healthy", healthy },
		{ "thrash", thrash },
		{ "descriptors", exhaust_descriptors },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
