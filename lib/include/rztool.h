/*
 * Marks for `rztool account`, which then says where the time of each action went.
 * For C99 and C++11 on Linux, x86-64 and arm64. There is nothing to link.
 *
 *	rztool_begin("checkout", id);
 *	rztool_value(id, "items", 3);
 *	rztool_pause();                 // back to the event loop
 *	rztool_switch(id);              // later, on any thread
 *	rztool_end(id);
 *
 * rztool_end_costs() ends an action too, and tells the program what it cost.
 *
 * A thread works for one action at a time. Actions do not nest: after an inner one ends, switch
 * back to the outer one.
 *
 * Each mark is a USDT probe: a no-op instruction until something measures. Marks are safe in any
 * thread or signal handler, and leave errno alone. On other platforms, or with RZTOOL_DISABLE
 * defined, they compile to nothing.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef RZTOOL_H
#define RZTOOL_H

#include <stdint.h>

/* What one action cost. The fields mean what they do in `man rztool-account`. */
struct rztool_costs {
	uint64_t measured; /* 1, or 0 if the rest says nothing */
	uint64_t latency_ns;
	uint64_t wall_ns; /* the sum of the next seven */
	uint64_t user_ns, kernel_ns, runq_ns, throttled_ns, blocked_ns, paused_ns, unaccounted_ns;
	/* kernel_ns and blocked_ns together, by subsystem. */
	uint64_t filesystem_ns, block_ns, network_ns, memory_ns, locks_ns, sleep_ns, other_ns;
	uint64_t syscalls, page_faults, major_faults, context_switches;
	uint64_t disk_read_bytes, disk_write_bytes; /* 0 without CONFIG_TASK_IO_ACCOUNTING */
	uint64_t tcp_sent_bytes, tcp_received_bytes;
	uint64_t allocations, work_items;
};

#if !defined(RZTOOL_DISABLE) && defined(__GNUC__) && defined(__linux__) && defined(__LP64__) && \
	(defined(__x86_64__) || defined(__aarch64__))

/* Names that end in an underscore are private. */
#define RZTOOL_INLINE_ static inline __attribute__((__always_inline__))

/*
 * The no-op, and the ELF note that says where it and its arguments are. The "?" lets the linker
 * drop the note along with a duplicate of a C++ inline function.
 */
#define RZTOOL_PROBE_(name, arguments)                                              \
	"7701: nop\n"                                                               \
	".pushsection .note.stapsdt, \"?\", \"note\"\n"                             \
	".balign 4\n"                                                               \
	".4byte 8, 7703f - 7702f, 3\n"                                              \
	".asciz \"stapsdt\"\n"                                                      \
	"7702: .8byte 7701b, _.stapsdt.base, 0\n"                                   \
	".asciz \"rztool\", \"" name "\", \"" arguments "\"\n"                      \
	"7703: .balign 4\n"                                                         \
	".popsection\n"                                                             \
	".ifndef _.stapsdt.base\n"                                                  \
	".pushsection .stapsdt.base, \"aG\", \"progbits\", .stapsdt.base, comdat\n" \
	".weak _.stapsdt.base\n"                                                    \
	".hidden _.stapsdt.base\n"                                                  \
	"_.stapsdt.base: .space 1\n"                                                \
	".size _.stapsdt.base, 1\n"                                                 \
	".popsection\n"                                                             \
	".endif\n"

/* Arguments go where a call would put them, the one place in which Linux 5.10 can find them. */
#ifdef __x86_64__
#define RZTOOL_1_ "8@%%rdi"
#define RZTOOL_2_ RZTOOL_1_ " 8@%%rsi"
#define RZTOOL_3_ RZTOOL_2_ " -8@%%rdx"
#define RZTOOL_ARGUMENT_(type, name, x86, arm) register type name __asm__(x86)
#else
#define RZTOOL_1_ "8@x0"
#define RZTOOL_2_ RZTOOL_1_ " 8@x1"
#define RZTOOL_3_ RZTOOL_2_ " -8@x2"
#define RZTOOL_ARGUMENT_(type, name, x86, arm) register type name __asm__(arm)
#endif

/* The kernel reads only pages that are mapped in, and nothing else may ever read a literal. */
RZTOOL_INLINE_ void rztool_touch_(const char *name)
{
	const volatile char *text = name;
	char seen = 0;

	if (name)
		seen = text[0];
	if (name && __builtin_constant_p(__builtin_strlen(name)))
		seen = text[__builtin_strlen(name)];
	(void)seen;
}

#define RZTOOL_MARK_0_(probe) __asm__ __volatile__(RZTOOL_PROBE_(probe, "") : : : "memory")
#define RZTOOL_MARK_1_(probe, id)                               \
	RZTOOL_ARGUMENT_(uint64_t, first_, "rdi", "x0") = (id); \
	__asm__ __volatile__(RZTOOL_PROBE_(probe, RZTOOL_1_) : : "r"(first_) : "memory")
#define RZTOOL_MARK_2_(probe, name, id)                                       \
	rztool_touch_(name);                                                  \
	{                                                                     \
		RZTOOL_ARGUMENT_(const char *, first_, "rdi", "x0") = (name); \
		RZTOOL_ARGUMENT_(uint64_t, second_, "rsi", "x1") = (id);      \
		__asm__ __volatile__(RZTOOL_PROBE_(probe, RZTOOL_2_)          \
				     :                                        \
				     : "r"(first_), "r"(second_)              \
				     : "memory");                             \
	}                                                                     \
	(void)0
#define RZTOOL_MARK_3_(probe, id, name, value)                                 \
	rztool_touch_(name);                                                   \
	{                                                                      \
		RZTOOL_ARGUMENT_(uint64_t, first_, "rdi", "x0") = (id);        \
		RZTOOL_ARGUMENT_(const char *, second_, "rsi", "x1") = (name); \
		RZTOOL_ARGUMENT_(int64_t, third_, "rdx", "x2") = (value);      \
		__asm__ __volatile__(RZTOOL_PROBE_(probe, RZTOOL_3_)           \
				     :                                         \
				     : "r"(first_), "r"(second_), "r"(third_)  \
				     : "memory");                              \
	}                                                                      \
	(void)0
#define RZTOOL_ASK_(costs)                                                           \
	{                                                                            \
		RZTOOL_ARGUMENT_(void *, first_, "rdi", "x0") = (costs);             \
		RZTOOL_ARGUMENT_(uint64_t, second_, "rsi", "x1") = sizeof(*(costs)); \
		__asm__ __volatile__(RZTOOL_PROBE_("costs", RZTOOL_2_)               \
				     :                                               \
				     : "r"(first_), "r"(second_)                     \
				     : "memory");                                    \
	}                                                                            \
	(void)0

#else

#define RZTOOL_INLINE_ static inline
#define RZTOOL_ASK_(costs) (void)0
#define RZTOOL_MARK_0_(probe) (void)0
#define RZTOOL_MARK_1_(probe, id) (void)(id)
#define RZTOOL_MARK_2_(probe, name, id) (void)(name), (void)(id)
#define RZTOOL_MARK_3_(probe, id, name, value) (void)(id), (void)(name), (void)(value)

#endif

/*
 * Opens an action, and has this thread work for it. The id is any number that no other open action
 * of the process has. The first 47 bytes of the name are copied.
 */
RZTOOL_INLINE_ void rztool_begin(const char *name, uint64_t id)
{
	RZTOOL_MARK_2_("begin", name, id);
}

/* Has this thread work for an open action, in place of the one that it worked for. */
RZTOOL_INLINE_ void rztool_switch(uint64_t id)
{
	RZTOOL_MARK_1_("switch", id);
}

/* Has this thread work for no action. Call it before an event loop waits, and before a handover. */
RZTOOL_INLINE_ void rztool_pause(void)
{
	RZTOOL_MARK_0_("pause");
}

/* Gives an open action a value, or replaces the one of that name. An action keeps four. */
RZTOOL_INLINE_ void rztool_value(uint64_t id, const char *name, int64_t value)
{
	RZTOOL_MARK_3_("value", id, name, value);
}

/* Closes an action, from any thread. A thread that worked for it then works for none. */
RZTOOL_INLINE_ void rztool_end(uint64_t id)
{
	RZTOOL_MARK_1_("end", id);
}

/*
 * The same, and fills in what the action cost on all threads. Returns 1 if so. Returns 0, with
 * every field 0, unless `rztool account` has measured all of the action. It never waits.
 */
RZTOOL_INLINE_ int rztool_end_costs(uint64_t id, struct rztool_costs *costs)
{
	unsigned char *bytes = (unsigned char *)costs;
	unsigned int i;

	rztool_end(id);
	/* This also maps the pages in, without which the kernel could not write to them. */
	for (i = 0; i < sizeof(*costs); i++)
		bytes[i] = 0;
	RZTOOL_ASK_(costs);
	return costs->measured != 0;
}

#endif
