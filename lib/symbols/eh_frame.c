/*
 * The section is a list of records. A common information entry (CIE) says how numbers are encoded
 * and holds the rules at a function's first instruction. A frame description entry (FDE) names its
 * CIE and a range of code, and holds a program that changes the rules as the address advances.
 * Only the ranges are indexed, and a program runs when an address in its range is asked for.
 *
 * The format is in section 6.4 of DWARF 5 and in the Linux Standard Base. libdw reads it too, but
 * would add 500 kB to the binary, because it links in its back ends for every architecture.
 */
#include "symbols/eh_frame.h"

#include <stdlib.h>

#define MOST_REMEMBERED_ROWS 4

/* This bounds the time that one frame can cost. */
#define LONGEST_PROGRAM (256 << 10)
#define LONGEST_CIE 1024

enum pointer_encoding {
	DW_EH_PE_absptr = 0x00,
	DW_EH_PE_uleb128 = 0x01,
	DW_EH_PE_udata2 = 0x02,
	DW_EH_PE_udata4 = 0x03,
	DW_EH_PE_udata8 = 0x04,
	DW_EH_PE_size = 0x07,
	DW_EH_PE_signed = 0x08,
	DW_EH_PE_pcrel = 0x10,
	DW_EH_PE_relation = 0xf0,
};

enum instruction {
	DW_CFA_nop = 0x00,
	DW_CFA_advance_loc1 = 0x02,
	DW_CFA_advance_loc2 = 0x03,
	DW_CFA_advance_loc4 = 0x04,
	DW_CFA_offset_extended = 0x05,
	DW_CFA_restore_extended = 0x06,
	DW_CFA_undefined = 0x07,
	DW_CFA_same_value = 0x08,
	DW_CFA_register = 0x09,
	DW_CFA_remember_state = 0x0a,
	DW_CFA_restore_state = 0x0b,
	DW_CFA_def_cfa = 0x0c,
	DW_CFA_def_cfa_register = 0x0d,
	DW_CFA_def_cfa_offset = 0x0e,
	DW_CFA_def_cfa_expression = 0x0f,
	DW_CFA_expression = 0x10,
	DW_CFA_offset_extended_sf = 0x11,
	DW_CFA_def_cfa_sf = 0x12,
	DW_CFA_def_cfa_offset_sf = 0x13,
	DW_CFA_val_offset = 0x14,
	DW_CFA_val_offset_sf = 0x15,
	DW_CFA_val_expression = 0x16,
	DW_CFA_AARCH64_negate_ra_state = 0x2d,
	DW_CFA_GNU_args_size = 0x2e,

	/* These three have an operand in their low six bits. */
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,
	DW_CFA_operand = 0x3f,
};

struct cie {
	uint64_t code_alignment;
	uint64_t data_alignment;
	uint64_t return_register;
	uint64_t encoding; /* of the addresses in its FDEs */
	bool has_augmentation;
	bool is_signal_frame;
	struct cursor program;
};

struct fde {
	struct cie cie;
	uint64_t start;
	uint64_t size;
	struct cursor program;
};

struct interpreter {
	const struct cie *cie;
	uint64_t address;
	struct frame_row row;
	struct frame_row initial;
	struct frame_row remembered[MOST_REMEMBERED_ROWS];
	size_t remembered_count;
};

static uint64_t read_number(struct cursor *cursor, uint64_t encoding)
{
	static const size_t sizes[DW_EH_PE_size + 1] = { [DW_EH_PE_absptr] = 8,
							 [DW_EH_PE_udata2] = 2,
							 [DW_EH_PE_udata4] = 4,
							 [DW_EH_PE_udata8] = 8 };
	size_t size = sizes[encoding & DW_EH_PE_size];

	if (!size)
		return cursor_leb128(cursor, encoding & DW_EH_PE_signed);
	return encoding & DW_EH_PE_signed ? cursor_signed(cursor, size)
					  : cursor_unsigned(cursor, size);
}

/* `here` is the address of the pointer itself. */
static uint64_t read_pointer(struct cursor *cursor, uint64_t encoding, uint64_t here)
{
	uint64_t number = read_number(cursor, encoding), relation = encoding & DW_EH_PE_relation;

	cursor->has_failed |= relation && relation != DW_EH_PE_pcrel;
	return relation ? here + number : number;
}

/* Returns the record's contents, which follow its length. The last record is empty. */
static struct cursor record_at(const struct eh_frame *frames, uint64_t offset)
{
	struct cursor rest =
		cursor_from((struct cursor){ frames->bytes, frames->size, false }, offset);
	uint64_t length = cursor_unsigned(&rest, 4);

	return cursor_take(&rest, length);
}

static bool read_augmentation(struct cie *cie, const char *letters, struct cursor data)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->encoding = cursor_unsigned(&data, 1);
		else if (*letters == 'P') /* the personality routine, which only exceptions need */
			read_number(&data, cursor_unsigned(&data, 1));
		else if (*letters == 'L')
			cursor_take(&data, 1);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
	}
	return !data.has_failed;
}

static bool read_cie(const struct eh_frame *frames, uint64_t offset, struct cie *cie)
{
	struct cursor record = record_at(frames, offset);

	if (record.left > LONGEST_CIE)
		return false;

	uint64_t id = cursor_unsigned(&record, 4), version = cursor_unsigned(&record, 1);
	const char *letters = cursor_string(&record);

	*cie = (struct cie){ .has_augmentation = *letters == 'z' };
	if (id || (version != 1 && version != 3) || (*letters && !cie->has_augmentation))
		return false;
	cie->code_alignment = cursor_uleb128(&record);
	cie->data_alignment = cursor_sleb128(&record);
	cie->return_register = version == 1 ? cursor_unsigned(&record, 1) : cursor_uleb128(&record);
	if (cie->has_augmentation &&
	    !read_augmentation(cie, letters + 1, cursor_take(&record, cursor_uleb128(&record))))
		return false;
	cie->program = record;
	return !record.has_failed && cie->return_register < DWARF_REGISTERS;
}

/* Returns false for a CIE too. */
static bool read_fde(const struct eh_frame *frames, uint64_t offset, struct fde *fde)
{
	struct cursor record = record_at(frames, offset);
	uint64_t back_to_cie = cursor_unsigned(&record, 4);

	if (!back_to_cie || !read_cie(frames, offset + 4 - back_to_cie, &fde->cie))
		return false;
	fde->start = read_pointer(&record, fde->cie.encoding, frames->address + offset + 8);
	fde->size = read_number(&record, fde->cie.encoding);
	if (fde->cie.has_augmentation)
		cursor_take(&record, cursor_uleb128(&record));
	fde->program = record;
	return !record.has_failed && record.left <= LONGEST_PROGRAM;
}

static int by_start(const void *left, const void *right)
{
	const struct frame_entry *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

void eh_frame_index(struct eh_frame *frames, uint8_t *bytes, size_t size, uint64_t address)
{
	*frames = (struct eh_frame){ .bytes = bytes, .size = size, .address = address };
	for (size_t offset = 0, length;
	     offset < UINT32_MAX && (length = record_at(frames, offset).left);
	     offset += 4 + length) {
		struct fde fde;

		if (read_fde(frames, offset, &fde) && fde.size && fde.size <= UINT32_MAX)
			VECTOR_ADD(frames->entries,
				   (struct frame_entry){ fde.start, (uint32_t)fde.size,
							 (uint32_t)offset });
	}
	sort_items(frames->entries.items, frames->entries.count, sizeof(struct frame_entry),
		   by_start);
}

uint64_t eh_frame_locate(struct cursor header, uint64_t address)
{
	uint64_t version = cursor_unsigned(&header, 1), encoding = cursor_unsigned(&header, 1);

	cursor_take(&header, 2); /* the encodings of its search table */

	uint64_t section = read_pointer(&header, encoding, address + 4);

	return version == 1 && !header.has_failed ? section : 0;
}

const struct frame_entry *eh_frame_entry_before(const struct eh_frame *frames, uint64_t address)
{
	const struct frame_entry *all = frames->entries.items;
	size_t low = 0, high = frames->entries.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &all[low - 1] : NULL;
}

const struct frame_entry *eh_frame_entry_at(const struct eh_frame *frames, uint64_t address)
{
	const struct frame_entry *entry = eh_frame_entry_before(frames, address);

	return entry && address - entry->start < entry->size ? entry : NULL;
}

/* Rules for the vector registers are read and dropped, since no frame is found through them. */
static void set_rule(struct interpreter *state, uint64_t number, struct location location)
{
	if (number < DWARF_REGISTERS)
		state->row.registers[number] = location;
}

static void restore_rule(struct interpreter *state, uint64_t number)
{
	if (number < DWARF_REGISTERS)
		state->row.registers[number] = state->initial.registers[number];
}

static struct location read_offset(const struct interpreter *state, struct cursor *program,
				   enum location_kind kind, bool is_signed)
{
	return (struct location){ .kind = kind,
				  .offset = cursor_leb128(program, is_signed) *
					    state->cie->data_alignment };
}

static struct location read_expression(struct cursor *program, enum location_kind kind)
{
	return (struct location){ .kind = kind,
				  .expression = cursor_take(program, cursor_uleb128(program)) };
}

/* Runs an instruction whose first operand is the register that it gives a new rule. */
static bool change_register(struct interpreter *state, struct cursor *program, uint64_t instruction)
{
	uint64_t number = cursor_uleb128(program);
	struct location location = { 0 };

	switch (instruction) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		location = read_offset(state, program, LOCATION_AT_OFFSET,
				       instruction == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		location = read_offset(state, program, LOCATION_IS_OFFSET,
				       instruction == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_restore_extended:
		restore_rule(state, number);
		return true;
	case DW_CFA_undefined:
		location.kind = LOCATION_UNDEFINED;
		break;
	case DW_CFA_same_value:
		break;
	case DW_CFA_register:
		location.kind = LOCATION_IN_REGISTER;
		location.base = cursor_uleb128(program);
		break;
	case DW_CFA_expression:
		location = read_expression(program, LOCATION_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		location = read_expression(program, LOCATION_IS_EXPRESSION);
		break;
	default:
		return false;
	}
	set_rule(state, number, location);
	return true;
}

static bool run_extended(struct interpreter *state, struct cursor *program, uint64_t instruction)
{
	struct location *cfa = &state->row.cfa;

	switch (instruction) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* signatures are cut off every return address */
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(program);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		state->address +=
			cursor_unsigned(program, (size_t)1 << (instruction - DW_CFA_advance_loc1)) *
			state->cie->code_alignment;
		return true;
	case DW_CFA_remember_state:
		if (state->remembered_count == MOST_REMEMBERED_ROWS)
			return false;
		state->remembered[state->remembered_count++] = state->row;
		return true;
	case DW_CFA_restore_state:
		if (!state->remembered_count)
			return false;
		state->row = state->remembered[--state->remembered_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		cfa->kind = LOCATION_IN_REGISTER;
		cfa->base = cursor_uleb128(program);
		if (instruction == DW_CFA_def_cfa)
			cfa->offset = cursor_uleb128(program);
		else if (instruction == DW_CFA_def_cfa_sf)
			cfa->offset = cursor_sleb128(program) * state->cie->data_alignment;
		return true;
	case DW_CFA_def_cfa_offset:
		cfa->offset = cursor_uleb128(program);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = cursor_sleb128(program) * state->cie->data_alignment;
		return true;
	case DW_CFA_def_cfa_expression:
		/* OpenSSL's assembly returns to the earlier offset by naming only a register. */
		cfa->kind = LOCATION_IS_EXPRESSION;
		cfa->expression = cursor_take(program, cursor_uleb128(program));
		return true;
	default:
		return change_register(state, program, instruction);
	}
}

/* Stops at the first row that begins past the address. */
static bool run_program(struct interpreter *state, struct cursor program, uint64_t address)
{
	while (program.left && state->address <= address) {
		uint64_t instruction = cursor_unsigned(&program, 1);
		uint64_t operand = instruction & DW_CFA_operand;

		if (instruction - operand == DW_CFA_advance_loc)
			state->address += operand * state->cie->code_alignment;
		else if (instruction - operand == DW_CFA_offset)
			set_rule(state, operand,
				 read_offset(state, &program, LOCATION_AT_OFFSET, false));
		else if (instruction - operand == DW_CFA_restore)
			restore_rule(state, operand);
		else if (!run_extended(state, &program, instruction))
			return false;
	}
	return !program.has_failed;
}

bool eh_frame_row_at(const struct eh_frame *frames, uint64_t address, struct frame_row *row)
{
	const struct frame_entry *entry = eh_frame_entry_at(frames, address);
	struct fde fde;

	if (!entry || !read_fde(frames, entry->offset, &fde))
		return false;

	struct interpreter state = { .cie = &fde.cie, .address = fde.start };

	if (!run_program(&state, fde.cie.program, address))
		return false;
	state.initial = state.row;
	if (!run_program(&state, fde.program, address))
		return false;
	*row = state.row;
	row->return_register = fde.cie.return_register;
	row->is_signal_frame = fde.cie.is_signal_frame;
	return row->cfa.kind != LOCATION_UNCHANGED;
}

void eh_frame_free(struct eh_frame *frames)
{
	free(frames->bytes);
	free(frames->entries.items);
	*frames = (struct eh_frame){ 0 };
}
