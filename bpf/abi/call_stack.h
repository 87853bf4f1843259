/* What bpf/track/call_stack.h and bpf/track/module.h send to lib/symbols, each once per epoch. */
#pragma once

#include "bpf/abi/path.h"
#include "bpf/abi/stack.h"

#define USER_FRAMES 127 /* the default of kernel.perf_event_max_stack */

enum record_kind {
	RECORD_STACK,
	RECORD_MODULE,
};

/* Unlike an address, this means the same after the process has gone, and in any other. */
struct user_frame {
	__u64 module;
	__u64 offset; /* in the file or the vDSO; of generated code, the address */
};

struct stack_record {
	__u32 kind;
	__u32 epoch;
	__u64 id;
	__u32 kernel_depth;
	__u32 user_depth;
	__u32 user_addresses;       /* found by unwinding; those past user_depth led to no code */
	__u32 is_leaf_only;         /* its user stack could not be read */
	__u64 kernel[STACK_FRAMES]; /* innermost first */
	struct user_frame user[USER_FRAMES]; /* the same; sent as far as it is used */
};

enum module_kind {
	MODULE_FILE,
	MODULE_GENERATED, /* all the code of one process that is in no file */
	MODULE_VDSO,
	MODULE_COMPAT_VDSO,
};

/* Processes through whose root a file may be found, in rztool's pid namespace; 0 outside it. */
enum witness {
	WITNESS_PROCESS,
	WITNESS_PARENT,
	WITNESS_INIT, /* of the process's pid namespace */
	WITNESSES,
};

struct module_record {
	__u32 kind;
	__u32 module_kind;
	__u64 id;
	__u64 key; /* in `announced`; deleting it asks for the record again */
	__u64 start;
	__u64 end;

	__u64 inode;
	__u64 size;
	__s64 modified_s;
	__u32 modified_ns;
	__u32 device;

	__u32 witnesses[WITNESSES];
	__u64 started_ns;
	__u32 own_pid; /* as the process itself knows it */
	__u32 uid;
	__u32 mount_namespace;
	char path[PATH_BYTES]; /* sent as far as it is used, without a NUL */
};
