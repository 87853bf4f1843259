#include "symbols/unwind.h"

#include "symbols/dwarf_expression.h"

#define WORD 8

/* gcc describes a frame that it has realigned with DW_OP_breg6, an offset and DW_OP_deref. */
#define DW_OP_BREG_FP (0x70 + DWARF_FP)
#define DW_OP_DEREF 0x06

static struct location in_register(uint64_t base, uint64_t offset)
{
	return (struct location){ .kind = LOCATION_IN_REGISTER, .base = base, .offset = offset };
}

static struct location at_offset(int64_t offset)
{
	return (struct location){ .kind = LOCATION_AT_OFFSET, .offset = (uint64_t)offset };
}

/* Returns false if the value is unknown. */
static bool value_at(const struct location *location, uint64_t cfa,
		     const struct registers *registers, const struct stack_copy *stack,
		     uint64_t *value)
{
	*value = cfa;
	switch (location->kind) {
	case LOCATION_AT_OFFSET:
		return stack_copy_read(stack, cfa + location->offset, WORD, value);
	case LOCATION_IS_OFFSET:
		*value += location->offset;
		return true;
	case LOCATION_IN_REGISTER:
		if (!register_is_known(registers, location->base))
			return false;
		*value = registers->values[location->base] + location->offset;
		return true;
	case LOCATION_AT_EXPRESSION:
		return dwarf_evaluate(location->expression, registers, stack, value) &&
		       stack_copy_read(stack, *value, WORD, value);
	case LOCATION_IS_EXPRESSION:
		return dwarf_evaluate(location->expression, registers, stack, value);
	default:
		return false;
	}
}

static bool find_cfa(const struct frame_row *row, const struct registers *registers,
		     const struct stack_copy *stack, uint64_t *cfa)
{
	const struct location *saved_fp = &row->registers[DWARF_FP];

	if (value_at(&row->cfa, 0, registers, stack, cfa))
		return true;
	/* On arm64 the frame pointer holds the address at which the caller's is saved. */
	*cfa = registers->values[DWARF_FP] - saved_fp->offset;
	return HAS_LINK_REGISTER && saved_fp->kind == LOCATION_AT_OFFSET &&
	       register_is_known(registers, DWARF_FP);
}

static enum step_result follow_row(const struct frame_row *row, const struct stack_copy *stack,
				   struct registers *registers)
{
	const struct registers callee = *registers;
	uint64_t cfa, value;

	if (row->registers[row->return_register].kind == LOCATION_UNDEFINED)
		return STEP_AT_START;
	if (!find_cfa(row, &callee, stack, &cfa))
		return STEP_FAILED;
	register_forget(registers, DWARF_PC);
	register_set(registers, DWARF_SP, cfa);
	for (size_t number = 0; number < DWARF_REGISTERS; number++) {
		if (row->registers[number].kind == LOCATION_UNCHANGED)
			continue;
		if (value_at(&row->registers[number], cfa, &callee, stack, &value))
			register_set(registers, number, value);
		else
			register_forget(registers, number);
	}
	if (!register_is_known(registers, row->return_register))
		return STEP_FAILED;
	value = registers->values[row->return_register] & CODE_ADDRESS_MASK;
	/* The call that the caller made has overwritten its link register. */
	register_forget(registers, row->return_register);
	register_set(registers, DWARF_PC, value);
	return row->is_signal_frame ? STEP_TO_INTERRUPTED : STEP_TO_CALLER;
}

static bool fits_rule(uint64_t offset)
{
	return offset + (UINT64_C(1) << 31) <= UINT32_MAX;
}

/* A rule has an offset of 0 for a register that is unchanged. */
static bool offset_for_rule(const struct location *location, __s32 *offset)
{
	*offset = location->kind == LOCATION_AT_OFFSET ? (__s32)location->offset : 0;
	return location->kind == LOCATION_UNCHANGED || (*offset && fits_rule(location->offset));
}

static struct unwind_rule rule_of_realigned(struct cursor expression)
{
	uint64_t first = cursor_unsigned(&expression, 1), offset = cursor_sleb128(&expression);

	if (HAS_LINK_REGISTER || first != DW_OP_BREG_FP || !fits_rule(offset) ||
	    cursor_unsigned(&expression, 1) != DW_OP_DEREF || expression.left)
		return (struct unwind_rule){ .kind = RULE_NONE };
	return (struct unwind_rule){ RULE_REALIGNED, (__s32)offset, -WORD, 0 };
}

static struct unwind_rule rule_of_row(const struct frame_row *row)
{
	const struct location *cfa = &row->cfa, *pc = &row->registers[row->return_register];
	struct unwind_rule rule = { .cfa_offset = (__s32)cfa->offset };

	if (pc->kind == LOCATION_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_OUTERMOST };
	if (row->is_signal_frame)
		return (struct unwind_rule){ .kind = RULE_SIGNAL };
	if (cfa->kind == LOCATION_IS_EXPRESSION)
		return row->registers[DWARF_FP].kind == LOCATION_AT_EXPRESSION
			       ? rule_of_realigned(cfa->expression)
			       : rule;
	if ((cfa->base == DWARF_SP || cfa->base == DWARF_FP) && fits_rule(cfa->offset) &&
	    row->return_register == DWARF_RETURN && offset_for_rule(pc, &rule.pc_offset) &&
	    offset_for_rule(&row->registers[DWARF_FP], &rule.fp_offset) &&
	    row->registers[DWARF_SP].kind == LOCATION_UNCHANGED &&
	    (rule.pc_offset || HAS_LINK_REGISTER))
		rule.kind = cfa->base == DWARF_SP ? RULE_SP : RULE_FP;
	return rule;
}

enum step_result unwind_frameless(const struct stack_copy *stack, struct registers *registers,
				  struct unwind_rule *rule)
{
	struct frame_row row = { .cfa = in_register(DWARF_SP, HAS_LINK_REGISTER ? 0 : WORD),
				 .return_register = DWARF_RETURN };

	if (!HAS_LINK_REGISTER)
		row.registers[DWARF_RETURN] = at_offset(-WORD);
	*rule = rule_of_row(&row);
	return follow_row(&row, stack, registers);
}

static enum step_result follow_frame_pointer(const struct stack_copy *stack,
					     struct registers *registers)
{
	struct frame_row row = { .cfa = in_register(DWARF_FP, 2 * (uint64_t)WORD),
				 .registers[DWARF_FP] = at_offset(-2 * (int64_t)WORD),
				 .registers[DWARF_RETURN] = at_offset(-WORD),
				 .return_register = DWARF_RETURN };
	enum step_result result = follow_row(&row, stack, registers);

	registers->known &= UINT64_C(1) << DWARF_PC | UINT64_C(1) << DWARF_FP |
			    (HAS_LINK_REGISTER ? 0 : UINT64_C(1) << DWARF_SP);
	return result;
}

static enum step_result follow_signal_frame(const struct stack_copy *stack,
					    struct registers *registers)
{
	struct frame_row row = { .cfa = in_register(DWARF_SP, 0),
				 .registers[DWARF_FP] = at_offset(SIGNAL_FRAME_FP),
				 .registers[DWARF_SP] = at_offset(SIGNAL_FRAME_SP),
				 .return_register = DWARF_PC,
				 .is_signal_frame = true };

	row.registers[DWARF_RETURN] = at_offset(SIGNAL_FRAME_LINK);
	row.registers[DWARF_PC] = at_offset(SIGNAL_FRAME_PC);
	registers->known &= UINT64_C(1) << DWARF_SP;
	return follow_row(&row, stack, registers);
}

static bool is_stub(const struct elf_code *code, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(code->stubs); i++)
		if (range_holds(code->stubs[i], address))
			return true;
	return false;
}

/* On arm64 the table of _start says only from its second instruction that there is no caller. */
static uint64_t address_for_table(const struct elf_code *code, uint64_t address)
{
	if (!HAS_LINK_REGISTER || address != code->entry.start)
		return address;

	const uint64_t second = address + sizeof(uint32_t);
	struct frame_row row;
	bool is_root = eh_frame_row_at(&code->frames, second, &row) &&
		       row.registers[row.return_register].kind == LOCATION_UNDEFINED;

	return is_root ? second : address;
}

enum step_result unwind_step(const struct elf_code *code, uint64_t address,
			     const struct stack_copy *stack, struct registers *registers,
			     struct unwind_rule *rule)
{
	struct frame_row row;

	if (code && range_holds(code->signal_return, address)) {
		*rule = (struct unwind_rule){ .kind = RULE_SIGNAL };
		return follow_signal_frame(stack, registers);
	}
	if (code && eh_frame_row_at(&code->frames, address_for_table(code, address), &row)) {
		*rule = rule_of_row(&row);
		return follow_row(&row, stack, registers);
	}
	if (code && is_stub(code, address))
		return unwind_frameless(stack, registers, rule);
	if (code && (range_holds(code->entry, address) || go_is_root(&code->go, address))) {
		*rule = (struct unwind_rule){ .kind = RULE_OUTERMOST };
		return STEP_AT_START;
	}
	*rule = chain_rule(!code ? RULE_JIT_CHAIN : code->is_go ? RULE_GO_CHAIN : RULE_CHAIN);
	if (rule->kind == RULE_GO_CHAIN && register_is_known(registers, DWARF_FP) &&
	    !registers->values[DWARF_FP])
		return STEP_AT_START;
	return follow_frame_pointer(stack, registers);
}

bool is_signal_return(const struct elf_code *code, uint64_t address)
{
	struct frame_row row;

	return range_holds(code->signal_return, address) ||
	       (eh_frame_row_at(&code->frames, address, &row) && row.is_signal_frame);
}
