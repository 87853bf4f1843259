/*
 * A program as libbpf has relocated it, taken in a section handler's prog_prepare_load_fn so that
 * it can be given to the kernel later, on another thread, or several times over.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#define VERIFIER_LOG_BYTES (16 << 20)

struct program_copy {
	const struct bpf_program *program;
	struct bpf_prog_load_opts options;
	struct bpf_insn *code; /* the caller frees it */
	size_t length;
};

/* libbpf goes on to load a stand-in that only returns 0. */
int program_copy_take(struct program_copy *copy, struct bpf_program *program,
		      struct bpf_prog_load_opts *options);

/* Returns a descriptor or a negative errno. `log` is NULL, or has VERIFIER_LOG_BYTES. */
int program_copy_load(const struct program_copy *copy, char *log);
