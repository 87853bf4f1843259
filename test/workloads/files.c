/* File operations in every form, beside things that are not files. Paths are relative. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "workload.h"

#define SIZE 100

static char data[4096];

struct tally {
	long count;
	long bytes;
};

static struct tally reads, writes;

static long note(struct tally *tally, long result)
{
	CHECK(result > 0);
	tally->count++;
	tally->bytes += result;
	return result;
}

static int create(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	CHECK(fd >= 0);
	return fd;
}

static void pass_through(int to, int from)
{
	CHECK(write(to, "1234567\n", 8) == 8 && read(from, data, 8) > 0);
}

static void use_other_things(void)
{
	int ends[2], terminal = posix_openpt(O_RDWR | O_NOCTTY), counter = eventfd(0, 0);
	int zero = open("/dev/zero", O_RDWR), memory = memfd_create("memory", 0);

	CHECK(pipe(ends) == 0);
	pass_through(ends[1], ends[0]);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	pass_through(ends[1], ends[0]);
	CHECK(mkfifo("fifo", 0600) == 0 && (ends[0] = open("fifo", O_RDWR)) >= 0);
	pass_through(ends[0], ends[0]);
	CHECK(terminal >= 0 && write(terminal, "x", 1) == 1);
	pass_through(counter, counter);
	pass_through(zero, zero);
	CHECK(write(memory, "x", 1) == 1 && read(-1, data, 1) < 0);
}

/* forms FOLDER: five opens and five syncs, and each kind of read and write. */
static void forms(char **arguments)
{
	struct iovec halves[2] = { { data, SIZE }, { data, SIZE } };
	struct open_how how = { .flags = O_RDONLY };
	int ends[2];

	CHECK(chdir(arguments[0]) == 0 && pipe(ends) == 0);
	hold();

	int source = create("source"), copy = creat("copy", 0600), folder = open(".", O_RDONLY);

	CHECK(openat(folder, "source", O_RDONLY) >= 0);
	CHECK(syscall(SYS_openat2, folder, "source", &how, sizeof(how)) >= 0);
	note(&writes, write(source, data, sizeof(data)));
	note(&writes, writev(source, halves, 2));
	note(&writes, pwrite(source, data, SIZE, 0));
	note(&writes, pwritev(source, halves, 2, 0));
	note(&writes, pwritev2(source, halves, 2, 0, 0));
	CHECK(lseek(source, 0, SEEK_SET) == 0);
	note(&reads, read(source, data, SIZE));
	note(&reads, readv(source, halves, 2));
	note(&reads, pread(source, data, SIZE, 0));
	note(&reads, preadv(source, halves, 2, 0));
	note(&reads, preadv2(source, halves, 2, 0, 0));
	note(&reads, splice(source, NULL, ends[1], NULL, SIZE, 0));
	note(&writes, splice(ends[0], NULL, copy, NULL, SIZE, 0));
	note(&writes, note(&reads, sendfile(copy, source, NULL, SIZE)));
	note(&writes, note(&reads, copy_file_range(source, NULL, copy, NULL, SIZE, 0)));
	CHECK(fsync(source) == 0 && fdatasync(source) == 0 && fsync(folder) == 0);
	CHECK(sync_file_range(source, 0, 0, SYNC_FILE_RANGE_WRITE) == 0 && syncfs(source) == 0);
	use_other_things();
	printf("{\"open\":[5,0],\"fsync\":[5,0],\"read\":[%ld,%ld],\"write\":[%ld,%ld]}\n",
	       reads.count, reads.bytes, writes.count, writes.bytes);
}

/* inside FOLDER: calls that each reach one function of the filesystem, and some that don't. */
static void inside(char **arguments)
{
	struct iovec halves[2] = { { data, SIZE }, { data, SIZE } };
	struct stat status;
	int ends[2];

	CHECK(chdir(arguments[0]) == 0 && pipe(ends) == 0);
	puts("{}"); /* the first output makes an fstat, which must not count */
	hold();

	int source = create("source"), copy = create("copy"), folder = open(".", O_RDONLY);

	CHECK(open("missing", O_RDONLY) < 0);
	note(&writes, write(source, data, sizeof(data)));
	note(&writes, writev(source, halves, 2));
	CHECK(lseek(source, 0, SEEK_SET) == 0);
	note(&reads, read(source, data, SIZE));
	note(&reads, preadv(source, halves, 2, 0));
	note(&reads, splice(source, NULL, ends[1], NULL, SIZE, 0));
	note(&writes, splice(ends[0], NULL, copy, NULL, SIZE, 0));
	note(&writes, note(&reads, sendfile(copy, source, NULL, SIZE)));
	CHECK(fsync(source) == 0 && fdatasync(copy) == 0 && fsync(folder) == 0);
	CHECK(fstat(source, &status) == 0 && stat("copy", &status) == 0 && stat(".", &status) == 0);
	use_other_things();
	printf("{\"open\":[2,0],\"fsync\":[3,0],\"getattr\":[3,0],\"read\":[%ld,%ld],"
	       "\"write\":[%ld,%ld]}\n",
	       reads.count, reads.bytes, writes.count, writes.bytes);
}

/* queue FILE: one direct write by AIO. Holds again between submitting it and waiting for it. */
static void queue(char **arguments)
{
	static _Alignas(4096) char block[4096];
	int fd = open(arguments[0], O_RDWR | O_CREAT | O_DIRECT, 0600);
	struct iocb request = { .aio_lio_opcode = IOCB_CMD_PWRITE,
				.aio_fildes = (uint32_t)fd,
				.aio_buf = (uintptr_t)block,
				.aio_nbytes = sizeof(block) };
	struct iocb *requests[] = { &request };
	struct io_event done;
	aio_context_t context = 0;

	CHECK(write(fd, block, sizeof(block)) > 0 && syncfs(fd) == 0);
	CHECK(syscall(SYS_io_setup, 1, &context) == 0);
	hold();

	long long start = now_ns();

	CHECK(syscall(SYS_io_submit, context, 1, requests) == 1);
	printf("{\"took_ns\":%lld}\n", now_ns() - start);
	hold();
	CHECK(syscall(SYS_io_getevents, context, 1, 1, &done, NULL) == 1);
	CHECK(done.res == sizeof(block));
}

/* once fsync|write|synced|open FILE: one timed call. `synced` is a write that also syncs. */
static void once(char **arguments)
{
	int fd = strcmp(arguments[0], "open") == 0 ? -1 : create(arguments[1]);

	CHECK(fd < 0 || write(fd, data, sizeof(data)) > 0);
	hold();

	long long start = now_ns();

	if (fd < 0)
		create(arguments[1]);
	else if (strcmp(arguments[0], "fsync") == 0)
		CHECK(fsync(fd) == 0);
	else if (strcmp(arguments[0], "synced") == 0)
		CHECK(pwritev2(fd, &(struct iovec){ data, SIZE }, 1, 0, RWF_SYNC) == SIZE);
	else
		CHECK(write(fd, data, SIZE) == SIZE);
	printf("{\"took_ns\":%lld}\n", now_ns() - start);
}

/* try FOLDER PATH...: opens each, and does not mind if it fails. */
static void try(char **arguments)
{
	CHECK(chdir(arguments[0]) == 0);
	hold();
	while (*++arguments)
		close(open(*arguments, O_RDONLY));
}

/* many COUNT: writes once to each of that many files. */
static void many(char **arguments)
{
	hold();
	for (long i = 0; i < number(arguments[0]); i++) {
		snprintf(data, sizeof(data), "file%ld", i);

		int fd = create(data);

		CHECK(write(fd, data, SIZE) == SIZE && close(fd) == 0);
	}
}

static long reads_each;

static void *read_often(void *path)
{
	int fd = create(path);
	char byte;

	CHECK(write(fd, "x", 1) == 1);
	for (long i = 0; i < reads_each; i++)
		CHECK(pread(fd, &byte, 1, 0) == 1);
	return NULL;
}

/* storm COUNT: two threads read one byte that often. */
static void storm(char **arguments)
{
	pthread_t other;

	reads_each = number(arguments[0]);
	hold();
	CHECK(pthread_create(&other, NULL, read_often, "one") == 0);
	read_often("two");
	CHECK(pthread_join(other, NULL) == 0);
}

static int never_written[2];
static pthread_barrier_t all_have_read;

static void *read_then_wait(void *path)
{
	int fd = create(path);
	char byte;

	CHECK(write(fd, "x", 1) == 1);
	for (long i = 0; i < reads_each; i++)
		CHECK(lseek(fd, 0, SEEK_SET) == 0 && read(fd, &byte, 1) == 1);
	pthread_barrier_wait(&all_have_read);
	CHECK(read(never_written[0], &byte, 1) == 1);
	return NULL;
}

/* rest THREADS COUNT: each reads a file that often, and then waits in the same call on a pipe. */
static void rest(char **arguments)
{
	long threads = number(arguments[0]);
	pthread_t thread;

	reads_each = number(arguments[1]);
	CHECK(pipe(never_written) == 0);
	pthread_barrier_init(&all_have_read, NULL, (unsigned int)threads + 1);
	pin(0);
	hold();
	for (long i = 0; i < threads; i++)
		CHECK(pthread_create(&thread, NULL, read_then_wait, "shared") == 0);
	pthread_barrier_wait(&all_have_read);
	hold();
}

/* Three reads by AIO, and seven that miss the cache by io_uring, if the kernel allows it. */
static void submit(char **arguments)
{
	int fd = create("source");
	struct iocb request = { .aio_fildes = (uint32_t)fd,
				.aio_buf = (uintptr_t)data,
				.aio_nbytes = SIZE };
	struct iocb *requests[] = { &request, &request, &request };
	struct io_uring_params ring = { 0 };
	aio_context_t context = 0;
	int ring_fd = (int)syscall(SYS_io_uring_setup, 8, &ring);

	(void)arguments;
	CHECK(write(fd, data, SIZE) == SIZE && fsync(fd) == 0);
	hold();
	CHECK(syscall(SYS_io_setup, 8, &context) == 0);
	CHECK(syscall(SYS_io_submit, context, 3, requests) == 3);
	printf("{\"has_io_uring\":%s}\n", ring_fd < 0 ? "false" : "true");
	if (ring_fd < 0)
		return;

	uint32_t *queue = mmap(NULL, ring.sq_off.array + 8 * sizeof(*queue), PROT_READ | PROT_WRITE,
			       MAP_SHARED, ring_fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries = mmap(NULL, 8 * sizeof(*entries), PROT_READ | PROT_WRITE,
					    MAP_SHARED, ring_fd, IORING_OFF_SQES);

	CHECK(queue != MAP_FAILED && entries != MAP_FAILED);
	CHECK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
	for (uint32_t i = 0; i < 7; i++) {
		entries[i] = (struct io_uring_sqe){
			.opcode = IORING_OP_READ, .fd = fd, .addr = (uintptr_t)data, .len = SIZE
		};
		queue[ring.sq_off.array / sizeof(*queue) + i] = i;
	}
	queue[ring.sq_off.tail / sizeof(*queue)] = 7;
	CHECK(syscall(SYS_io_uring_enter, ring_fd, 7, 7, IORING_ENTER_GETEVENTS, NULL, 0) == 7);
}

#ifdef __x86_64__
/* A write of 100 bytes in the i386 ABI, whose number is that of stat in x86-64's. */
static void compat(char **arguments)
{
	void *low = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	long result = 4, fd = create("source");

	(void)arguments;
	hold();
	__asm__ volatile("int $0x80"
			 : "+a"(result)
			 : "b"(fd), "c"(low), "d"(SIZE)
			 : "r8", "r9", "r10", "r11", "memory");
	CHECK(result == SIZE);
}
#endif

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "forms", forms },
		{ "inside", inside },
		{ "queue", queue },
		{ "once", once },
		{ "try", try },
		{ "many", many },
		{ "storm", storm },
		{ "rest", rest },
		{ "submit", submit },
#ifdef __x86_64__
		{ "compat", compat },
#endif
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
