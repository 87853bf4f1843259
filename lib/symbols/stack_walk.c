#include "symbols/stack_walk.h"

#include "symbols/unwind.h"

struct walker {
	struct stack_walk *walk;
	const struct address_space *space;
	const struct stack_copy *copy;
	struct registers registers;
};

/* Of those that the hooks found. */
static size_t frames_to_keep(const struct stack_record *record)
{
	return record->flags & STACK_STARTS_OVER ? 1 : record->user_depth;
}

static struct registers registers_of(const struct stack_record *record)
{
#if defined(__x86_64__)
	/* The positions in struct pt_regs of rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15,
	 * rip. */
	static const uint8_t saved[DWARF_REGISTERS] = { 10, 12, 11, 5, 13, 14, 4, 19, 9,
							8,  7,  6,  3, 2,  1,  0, 16 };
#define POSITION_OF(number) saved[number]
#else
#define POSITION_OF(number) (number)
#endif
	struct registers registers = { 0 };

	for (size_t number = 0; number < DWARF_REGISTERS; number++)
		if (frames_to_keep(record) == 1 || number == DWARF_PC || number == DWARF_SP ||
		    number == DWARF_FP || (number == DWARF_RETURN && record->registers[SAVED_LINK]))
			register_set(&registers, number, record->registers[POSITION_OF(number)]);
	if (record->flags & STACK_SP_IS_GUESS)
		register_forget(&registers, DWARF_SP);
	return registers;
}

/* Returns false, with the walk's end set, if the stack ends before this frame. */
static bool add_frame(struct walker *walker, uint64_t address, uint64_t sp)
{
	struct stack_walk *walk = walker->walk;
	struct walked_frame *frame = &walk->frames[walk->depth];
	bool is_python = walker->space->record->flags & STACK_IS_PYTHON;

	*frame = (struct walked_frame){ .address = address, .sp = sp };
	walk->end = STACK_ASTRAY;
	walk->ends_outside_code = !address_space_find(walker->space, address, &frame->place);
	if (walk->ends_outside_code)
		return false;
	if (walk->depth == (is_python ? MOST_USER_FRAMES : USER_FRAMES)) {
		walk->end = STACK_TOO_DEEP;
		return false;
	}
	walk->awaits_file |= frame->place.module && frame->place.module->step == STEP_READ_CODE;
	walk->depth++;
	return true;
}

static enum step_result step(struct walker *walker, bool is_frameless)
{
	static const struct elf_code unread;
	struct walked_frame *frame = &walker->walk->frames[walker->walk->depth - 1];
	const struct code_place *place = &frame->place;
	bool is_generated = place->module && place->module->kind == MODULE_GENERATED;

	/* A Go function that has no frame and still makes calls is one that switches stacks. */
	if (is_frameless || (walker->walk->depth == 1 && place->code &&
			     go_is_frameless(&place->code->go, place->address) &&
			     !go_is_root(&place->code->go, place->address)))
		return unwind_frameless(walker->copy, &walker->registers, &frame->rule);
	return unwind_step(place->code    ? place->code
			   : is_generated ? NULL
					  : &unread,
			   place->address, walker->copy, &walker->registers, &frame->rule);
}

/* Goes on from the last frame that the hooks found. */
static void unwind_copy(struct walker *walker, bool starts_frameless)
{
	struct stack_walk *walk = walker->walk;
	const struct registers *registers = &walker->registers;

	walker->registers = registers_of(walker->space->record);
	walk->ends_outside_code = false;
	for (bool is_frameless = starts_frameless;; is_frameless = false) {
		uint64_t fp = registers->values[DWARF_FP];
		enum step_result result = step(walker, is_frameless);

		if (result == STEP_AT_START || result == STEP_FAILED) {
			walk->end = result == STEP_AT_START ? STACK_WHOLE : STACK_ASTRAY;
			return;
		}
		/* A call can be the last instruction of its function. */
		if (!add_frame(walker, registers->values[DWARF_PC] - (result == STEP_TO_CALLER),
			       register_is_known(registers, DWARF_SP) ? registers->values[DWARF_SP]
								      : fp))
			return;
	}
}

/*
 * Assembly without a table often has no frame pointer either, and leaves the stack alone. That
 * guess is kept only if it leads to the thread's start.
 */
static void unwind_rest(struct walker *walker)
{
	struct stack_walk *walk = walker->walk;
	size_t known = walk->depth;

	unwind_copy(walker, false);
	if (walk->end != STACK_ASTRAY || known != 1 || !is_chain_rule(walk->frames[0].rule))
		return;
	walk->depth = known;
	unwind_copy(walker, true);
	if (walk->end == STACK_WHOLE)
		return;
	walk->depth = known;
	unwind_copy(walker, false);
}

void stack_walk(struct stack_walk *walk, const struct address_space *space,
		const struct stack_copy *copy)
{
	const struct stack_record *record = space->record;
	const struct native_frame *found = (const void *)(record->words + record->kernel_depth);
	struct walker walker = { .walk = walk, .space = space, .copy = copy };
	/* The rules that the hooks followed may then have been another file's. */
	size_t trusted = address_space_is_stale(space) ? 1 : record->user_depth;

	walk->depth = 0;
	walk->end = STACK_KERNEL_ONLY;
	walk->ends_outside_code = walk->awaits_file = false;
	for (size_t i = 0; i < frames_to_keep(record); i++)
		if (i == trusted || !add_frame(&walker, found[i].address, found[i].sp))
			return;
	if (record->end == WALK_WHOLE)
		walk->end = STACK_WHOLE;
	else if (record->end == WALK_TOO_DEEP)
		walk->end = STACK_TOO_DEEP;
	else if (record->end == WALK_UNREADABLE)
		walk->end = STACK_UNREADABLE;
	else if (record->end == WALK_NEEDS_COPY)
		unwind_rest(&walker);
	if (walk->end == STACK_ASTRAY && record->flags & STACK_COPY_CUT)
		walk->end = STACK_NO_ROOM;
}
