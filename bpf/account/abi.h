/* What the hooks of `account` exchange with cmd/account. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/syscall.h"

#define BY_ACTION BY_OWN

/* What the hooks need of a struct syscall_info, as bits that they can test at once. */
enum {
	CALL_SUBSYSTEM = 0x7,
	CALL_BY_FD = 1 << 3, /* the kind of file in its first argument decides instead */
	CALL_READS = 1 << 4, /* this and the next return a number of bytes */
	CALL_WRITES = 1 << 5,
	CALL_FLAGS_THIRD = 1 << 6, /* where MSG_PEEK would be */
	CALL_FLAGS_FOURTH = 1 << 7,
	CALL_POLLS = 1 << 8,
	CALL_MAPS = 1 << 9,
	CALL_SPLICES = 1 << 10,
	CALL_CONNECTS = 1 << 11,
	CALL_MAPS_CODE = 1 << 12, /* set by the hook */
	CALL_BATCHES = 1 << 13,   /* returns a number of messages, each of which has its bytes */
	CALL_IO_URING = 1 << 14,
	CALL_EXITS = 1 << 15,
};

enum entry {
	ENTRY_USER,
	ENTRY_RUNQ,
	ENTRY_THROTTLED,
	ENTRY_PAUSED,
	ENTRY_CPU, /* one for each subsystem, as is the next */
	ENTRY_BLOCKED = ENTRY_CPU + SUBSYSTEMS,
	ENTRY_UNKNOWN = ENTRY_BLOCKED + SUBSYSTEMS, /* those before it are the parts of the wall */
	ENTRY_WALL,
	ENTRY_STEAL,
	ENTRY_SYSCALLS,
	ENTRY_PAGE_FAULTS,
	ENTRY_MAJOR_FAULTS,
	ENTRY_SWITCHES,
	ENTRY_READ_BYTES,
	ENTRY_WRITE_BYTES,
	ENTRY_TCP_SENT,
	ENTRY_TCP_RECEIVED,
	ENTRY_RETRANSMITS,
	ENTRY_ALLOCATIONS,
	ENTRY_WORK_ITEMS,
	ENTRIES,
};

/* A thread's counters. User space subtracts two readings, for a report or for an action. */
struct usage {
	__u64 entries[ENTRIES];
};

/* The time of one kind of call is one word: nanoseconds above, and which call below. */
#define CALL_KEY_BITS 16
#define CALL_KEY(number, abi, subsystem) ((number) << 5 | (abi) << 3 | (subsystem))
#define CALL_KEY_NUMBER(key) ((key) >> 5)
#define CALL_KEY_ABI(key) ((key) >> 3 & 3)
#define CALLS_PER_MARK 12

enum record_kind {
	MARK_BEGIN,
	MARK_SWITCH,
	MARK_PAUSE,
	MARK_VALUE,
	MARK_END,
	MARK_KINDS,
	RECORD_READING = MARK_KINDS,
	RECORD_PROCESS_EXIT,
	RECORD_LAST_READING,
	RECORD_CALLS,
	RECORD_WORK,
	RECORD_EXEC, /* from here on, a record is its head alone */
	RECORD_NEW_CODE,
	RECORD_RETRANSMIT,
	RECORD_FILE_LOADED, /* its process is stopped, and `action` is the file's number */
};

/*
 * Of a uprobe where a file starts to run: a semaphore's distance from there and the value that it
 * should have, or the number of an awaited file and 0. See cmd/account/semaphores.h.
 */
#define START_COOKIE(number, value) ((__u64)(number) << 16 | (value))
#define START_COOKIE_NUMBER(cookie) ((__s64)(cookie) >> 16)
#define START_COOKIE_VALUE(cookie) ((__u16)(cookie))

struct record_head {
	__u32 kind;
	__u32 drops; /* how many records had found the ring full by then */
	__u64 time;
	__u64 action;
	struct task_info process;
};

struct thread_record {
	struct record_head head;
	__u64 thread; /* never reused */
	__u64 tid;
	char comm[COMM_SIZE];
	struct usage usage;
};

/* Sent when a thread makes more kinds of call than the next mark could hold. */
struct calls_record {
	struct record_head head;
	__u64 thread;
	__u64 calls[CALLS_PER_MARK];
};

/* An item of a workqueue that has run. The head has who queued it, and when. */
struct work_record {
	struct record_head head;
	__u64 thread;
	__u64 tid;
	char comm[COMM_SIZE];
	__u64 in_action;
	__u64 started;
	__u64 ended;
	__u64 function;
};

#define MARK_NAME_SIZE 48

struct mark_record {
	struct thread_record reading;
	__u64 calls[CALLS_PER_MARK]; /* since the thread last sent any */
	__u64 value;
	__u64 has_name;
	char name[MARK_NAME_SIZE];
};

/* Where a probe keeps an argument, if not where a call would. */
enum operand_kind {
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY,
};

struct operand {
	__s64 number; /* the constant, or the distance from the register */
	__u16 kind;
	__u16 register_at; /* in struct pt_regs */
	__u16 size;
	__u16 is_signed;
};

#define MARK_ARGUMENTS 3
#define MOST_OPERAND_SETS 1024

/* A probe's cookie. Set 0 stands for the registers of a call. */
#define MARK_COOKIE(file, operand_set, kind) ((__u64)(file) << 32 | (operand_set) << 8 | (kind))

struct operands {
	struct operand of[MARK_ARGUMENTS];
};

enum page_event {
	PAGES_READ,
	PAGES_MISSED,
	PAGES_DIRTIED,
	PAGES_EVICTED,
	PAGE_EVENTS,
};

#define FILE_OTHER 2 /* other ids are odd */

struct file_pages {
	__u32 epoch;
	__u32 pad;
	__u64 id;
	__u64 path; /* 0 if no call named the file in this epoch */
	__u64 pages[PAGE_EVENTS];
};

struct evictor {
	struct task_info process;
	__u64 was_reclaiming;
};

/* The misses of one file on pages that one process had evicted. */
struct evicted_misses {
	__u32 epoch;
	__u32 pad;
	__u64 path;
	__u64 pages;
	struct evictor evictor;
};
