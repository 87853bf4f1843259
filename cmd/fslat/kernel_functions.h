/* Finding functions, and their parameters, in the BTF of the kernel and of its modules. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* All zero is empty. */
struct function_source {
	struct btf *kernel;
	struct btf *module; /* NULL if there is none, or it has no BTF */
};

struct kernel_function {
	const struct btf *btf; /* valid until the source moves to another module */
	const struct btf_type *prototype;
	uint32_t id;
	bool in_module;
};

/* From now on, searches this module before the kernel itself. It need not be loaded. */
int function_source_use(struct function_source *source, const char *module, struct error *error);
void function_source_close(struct function_source *source);

bool function_find(const struct function_source *source, const char *name,
		   struct kernel_function *found);

/* Whether a parameter, counted from 0, is a pointer to this struct. */
bool function_takes(const struct kernel_function *function, unsigned int position,
		    const char *structure);

/* The descriptor by which a program names a module's BTF, or a negative errno. */
int module_btf_open(const char *module);
