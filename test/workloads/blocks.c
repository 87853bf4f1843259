/* Block I/O of known sizes, straight to a device. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "workload.h"

#define KIB 1024L
#define MOST_AT_ONCE 256

static _Alignas(4096) char buffer[4096 * KIB];

static int open_direct(const char *path, int flags)
{
	int fd = open(path, O_RDWR | O_DIRECT | flags);

	CHECK(fd >= 0);
	memset(buffer, 'x', sizeof(buffer));
	return fd;
}

static void transfer(int fd, const char *op, long times, long size)
{
	for (long i = 0; i < times; i++) {
		off_t offset = i % 16 * size;

		CHECK((*op == 'r' ? pread(fd, buffer, (size_t)size, offset)
				  : pwrite(fd, buffer, (size_t)size, offset)) == size);
	}
}

static void report(long long began)
{
	printf("{\"pid\": %d, \"took_ns\": %lld}\n", getpid(), now_ns() - began);
}

/* run DEVICE [read|write|synced|flush|discard|zero TIMES SIZE]... */
static void run(char **arguments)
{
	int fd = open_direct(arguments[0], 0), synced = open_direct(arguments[0], O_DSYNC);

	hold();

	long long began = now_ns();

	for (char **step = arguments + 1; *step; step += 3) {
		long times = number(step[1]), size = number(step[2]);
		uint64_t range[2] = { 0, (uint64_t)size };

		if (strcmp(*step, "flush") == 0)
			while (times-- > 0)
				CHECK(fsync(fd) == 0);
		else if (strcmp(*step, "discard") == 0 || strcmp(*step, "zero") == 0)
			while (times-- > 0)
				CHECK(ioctl(fd, **step == 'd' ? BLKDISCARD : BLKZEROOUT, range) ==
				      0);
		else
			transfer(**step == 's' ? synced : fd, *step, times, size);
	}
	report(began);
}

/* batch DEVICE ROUNDS COUNT STRIDE: writes of 4 KiB, submitted together. A stride may go back. */
static void batch(char **arguments)
{
	static struct iocb blocks[MOST_AT_ONCE], *list[MOST_AT_ONCE];
	static struct io_event ended[MOST_AT_ONCE];
	long rounds = number(arguments[1]), count = number(arguments[2]);
	long stride = number(arguments[3]), first = stride < 0 ? -stride * count : 0;
	int fd = open_direct(arguments[0], 0);
	aio_context_t context = 0;

	CHECK(count <= MOST_AT_ONCE && syscall(SYS_io_setup, count, &context) == 0);
	for (long i = 0; i < count; i++) {
		/* With a fifth argument, the odd ones come last and join their neighbours up. */
		long place = !arguments[4] ? i : i < count / 2 ? 2 * i : 2 * (i - count / 2) + 1;

		blocks[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_PWRITE,
					   .aio_fildes = (uint32_t)fd,
					   .aio_buf = (uintptr_t)buffer,
					   .aio_nbytes = 4 * KIB,
					   .aio_offset = first + place * stride };
		list[i] = &blocks[i];
	}
	hold();

	long long began = now_ns();

	while (rounds-- > 0) {
		CHECK(syscall(SYS_io_submit, context, count, list) == count);
		CHECK(syscall(SYS_io_getevents, context, count, count, ended, NULL) == count);
	}
	report(began);
}

/* crowd DEVICE PROCESSES WRITES */
static void crowd(char **arguments)
{
	int fd = open_direct(arguments[0], 0), status;

	hold();
	for (long i = number(arguments[1]); i > 0; i--)
		if (!spawn("writer")) {
			transfer(fd, "write", number(arguments[2]), 4 * KIB);
			_exit(0);
		}
	while (wait(&status) > 0)
		CHECK(status == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "run", run },
		{ "batch", batch },
		{ "crowd", crowd },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
