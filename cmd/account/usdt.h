/* The marks of an ELF file, from its USDT notes. */
#pragma once

#include <stdint.h>

#include "bpf/account/abi.h"
#include "base/memory.h"

struct mark_site {
	uint64_t offset;    /* in the file, as is the next */
	uint64_t semaphore; /* 0 for none */
	uint64_t semaphore_address;
	enum record_kind kind;
	bool is_like_call; /* its arguments are where a call would put them */
	struct operands operands;
};

struct mark_sites {
	struct mark_site *items;
	size_t count;
	size_t capacity;
};

/* One whose page of the file an earlier writable segment maps too; see semaphores.h. */
struct shadowed_semaphore {
	uint64_t address;
	uint16_t value; /* what the kernel will subtract when the probes are removed */
};

/* All zero is empty. */
struct elf_marks {
	struct mark_sites sites;
	struct mark_sites asks; /* where rztool_end_costs() asks for its figures */
	VECTOR(struct shadowed_semaphore) shadowed;
	uint64_t start_address, start_offset; /* of the code that runs first; 0 if there is none */
	size_t unusable;                      /* probes of rztool's that cannot be read */
	struct strings libraries;             /* that the file needs */
	struct strings folders;               /* its own lists of where to look for them */
};

/* Finds nothing in what is not an ELF file for this machine. */
void elf_marks_read(struct elf_marks *marks, int fd);
void elf_marks_free(struct elf_marks *marks);

/* Reads one such as "-4@%edi" or "8@[sp, 16]". */
bool operand_parse(const char *text, struct operand *operand);
