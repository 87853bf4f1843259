/*
 * The user-space half of bpf/track/call_stack.h: finishes unwinding the stacks that it sends, and
 * keeps them until a report names them with stack_names.h.
 */
#pragma once

#include <bpf/libbpf.h>

#include "symbols/hook_caches.h"
#include "symbols/kernel_symbols.h"
#include "symbols/python_frames.h"

struct kept_stack {
	uint64_t id;
	uint32_t epoch; /* the latest in which it was sent */
	bool was_used;
	uint8_t end; /* an enum stack_end */
	uint16_t kernel_depth;
	uint16_t user_depth;
	uint64_t words[]; /* the kernel's addresses, and then a struct stack_frame for each other */
};

/* All zero is closed. */
struct call_stacks {
	/* The caller sets these before call_stacks_open(). */
	bool ends_in_scheduler; /* they are captured at a switch, whose frames say nothing */
	size_t most_samples;    /* different stacks in one report */
	/* Gets each call_stack_sample(), with NO_STACK if its stack could not be kept. */
	void (*count_sample)(void *context, uint32_t epoch, uint64_t tag, uint64_t stack);
	void *context;

	struct ring_buffer *ring;
	size_t ring_bytes;
	volatile struct stack_settings *settings;
	uint64_t wall_offset; /* from the clock of the hooks */
	size_t unread_bytes;  /* that this collection may still take */
	size_t copies;        /* of stacks, in the last collection */

	struct index chunks;      /* of struct stack_copy, by source */
	struct index mappings[2]; /* of this generation and the last */
	size_t generation_bytes;
	VECTOR(struct waiting_stack *) waiting; /* for the tables of a slow file */
	size_t waiting_bytes;
	struct stack_walk *walk;

	struct index by_id;
	size_t kept_bytes;
	struct hook_caches caches;
	struct modules modules;
	struct python_functions python;
	struct kernel_symbols kernel;
	bool has_checked_kernel; /* in this report */
};

/* Sizes the maps, before the object is loaded. With a ring of 0 bytes they are as small as can be.
 */
void call_stacks_configure(struct bpf_object *object, uint32_t ring_bytes);

/* In its place, if no program that captures stacks is loaded: their maps are then never made. */
void call_stacks_leave_out(struct bpf_object *object);
int call_stacks_open(struct call_stacks *stacks, struct bpf_object *object, struct error *error);

/*
 * Takes what was sent. The sooner it runs, the sooner the hooks learn their rules, and the more
 * files of short-lived processes it can reach. `now` is by the clock of the hooks.
 */
void call_stacks_collect(struct call_stacks *stacks, uint64_t now, bool is_for_report);

/* After the report of an epoch: forgets all that the next one cannot need. */
void call_stacks_retire(struct call_stacks *stacks, uint32_t epoch);
void call_stacks_close(struct call_stacks *stacks);
