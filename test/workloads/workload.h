/* What the workloads share. Each prints what it did, by its own count and clock, as JSON. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL
#define LONGEST_LIFE_S 120

#define CHECK(condition)                    \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(99);           \
		}                           \
	} while (0)

static inline long long clock_of(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline long long now_ns(void)
{
	return clock_of(CLOCK_MONOTONIC);
}

static inline void spin_for(long long ns)
{
	for (long long end = now_ns() + ns; now_ns() < end;)
		;
}

static inline void nap(long long ns)
{
	nanosleep(&(struct timespec){ ns / (1000 * MS), ns % (1000 * MS) }, NULL);
}

/* Pins the thread to the nth CPU that the workload may use, counting down from the last. */
static inline int pin(int nth)
{
	static cpu_set_t allowed;
	cpu_set_t one;

	if (!CPU_COUNT(&allowed))
		CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	nth %= CPU_COUNT(&allowed);
	for (int cpu = CPU_SETSIZE - 1;; cpu--)
		if (CPU_ISSET(cpu, &allowed) && nth-- == 0) {
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
			CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
			return cpu;
		}
}

static inline void go_realtime(int priority)
{
	CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }) == 0);
}

static inline void call_me(const char *name)
{
	prctl(PR_SET_NAME, name);
}

/* A child that cannot outlive the workload. */
static inline pid_t spawn(const char *name)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(LONGEST_LIFE_S);
		call_me(name);
	}
	return child;
}

/* Under start_workload, says that it is ready and waits to be released. */
static inline void hold(void)
{
	char go;

	if (!getenv("WORKLOAD_HOLDS"))
		return;
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	CHECK(read(STDIN_FILENO, &go, 1) == 1);
}

static inline long number(const char *text)
{
	CHECK(text);
	return strtol(text, NULL, 10);
}

struct scenario {
	const char *name;
	void (*run)(char **arguments);
};

static inline int run_scenario(const struct scenario *scenarios, char **argv)
{
	alarm(LONGEST_LIFE_S);
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (; argv[1] && scenarios->name; scenarios++)
		if (strcmp(scenarios->name, argv[1]) == 0) {
			scenarios->run(argv + 2);
			return 0;
		}
	fprintf(stderr, "unknown scenario\n");
	return 99;
}
