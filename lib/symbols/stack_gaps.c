#include "symbols/stack_gaps.h"

#include <stdlib.h>
#include <string.h>

/* Every profile has a few stacks with some gaps, from a program's first and last moments. */
#define LEAST_PERCENT 2
#define MOST_NAMED 3
#define STARTUP_FRAMES 3

struct gap_share {
	uint64_t weight;
	char module[];
};

/* They have no figures, so that each is printed once however many intervals it holds for. */
static const struct {
	const char *format; /* may name the modules */
	bool is_common;
} notes[GAP_KINDS] = {
	[GAP_ASTRAY] = { .format = "stacks are cut short in %s, whose code has neither .eh_frame "
				   "nor frame "
				   "pointers there, or switches stacks: callers are missing",
			 .is_common = true },
	[GAP_ASTRAY_IN_JAVA] = { .format = "stacks are cut short in Java's generated code; start "
					   "the JVM "
					   "with "
					   "-XX:+PreserveFramePointer",
				 .is_common = true },
	[GAP_TOO_DEEP] = { .format = "some stacks are too deep to keep whole, and begin with "
				     "[truncated]",
			   .is_common = true },
	[GAP_NO_ROOM] = { .format = "some stacks are cut short or [unknown], because they came "
				    "faster than they "
				    "could be unwound, or were more than --max-rows allows; choose "
				    "a narrower target",
			  .is_common = true },
	[GAP_UNREADABLE] = { .format = "some threads that were already blocked show only their "
				       "innermost "
				       "user "
				       "function: the rest needs Linux 5.18, and the process's "
				       "memory map "
				       "unlocked" },
	[GAP_STRIPPED] = { .format = "some functions of %s have no symbol, and are shown by their "
				     "offset; "
				     "install "
				     "the debug symbols, which belong in /usr/lib/debug/.build-id",
			   .is_common = true },
	[GAP_BROKEN] = { .format = "the symbols of %s cannot be read: not a well-formed ELF file" },
	[GAP_NOT_FOUND] = { .format = "%s could not be opened for symbols and unwinding: deleted "
				      "or out of "
				      "reach "
				      "once the process had gone, or not permitted (that takes "
				      "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)" },
	[GAP_STALLED] = { .format = "the symbols of %s are left out: reading them did not finish "
				    "in time, "
				    "so their filesystem may be stalled" },
	[GAP_NO_PERF_MAP] = { .format = "generated code, shown as %s, is not listed in "
					"/tmp/perf-PID.map; "
					"most runtimes have an option that writes this perf map" },
	[GAP_NO_JAVA_MAP] = { .format = "Java's methods, shown as %s, are not listed in "
					"/tmp/perf-PID.map; "
					"run "
					"`jcmd PID Compiler.perfmap` before the report is due, or "
					"start the "
					"JVM with "
					"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
	[GAP_NO_NODE_MAP] = { .format = "Node's functions, shown as %s, are not listed in "
					"/tmp/perf-PID.map; "
					"start "
					"it as `node --perf-basic-prof "
					"--interpreted-frames-native-stack`" },
	[GAP_PERF_MAP_UNREAD] = { .format = "generated code is shown as %s, because its perf map "
					    "could not "
					    "be read "
					    "whole: it is too large, or was being written anew" },
	[GAP_AMBIGUOUS] = { .format = "some generated code is shown as %s, because its perf map "
				      "gives the "
				      "address "
				      "several names, and which one held at the time is unknown",
			    .is_common = true },
	[GAP_UNKNOWN_PYTHON] = { .format = "%s shows only native frames: Python functions are read "
					   "from "
					   "CPython " PYTHON_VERSIONS
					   ", but not from its free-threaded builds" },
};

static void add_to_gap(struct gap *gap, const char *module, uint64_t weight)
{
	uint64_t key = hash_text(0, module);
	struct gap_share *share = index_get(&gap->by_module, key);

	if (!share) {
		share = xcalloc(1, sizeof(*share) + strlen(module) + 1);
		memcpy(share->module, module, strlen(module));
		index_put(&gap->by_module, key, share);
	}
	share->weight += weight;
	gap->weight += weight;
}

static enum gap_kind why_unnamed(const struct frame *frame)
{
	static const enum gap_kind no_map[] = { [JIT_OTHER] = GAP_NO_PERF_MAP,
						[JIT_JAVA] = GAP_NO_JAVA_MAP,
						[JIT_NODE] = GAP_NO_NODE_MAP };
	const struct module *module = frame->module;

	if (module->step)
		return GAP_STALLED;
	if (module->kind == MODULE_GENERATED)
		return frame->is_ambiguous          ? GAP_AMBIGUOUS
		       : module->jit.was_unreadable ? GAP_PERF_MAP_UNREAD
						    : no_map[module->jit.runtime];
	if (module->kind != MODULE_FILE)
		return GAP_KINDS;
	return !module->has_code             ? GAP_NOT_FOUND
	       : module->symbols.is_broken   ? GAP_BROKEN
	       : module->symbols.is_stripped ? GAP_STRIPPED
					     : GAP_KINDS;
}

static enum gap_kind why_cut(const struct named_stack *stack, const struct module *outermost)
{
	switch (stack->end) {
	case STACK_ASTRAY:
		if (outermost && outermost->kind == MODULE_FILE && !outermost->has_code)
			return GAP_KINDS; /* the note on its names says why */
		return outermost && outermost->jit.runtime == JIT_JAVA ? GAP_ASTRAY_IN_JAVA
								       : GAP_ASTRAY;
	case STACK_TOO_DEEP:
		return GAP_TOO_DEEP;
	case STACK_NO_ROOM:
		return GAP_NO_ROOM;
	case STACK_UNREADABLE:
		return GAP_UNREADABLE;
	default:
		return GAP_KINDS;
	}
}

static bool has_unknown_python(const struct module *module)
{
	struct python_layout layout;

	return module && module->code.python.has_interpreter &&
	       !python_layout_of(&module->code.python, &layout);
}

void gaps_add(struct gaps *gaps, const struct named_stack *stack, uint64_t weight)
{
	size_t user_frames = stack->depth - stack->kernel_frames;
	const struct frame *outermost = &stack->frames[user_frames > 1];
	const char *modules[GAP_KINDS + 1] = { NULL }; /* of the innermost frame with each gap */

	gaps->has_kernel_frames |= stack->kernel_frames > 0;
	gaps->user_weight += user_frames ? weight : 0;
	modules[why_cut(stack, outermost->module)] = outermost->module_name;
	for (size_t i = 0; i < user_frames; i++) {
		const struct frame *frame = &stack->frames[i];
		enum gap_kind kind = frame->lacks_symbol ? why_unnamed(frame) : GAP_KINDS;

		/* Nearly every stack starts in a stripped C library, which harms nobody. */
		if (kind != GAP_STRIPPED || i >= STARTUP_FRAMES || i + 1 == user_frames)
			modules[kind] = frame->module_name;
		if (has_unknown_python(frame->module))
			modules[GAP_UNKNOWN_PYTHON] = frame->module_name;
	}
	for (int kind = 0; kind < GAP_KINDS; kind++)
		if (modules[kind])
			add_to_gap(&gaps->of_kind[kind], modules[kind], weight);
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

void gaps_explain(struct gaps *gaps, const struct call_stacks *stacks, struct report *report)
{
	for (int kind = 0; kind < GAP_KINDS; kind++) {
		struct gap *gap = &gaps->of_kind[kind];
		char *names = name_modules(gap);

		if (gap->weight &&
		    (!notes[kind].is_common ||
		     (double)gap->weight * 100 >= (double)gaps->user_weight * LEAST_PERCENT))
			report_note(report, notes[kind].format, names);
		free(names);
	}
	if (gaps->has_kernel_frames && stacks->kernel.why_none)
		report_note(report,
			    "kernel frames have no symbols, because %s; the totals are right",
			    stacks->kernel.why_none);
	gaps_free(gaps);
}

void gaps_free(struct gaps *gaps)
{
	for (int kind = 0; kind < GAP_KINDS; kind++)
		index_free(&gaps->of_kind[kind].by_module, free);
	*gaps = (struct gaps){ 0 };
}
