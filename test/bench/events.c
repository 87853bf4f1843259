/* The benchmark's workloads. Each prints the best time per event in ns, and how many it caused. */
#include "batches.h"

static void call_getppid(long times)
{
	while (times-- > 0)
		syscall(SYS_getppid);
}

static void getppid_calls(char **arguments)
{
	(void)arguments;
	pin(0);
	time_batches(call_getppid, 500, 1);
}

static int ping[2], pong[2];

static void round_trips(long times)
{
	char byte = 0;

	while (times-- > 0)
		CHECK(write(ping[1], &byte, 1) == 1 && read(pong[0], &byte, 1) == 1);
}

/* A pipe ping-pong on one CPU: two switches to a round trip. */
static void switches(char **arguments)
{
	char byte;

	(void)arguments;
	pin(0);
	CHECK(pipe(ping) == 0 && pipe(pong) == 0);
	if (!spawn("events"))
		for (;;)
			CHECK(read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1);
	time_batches(round_trips, 50, 2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "getppid", getppid_calls },
		{ "switches", switches },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
