/* Uses and misuses of rztool.h. Each action that should be reported prints its own latency. */
#include <arpa/inet.h>
#include <fcntl.h>

#include "include/rztool.h"
#include "workload.h"

#define STEP (30 * MS)

static void good_action(uint64_t id)
{
	long long start = now_ns();

	rztool_begin("good", id);
	nap(STEP);
	rztool_end(id);
	printf("{\"%llu\": %lld}\n", (unsigned long long)id, now_ns() - start);
}

/* unpaired: six faults, with sound actions around and across them. */
static void unpaired(char **arguments)
{
	(void)arguments;
	rztool_end(100);
	rztool_switch(101);
	rztool_value(102, "stray", 1);
	good_action(1);

	rztool_begin("abandoned", 2);
	nap(STEP);
	good_action(2);
	rztool_end(2);

	rztool_begin("across", 3);
	if (!spawn("dies")) {
		rztool_begin("killed", 3);
		raise(SIGKILL);
	}
	wait(NULL);
	rztool_end(3);
	good_action(4);
}

/* crowd COUNT: opens that many at once, and then ends them. */
static void crowd(char **arguments)
{
	for (long id = 0; id < number(arguments[0]); id++)
		rztool_begin("crowd", (uint64_t)id);
	for (long id = 0; id < number(arguments[0]); id++)
		rztool_end((uint64_t)id);
	good_action(1);
}

/* storm COUNT: that many in turn as fast as can be, inside one long action. */
static void storm(char **arguments)
{
	hold();
	rztool_begin("long", 0);
	for (long id = 1; id <= number(arguments[0]); id++) {
		rztool_begin("storm", (uint64_t)id);
		rztool_end((uint64_t)id);
	}
	hold();
	rztool_end(0);
	good_action(1);
}

static void *take_over(void *slept)
{
	rztool_switch(7);

	long long start = now_ns();

	nap(2 * STEP);
	*(long long *)slept += now_ns() - start;
	rztool_value(7, "rows", 1);
	rztool_value(7, "rows", 250);
	rztool_end(7);
	return NULL;
}

/* handover: one thread begins an action, it waits in a queue, and another ends it. */
static void handover(char **arguments)
{
	long long start = now_ns();
	pthread_t worker;

	(void)arguments;
	rztool_begin("moved", 7);
	rztool_value(7, "user", 42);
	nap(STEP);
	rztool_pause();

	long long slept = now_ns() - start;

	nap(4 * STEP);
	CHECK(pthread_create(&worker, NULL, take_over, &slept) == 0);
	pthread_join(worker, NULL);
	printf("{\"slept_ns\": %lld, \"latency_ns\": %lld}\n", slept, now_ns() - start);
}

/* hang: stays in an action until it is released. */
static void hang(char **arguments)
{
	(void)arguments;
	hold();
	good_action(1);
	rztool_begin("stuck", 2);
	hold();
}

static void odd(char **arguments)
{
	static const char *const names[] = { "a", "b", "c", "d", "e" };
	static const int64_t values[] = { 0, -1, INT64_MIN, INT64_MAX, 4 };

	(void)arguments;
	rztool_begin(NULL, 1);
	rztool_end(1);
	rztool_begin("\033[2J\"\n\xff", 2);
	rztool_end(2);
	rztool_begin("123456789 123456789 123456789 123456789 123456789 123456789", UINT64_MAX - 1);
	for (int i = 0; i < 5; i++)
		rztool_value(UINT64_MAX - 1, names[i], values[i]);
	rztool_end(UINT64_MAX - 1);
}

/* varied: an action with more kinds of call than a mark holds, and then many short ones in turn. */
static void varied(char **arguments)
{
	static const long once[] = { SYS_getpid,
				     SYS_getppid,
				     SYS_gettid,
				     SYS_getuid,
				     SYS_geteuid,
				     SYS_getgid,
				     SYS_getegid,
				     SYS_getpgid,
				     SYS_getsid,
				     SYS_getpriority,
				     SYS_getgroups,
				     SYS_times,
				     SYS_sched_getscheduler,
				     SYS_getcpu };

	(void)arguments;
	rztool_begin("varied", 1);
	for (size_t i = 0; i < sizeof(once) / sizeof(*once); i++)
		syscall(once[i], 0L, 0L, 0L);
	for (int i = 0; i < 500; i++)
		close(dup(STDOUT_FILENO));
	rztool_end(1);
}

/* lossy PORT: one action sends over loopback, and another runs until that has arrived. */
static void lossy(char **arguments)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)number(arguments[0])),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	char bytes[500] = { 0 };

	CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK(listen(listener, 1) == 0);
	CHECK(connect(client, (struct sockaddr *)&address, sizeof(address)) == 0);

	int server = accept(listener, NULL, NULL);

	rztool_begin("sends", 1);
	CHECK(write(client, bytes, sizeof(bytes)) == sizeof(bytes));
	rztool_begin("receives", 2);
	CHECK(read(server, bytes, sizeof(bytes)) == sizeof(bytes));
	rztool_end(2);
	rztool_end(1);
}

/* modes: many quick actions that compute, and a few slow ones that sleep. */
static void modes(char **arguments)
{
	(void)arguments;
	for (uint64_t id = 0; id < 100; id++) {
		rztool_begin(id % 20 ? "quick" : "<img src=x>", id);
		if (id % 20)
			for (volatile int i = 0; i < 10000; i++)
				;
		else
			nap(STEP);
		rztool_end(id);
	}
}

#define FIELD(name) printf(", \"" #name "\": %llu", (unsigned long long)costs.name)

static void end_and_tell(const char *label, uint64_t id)
{
	struct rztool_costs costs;

	memset(&costs, 0xff, sizeof(costs));
	printf("{\"%s\": {\"result\": %d", label, rztool_end_costs(id, &costs));
	FIELD(latency_ns);
	FIELD(wall_ns);
	FIELD(user_ns);
	FIELD(kernel_ns);
	FIELD(runq_ns);
	FIELD(throttled_ns);
	FIELD(blocked_ns);
	FIELD(paused_ns);
	FIELD(unaccounted_ns);
	FIELD(filesystem_ns);
	FIELD(block_ns);
	FIELD(network_ns);
	FIELD(memory_ns);
	FIELD(locks_ns);
	FIELD(sleep_ns);
	FIELD(other_ns);
	FIELD(syscalls);
	FIELD(page_faults);
	FIELD(major_faults);
	FIELD(context_switches);
	FIELD(disk_read_bytes);
	FIELD(disk_write_bytes);
	FIELD(tcp_sent_bytes);
	FIELD(tcp_received_bytes);
	FIELD(allocations);
	FIELD(work_items);
	puts("}}");
	fflush(stdout);
}

static void *help_out(void *unused)
{
	rztool_switch(2);
	nap(STEP);
	return unused;
}

/* own: actions that read their own costs, and ends that must get none. */
static void own(char **arguments)
{
	pthread_t helper;

	(void)arguments;
	rztool_begin("plain", 1);
	for (int i = 0; i < 100; i++)
		syscall(SYS_getppid);
	rztool_value(1, "calls", 100);
	end_and_tell("plain", 1);

	rztool_begin("shared", 2);
	rztool_pause();
	nap(STEP);
	CHECK(pthread_create(&helper, NULL, help_out, NULL) == 0);
	pthread_join(helper, NULL);
	rztool_begin("around", 3);
	end_and_tell("shared", 2);
	if (!spawn("stranger")) {
		end_and_tell("stranger", 3);
		_exit(0);
	}
	wait(NULL);
	end_and_tell("around", 3);

	rztool_begin("unasked", 4);
	rztool_end(4);
	end_and_tell("twice", 4);
}

#define BLOCK 65536L

static void *aligned_block(void)
{
	static char block[BLOCK] __attribute__((aligned(BLOCK)));

	return memset(block, 'x', BLOCK);
}

static long long number_in(const char *path, const char *format)
{
	FILE *file = fopen(path, "r");
	long long value;

	CHECK(file && fscanf(file, format, &value) == 1 && fclose(file) == 0);
	return value;
}

/* queues LOOP COUNT: each direct write to a loop device is one item for a workqueue. */
static void queues(char **arguments)
{
	int device = open(arguments[0], O_WRONLY | O_DIRECT);
	void *block = aligned_block();
	long long start = now_ns();

	/* They share an id, and each ends before the worker that woke it has finished. */
	for (long i = 0; i < number(arguments[1]); i++) {
		rztool_begin("writes", 1);
		CHECK(pwrite(device, block, BLOCK, 0) == BLOCK);
		rztool_end(1);
		rztool_begin("rests", 1);
		nap(2 * MS);
		rztool_end(1);
	}
	printf("{\"ns\": %lld}\n", now_ns() - start);
}

/* Prints what the kernel booked to the process, and what reached the device after a sync. */
static void write_passes(const char *name, int flags, int passes, char **arguments)
{
	static const char booked[] = "%*s %*s %*s %*s %*s %*s %*s %*s %*s %*s write_bytes: %lld";
	static const char sectors[] = "%*s %*s %*s %*s %*s %*s %lld";
	int folder = open(arguments[0], O_RDONLY);
	int file = openat(folder, name, O_CREAT | O_WRONLY | flags, 0600);
	void *block = aligned_block();

	CHECK(file >= 0 && syncfs(folder) == 0);

	long long device = number_in(arguments[1], sectors);
	long long own = number_in("/proc/self/io", booked);

	rztool_begin(name, 1);
	for (long i = 0; i < 64L * passes; i++)
		CHECK(pwrite(file, block, BLOCK, i % 64 * BLOCK) == BLOCK);
	rztool_end(1);
	own = number_in("/proc/self/io", booked) - own;
	CHECK(strcmp(name, "deleted") != 0 || unlinkat(folder, name, 0) == 0);
	CHECK(close(file) == 0 && syncfs(folder) == 0);
	printf("{\"%s\": {\"booked\": %lld, \"device\": %lld}}\n", name, own,
	       512 * (number_in(arguments[1], sectors) - device));
}

/* writes FOLDER DEVICE_STAT: files of 4 MiB, written in several ways. */
static void writes(char **arguments)
{
	write_passes("buffered", 0, 1, arguments);
	write_passes("direct", O_DIRECT, 1, arguments);
	write_passes("overwritten", 0, 3, arguments);
	write_passes("overwritten_direct", O_DIRECT, 3, arguments);
	write_passes("deleted", 0, 1, arguments);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "unpaired", unpaired },
		{ "crowd", crowd },
		{ "storm", storm },
		{ "handover", handover },
		{ "hang", hang },
		{ "odd", odd },
		{ "lossy", lossy },
		{ "varied", varied },
		{ "queues", queues },
		{ "own", own },
		{ "modes", modes },
		{ "writes", writes },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
