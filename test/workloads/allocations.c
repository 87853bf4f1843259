/* System calls whose kernel allocations are known. */
#include "workload.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define MIB (1 << 20)

static char bytes[MIB];

/* The kernel copies more than eight iovecs into memory from kmalloc. */
static void write_vectors(long calls, long iovecs)
{
	static struct iovec vectors[UIO_MAXIOV];
	int fd = open("/dev/null", O_WRONLY);

	CHECK(fd >= 0);
	while (calls-- > 0)
		CHECK(writev(fd, vectors, (int)iovecs) == 0);
	close(fd);
}

/* vectors CALLS IOVECS [PROCESSES]: the processes run side by side, on different CPUs. */
static void vectors(char **arguments)
{
	long calls = number(arguments[0]), iovecs = number(arguments[1]);
	long processes = arguments[2] ? number(arguments[2]) : 1;

	hold();
	for (int i = 1; i < processes; i++)
		if (!spawn("helper")) {
			pin(i);
			write_vectors(calls, iovecs);
			_exit(0);
		}
	pin(0);
	write_vectors(calls, iovecs);
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
	printf("{\"pid\":%d,\"count\":%ld,\"bytes\":%ld}\n", getpid(), calls * processes,
	       calls * processes * iovecs * (long)sizeof(struct iovec));
}

/* sysctl READS SIZE: each read takes a buffer of one byte more, from kvmalloc. */
static void sysctl_reads(char **arguments)
{
	long reads = number(arguments[0]), size = number(arguments[1]);
	int fd = open("/proc/sys/kernel/ostype", O_RDONLY);

	CHECK(fd >= 0 && size <= MIB);
	hold();
	for (long i = 0; i < reads; i++)
		CHECK(pread(fd, bytes, (size_t)size, 0) > 0);
	printf("{\"count\":%ld,\"bytes\":%ld}\n", reads, reads * (size + 1));
}

/* files OPENS */
static void files(char **arguments)
{
	long opens = number(arguments[0]);

	hold();
	for (long i = 0; i < opens; i++)
		CHECK(close(open("/dev/null", O_RDONLY)) == 0);
	printf("{\"count\":%ld}\n", opens);
}

/* pipes MEBIBYTES: leaves them unread. */
static void pipes(char **arguments)
{
	long count = number(arguments[0]);

	hold();
	for (long i = 0; i < count; i++) {
		int ends[2];

		CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, MIB) == MIB);
		CHECK(write(ends[1], bytes, MIB) == MIB);
	}
	printf("{\"pid\":%d,\"bytes\":%ld}\n", getpid(), count * MIB);
}

/* backlog MESSAGES: they stay queued, so the slab allocator needs ever more pages. */
static void backlog(char **arguments)
{
	long messages = number(arguments[0]);
	int ends[2], room = 256 * MIB;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)) == 0);
	hold();
	for (long i = 0; i < messages; i++)
		CHECK(send(ends[0], bytes, 1200, MSG_DONTWAIT) == 1200);
	printf("{\"count\":%ld}\n", messages);
}

/*
 * connections COUNT: over a loopback of its own. The process makes one socket for each, and a
 * softirq that runs on top of the process makes the other.
 */
static void connections(char **arguments)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(80),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	long count = number(arguments[0]);

	CHECK(unshare(CLONE_NEWNET) == 0);

	int listener = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(ioctl(listener, SIOCSIFFLAGS, &loopback) == 0);
	CHECK(bind(listener, &address, sizeof(address)) == 0 && listen(listener, 1) == 0);
	hold();
	for (long i = 0; i < count; i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0);

		CHECK(connect(client, &address, sizeof(address)) == 0);
		CHECK(close(accept(listener, NULL, NULL)) == 0 && close(client) == 0);
	}
	printf("{\"pid\":%d,\"count\":%ld}\n", getpid(), count);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "vectors", vectors },
		{ "sysctl", sysctl_reads },
		{ "files", files },
		{ "pipes", pipes },
		{ "backlog", backlog },
		{ "connections", connections },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
