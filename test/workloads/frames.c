/* Stacks that are hard to unwind or to name. It is linked dynamically, without frame pointers. */
#include <alloca.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include "workload.h"

/* With work after each call, so that every function keeps its name and frame. */
#define FRAME static __attribute__((noinline, used))
#define STAY() __asm__ volatile("" ::: "memory")

/* Repeats the statement until the thread has used that much more CPU time. */
#define FOR_MS(ms)                                                        \
	for (long long end = clock_of(CLOCK_THREAD_CPUTIME_ID) + (ms)*MS; \
	     clock_of(CLOCK_THREAD_CPUTIME_ID) < end;)

static long each_ms;

FRAME void burn(void)
{
	FOR_MS(each_ms)
	for (volatile int i = 0; i < 200000; i++)
		;
}

FRAME void handler(int signal)
{
	(void)signal;
	burn();
	STAY();
}

FRAME void raises(int flags)
{
	static char other_stack[1 << 16];

	CHECK(sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) },
			  NULL) == 0);
	CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
			NULL) == 0);
	raise(SIGUSR1);
	STAY();
}

FRAME void on_other_stack(void)
{
	raises(SA_ONSTACK);
	STAY();
}

FRAME void asks_the_time(void)
{
	FOR_MS(each_ms)
	for (int i = 0; i < 1000; i++)
		now_ns();
}

FRAME void calls_stubs(void)
{
	FOR_MS(each_ms)
	for (int i = 0; i < 100000; i++)
		sched_getcpu();
}

FRAME void realigned(size_t size)
{
	_Alignas(128) char aligned[128];
	char *varying = alloca(size);

	__asm__ volatile("" : : "r"(aligned), "r"(varying) : "memory");
	burn();
	STAY();
}

/* Larger than the 8 KiB that perf copies. */
FRAME void large_frame(void)
{
	char room[24 << 10];

	__asm__ volatile("" : : "r"(room) : "memory");
	burn();
	STAY();
}

/* Calls its argument from a frame that only a callee-saved register leads to. It has no size. */
void by_register(void (*function)(void));
__asm__(".text\n.globl by_register\nby_register:\n.cfi_startproc\n"
#if defined(__x86_64__)
	"push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset %rbx, -16\n"
	"mov %rsp, %rbx\n.cfi_def_cfa_register %rbx\n"
	"and $-256, %rsp\ncall *%rdi\nmov %rbx, %rsp\npop %rbx\n.cfi_def_cfa %rsp, 8\nret\n"
#else
	"stp x19, x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x19, -16\n.cfi_offset x30, "
	"-8\n"
	"mov x19, sp\n.cfi_def_cfa_register x19\n"
	"and sp, x19, -256\nblr x0\nmov sp, x19\nldp x19, x30, [sp], 16\n.cfi_def_cfa sp, 0\nret\n"
#endif
	".cfi_endproc\n");

FRAME void *in_thread(void *unused)
{
	burn();
	STAY();
	return unused;
}

/* On arm64, clang 14's tables are wrong inside a prologue, so none may spend time in a fault. */
FRAME void touch_stack(void)
{
	volatile char room[32 << 10];

	for (size_t i = 0; i < sizeof(room); i += 512)
		room[i] = 0;
}

/* kinds MS: that long under each kind of frame. */
FRAME void kinds(char **arguments)
{
	pthread_t thread;

	each_ms = number(arguments[0]);
	touch_stack();
	raises(0);
	asks_the_time();
	calls_stubs();
	realigned((size_t)each_ms);
	large_frame();
	by_register(burn);
	CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	on_other_stack();
}

/* Returns the address at which it found the function. */
FRAME void *run_library(const char *file, const char *function)
{
	void *handle = dlopen(file, RTLD_NOW), *address = handle ? dlsym(handle, function) : NULL;

	CHECK(address);
	((long long (*)(long long))address)(each_ms * MS);
	dlclose(handle);
	return address;
}

FRAME void *first_plugin(const char *file)
{
	void *address = run_library(file, "hot");

	STAY();
	return address;
}

/* plugins MS FILE FILE: `hot` of one library, and then of another that takes its place. */
FRAME void plugins(char **arguments)
{
	each_ms = number(arguments[0]);

	void *first = first_plugin(arguments[1]), *second = run_library(arguments[2], "hot");

	printf("{\"same_address\":%s}\n", first == second ? "true" : "false");
}

FRAME void *survivor(void *file)
{
	hold();
	run_library(file, "hot");
	hold();
	exit(0);
}

/* headless MS FILE: the main thread exits, and another runs the library. */
FRAME void headless(char **arguments)
{
	pthread_t thread;

	each_ms = number(arguments[0]);
	CHECK(pthread_create(&thread, NULL, survivor, arguments[1]) == 0);
	syscall(SYS_exit, 0);
}

/* Counts its argument down, in a frame that has a frame pointer. */
static const uint8_t countdown[] = {
#if defined(__x86_64__)
	0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3,
#else
	0xfd, 0x7b, 0xbf, 0xa9, 0xfd, 0x03, 0x00, 0x91, 0x00, 0x04, 0x00, 0xf1,
	0xe1, 0xff, 0xff, 0x54, 0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6,
#endif
};

FRAME void run_generated(FILE *map, char *code, size_t listed_before, const char *name)
{
	fprintf(map, "%lx %zx %s\n", (unsigned long)code - listed_before,
		listed_before + sizeof(countdown), name);
	CHECK(fflush(map) == 0);
	/* The frame's size is then known on arm64 too. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	FOR_MS(each_ms)
	((void (*)(long))code)(200000);
}

FRAME void early_era(FILE *map, char *code)
{
	run_generated(map, code, 0, "early_code");
	STAY();
}

FRAME void late_era(FILE *map, char *code)
{
	run_generated(map, code, 64, "late_code");
	STAY();
}

/*
 * recompile MS FILLER_MIB: generated code runs under one name, and then under another whose line
 * starts lower and covers it. The caller removes the perf map.
 */
FRAME void recompile(char **arguments)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	     *code = page + 128;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	CHECK(page != MAP_FAILED && map);
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	each_ms = number(arguments[0]);
	fprintf(map, "%lx 10 stale_code\n", (unsigned long)code);
	for (long line = 1; ftell(map) < number(arguments[1]) << 20; line++)
		fprintf(map, "%lx 40 filler%0400ld\n", line * 64, line);
	hold();
	early_era(map, code);
	late_era(map, code);
	hold();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "kinds", kinds },
		{ "plugins", plugins },
		{ "headless", headless },
		{ "recompile", recompile },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
