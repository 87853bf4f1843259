/* The native frames of one capture: those that the hooks found, and the rest from the copy. */
#pragma once

#include "symbols/address_space.h"

enum stack_end {
	STACK_KERNEL_ONLY,
	STACK_WHOLE,
	STACK_ASTRAY, /* the outermost frame's caller could not be found */
	STACK_TOO_DEEP,
	STACK_NO_ROOM,
	STACK_UNREADABLE,
};

struct walked_frame {
	uint64_t address;
	uint64_t sp;
	struct code_place place;
	struct unwind_rule rule; /* RULE_NONE if the hooks have it, or cannot follow it */
};

struct stack_walk {
	/* Innermost first. The one after the last is the address at which a walk went astray. */
	struct walked_frame frames[MOST_USER_FRAMES + 1];
	size_t depth;
	enum stack_end end;
	bool ends_outside_code;
	bool awaits_file; /* the tables of a file on the way are still being read */
};

void stack_walk(struct stack_walk *walk, const struct address_space *space,
		const struct stack_copy *copy);
