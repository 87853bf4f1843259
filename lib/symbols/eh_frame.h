/*
 * The call frame information in .eh_frame, which tells for each instruction where its function
 * keeps the caller's registers. The bytes come from other people's files and may be anything.
 */
#pragma once

#include "symbols/cursor.h"
#include "symbols/registers.h"

/* A frame description entry (FDE), which covers one function. */
struct frame_entry {
	uint64_t start;
	uint32_t size;
	uint32_t offset; /* in the section */
};

/* All zero is empty. */
struct eh_frame {
	uint8_t *bytes;
	size_t size;
	uint64_t address;                   /* of the section, to which its pointers are relative */
	VECTOR(struct frame_entry) entries; /* by address */
};

enum location_kind {
	LOCATION_UNCHANGED,
	LOCATION_UNDEFINED,
	LOCATION_AT_OFFSET,     /* saved at the CFA plus `offset` */
	LOCATION_IS_OFFSET,     /* equal to the CFA plus `offset` */
	LOCATION_IN_REGISTER,   /* equal to the register `base` plus `offset` */
	LOCATION_AT_EXPRESSION, /* saved at the address that the expression gives */
	LOCATION_IS_EXPRESSION,
};

struct location {
	enum location_kind kind;
	uint64_t base;
	uint64_t offset; /* in two's complement */
	struct cursor expression;
};

/* The canonical frame address (CFA) is the caller's stack pointer at the call. */
struct frame_row {
	struct location cfa;
	struct location registers[DWARF_REGISTERS];
	uint64_t return_register;
	bool is_signal_frame; /* its caller was interrupted, and made no call */
};

/* Takes ownership of the bytes, and indexes the entries up to the first that is malformed. */
void eh_frame_index(struct eh_frame *frames, uint8_t *bytes, size_t size, uint64_t address);

/* The address of .eh_frame, from the start of .eh_frame_hdr at `address`; 0 if it is malformed. */
uint64_t eh_frame_locate(struct cursor header, uint64_t address);

/* The last entry that starts at or before the address, or NULL. */
const struct frame_entry *eh_frame_entry_before(const struct eh_frame *frames, uint64_t address);

/* The entry that covers the address, or NULL. */
const struct frame_entry *eh_frame_entry_at(const struct eh_frame *frames, uint64_t address);

/* Returns false if no entry covers the address, or its entry is malformed. */
bool eh_frame_row_at(const struct eh_frame *frames, uint64_t address, struct frame_row *row);
void eh_frame_free(struct eh_frame *frames);
