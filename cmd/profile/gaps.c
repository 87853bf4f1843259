#include "cmd/profile/gaps.h"

#include <stdlib.h>

/* Every profile has a few such stacks, from a program's first and last moments. */
#define LEAST_PERCENT 5
#define MOST_NAMED 3

struct gap_share {
	const char *module;
	uint64_t weight;
};

static void add_to_gap(struct gap *gap, const char *module, uint64_t weight)
{
	uint64_t key = hash_text(0, module);
	struct gap_share *share = index_get(&gap->by_module, key);

	if (!share) {
		share = xcalloc(1, sizeof(*share));
		share->module = module;
		index_put(&gap->by_module, key, share);
	}
	share->weight += weight;
	gap->weight += weight;
}

static enum gap_kind why_unnamed(const struct module *module)
{
	if (module->step)
		return GAP_STALLED;
	if (module->record.module_kind == MODULE_GENERATED)
		return GAP_NO_PERF_MAP;
	if (module->record.module_kind != MODULE_FILE)
		return GAP_KINDS;
	return !module->was_found        ? GAP_NOT_FOUND
	       : module->elf.is_broken   ? GAP_BROKEN
	       : module->elf.is_stripped ? GAP_STRIPPED
					 : GAP_KINDS;
}

void gaps_add(struct gaps *gaps, const struct named_stack *stack, uint64_t weight)
{
	size_t user_frames = stack->depth - stack->kernel_frames;

	gaps->has_kernel_frames |= stack->kernel_frames > 0;
	gaps->has_leaf_only |= stack->is_leaf_only;
	gaps->user_weight += user_frames ? weight : 0;
	if (stack->is_cut)
		add_to_gap(&gaps->of_kind[GAP_CUT], stack->frames[0].module_name, weight);
	for (size_t i = 0; i < user_frames; i++) {
		const struct frame *frame = &stack->frames[i];
		enum gap_kind kind = frame->lacks_symbol ? why_unnamed(frame->module) : GAP_KINDS;

		/* Nearly every stack has its root in a stripped C library, which harms nobody. */
		if (kind != GAP_KINDS && (kind != GAP_STRIPPED || i || user_frames == 1))
			add_to_gap(&gaps->of_kind[kind], frame->module_name, weight);
	}
}

/* The heaviest few. The caller frees it. */
static char *name_modules(struct gap *gap)
{
	char *names;
	size_t size;
	FILE *out = memory_stream(&names, &size);

	for (int named = 0; named <= MOST_NAMED; named++) {
		struct gap_share *heaviest = NULL;

		for (size_t i = 0; i < gap->by_module.size; i++) {
			struct gap_share *share = gap->by_module.slots[i].value;

			if (share && share->weight > (heaviest ? heaviest->weight : 0))
				heaviest = share;
		}
		if (!heaviest || (named && heaviest->weight < gap->weight / 100 * LEAST_PERCENT))
			break;
		if (named == MOST_NAMED)
			fputs(" and others", out);
		else
			fprintf(out, "%s%s", named ? ", " : "", heaviest->module);
		heaviest->weight = 0;
	}
	memory_stream_close(out);
	return names;
}

void gaps_explain(struct gaps *gaps, const struct stacks *stacks, struct report *report)
{
	/* Without figures, so that each is printed once however many intervals it holds for. */
	static const char *const notes[GAP_KINDS] = {
		[GAP_CUT] = "stacks are cut short in %s, for lack of frame pointers: the innermost "
			    "function is right, but callers are missing; build with "
			    "-fno-omit-frame-pointer",
		[GAP_STRIPPED] = "some functions of %s have no symbol; install the debug symbols, "
				 "which belong in /usr/lib/debug/.build-id",
		[GAP_BROKEN] = "the symbols of %s cannot be read: not a well-formed ELF file",
		[GAP_NOT_FOUND] =
			"%s could not be opened for symbols: deleted or out of reach once "
			"the process had gone, or not permitted (that takes "
			"CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)",
		[GAP_NO_PERF_MAP] =
			"generated code, shown as %s, is not listed in /tmp/perf-PID.map; "
			"see node --perf-basic-prof, python -X perf or jcmd PID "
			"Compiler.perfmap",
		[GAP_STALLED] =
			"the symbols of %s are left out: reading them did not finish in time, "
			"so their filesystem may be stalled",
	};

	for (int kind = 0; kind < GAP_KINDS; kind++) {
		struct gap *gap = &gaps->of_kind[kind];
		bool is_common = kind == GAP_CUT || kind == GAP_STRIPPED;
		char *names = name_modules(gap);

		if (gap->weight &&
		    (!is_common ||
		     (double)gap->weight * 100 >= (double)gaps->user_weight * LEAST_PERCENT))
			report_note(report, notes[kind], names);
		free(names);
		index_free(&gap->by_module, free);
	}
	if (gaps->has_leaf_only)
		report_note(report,
			    "some threads that were blocked before the window show only their "
			    "innermost user function: the rest needs Linux 5.18, a 64-bit "
			    "process, and its memory map unlocked");
	if (gaps->has_kernel_frames && stacks->kernel.why_none)
		report_note(report,
			    "kernel frames have no symbols, because %s; the totals are right",
			    stacks->kernel.why_none);
	*gaps = (struct gaps){ 0 };
}
