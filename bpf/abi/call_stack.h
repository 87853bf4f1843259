/* What bpf/track/call_stack.h and its parts exchange with lib/symbols. */
#pragma once

#include "bpf/abi/path.h"
#include "bpf/abi/stack.h"

#define USER_FRAMES 127 /* the default of kernel.perf_event_max_stack */
#define PYTHON_FRAMES 256
#define MOST_USER_FRAMES 511 /* in a Python process, where one call takes several native frames */

/* The section .data.stacks, which user space writes. */
struct stack_settings {
	__u64 page_size;
	__u64 generation; /* when it changes, mappings, files and names are sent again */
};

enum record_kind {
	RECORD_STACK,
	RECORD_CHUNK,
	RECORD_MAPPINGS,
	RECORD_MODULE,
	RECORD_PYTHON_FUNCTION,
};

/* Inode numbers are reused, and files are rewritten in place, so size and times count too. */
struct file_identity {
	__u64 inode;
	__u64 size;
	__u64 modified_ns;
	__u64 changed_ns;
	__u64 device;
};

struct module_record {
	__u64 kind;
	__u64 id;
	struct file_identity file;
	char path[PATH_BYTES]; /* sent as far as it is used, without a NUL */
};

enum mapping_kind {
	MAPPING_NONE,
	MAPPING_FILE,
	MAPPING_VDSO,
	MAPPING_GENERATED,
	/* Anonymous code right after a mapping of a file. It may be that file's, on huge pages. */
	MAPPING_AFTER_FILE,
};

struct code_mapping {
	__u64 start;
	__u64 end;
	__u64 module;      /* of the file; with MAPPING_AFTER_FILE, of the one before */
	__u64 offset : 56; /* in the file, of `start` */
	__u64 kind : 8;
};

#define MOST_MAPPINGS 1000

/* The executable mappings of a process. Processes that have forked share them. */
struct mappings_record {
	__u32 kind;
	__u32 count;
	__u64 id;
	struct code_mapping mappings[MOST_MAPPINGS]; /* by address; sent as far as it is used */
};

/* Tasks through whose root a file may be found, in rztool's pid namespace; 0 outside it. */
enum witness {
	WITNESS_THREAD,
	WITNESS_PROCESS, /* which has no root once its main thread has exited */
	WITNESS_PARENT,
	WITNESS_INIT, /* of the process's pid namespace */
	WITNESSES,
};

/* All that it takes to find a process's files, even after it has gone. */
struct process_description {
	__u64 id; /* changes with an exec */
	__u64 started_ns;
	__u32 witnesses[WITNESSES];
	__u32 own_pid; /* as the process itself knows it */
	__u32 uid;
	__u32 mount_namespace;
	__u32 is_32_bit;
};

/* Positions in the words with which struct pt_regs begins. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define SAVED_REGISTERS 21
#define SAVED_FP 4
#define SAVED_PC 16
#define SAVED_MODE 17
#define SAVED_SP 19
#define SAVED_LINK SAVED_PC /* there is no link register */
#define HAS_LINK_REGISTER 0
#define CODE_ADDRESS_MASK (~0ULL)
#else
#define SAVED_REGISTERS 34
#define SAVED_FP 29
#define SAVED_LINK 30
#define SAVED_SP 31
#define SAVED_PC 32
#define SAVED_MODE 33
#define HAS_LINK_REGISTER 1
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1) /* return addresses may be signed in the rest */
#endif

/* Where the kernel saves the interrupted registers, from a signal frame's stack pointer. */
#define SIGNAL_FRAME_FP (HAS_LINK_REGISTER ? 544 : 120)
#define SIGNAL_FRAME_LINK (HAS_LINK_REGISTER ? 552 : 168)
#define SIGNAL_FRAME_SP (HAS_LINK_REGISTER ? 560 : 160)
#define SIGNAL_FRAME_PC (HAS_LINK_REGISTER ? 568 : 168)

/* How the canonical frame address (CFA), which is the caller's stack pointer, is found. */
enum rule_kind {
	RULE_NONE,      /* only user space can unwind this frame */
	RULE_SP,        /* the stack pointer plus `cfa_offset` */
	RULE_FP,        /* the frame pointer plus `cfa_offset` */
	RULE_REALIGNED, /* stored at the frame pointer plus `cfa_offset` */
	RULE_SIGNAL,    /* in a signal frame */
	RULE_OUTERMOST, /* the thread starts here */
	RULE_CHAIN,     /* there is no table, so the chain of frame pointers is followed */
	RULE_GO_CHAIN,  /* the same, where a null frame pointer is the thread's start */
	RULE_JIT_CHAIN, /* the same, in generated code */
};

/* How to get from one address to its caller. The key is rule_key(). */
struct unwind_rule {
	__u32 kind;
	__s32 cfa_offset;
	__s32 pc_offset; /* from the CFA; 0 if it is still in the link register */
	__s32 fp_offset; /* from the CFA; 0 if the frame pointer is unchanged */
};

/* `files_id` is a hash of where a process has mapped which files. */
static inline __u64 rule_key(__u64 files_id, __u64 address)
{
	return files_id + address;
}

enum walk_end {
	WALK_NO_USER_STACK,
	WALK_WHOLE,
	WALK_CUT,
	WALK_TOO_DEEP,
	WALK_NEEDS_COPY, /* the last frame has no rule yet, and chunks of the stack were sent */
	WALK_UNREADABLE, /* the memory of the sleeping thread could not be read */
};

enum {
	STACK_IS_SAMPLE = 1 << 0,   /* `id` is the sender's tag, and not the stack's id */
	STACK_IS_PYTHON = 1 << 1,   /* the hooks know of the interpreter */
	STACK_PYTHON_CUT = 1 << 2,  /* it has more Python frames than were sent */
	STACK_SP_IS_GUESS = 1 << 3, /* on arm64, a frame pointer does not tell the frame's size */
	STACK_COPY_CUT = 1 << 4,    /* the ring had no room for the copy */
	STACK_STARTS_OVER = 1 << 5, /* the registers and the copy are from the innermost frame on */
};

struct native_frame {
	__u64 address; /* for a caller, of the last byte of its call instruction */
	__u64 sp;
};

struct python_frame {
	__u64 function; /* 0 for none */
	__u64 entry; /* 0, or an address in the native frame that runs this and those before it */
};

#define STACK_WORDS 2048

struct stack_record {
	__u32 kind;
	__u32 source; /* the CPU and the program, whose chunks come in order */
	__u64 time_ns;
	__u64 id;
	__u32 epoch;
	__u32 end;
	__u32 flags;
	__u32 kernel_depth;
	__u32 user_depth;
	__u32 python_depth;

	__u64 mappings_id;
	__u64 files_id;
	__u64 program_id;         /* the same after a fork, and another after an exec */
	struct code_mapping leaf; /* of the innermost frame; newer than the mappings, if set */
	struct process_description process;
	__u64 registers[SAVED_REGISTERS]; /* past the first frame, only the PC, SP, FP and link */

	/* The kernel's return addresses, native frames and Python frames, each innermost first. */
	__u64 words[STACK_WORDS];
};

#define CHUNK_BYTES 2048

/* A part of the stack, for the next stack_record that has the same source and time. */
struct stack_chunk {
	__u32 kind;
	__u32 source;
	__u64 time_ns;
	__u64 address;
	__u8 bytes[CHUNK_BYTES];
};

/* The offsets of fields in the structures of one version of CPython. */
struct python_layout {
	__u16 minor_version;
	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_id;
	__u16 thread_frame; /* 0 if it is in the thread's cframe */
	__u16 thread_cframe;
	__u16 cframe_frame;
	__u16 cframe_previous;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_entry_mark; /* is_entry in 3.11, and owner from 3.12 */
	__u16 code_name;
	__u16 code_file;
	__u16 code_line;
	__u16 ascii_text;
	__u16 unicode_text;
};

/* The key is a program_id. */
struct python_runtime {
	__u64 state;     /* the address of _PyRuntime */
	__u64 code_type; /* the address of PyCode_Type */
	struct python_layout layout;
};

#define PYTHON_TEXT_BYTES 256

struct python_text {
	__u32 size;
	__u32 character_size; /* 1 for Latin-1, 2 for UCS-2, 4 for UCS-4 */
	__u8 bytes[PYTHON_TEXT_BYTES];
};

struct python_function_record {
	__u64 kind;
	__u64 id;
	struct python_text name; /* its start */
	struct python_text file; /* its end */
};

/* What a run of the iterator `read_sleepers` does. */
enum sleeper_pass {
	PASS_FIND_ROOT,
	PASS_ALL,
	PASS_PYTHON, /* only the threads whose Python frames can now be read */
};
