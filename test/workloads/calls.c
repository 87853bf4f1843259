/* Workloads that make known system calls. getppid is the marker: libc never calls it itself. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/stat.h>

#include "workload.h"

static void mark(long times)
{
	while (times-- > 0)
		syscall(SYS_getppid);
}

static pthread_barrier_t barrier;
static long calls_each;

static void *marking_thread(void *nth)
{
	char name[16];

	snprintf(name, sizeof(name), "marker-%d", *(int *)nth);
	call_me(name);
	pin(*(int *)nth);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	mark(calls_each);
	return NULL;
}

/* threads N CALLS: each pinned, and named marker-0 and so on. */
static void threads(char **arguments)
{
	int count = (int)number(arguments[0]), numbers[64];
	pthread_t all[64];
	cpu_set_t allowed;

	CHECK(count <= 64 && sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	pin(0);
	CHECK(sched_setaffinity(0, sizeof(allowed), &allowed) == 0);
	calls_each = number(arguments[1]);
	pthread_barrier_init(&barrier, NULL, count + 1);
	for (int i = 0; i < count; i++) {
		numbers[i] = i;
		CHECK(pthread_create(&all[i], NULL, marking_thread, &numbers[i]) == 0);
	}
	pthread_barrier_wait(&barrier);
	hold();
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < count; i++)
		pthread_join(all[i], NULL);
}

/* processes N CALLS: children in turn. */
static void processes(char **arguments)
{
	hold();
	for (long i = number(arguments[0]); i > 0; i--) {
		if (!spawn("child")) {
			mark(number(arguments[1]));
			_exit(0);
		}
		wait(NULL);
	}
}

/* named CALLS NAME...: the calls under each name in turn. */
static void named(char **arguments)
{
	hold();
	for (char **name = arguments + 1; *name; name++) {
		call_me(*name);
		mark(number(arguments[0]));
	}
}

/* stat TIMES PATH [TIMES PATH]... */
static void stat_paths(char **arguments)
{
	struct stat status;

	hold();
	for (; arguments[0]; arguments += 2)
		for (long i = number(arguments[0]); i > 0; i--)
			syscall(SYS_newfstatat, AT_FDCWD, arguments[1], &status, 0);
}

/* sleep MS...: gives each sleep's length by its own clock. */
static void sleep_ms(char **arguments)
{
	hold();
	for (; *arguments; arguments++) {
		long long start = now_ns();

		nap(number(*arguments) * MS);
		printf("{\"slept_ns\":%lld}\n", now_ns() - start);
	}
}

/* hang: once released, blocks in a read until released again. */
static void hang(char **arguments)
{
	(void)arguments;
	hold();
	hold();
}

static void on_signal(int number)
{
	(void)number;
}

/* signals N: each interrupts a call, so the handler returns with -EINTR in the register. */
static void signals(char **arguments)
{
	sigset_t blocked, none;

	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGUSR1, on_signal);
	for (long i = number(arguments[0]); i > 0; i--) {
		raise(SIGUSR1);
		sigsuspend(&none);
	}
}

/* refused N: seccomp answers getppid with EPERM. */
static void refused(char **arguments)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) == 0);
	mark(number(arguments[0]));
}

/* numbered TIMES NUMBER... */
static void numbered(char **arguments)
{
	for (char **call = arguments + 1; *call; call++)
		for (long i = number(arguments[0]); i > 0; i--)
			syscall(number(*call));
}

/* i386 N: call 64, which is getppid there and semget on x86-64. Dies where that ABI is off. */
static void i386_calls(char **arguments)
{
	for (long i = number(arguments[0]); i > 0; i--) {
#ifdef __x86_64__
		long call = 64;

		__asm__ volatile("int $0x80" : "+a"(call) : : "r8", "r9", "r10", "r11", "memory");
#else
		exit(1);
#endif
	}
}

/* reuse CALLS: two children with the same pid, in turn. Needs a pid namespace of its own. */
static void reuse(char **arguments)
{
	for (int i = 0; i < 2; i++) {
		FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");

		CHECK(last && fputs("499", last) >= 0 && fclose(last) == 0);
		if (!spawn(i ? "second" : "first")) {
			mark(number(arguments[0]) * (i + 1));
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "threads", threads }, { "processes", processes }, { "named", named },
		{ "stat", stat_paths }, { "sleep", sleep_ms },      { "hang", hang },
		{ "signals", signals }, { "refused", refused },     { "numbered", numbered },
		{ "i386", i386_calls }, { "reuse", reuse },         { 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
