/* Short bursts of CPU time, page faults and packets in a quiet second. */
#include <arpa/inet.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "workload.h"

#define QUIET_NS (400 * MS)

static void tell(long long wall_start, long long length, long long count)
{
	printf("{\"start\":%.6f,\"length_ns\":%lld,\"count\":%lld,\"rate\":%.1f}\n",
	       (double)wall_start / 1e9, length, count, (double)count * 1e9 / (double)length);
}

/* Calls `act` evenly, `count` times in `length`, and ahead of all ordinary tasks. */
static void burst(char **arguments, void (*act)(void))
{
	long long length = number(arguments[0]) * MS, count = number(arguments[1]);

	pin(0);
	go_realtime(1);
	hold();
	nap(QUIET_NS);

	long long wall = clock_of(CLOCK_REALTIME), start = now_ns();

	for (long long i = 1; i <= count; i++) {
		act();
		spin_for(start + length * i / count - now_ns());
	}
	length = now_ns() - start;
	nap(QUIET_NS);
	tell(wall, length, count);
	hold();
}

static void do_nothing(void)
{
}

/* spin MS 1 */
static void spin(char **arguments)
{
	printf("{\"cpu\":\"cpu%d\"}\n", pin(0));
	burst(arguments, do_nothing);
}

static volatile char *page;

static void fault(void)
{
	*page = 1;
	CHECK(madvise((void *)page, 1, MADV_DONTNEED) == 0);
}

/* faults MS COUNT */
static void faults(char **arguments)
{
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(page != MAP_FAILED);
	fault();
	burst(arguments, fault);
}

/* Each page is new: to drop one flushes every CPU's TLB, which emulation can take a tick for. */
static void *fault_often(void *count)
{
	size_t step = getpagesize(), size = number(count) * step;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += step)
		pages[at] = 1;
	CHECK(munmap(pages, size) == 0);
	return NULL;
}

/* family COUNT: that many faults in the main thread, in a new thread, and in a child. */
static void family(char **arguments)
{
	pthread_t thread;

	hold();
	fault_often(arguments[0]);
	CHECK(pthread_create(&thread, NULL, fault_often, arguments[0]) == 0);
	pthread_join(thread, NULL);
	if (!spawn("child")) {
		fault_often(arguments[0]);
		_exit(0);
	}
	wait(NULL);
	hold();
}

static int looped;

static void send_packet(void)
{
	char byte = 0;

	CHECK(send(looped, &byte, 1, 0) == 1 && recv(looped, &byte, 1, 0) == 1);
}

/* packets MS COUNT: datagrams to itself, over loopback. */
static void packets(char **arguments)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	looped = socket(AF_INET, SOCK_DGRAM, 0);
	CHECK(looped >= 0);
	CHECK(bind(looped, (struct sockaddr *)&address, size) == 0);
	CHECK(getsockname(looped, (struct sockaddr *)&address, &size) == 0);
	CHECK(connect(looped, (struct sockaddr *)&address, size) == 0);
	burst(arguments, send_packet);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "spin", spin },
		{ "faults", faults },
		{ "family", family },
		{ "packets", packets },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
