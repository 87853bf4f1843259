/* The user-space half of bpf/fslat/fentry.h: it attaches two programs to each function. */
#pragma once

#include "bpf/fslat/fentry_abi.h"
#include "loader/loader.h"
#include "loader/program_copy.h"

/* In the order of attaching, so that no entry is seen without its exit. */
enum {
	AT_EXIT,
	AT_ENTRY,
	FENTRY_ENDS
};

struct fentry_target {
	const char *name;
	const char *module; /* NULL for the kernel itself */
	uint32_t btf_id;
	uint64_t constant;

	/* The rest is for fentry.c. Descriptors are 0 until they are opened. */
	int module_btf;
	int programs[FENTRY_ENDS];
	int links[FENTRY_ENDS];
};

/* All zero is empty. */
struct fentry_hooks {
	VECTOR(struct fentry_target) targets;
	struct program_copy templates[FENTRY_ENDS];
	uint64_t skipped;
};

/* Before loader_load(), and after it. An error's remedy is the caller's to give. */
void fentry_prepare(struct fentry_hooks *hooks, struct bpf_program *entry,
		    struct bpf_program *exit);
int fentry_attach(struct fentry_hooks *hooks, bool verbose, struct error *error);

/* How often the kernel has skipped one of the programs since the last call. */
uint64_t fentry_take_skipped(struct fentry_hooks *hooks);

void fentry_free(struct fentry_hooks *hooks);
