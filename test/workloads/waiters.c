/*
 * Threads that wait for each other, in ways that are known. A waiter's truth is its own clock, less
 * the time that it ran or wanted to.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/time.h>

#include "workload.h"

#define ROUNDS 4
#define DELAY_NS (60 * MS)
#define TIMEOUTS 3
#define TIMEOUT_MS 7
#define POOL_THREADS 6

static void read_proc(char *text, size_t size, const char *path)
{
	int fd = open(path, O_RDONLY);
	ssize_t got = read(fd, text, size - 1);

	CHECK(got > 0 && close(fd) == 0);
	text[got] = '\0';
}

/* This clock advances only while the thread is blocked. */
static long long blocked_clock(void)
{
	char before[128], after[128];
	long long now;

	do {
		read_proc(before, sizeof(before), "/proc/thread-self/schedstat");
		now = now_ns() - clock_of(CLOCK_THREAD_CPUTIME_ID);
		read_proc(after, sizeof(after), "/proc/thread-self/schedstat");
	} while (number(strchr(before, ' ')) != number(strchr(after, ' ')));
	return now - number(strchr(after, ' '));
}

/*
 * That clock would also count a wake-up's way to another CPU and the reading of a cold page, which
 * in a guest take milliseconds.
 */
static void prepare_blocked_clock(void)
{
	pin(0);
	CHECK(mlockall(MCL_CURRENT) == 0);
}

static bool is_asleep(pid_t tid)
{
	char path[64], text[512];

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	read_proc(text, sizeof(text), path);
	return strrchr(text, ')')[2] == 'S';
}

static void await_sleep(pid_t tid)
{
	do
		nap(MS);
	while (!is_asleep(tid));
}

static void await_child(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void put(int fd)
{
	CHECK(write(fd, "x", 1) == 1);
}

static void take(int fd)
{
	CHECK(read(fd, &(char){ 0 }, 1) == 1);
}

/* ends[0] is the client's. Returns the server's port. */
static int connect_pair(int type, int ends[2])
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) }, client;
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, type, 0);

	ends[0] = socket(AF_INET, type, 0);
	CHECK(server >= 0 && ends[0] >= 0 && bind(server, (void *)&address, size) == 0);
	CHECK(type == SOCK_DGRAM || listen(server, 1) == 0);
	CHECK(getsockname(server, (void *)&address, &size) == 0);
	CHECK(connect(ends[0], (void *)&address, size) == 0);
	CHECK(getsockname(ends[0], (void *)&client, &size) == 0);
	CHECK(type != SOCK_DGRAM || connect(server, (void *)&client, size) == 0);
	ends[1] = type == SOCK_DGRAM ? server : accept(server, NULL, NULL);
	CHECK(ends[1] >= 0 && (type == SOCK_DGRAM || close(server) == 0));
	return ntohs(address.sin_port);
}

/* Returns whether it has come within the time. */
static __attribute__((noinline)) bool await_answer(const char *way, int fd, int ms)
{
	static int set = -1;
	struct epoll_event event = { .events = EPOLLIN };
	struct timeval patience = { ms / 1000, ms % 1000 * 1000L };
	fd_set fds;

	if (set < 0) {
		set = epoll_create1(0);
		CHECK(set >= 0 && epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0);
	}
	FD_ZERO(&fds);
	FD_SET(fd, &fds);
	return (strcmp(way, "epoll") == 0  ? epoll_wait(set, &event, 1, ms)
		: strcmp(way, "poll") == 0 ? poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ms)
					   : select(fd + 1, &fds, NULL, NULL, &patience)) > 0;
}

/* One way for a process to wait until its partner lets it go on. */
struct pair {
	const char *way;
	int ends[2];
	int file;
	struct {
		atomic_int word;
		atomic_int round; /* that the waiter is in */
		atomic_int allowed;
	} * shared;
};

static bool is_way(const struct pair *pair, const char *ways)
{
	char word[32];

	snprintf(word, sizeof(word), " %s ", pair->way);
	return strstr(ways, word);
}

static void lock_file(const struct pair *pair, bool locks)
{
	struct flock range = { .l_type = locks ? F_WRLCK : F_UNLCK };

	CHECK((is_way(pair, " flock ") ? flock(pair->file, locks ? LOCK_EX : LOCK_UN)
				       : fcntl(pair->file, F_SETLKW, &range)) == 0);
}

static void wait_once(const struct pair *pair, int round)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	if (is_way(pair, " tcp udp epoll poll select "))
		put(pair->ends[0]);
	for (int i = 0; is_way(pair, " epoll poll select ") && i < TIMEOUTS; i++) {
		CHECK(!await_answer(pair->way, pair->ends[0], TIMEOUT_MS));
		if (getenv("BLINKS") && prctl(PR_SET_TIMERSLACK, 1) == 0)
			nap(MS / 50);
	}
	pair->shared->round = round;
	if (is_way(pair, " futex ")) {
		syscall(SYS_futex, &pair->shared->word, FUTEX_WAIT_BITSET, round - 1, NULL, NULL,
			~0);
	} else if (is_way(pair, " flock fcntl ")) {
		lock_file(pair, true);
		lock_file(pair, false);
	} else if (is_way(pair, " signal ")) {
		CHECK(sigwaitinfo(&signals, NULL) == SIGUSR1);
	} else if (is_way(pair, " epoll poll select ")) {
		CHECK(await_answer(pair->way, pair->ends[0], LONGEST_LIFE_S * 1000));
		take(pair->ends[0]);
	} else {
		take(pair->ends[0]);
	}
}

static void release_once(const struct pair *pair, pid_t waiter)
{
	if (is_way(pair, " tcp udp epoll poll select "))
		take(pair->ends[1]);
	if (is_way(pair, " futex ")) {
		pair->shared->word++;
		syscall(SYS_futex, &pair->shared->word, FUTEX_WAKE, 1);
	} else if (is_way(pair, " flock fcntl ")) {
		lock_file(pair, false);
	} else if (is_way(pair, " signal ")) {
		CHECK(kill(waiter, SIGUSR1) == 0);
	} else {
		put(pair->ends[1]);
	}
}

/* Between its waits it must not sleep, so it yields. */
static void be_waiter(const struct pair *pair, int port)
{
	long long blocked = 0;

	for (int round = 1; round <= ROUNDS; round++) {
		pair->shared->round = -round;
		while (pair->shared->allowed != round)
			sched_yield();
		blocked -= blocked_clock();
		wait_once(pair, round);
		blocked += blocked_clock();
	}
	printf("{\"%s\":{\"pid\":%d,\"waker\":%d,\"port\":%d,\"count\":%d,\"blocked_ns\":%lld}}\n",
	       pair->way, getpid(), getppid(), port, ROUNDS, blocked);
}

/* With PROMPT in the environment, the last part of a wait is as short as it can be. */
static void await_turn(const struct pair *pair, pid_t waiter, int round)
{
	if (getenv("PROMPT")) {
		while (pair->shared->round != round || !is_asleep(waiter))
			sched_yield();
		return;
	}
	while (pair->shared->round != round)
		nap(MS);
	await_sleep(waiter);
	nap(DELAY_NS);
}

static void be_partner(const char *way)
{
	struct pair pair = { way, .shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
						 MAP_SHARED | MAP_ANONYMOUS, -1, 0) };
	sigset_t signals;
	int port = 0;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	CHECK(pair.shared != MAP_FAILED && sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
	if (is_way(&pair, " tcp udp epoll poll select "))
		port = connect_pair(is_way(&pair, " udp ") ? SOCK_DGRAM : SOCK_STREAM, pair.ends);
	else
		CHECK((is_way(&pair, " unix ") ? socketpair(AF_UNIX, SOCK_STREAM, 0, pair.ends)
					       : pipe(pair.ends)) == 0);

	pid_t waiter = spawn("waiter");

	pair.file = open(way, O_RDWR | O_CREAT, 0600);
	CHECK(pair.file >= 0 && close(pair.ends[!waiter]) == 0);
	if (!waiter) {
		be_waiter(&pair, port);
		exit(0);
	}
	for (int round = 1; round <= ROUNDS; round++) {
		while (pair.shared->round != -round)
			nap(MS);
		if (is_way(&pair, " flock fcntl "))
			lock_file(&pair, true);
		pair.shared->allowed = round;
		await_turn(&pair, waiter, round);
		release_once(&pair, waiter);
	}
	await_child(waiter);
}

/* pairs WAY...: for each, a "waiter" whose "partner" sleeps before it lets it go on. */
static void pairs(char **ways)
{
	prepare_blocked_clock();
	for (char **way = ways; *way; way++)
		if (!spawn("partner")) {
			be_partner(*way);
			exit(0);
		}
	for (int status; *ways; ways++)
		CHECK(wait(&status) > 0 && status == 0);
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage.ru_nvcsw;
}

static void wait_for_timer(int way, int empty_pipe, const sigset_t *alarm_signal)
{
	const struct itimerval timer = { .it_value = { 0, 20000 } };

	if (way == 0)
		nap(20 * MS);
	else if (way == 1)
		CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0 &&
		      sigwaitinfo(alarm_signal, NULL) > 0);
	else if (way == 2)
		syscall(SYS_futex, &(int){ 1 }, FUTEX_WAIT_PRIVATE, 1,
			&(struct timespec){ 0, 20 * MS });
	else
		CHECK(poll(&(struct pollfd){ empty_pipe, POLLIN, 0 }, 1, 20) == 0);
}

/* Timers end these waits, on a CPU that a "bystander" keeps busy. */
static void timers(char **arguments)
{
	long long count = 0, blocked = 0;
	sigset_t signals;
	int ends[2];

	(void)arguments;
	prepare_blocked_clock();
	if (!spawn("bystander"))
		for (;;)
			;
	call_me("waiter");
	sigemptyset(&signals);
	sigaddset(&signals, SIGALRM);
	CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0 && pipe(ends) == 0);
	for (int i = 0; i < 4 * ROUNDS; i++) {
		long long start = blocked_clock();
		long sleeps = sleeps_so_far();

		wait_for_timer(i % 4, ends[0], &signals);
		/* One that is preempted on its way to sleep stays runnable, and schedstat misses
		 * that. */
		if (sleeps_so_far() > sleeps) {
			count++;
			blocked += blocked_clock() - start;
		}
	}
	printf("{\"count\":%lld,\"blocked_ns\":%lld}\n", count, blocked);
}

/* brief COUNT: naps far shorter than any wait that is described. */
static void brief(char **arguments)
{
	call_me("waiter");
	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = number(arguments[0]); i > 0; i--)
		nap(30000);
	printf("{\"sleeps\":%ld}\n", sleeps_so_far());
}

/*
 * chain FILE DUMP: "front" waits in epoll for "api", which waits for the lock on FILE. "backup" has
 * it, and writes to DUMP if there is one, or else computes.
 */
static void chain(char **arguments)
{
	int ends[2], progress[2];

	CHECK(pipe(progress) == 0);

	pid_t backup = spawn("backup");

	if (!backup) {
		CHECK(flock(open(arguments[0], O_RDWR | O_CREAT, 0600), LOCK_EX) == 0);
		put(progress[1]);
		while (arguments[1])
			put(open(arguments[1], O_WRONLY));
		for (;;)
			;
	}
	take(progress[0]);

	int port = connect_pair(SOCK_STREAM, ends);
	pid_t api = spawn("api");

	if (!api) {
		close(ends[0]);
		take(ends[1]);
		put(progress[1]);
		exit(flock(open(arguments[0], O_RDWR), LOCK_EX));
	}
	close(ends[1]);

	pid_t front = spawn("front");

	if (!front) {
		put(ends[0]);
		while (!await_answer("epoll", ends[0], 10 * TIMEOUT_MS))
			;
		exit(0);
	}
	close(ends[0]);
	take(progress[0]);
	await_sleep(api);
	printf("{\"front\":%d,\"api\":%d,\"backup\":%d,\"port\":%d}\n", front, api, backup, port);
	hold();
}

static pthread_mutex_t mutexes[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static atomic_int tids[2], holders;

static void *take_both_mutexes(void *second)
{
	pthread_mutex_lock(&mutexes[!!second]);
	for (holders++; holders < 2;)
		sched_yield();
	tids[!!second] = gettid();
	pthread_mutex_lock(&mutexes[!second]);
	return NULL;
}

/* Two threads on each other's mutex, and a child that fills a pipe while its parent waits for it.
 */
static void deadlocks(char **arguments)
{
	static char bytes[1 << 20];
	int ends[2], told[2];
	pid_t child, parent;
	pthread_t thread;

	(void)arguments;
	CHECK(pipe(told) == 0);
	if (!(parent = spawn("parent"))) {
		CHECK(pipe(ends) == 0);
		if (!(child = spawn("child"))) {
			close(ends[0]);
			exit(write(ends[1], bytes, sizeof(bytes)) < 0);
		}
		CHECK(close(ends[1]) == 0 && write(told[1], &child, sizeof(child)) > 0);
		exit(waitpid(child, NULL, 0));
	}
	CHECK(read(told[0], &child, sizeof(child)) > 0);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, take_both_mutexes, i ? &thread : NULL) == 0);
	while (!tids[0] || !tids[1])
		nap(MS);
	for (const pid_t *tid = (pid_t[]){ tids[0], tids[1], parent, child, 0 }; *tid; tid++)
		await_sleep(*tid);
	printf("{\"cycles\":[[%d,%d],[%d,%d]]}\n", tids[0], tids[1], parent, child);
	hold();
}

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int tokens;

/* With one token that each thread gives back, this is a lock. With a producer, it is a pool. */
static void take_token(void)
{
	pthread_mutex_lock(mutexes);
	while (!tokens)
		pthread_cond_wait(&condition, mutexes);
	tokens--;
	pthread_mutex_unlock(mutexes);
}

static void give_token(void)
{
	pthread_mutex_lock(mutexes);
	tokens++;
	pthread_mutex_unlock(mutexes);
	pthread_cond_signal(&condition);
}

static void *work(void *way)
{
	for (;; nap(MS))
		if (strcmp(way, "mutex") == 0) {
			pthread_mutex_lock(mutexes);
			nap(10 * MS);
			pthread_mutex_unlock(mutexes);
		} else if (strcmp(way, "convoy") == 0) {
			take_token();
			nap(10 * MS);
			give_token();
		} else {
			take_token();
		}
	return NULL;
}

/* threads WAY...: a process of that name, whose threads share a mutex, a convoy or a pool. */
static void threads(char **ways)
{
	pthread_t thread;

	for (; *ways; ways++) {
		if (spawn(*ways))
			continue;
		for (int i = 0; i < POOL_THREADS; i++)
			CHECK(pthread_create(&thread, NULL, work, *ways) == 0);
		for (give_token(); strcmp(*ways, "pool") == 0; nap(10 * MS))
			give_token();
		pause();
	}
	printf("{\"threads\":%d}\n", POOL_THREADS);
	hold();
}

static void *write_once(void *file)
{
	tids[holders++] = gettid();
	put(*(int *)file);
	return NULL;
}

/* writers FILE: once released, two threads write through one descriptor, whose offset has a lock.
 */
static void writers(char **arguments)
{
	int file = open(arguments[0], O_WRONLY | O_CREAT, 0600);
	pthread_t thread;

	CHECK(file >= 0);
	hold();
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, write_once, &file) == 0);
	while (!tids[0] || !tids[1])
		nap(MS);
	printf("{\"writers\":[%d,%d]}\n", tids[0], tids[1]);
	hold();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "pairs", pairs },         { "timers", timers },
		{ "brief", brief },         { "chain", chain },
		{ "deadlocks", deadlocks }, { "threads", threads },
		{ "writers", writers },     { 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
