/*
 * The steps that read the frames of CPython, which are on the heap and change as soon as the thread
 * runs on. They search the interpreters for the thread's state, and then follow its frames.
 *
 * One call of the evaluation loop runs several Python frames, and keeps something on the native
 * stack: a CFrame up to 3.11, and an entry frame from 3.12. Its address is sent with them, and
 * tells user space where among the native frames they belong.
 */
#pragma once

#include "bpf/track/stack_scratch.h"

/* The threads that are passed over count too. */
#define MOST_PYTHON_STEPS 2048

/* These are equal in every version. */
#define OBJECT_TYPE 8
#define THREAD_NEXT 8
#define STRING_LENGTH 16
#define STRING_HASH 24
#define STRING_STATE 32
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
#define FIRST_ENTRY_OWNER 3

/* pthread_self() is the thread pointer on x86, and less than this below it on arm64. */
#define LARGEST_THREAD_DESCRIPTOR 4096

/* By program_id. Only user space writes it. */
CACHE_MAP(python_runtimes, struct python_runtime);

static __always_inline int python_find_thread(struct capture capture)
{
	struct python_walk *walk = &capture.scratch->python;
	const struct python_layout *layout = &walk->runtime.layout;
	__u64 thread = walk->thread;

	if (!thread) {
		walk->interpreter = user_word(
			capture, walk->interpreter
					 ? walk->interpreter + layout->interpreter_next
					 : walk->runtime.state + layout->runtime_interpreters);
		if (!walk->interpreter)
			return 0;
		walk->thread = user_word(capture, walk->interpreter + layout->interpreter_threads);
		return 1;
	}
	walk->thread = user_word(capture, thread + THREAD_NEXT);
	if (thread_pointer_of((void *)capture.scratch->task, false) -
		    user_word(capture, thread + layout->thread_id) >=
	    LARGEST_THREAD_DESCRIPTOR)
		return 1;
	/* A thread can have a state in several interpreters. The search goes on if this is idle. */
	walk->cframe = user_word(capture, thread + layout->thread_cframe);
	walk->frame =
		user_word(capture, layout->thread_frame ? thread + layout->thread_frame
							: walk->cframe + layout->cframe_frame);
	return 1;
}

static __always_inline bool python_read_text(struct capture capture, struct python_text *text,
					     __u64 string, bool keeps_end)
{
	const struct python_layout *layout = &capture.scratch->python.runtime.layout;
	__u64 state = user_word(capture, string + STRING_STATE);
	__u64 start =
		string + (state & STRING_IS_ASCII ? layout->ascii_text : layout->unicode_text);

	text->character_size = state >> 2 & 7;

	__u64 whole = user_word(capture, string + STRING_LENGTH) * text->character_size;
	__u64 size = whole < PYTHON_TEXT_BYTES - 4 ? whole : PYTHON_TEXT_BYTES - 4;

	text->size = state & STRING_IS_COMPACT ? size : 0;
	return user_read(capture, text->bytes, bounded(text->size, PYTHON_TEXT_BYTES),
			 start + (keeps_end ? whole - size : 0));
}

/* Returns the function's id, or 0 if it is no code object. Addresses are reused, so text counts. */
static __always_inline __u64 python_function_of(struct capture capture, __u64 code)
{
	struct python_walk *walk = &capture.scratch->python;
	const struct python_layout *layout = &walk->runtime.layout;
	struct python_function_record *record = &walk->function;

	if (user_word(capture, code + OBJECT_TYPE) != walk->runtime.code_type)
		return 0;

	__u64 name = user_word(capture, code + layout->code_name);
	__u64 file = user_word(capture, code + layout->code_file);

	record->id = mix(mix(capture.scratch->record.process.id + code, name), file);
	record->id = mix(record->id, (__u32)user_word(capture, code + layout->code_line));
	record->id = mix(record->id, user_word(capture, name + STRING_HASH));
	record->id = mix(record->id, user_word(capture, name + layout->ascii_text)) | 1;
	record->kind = RECORD_PYTHON_FUNCTION;
	if (!was_announced(generation_key(record->id)) &&
	    python_read_text(capture, &record->name, name, false) &&
	    python_read_text(capture, &record->file, file, true))
		announce(generation_key(record->id), record, sizeof(*record));
	return record->id;
}

static __always_inline int python_add_frame(struct capture capture)
{
	struct stack_scratch *scratch = capture.scratch;
	struct python_walk *walk = &scratch->python;
	const struct python_layout *layout = &walk->runtime.layout;
	__u8 mark = user_word(capture, walk->frame + layout->frame_entry_mark);
	__u64 function = 0, entry = 0;
	bool is_full = scratch->record.python_depth >= PYTHON_FRAMES;

	if (layout->minor_version >= 12 && mark >= FIRST_ENTRY_OWNER)
		entry = walk->frame;
	else if (!is_full)
		function = python_function_of(capture,
					      user_word(capture, walk->frame + layout->frame_code));
	if (layout->minor_version == 10 || (layout->minor_version == 11 && mark)) {
		entry = walk->cframe;
		walk->cframe = user_word(capture, entry + layout->cframe_previous);
	}
	/* Past the limit it looks only for the entry that places the last frames. */
	if (!is_full || entry) {
		stack_add_frame(scratch, function, entry);
		scratch->record.python_depth++;
	}
	if (is_full)
		scratch->record.flags |= STACK_PYTHON_CUT;
	walk->frame = user_word(capture, walk->frame + layout->frame_previous);
	return walk->frame && !(is_full && entry);
}

/* Returns 0 after the last. */
static __always_inline int python_step(struct capture capture)
{
	if (capture.scratch->python.frame)
		return python_add_frame(capture);
	return python_find_thread(capture);
}
