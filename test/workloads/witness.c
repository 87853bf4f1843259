/*
 * witness FILE DEVICE THREADS ROUNDS: a process named "witness" that does a known amount of all
 * that rztool measures, each time that it is released, and sleeps in between. Its parent gives the
 * truth, so that reading the kernel's counts is no part of them.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "workload.h"

#define BLOCK 4096
#define IOVECS 100 /* the kernel copies more than eight into memory from kmalloc */
#define LOSSES 5
#define REQUESTS 7
#define SPIN_NS (100 * MS) /* of CPU time, for the commands that sample */
#define STACK_BYTES (256 << 10)

static struct {
	atomic_int turn; /* the parent raises it */
	atomic_int busy; /* threads that have not finished this turn */
	atomic_uint retransmitted;
} * shared;

static int file, device, null, sender, receiver, client, server;
static long threads, rounds;

static void await_change(atomic_int *word, int from)
{
	while (*word == from)
		syscall(SYS_futex, word, FUTEX_WAIT, from, NULL);
}

static void announce(atomic_int *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

static void do_one_of_each(void)
{
	static _Alignas(BLOCK) char block[BLOCK];
	static const struct iovec empty[IOVECS];

	syscall(SYS_getppid);
	CHECK(pwrite(file, block, 1, 0) == 1);
	CHECK(pwrite(device, block, BLOCK, 0) == BLOCK);
	CHECK(writev(null, empty, IOVECS) == 0);
	nap(MS / 20);
}

static void connect_to_self(int *from, int *to)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *any = (struct sockaddr *)&address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	*from = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(listener >= 0 && bind(listener, any, sizeof(address)) == 0 &&
	      listen(listener, 1) == 0);
	CHECK(getsockname(listener, any, &(socklen_t){ sizeof(address) }) == 0);
	CHECK(*from >= 0 && connect(*from, any, sizeof(address)) == 0);
	CHECK(setsockopt(*from, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0);
	*to = accept(listener, NULL, NULL);
	CHECK(*to >= 0 && close(listener) == 0);
}

/* The segment after the lost one shows the gap, so nothing waits for a timeout. */
static void lose_segment(void)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = { 1, &drop };
	char bytes[2];

	CHECK(setsockopt(receiver, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0);
	CHECK(write(sender, "a", 1) == 1);
	CHECK(setsockopt(receiver, SOL_SOCKET, SO_DETACH_FILTER, &(int){ 0 }, sizeof(int)) == 0);
	CHECK(write(sender, "b", 1) == 1);
	CHECK(recv(receiver, bytes, 2, MSG_WAITALL) == 2);
	CHECK(setsockopt(receiver, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int)) == 0);
}

/* Returns once all is acknowledged, so that nothing more will be sent again. */
static void retransmit(void)
{
	struct tcp_info info;

	for (int i = 0; i < LOSSES; i++)
		lose_segment();
	do {
		nap(MS);
		CHECK(getsockopt(sender, IPPROTO_TCP, TCP_INFO, &info,
				 &(socklen_t){ sizeof(info) }) == 0);
	} while (info.tcpi_unacked);
	shared->retransmitted = info.tcpi_total_retrans;
}

static void ask_self(void)
{
	char byte = 0;

	for (int i = 0; i < REQUESTS; i++) {
		CHECK(send(client, &byte, 1, 0) == 1 && recv(server, &byte, 1, 0) == 1);
		CHECK(send(server, &byte, 1, 0) == 1 && recv(client, &byte, 1, 0) == 1);
	}
	/* A late ACK could have the last reply sent again. */
	CHECK(setsockopt(client, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int)) == 0);
}

static void fault_and_spin(void)
{
	size_t size = 1 << 20;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED && munmap(memset(memory, 1, size), size) == 0);
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + SPIN_NS;
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
		spin_for(MS);
}

static void *take_turns(void *is_main)
{
	for (int turn = 0;; turn++) {
		if (--shared->busy == 0)
			announce(&shared->busy);
		await_change(&shared->turn, turn);
		for (long i = 0; i < rounds; i++)
			do_one_of_each();
		if (is_main) {
			retransmit();
			ask_self();
			fault_and_spin();
		}
	}
	return NULL;
}

static void be_witness(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	alarm(0); /* it ends with its parent */
	connect_to_self(&sender, &receiver);
	connect_to_self(&client, &server);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (long i = 1; i < threads; i++)
		CHECK(pthread_create(&thread, &attributes, take_turns, NULL) == 0);
	take_turns(&thread);
}

struct counts {
	long long cpu_ns, runs, sleeps, faults, retransmitted;
};

static char *read_of_thread(int folder, const char *thread, const char *name)
{
	static char text[8192];

	snprintf(text, sizeof(text), "%s/%s", thread, name);

	int fd = openat(folder, text, O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text) - 1);

	CHECK(size > 0 && close(fd) == 0);
	text[size] = '\0';
	return text;
}

/* The field of that number, counted from 1. */
static long long field(const char *text, int nth)
{
	while (--nth > 0)
		text = strchr(text, ' ') + 1;
	return strtoll(text, NULL, 10);
}

static void add_thread(struct counts *counts, int folder, const char *thread)
{
	/* This file is read only once the thread is off its CPU, unlike the state in stat. */
	while (field(read_of_thread(folder, thread, "syscall"), 1) != SYS_futex)
		nap(MS);

	counts->cpu_ns += field(read_of_thread(folder, thread, "schedstat"), 1);
	/* schedstat's own count misses a thread that was preempted on its way to sleep. */
	for (const char *at = read_of_thread(folder, thread, "status");
	     (at = strstr(at, "_ctxt_switches:")); at++)
		counts->runs += strtoll(strchr(at, ':') + 1, NULL, 10);
	counts->sleeps += number(strchr(strstr(read_of_thread(folder, thread, "status"),
					       "\nvoluntary_ctxt_switches:"),
					':') +
				 1);
	counts->faults += field(read_of_thread(folder, thread, "stat"), 10);
}

/* Waits for every thread to be asleep again. */
static struct counts counts_at_rest(pid_t witness)
{
	struct counts counts = { 0 };
	char path[64];

	for (int busy; (busy = shared->busy) > 0;)
		await_change(&shared->busy, busy);
	snprintf(path, sizeof(path), "/proc/%d/task", witness);

	DIR *folder = opendir(path);

	CHECK(folder);
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			add_thread(&counts, dirfd(folder), entry->d_name);
	closedir(folder);
	counts.retransmitted = shared->retransmitted;
	return counts;
}

static void fail_with_witness(int number)
{
	(void)number;
	_exit(99);
}

int main(int argc, char **argv)
{
	CHECK(argc == 5 && getenv("WORKLOAD_HOLDS"));
	setvbuf(stdout, NULL, _IOLBF, 0);
	file = open(argv[1], O_WRONLY | O_CREAT, 0600);
	device = open(argv[2], O_WRONLY | O_DIRECT);
	null = open("/dev/null", O_WRONLY);
	threads = number(argv[3]);
	rounds = number(argv[4]);
	shared = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(file >= 0 && device >= 0 && null >= 0 && shared != MAP_FAILED);
	shared->busy = (int)threads;
	sigaction(SIGCHLD,
		  &(struct sigaction){ .sa_handler = fail_with_witness, .sa_flags = SA_NOCLDSTOP },
		  NULL);
	call_me("narrator");

	pid_t witness = spawn("witness");

	if (!witness)
		be_witness();
	printf("{\"requests\":%d}\n", REQUESTS);
	printf("{\"pid\":%d,\"threads\":%ld,\"each\":%ld}\n", witness, threads, threads * rounds);
	for (struct counts before = counts_at_rest(witness), after;; before = after) {
		hold();
		shared->busy = (int)threads;
		shared->turn++;
		announce(&shared->turn);
		after = counts_at_rest(witness);
		printf("{\"cpu_ns\":%lld,\"runs\":%lld,\"sleeps\":%lld,\"faults\":%lld,"
		       "\"retransmitted\":%lld}\n",
		       after.cpu_ns - before.cpu_ns, after.runs - before.runs,
		       after.sleeps - before.sleeps, after.faults - before.faults,
		       after.retransmitted - before.retransmitted);
	}
}
