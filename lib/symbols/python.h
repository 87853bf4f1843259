/* The versions of CPython whose frames bpf/track/python_stack.h can read, and their functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi/call_stack.h"
#include "symbols/cursor.h"

#define PYTHON_VERSIONS "3.10 to 3.14"
#define PYTHON_RUNTIME_BYTES 80 /* that are read from the file */

/* What the dynamic symbols of a file say about an interpreter in it. All zero is none. */
struct python_symbols {
	bool has_interpreter;
	bool is_at_least_3_10;
	bool is_free_threaded;
	uint64_t runtime_address;
	uint64_t code_type_address;
	uint64_t version_address; /* of Py_Version, which came in 3.11 */
	uint32_t version;         /* its value */
	/* From 3.13 the file lists its offsets, and these differ between builds of one version. */
	uint16_t runtime_interpreters;
	uint16_t interpreter_next;
	uint16_t interpreter_threads;
};

void python_symbols_note(struct python_symbols *symbols, const char *name, uint64_t address);

/* Takes the first bytes of Py_Version and of _PyRuntime, as the file has them. */
void python_symbols_read(struct python_symbols *symbols, struct cursor version,
			 struct cursor runtime);

/* Returns false if the file has no interpreter, or one whose structures are unknown. */
bool python_layout_of(const struct python_symbols *symbols, struct python_layout *layout);

struct python_function {
	uint64_t key;     /* a hash of the two names */
	char *name;       /* qualified from 3.11, as in Cart.total */
	char *file;       /* without its folder */
	uint64_t used_in; /* the number of a report */
};

struct python_function *python_function_new(const struct python_function_record *record);
void python_function_free(void *function);
