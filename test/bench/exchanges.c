/* The workloads of the sockets cases, on the loopback device of a new network namespace. */
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "../workloads/services.h"
#include "batches.h"

#define PAIRS_PER_PROCESS 5000

static struct endpoint server;
static int listener, client, served;

static void enter_namespace(void)
{
	CHECK(unshare(CLONE_NEWNET) == 0);

	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) ==
	      0);
	close(fd);
}

static void start_listening(const char *endpoint)
{
	server = endpoint_of(endpoint);
	listener = listen_at(&server, 16);
}

static void open_pair(void)
{
	client = connect_to(&server);
	served = take_client(&server, listener);
}

static void exchange(long steps)
{
	for (long i = 0; i < steps; i++) {
		ask(client);
		answer(&server, served, 0);
		await_reply(client);
	}
}

static void visit(long steps)
{
	for (long i = 0; i < steps; i++) {
		open_pair();
		exchange(1);
		close(served);
		close(client);
	}
}

/* replies ENDPOINT */
static void replies(char **arguments)
{
	pin(0);
	enter_namespace();
	start_listening(arguments[0]);
	open_pair();
	time_batches(exchange, 100, 1);
}

/* visits ENDPOINT: a new connection for each request. */
static void visits(char **arguments)
{
	pin(0);
	enter_namespace();
	start_listening(arguments[0]);
	time_batches(visit, 20, 1);
}

/* crowd SOCKETS: idle connections that have each carried a request, in as many processes as needed.
 */
static void crowd(char **arguments)
{
	struct rlimit files = { 2 * PAIRS_PER_PROCESS + 64, 2 * PAIRS_PER_PROCESS + 64 };
	int done[2];
	char byte;

	CHECK(setrlimit(RLIMIT_NOFILE, &files) == 0 && pipe(done) == 0);
	for (long left = number(arguments[0]) / 2; left > 0; left -= PAIRS_PER_PROCESS) {
		if (spawn("crowd")) {
			CHECK(read(done[0], &byte, 1) == 1);
			continue;
		}
		enter_namespace();
		start_listening("tcp:127.0.0.1");
		for (long i = 0; i < left && i < PAIRS_PER_PROCESS; i++) {
			open_pair();
			exchange(1);
		}
		CHECK(write(done[1], "", 1) == 1);
		pause();
	}
	hold();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "replies", replies }, { "visits", visits }, { "crowd", crowd }, { 0 }
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
