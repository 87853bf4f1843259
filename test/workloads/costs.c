/* Programs without marks whose time has a known cause, for `account`. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "workload.h"

#define SPAN (100 * MS)
#define PAGE 4096L
#define CHUNK 1000

static int client, server;

static void connect_to_self(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	CHECK(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
	CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
	client = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(connect(client, (struct sockaddr *)&address, size) == 0);
	CHECK((server = accept(listener, NULL, NULL)) >= 0);
}

/* Mostly without the clock, which is a system call on some machines. */
static void compute(void)
{
	for (long long end = now_ns() + SPAN; now_ns() < end;)
		for (volatile int i = 0; i < 200000; i++)
			;
}

static void doze(void)
{
	nap(SPAN);
}

static void wait_for_lock(void)
{
	int word = 0;

	syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){ 0, SPAN });
}

static void wait_for_peer(void)
{
	struct timeval patience = { 0, SPAN / 1000 };
	char byte;

	CHECK(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0);
	CHECK(read(server, &byte, 1) < 0);
	CHECK(poll(&(struct pollfd){ .fd = server, .events = POLLIN }, 1, SPAN / MS) == 0);
}

static void *ring_later(void *bell)
{
	nap(SPAN);
	CHECK(eventfd_write(*(int *)bell, 1) == 0);
	return NULL;
}

static void wait_for_bell(void)
{
	int bell = eventfd(0, 0);
	pthread_t ringer;
	eventfd_t rung;

	CHECK(pthread_create(&ringer, NULL, ring_later, &bell) == 0);
	CHECK(eventfd_read(bell, &rung) == 0);
	pthread_detach(ringer);
}

static void touch_memory(void)
{
	const long size = 2000 * PAGE;

	for (long long end = now_ns() + SPAN; now_ns() < end;) {
		char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);

		CHECK(memory != MAP_FAILED);
		madvise(memory, size, MADV_NOHUGEPAGE);
		for (long at = 0; at < size; at += PAGE)
			memory[at] = 1;
		munmap(memory, size);
	}
}

static void talk(void)
{
	char bytes[CHUNK] = { 0 };

	for (int i = 0; i < 50; i++) {
		CHECK(send(client, bytes, CHUNK, 0) == CHUNK);
		CHECK(recv(server, bytes, 1, MSG_PEEK) == 1);
		CHECK(recv(server, bytes, CHUNK, MSG_WAITALL) == CHUNK);
	}
}

static void talk_in_batches(void)
{
	char bytes[CHUNK] = { 0 };
	struct iovec parts[] = { { bytes, 700 }, { bytes, 20 }, { bytes, 3 } };
	struct mmsghdr messages[3];

	for (int i = 0; i < 3; i++)
		messages[i] =
			(struct mmsghdr){ .msg_hdr = { .msg_iov = &parts[i], .msg_iovlen = 1 } };
	CHECK(sendmmsg(client, messages, 3, 0) == 3);
	CHECK(recvmmsg(server, messages, 1, MSG_PEEK, NULL) == 1);
	CHECK(recvmmsg(server, messages, 3, MSG_WAITALL, NULL) == 3);
}

/* Each call makes the kernel allocate room for its vectors, once. */
static void allocate(void)
{
	static const struct iovec vectors[1024];
	int null = open("/dev/null", O_WRONLY);

	for (int i = 0; i < 500; i++)
		CHECK(writev(null, vectors, 100) == 0 && writev(null, vectors, 1024) == 0);
}

struct role {
	const char *name;
	void (*play)(void);
};

static void *play_role(void *argument)
{
	const struct role *role = argument;
	long long start = now_ns();
	struct rusage usage;

	role->play();

	long long took = now_ns() - start;

	call_me(role->name);
	getrusage(RUSAGE_THREAD, &usage);
	printf("{\"%s\": {\"ns\": %lld, \"faults\": %ld, \"switches\": %ld}}\n", role->name, took,
	       usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw);
	return NULL;
}

/* roles: one thread after another, each with one kind of cost. */
static void roles(char **arguments)
{
	static struct role all[] = {
		{ "computes", compute },
		{ "sleeps", doze },
		{ "locks", wait_for_lock },
		{ "listens", wait_for_peer },
		{ "waits", wait_for_bell },
		{ "faults", touch_memory },
		{ "talks", talk },
		{ "allocates", allocate },
		{ "batches", talk_in_batches },
	};

	(void)arguments;
	connect_to_self();
	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++) {
		pthread_t thread;

		CHECK(pthread_create(&thread, NULL, play_role, &all[i]) == 0);
		pthread_join(thread, NULL);
	}
}

/* cache FILE PAGES: writes that many pages, has them evicted, and reads them three times. */
static void cache(char **arguments)
{
	long size = getpagesize(), pages = number(arguments[1]);
	char *page = calloc(1, (size_t)size), line[16];
	int file = open(arguments[0], O_CREAT | O_EXCL | O_RDWR, 0600);

	CHECK(file >= 0 && posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM) == 0);
	for (long i = 0; i < pages; i++)
		CHECK(write(file, page, (size_t)size) == size);
	CHECK(fsync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
	for (long i = 0; i < 3 * pages; i++)
		CHECK(pread(file, page, (size_t)size, i % pages * size) == size);
	CHECK(read(open("/proc/version", O_RDONLY), line, sizeof(line)) > 0);
	printf("{\"bytes\": %ld}\n", pages * size);
	free(page);
}

/* reread FILE: reads all of it, holds, and does so again. */
static void reread(char **arguments)
{
	static char bytes[1 << 16];
	int file = open(arguments[0], O_RDONLY);
	off_t size = lseek(file, 0, SEEK_END);

	for (int pass = 0; pass < 2; pass++) {
		hold();
		/* On Linux 5.10 a read at the end brings one more page into the cache. */
		for (off_t at = 0; at < size; at += sizeof(bytes))
			CHECK(pread(file, bytes, sizeof(bytes), at) > 0);
	}
	printf("{\"page\": %d}\n", getpagesize());
}

/* early: a child is already waiting for its bytes when the workload holds. */
static void early(char **arguments)
{
	char bytes[CHUNK] = { 0 };

	(void)arguments;
	connect_to_self();
	if (!spawn("receiver"))
		_exit(recv(server, bytes, CHUNK, MSG_WAITALL) != CHUNK);
	hold();
	CHECK(send(client, bytes, CHUNK, 0) == CHUNK && wait(NULL) > 0);
}

/* ring: waits for a timer of io_uring. */
static void ring(char **arguments)
{
	struct io_uring_params layout = { 0 };
	struct __kernel_timespec span = { 0, SPAN };
	int fd = (int)syscall(SYS_io_uring_setup, 1, &layout);

	(void)arguments;
	printf("{\"has_io_uring\": %s}\n", fd < 0 ? "false" : "true");
	if (fd < 0)
		return;

	char *queue = mmap(NULL, layout.sq_off.array + sizeof(uint32_t), PROT_READ | PROT_WRITE,
			   MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, sizeof(*entry), PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);

	CHECK(queue != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT,
					.addr = (uintptr_t)&span,
					.len = 1 };
	*(uint32_t *)(queue + layout.sq_off.tail) = 1;
	CHECK(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0L) == 1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "roles", roles }, { "cache", cache },   { "early", early },
		{ "ring", ring },   { "reread", reread }, { 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
