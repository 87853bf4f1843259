/* The registers of one frame, by their numbers in DWARF, and the copy of the stack they point to.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "bpf/abi/call_stack.h"

#if defined(__x86_64__)
#define DWARF_FP 6
#define DWARF_SP 7
#define DWARF_PC 16
#define DWARF_RETURN DWARF_PC
#else
#define DWARF_FP 29
#define DWARF_RETURN 30
#define DWARF_SP 31
#define DWARF_PC 32
#endif
#define DWARF_REGISTERS (DWARF_PC + 1)

struct registers {
	uint64_t values[DWARF_REGISTERS];
	uint64_t known; /* as bits */
};

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
	return number < DWARF_REGISTERS && registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, size_t number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}

static inline void register_forget(struct registers *registers, size_t number)
{
	registers->known &= ~(UINT64_C(1) << number);
}

/* All zero is empty. Some chunks may be missing. */
struct stack_copy {
	struct stack_chunk *items;
	size_t count;
	size_t capacity;
};

/* Reads a number of up to 8 bytes. Returns false if that part of the stack was not copied. */
bool stack_copy_read(const struct stack_copy *copy, uint64_t address, size_t size, uint64_t *value);
