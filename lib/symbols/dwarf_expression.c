#include "symbols/dwarf_expression.h"

#define STACK_ENTRIES 16
#define LONGEST_EXPRESSION 256

/* From section 7.7.1 of DWARF 5. */
enum operation {
	DW_OP_deref = 0x06,
	DW_OP_const1u = 0x08,
	DW_OP_const8s = 0x0f,
	DW_OP_constu = 0x10,
	DW_OP_consts = 0x11,
	DW_OP_dup = 0x12,
	DW_OP_drop = 0x13,
	DW_OP_and = 0x1a,
	DW_OP_minus = 0x1c,
	DW_OP_mul = 0x1e,
	DW_OP_or = 0x21,
	DW_OP_plus = 0x22,
	DW_OP_plus_uconst = 0x23,
	DW_OP_shl = 0x24,
	DW_OP_shr = 0x25,
	DW_OP_ge = 0x2a,
	DW_OP_lt = 0x2d,
	DW_OP_lit0 = 0x30,
	DW_OP_lit31 = 0x4f,
	DW_OP_breg0 = 0x70,
	DW_OP_breg31 = 0x8f,
};

struct machine {
	struct cursor code;
	const struct registers *registers;
	const struct stack_copy *memory;
	uint64_t stack[STACK_ENTRIES];
	size_t depth;
};

static bool push(struct machine *machine, uint64_t value)
{
	if (machine->depth == STACK_ENTRIES)
		return false;
	machine->stack[machine->depth++] = value;
	return true;
}

static bool combine(uint64_t operation, uint64_t *left, uint64_t right)
{
	switch (operation) {
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_shr:
		*left = right < 64 ? *left >> right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	case DW_OP_lt:
		*left = (int64_t)*left < (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* Runs an operation that takes its operands from the stack. */
static bool run_on_stack(struct machine *machine, uint64_t operation)
{
	if (!machine->depth)
		return false;

	uint64_t *top = &machine->stack[machine->depth - 1];

	switch (operation) {
	case DW_OP_deref:
		return stack_copy_read(machine->memory, *top, sizeof(*top), top);
	case DW_OP_dup:
		return push(machine, *top);
	case DW_OP_drop:
		machine->depth--;
		return true;
	case DW_OP_plus_uconst:
		*top += cursor_uleb128(&machine->code);
		return true;
	default:
		return --machine->depth && combine(operation, top - 1, *top);
	}
}

static bool run_operation(struct machine *machine)
{
	struct cursor *code = &machine->code;
	uint64_t operation = cursor_unsigned(code, 1);

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		return push(machine, operation - DW_OP_lit0);
	if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
		uint64_t number = operation - DW_OP_breg0;

		return register_is_known(machine->registers, number) &&
		       push(machine, machine->registers->values[number] + cursor_sleb128(code));
	}
	if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		size_t size = (size_t)1 << (operation - DW_OP_const1u) / 2;

		return push(machine, operation & 1 ? cursor_signed(code, size)
						   : cursor_unsigned(code, size));
	}
	if (operation == DW_OP_constu || operation == DW_OP_consts)
		return push(machine, cursor_leb128(code, operation == DW_OP_consts));
	return run_on_stack(machine, operation);
}

bool dwarf_evaluate(struct cursor expression, const struct registers *registers,
		    const struct stack_copy *stack, uint64_t *value)
{
	struct machine machine = { expression, registers, stack, { *value }, 1 };

	if (expression.left > LONGEST_EXPRESSION)
		return false;
	while (machine.code.left)
		if (!run_operation(&machine))
			return false;
	if (machine.code.has_failed || !machine.depth)
		return false;
	*value = machine.stack[machine.depth - 1];
	return true;
}
