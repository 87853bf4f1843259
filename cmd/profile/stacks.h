/* The user-space half of bpf/track/call_stack.h: keeps the stacks that it sends, and names their
 * frames.
 */
#pragma once

#include "loader/loader.h"
#include "symbols/kernel_symbols.h"
#include "symbols/modules.h"

struct frame {
	const char *function;
	const char *module_name;
	struct module *module; /* NULL in the kernel, and for a frame that stands for a gap */
	bool lacks_symbol;
};

/* Its names last until the next stacks_collect(). */
struct named_stack {
	struct frame frames[STACK_FRAMES + USER_FRAMES + 2]; /* root first; never none */
	size_t depth;
	size_t kernel_frames; /* at its end */
	bool is_cut;          /* for want of frame pointers */
	bool is_leaf_only;
};

/* All zero is closed. */
struct stacks {
	struct ring_buffer *ring;
	const struct bpf_map *announced;
	size_t budget;
	struct index by_id;
	struct modules modules;
	struct kernel_symbols kernel;
	bool has_checked_kernel; /* in this report */
	bool ends_in_scheduler;  /* they are captured at a switch, whose frames say nothing */
};

int stacks_open(struct stacks *stacks, const struct bpf_map *records,
		const struct bpf_map *announced, struct error *error);

/* Takes what was sent. The sooner it runs, the more files of short-lived processes it can reach. */
void stacks_collect(struct stacks *stacks, bool is_for_report);
void stacks_name(struct stacks *stacks, uint64_t id, struct named_stack *named);

/* "root;caller;leaf". The caller frees it. */
char *named_stack_text(const struct named_stack *named);

/* After a report: forgets all that the next one cannot need. */
int stacks_retire(struct stacks *stacks, struct loader *loader, struct error *error);
void stacks_close(struct stacks *stacks);
