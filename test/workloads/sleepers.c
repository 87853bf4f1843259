/* Sleeps for ever in one of the less common system calls. */
#include <fcntl.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "workload.h"

#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAIT 455
#define PRIVATE_32_BITS 0x82

static uint32_t word;

/* Each of these two reads an empty pipe on descriptor 4. */
static void in_preadv2(char **arguments)
{
	(void)arguments;
	hold();
	CHECK(preadv2(4, &(struct iovec){ &word, 1 }, 1, -1, 0) < 0);
}

static void in_splice(char **arguments)
{
	int sink = open("/dev/null", O_WRONLY);

	(void)arguments;
	hold();
	CHECK(splice(4, NULL, sink, NULL, 1, 0) < 0);
}

/* futex_waitv, futex_wait [timed|probe]: a probe only fails if the kernel lacks the call. */
static void wait_on_futex(long call, const char *how)
{
	bool probes = how && strcmp(how, "probe") == 0;
	uint64_t waiter[] = { probes, (uintptr_t)&word, PRIVATE_32_BITS };
	struct timespec far = { .tv_sec = now_ns() / (1000 * MS) + LONGEST_LIFE_S };
	const struct timespec *timeout = how ? &far : NULL;

	hold();
	if (call == NR_FUTEX_WAITV)
		syscall(call, waiter, 1L, 0L, timeout, CLOCK_MONOTONIC);
	else
		syscall(call, &word, waiter[0], ~0U, PRIVATE_32_BITS, timeout, CLOCK_MONOTONIC);
	CHECK(errno == EAGAIN);
}

static void in_futex_waitv(char **arguments)
{
	wait_on_futex(NR_FUTEX_WAITV, arguments[0]);
}

static void in_futex_wait(char **arguments)
{
	wait_on_futex(NR_FUTEX_WAIT, arguments[0]);
}

/* debugger PID: attaches to the process, which stops it. */
static void debug(char **arguments)
{
	pid_t pid = (pid_t)number(arguments[0]);

	CHECK(ptrace(PTRACE_ATTACH, pid, NULL, NULL) == 0 && waitpid(pid, NULL, 0) == pid);
	hold();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "preadv2", in_preadv2 },
		{ "splice", in_splice },
		{ "futex_waitv", in_futex_waitv },
		{ "futex_wait", in_futex_wait },
		{ "debugger", debug },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
