/* The Python functions that the hooks have sent, and their place among a stack's native frames. */
#pragma once

#include "symbols/stack_walk.h"

/* Unlike an address, this means the same after the process has gone, and in any other. */
struct stack_frame {
	uint64_t module; /* an id, or PYTHON_MODULE */
	uint64_t place;  /* an offset in a file, or the key of a Python function or a generated name
			  */
};

#define PYTHON_MODULE 1
#define MOST_FRAMES (MOST_USER_FRAMES + PYTHON_FRAMES + 1)

/* All zero is empty. */
struct python_functions {
	struct index by_key;   /* a hash of the name and the file */
	struct index by_id[2]; /* the hooks' ids of this generation and the last */
};

void python_functions_add(struct python_functions *functions,
			  const struct python_function_record *record, uint64_t report);

/* NULL if its record never came. `report` is the number of the report that uses it. */
const struct python_function *python_functions_use(struct python_functions *functions, uint64_t key,
						   uint64_t report);

/*
 * Writes the walk's frames, which `natives` holds, to `all`, with each call of the evaluation loop
 * replaced by the Python functions that it runs. Both are innermost first. Returns their number.
 */
size_t python_interleave(const struct python_functions *functions,
			 const struct stack_record *record, const struct stack_walk *walk,
			 const struct stack_frame *natives, struct stack_frame *all);

/* Call the first when the generation changes, and then the second if a report was the reason. */
void python_functions_age(struct python_functions *functions);
void python_functions_retire(struct python_functions *functions, uint64_t oldest_report);
void python_functions_free(struct python_functions *functions);
