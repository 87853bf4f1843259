/*
 * Questions about the running kernel that must be answered before programs are loaded. Its BTF is
 * read in place at the first question. If that fails every answer is "no", and loader_load() then
 * reports the cause.
 */
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdbool.h>

#include "base/memory.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

bool btf_has_tracepoint(const char *name);

/* Leaves out a program whose tracepoint this kernel lacks. It never turns one on. */
void load_only_if_traced(struct bpf_program *program);

/* 0 if there is no such tracepoint. */
int btf_argument_count(const char *tracepoint);

/* `position` counts from 0, as a hook's context does. */
bool btf_argument_is_pointer(const char *tracepoint, unsigned int position);

/* 0 if there is no such function. */
uint32_t btf_function_id(const char *name);

/* In bytes, or -1 if there is none. */
long btf_field_offset(const char *structure, const char *field);
long btf_per_cpu_offset(const char *variable);

/* The value of a constant of any enum, even one without a name; -1 if there is none. */
int btf_enumerator(const char *name);

/* Whether an iterator can read the memory of the task that it visits, as from Linux 5.18. */
static inline bool btf_can_read_other_tasks(void)
{
	return btf_enumerator("BPF_FUNC_copy_from_user_task") > 0;
}

/* Adds the names of an enum's constants, each at its value, while the values count up from 0. */
void btf_enumerator_names(const char *name, struct strings *names);

/* The rest is for lib/loader. */
struct btf_source {
	char *bytes;
	size_t size;
	bool mapped;
	int result; /* of reading it: 0 or a negative errno */
	const char *strings;
	VECTOR(const struct btf_type *) types; /* by id */
};

/* Valid until kernel_btf_release(), which gives back its several megabytes. */
const struct btf_source *kernel_btf(void);
void kernel_btf_release(void);

/* The bytes that follow a type's header, or -1 for a kind that is newer than this code. */
long btf_tail_size(const struct btf_type *type);
