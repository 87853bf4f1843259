/* The state of one capture, which the steps of bpf/track/call_stack.h work on. */
#pragma once

#include "bpf/track/path.h"
#include "bpf/track/stack_records.h"

struct python_walk {
	struct python_runtime runtime;
	__u64 interpreter;
	__u64 thread; /* a PyThreadState */
	__u64 cframe;
	__u64 frame; /* 0 until the thread has been found */
	struct python_function_record function;
};

struct stack_scratch {
	__u64 task;            /* its address */
	__u64 hash;            /* of the frames so far */
	__u64 word;            /* the last that was read */
	__u64 address;         /* of the next native frame */
	__u64 first_registers; /* the address of the struct pt_regs */
	__u64 copy_at;
	__u64 copy_end;
	__u64 chain; /* the frame pointer that is followed after the copy; 0 for none */
	__u32 words; /* of the record */
	__u32 most_frames;
	struct python_walk python;
	struct stack_record record;
	__u64 spare_word; /* lets the verifier see that a pair of words always fits */
};

/* By enum path_user: only the task iterator can be interrupted by a hook. */
PERCPU_ARRAY(stack_scratch, struct stack_scratch, PATH_USERS);

static __always_inline struct stack_scratch *stack_scratch_of(__u32 user)
{
	return array_at(&stack_scratch, user);
}

/* Each step is compiled twice: for the current task, and for one that an iterator visits. */
struct capture {
	struct stack_scratch *scratch;
	struct task_struct *other; /* not read for the current task */
	bool is_other;
};

/* Returns whether it could be read. */
static __always_inline bool user_read(struct capture capture, void *to, __u32 size, __u64 address)
{
	if (capture.is_other)
		return !bpf_copy_from_user_task(to, size, (void *)address, capture.other, 0);
	return !bpf_probe_read_user(to, size, (void *)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(struct capture capture, __u64 address)
{
	user_read(capture, &capture.scratch->word, sizeof(__u64), address);
	return capture.scratch->word;
}

/* Adds a struct native_frame or a struct python_frame. Only its first word tells stacks apart. */
static __always_inline void stack_add_frame(struct stack_scratch *scratch, __u64 first,
					    __u64 second)
{
	__u64 *words = &scratch->record.words[bounded(scratch->words, STACK_WORDS)];

	words[0] = first;
	words[1] = second;
	scratch->words += 2;
	scratch->hash = mix(scratch->hash, first);
}
