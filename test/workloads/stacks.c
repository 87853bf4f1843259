/* Code that spends a known time in known functions, on a CPU or blocked. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

/* Not static, and with work after each call, so that every function keeps its name and frame. */
#define FRAME __attribute__((noinline, used))
#define STAY() __asm__ volatile("")

#define ROUND_NS (10 * MS)

/* The thread's clock is a system call, so it is read rarely. */
static inline __attribute__((always_inline)) long long burn(long long ns)
{
	long long start = clock_of(CLOCK_THREAD_CPUTIME_ID), used = 0;

	while (used < ns) {
		for (volatile int i = 0; i < 500000; i++)
			;
		used = clock_of(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	return used;
}

#define DEFINE(name)                        \
	FRAME long long name(long long ns); \
	FRAME long long name(long long ns)

/* Each adds its own number, or the compiler would make one function of them. */
DEFINE(hot)
{
	return burn(ns) + 1;
}

DEFINE(warm)
{
	return burn(ns) + 2;
}

FRAME long long in_cpp(long long ns) __asm__("_ZN4shop4CartIiE5totalEl");
FRAME long long in_cpp(long long ns)
{
	return burn(ns) + 3;
}

FRAME long long in_rust(long long ns) __asm__("_ZN4shop4cart5total17h0123456789abcdefE");
FRAME long long in_rust(long long ns)
{
	return burn(ns) + 4;
}

FRAME long long in_new_rust(long long ns) __asm__("_RNvNtCs1234_4shop4till4open");
FRAME long long in_new_rust(long long ns)
{
	return burn(ns) + 5;
}

/* Each argument of this template is made of the one before, twice: 2^35 in all. */
#define TWICE(part) "S0_IS" #part "_S" #part "_E"
FRAME long long in_endless(long long ns) __asm__(
	"_Z1fI1AIiiE" TWICE(1) TWICE(2) TWICE(3) TWICE(4) TWICE(5) TWICE(6) TWICE(7) TWICE(8)
		TWICE(9) TWICE(A) TWICE(B) TWICE(C) TWICE(D) TWICE(E) TWICE(F) TWICE(G) TWICE(H)
			TWICE(I) TWICE(J) TWICE(K) TWICE(L) TWICE(M) TWICE(N) TWICE(O) TWICE(P)
				TWICE(Q) TWICE(R) TWICE(S) TWICE(T) TWICE(U) TWICE(V) TWICE(W)
					TWICE(X) TWICE(Y) TWICE(Z) "Evv");
FRAME long long in_endless(long long ns)
{
	return burn(ns) + 6;
}

/* shares HOT_MS WARM_MS: in turns, so that a disturbance falls on both. */
static FRAME void shares(char **arguments)
{
	const int turns = 5;
	long long hot_ns = 0, warm_ns = 0, start = now_ns();

	hold();
	for (int i = 1; i <= turns; i++) {
		hot_ns += hot(number(arguments[0]) * MS * i / turns - hot_ns);
		warm_ns += warm(number(arguments[1]) * MS * i / turns - warm_ns);
	}
	printf("{\"hot_ns\":%lld,\"warm_ns\":%lld,\"wall_ns\":%lld}\n", hot_ns, warm_ns,
	       now_ns() - start);
}

/* mangled MS */
static void mangled(char **arguments)
{
	long long ns = number(arguments[0]) * MS;

	printf("{\"cpu_ns\":%lld}\n", in_cpp(ns) + in_rust(ns) + in_new_rust(ns) + in_endless(ns));
}

static FRAME void descend(long depth, long long ns)
{
	if (depth > 1)
		descend(depth - 1, ns);
	else
		hot(ns);
	STAY();
}

/* deep DEPTH MS */
static void deep(char **arguments)
{
	descend(number(arguments[0]), number(arguments[1]) * MS);
}

/* By the wall clock, as work that a timer drives. */
static inline __attribute__((always_inline)) void spin_in_half(int half)
{
	while (now_ns() / (ROUND_NS / 2) % 2 == half)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static FRAME void first_half(void)
{
	spin_in_half(0);
}

static FRAME void second_half(void)
{
	spin_in_half(1);
}

/* beat MS: a hundred times a second, half in each of two functions. */
static void beat(char **arguments)
{
	pin(0);
	while (clock_of(CLOCK_THREAD_CPUTIME_ID) < number(arguments[0]) * MS) {
		first_half();
		second_half();
	}
}

/* kernel MS */
static void kernel(char **arguments)
{
	static char buffer[1 << 20];
	int fd = open("/dev/urandom", O_RDONLY);

	while (clock_of(CLOCK_THREAD_CPUTIME_ID) < number(arguments[0]) * MS)
		CHECK(read(fd, buffer, sizeof(buffer)) > 0);
}

/* Counts its argument down, in a frame of its own. */
static const unsigned char countdown[] = {
#if defined(__x86_64__)
	0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3,
#else
	0x00, 0x04, 0x00, 0xf1, 0xe1, 0xff, 0xff, 0x54, 0xc0, 0x03, 0x5f, 0xd6,
#endif
};

/* jit MS [NAME]: generated code, which a name puts in a perf map. The caller removes that. */
static void jit(char **arguments)
{
	char *code = mmap(NULL, sizeof(countdown), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	CHECK(code != MAP_FAILED);
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	if (arguments[1]) {
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

		FILE *map = fopen(path, "w");

		CHECK(map);
		fprintf(map, "not a line\n%lx %zx replaced\n%lx %zx %s\n", (unsigned long)code,
			sizeof(countdown), (unsigned long)code, sizeof(countdown), arguments[1]);
		CHECK(fclose(map) == 0);
	}
	hold();
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + number(arguments[0]) * MS;
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)
		((void (*)(long))code)(1000000);
	hold();
}

#if defined(IS_DYNAMIC)
/* library FILE MS: `hot` of a shared object, which is unloaded again. */
static void library(char **arguments)
{
	void *handle = dlopen(arguments[0], RTLD_NOW);

	CHECK(handle);
	((long long (*)(long long))dlsym(handle, "hot"))(number(arguments[1]) * MS);
	dlclose(handle);
}
#endif

/* The C library has no frame pointers, and would hide its caller. */
static inline __attribute__((always_inline)) long call(long which, long first, long second,
						       long third)
{
#if defined(__x86_64__)
	__asm__ volatile("syscall"
			 : "+a"(which)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return which;
#else
	register long x8 __asm__("x8") = which, x0 __asm__("x0") = first, x1 __asm__("x1") = second,
			 x2 __asm__("x2") = third;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
#endif
}

static inline __attribute__((always_inline)) long long timed_nap(long long ns)
{
	long long start = now_ns();

	CHECK(call(SYS_nanosleep, (long)&(struct timespec){ 0, ns }, 0, 0) == 0);
	return now_ns() - start;
}

DEFINE(long_nap)
{
	return timed_nap(3 * ns);
}

DEFINE(short_nap)
{
	return timed_nap(ns);
}

/* naps COUNT MS: that many of each length, once and three times MS. */
static FRAME void naps(char **arguments)
{
	long long long_ns = 0, short_ns = 0;

	for (long i = 0; i < number(arguments[0]); i++) {
		long_ns += long_nap(number(arguments[1]) * MS);
		short_ns += short_nap(number(arguments[1]) * MS);
	}
	printf("{\"long_ns\":%lld,\"short_ns\":%lld}\n", long_ns, short_ns);
}

static FRAME void wait_for_input(void)
{
	char byte;

	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	CHECK(call(SYS_read, STDIN_FILENO, (long)&byte, 1) == 1);
}

/* hang: for start_workload. */
static FRAME void hang(char **arguments)
{
	(void)arguments;
	wait_for_input();
	STAY();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "shares", shares },
		{ "mangled", mangled },
		{ "deep", deep },
		{ "beat", beat },
		{ "kernel", kernel },
		{ "jit", jit },
#if defined(IS_DYNAMIC)
		{ "library", library },
#endif
		{ "naps", naps },
		{ "hang", hang },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
