/* Reading the kernel's BTF in place, and copying a few types out of it. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#include "base/index.h"
#include "base/memory.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf_source {
	char *bytes;
	size_t size;
	bool mapped;
	const char *strings;
	VECTOR(const struct btf_type *) types; /* by id */
};

/* Returns 0 or a negative errno. Close it either way. */
int btf_source_open(struct btf_source *source);
void btf_source_close(struct btf_source *source);

/* Writes BTF of the structs, unions and enums whose names hash_text(0, ...) to a key of `names`. */
void btf_write_excerpt(const struct btf_source *source, const struct index *names, FILE *out);
