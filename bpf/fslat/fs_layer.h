/*
 * The fs layer of fslat: each filesystem's own functions. A hook's context lies on the kernel's
 * stack, at one address for a call's entry and exit, and lower for a call inside it. That pairs
 * them, and shows up a frame whose exit was skipped.
 */
#pragma once

#include "bpf/fslat/fentry.h"
#include "bpf/fslat/record.h"

#define STEADY_WORDS \
	5 /* two arguments at least, the result, a frame pointer and a return address */

_Static_assert(FS_FIRST_USER >= PATH_USERS, "the hooks need scratch space of their own");

static __always_inline __u32 hook_fact(__u64 hook, __u32 shift)
{
	return hook >> shift & 0xf;
}

static __always_inline __u32 hook_number(__u64 hook)
{
	return (__u8)(hook >> HOOK_NUMBER_SHIFT);
}

static __always_inline struct path *path_of_call(__u64 *ctx, __u64 hook)
{
	__u32 holder = hook_fact(hook, HOOK_HOLDER_SHIFT);
	void *argument = (void *)fentry_word(ctx, hook_fact(hook, HOOK_POSITION_SHIFT));

	if (holder == HOLDER_KIOCB)
		argument = BPF_CORE_READ((struct kiocb *)argument, ki_filp);
	return holder == HOLDER_PATH ? argument
				     : argument + bpf_core_field_offset(struct file, f_path);
}

static __always_inline __u32 direct_bytes_of_call(__u64 *ctx, __u64 hook)
{
	if (hook_fact(hook, HOOK_HOLDER_SHIFT) != HOLDER_KIOCB)
		return 0;

	struct kiocb *request = (struct kiocb *)fentry_word(ctx, 0);
	struct iov_iter *buffers = (struct iov_iter *)fentry_word(ctx, 1);

	return BPF_CORE_READ(request, ki_flags) & IOCB_DIRECT ? BPF_CORE_READ(buffers, count) : 0;
}

/* Filesystems differ in whether they are told that a folder is opened, so it never counts. */
static __always_inline bool opens_folder(__u64 *ctx, __u64 hook)
{
	if (hook_fact(hook, HOOK_OP_SHIFT) != OP_OPEN)
		return false;

	struct file *file = (void *)fentry_word(ctx, hook_fact(hook, HOOK_POSITION_SHIFT));

	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFDIR;
}

/* Of the arguments and what the trampoline keeps beside them, which stay put during the call. */
static __always_inline __u64 fingerprint_at(__u64 stack)
{
	__u64 words[STEADY_WORDS], fingerprint = 0;

	bpf_probe_read_kernel(words, sizeof(words), (void *)stack);
#pragma unroll
	for (int i = 0; i < STEADY_WORDS; i++)
		fingerprint = fingerprint * 31 + words[i];
	return fingerprint;
}

/* After a skipped exit, the stack has shrunk past the frame, or another call has written over it.
 */
static __always_inline bool frame_is_live(struct task_struct *task, struct frame *frame)
{
	__u64 stack = ONCE(frame->stack);

	return stack && (task_is_on_cpu(task) || saved_stack_pointer(task) < stack) &&
	       fingerprint_at(stack) == frame->fingerprint;
}

/* Ends the frames that cannot be around a call at this address. Returns how many are left. */
static __always_inline __u64 frames_unwind(struct task_state *state, __u64 stack)
{
	__u64 depth = 0;

#pragma unroll
	for (int i = 0; i < MOST_NESTED; i++)
		if (state->frames[i].stack > stack)
			depth = i + 1;
		else
			ONCE(state->frames[i].stack) = 0;
	return depth;
}

/*
 * A call takes the place of a frame around it that has the same operation and file. Either that
 * function has handed its work on, or its exit was skipped and it only seems to be around this one,
 * because each system call starts at a random place on the stack.
 */
static __always_inline __u64 frames_take_over(struct task_state *state, __u64 depth, __u32 op,
					      __u64 dentry)
{
#pragma unroll
	for (int i = 0; i < MOST_NESTED; i++)
		if (i < (int)depth && state->frames[i].op == op &&
		    state->frames[i].place.dentry == dentry)
			return frames_unwind(state, state->frames[i].stack);
	return depth;
}

/* Global, so that it is verified once. */
__noinline int frame_begin(__u64 stack, __u64 path_address, __u32 magic, __u32 op,
			   __u32 direct_bytes)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	__u64 depth = state ? frames_unwind(state, stack) : 0;
	struct path *path = (struct path *)path_address;
	struct mount *mount = mount_of(BPF_CORE_READ(path, mnt));
	struct place place;

	/* Some functions serve several filesystems, and an overlay calls those of its layers. */
	if (mount_magic(mount) != magic || !task_is_wanted(task) ||
	    !place_set(&place, mount, BPF_CORE_READ(path, dentry)))
		return 0;
	state = task_state_make(task);
	if (state)
		depth = frames_take_over(state, depth, op, place.dentry);
	barrier_var(depth); /* so that the verifier sees the bound on the index itself */
	if (!state || depth >= MOST_NESTED) {
		lose(LOST_NO_MEMORY);
		return 0;
	}

	struct frame *frame = &state->frames[depth];

	state->seen = 1;
	frame->fingerprint = fingerprint_at(stack);
	frame->place = place;
	frame->op = op;
	frame->direct_bytes = direct_bytes;
	frame->number = regs_number(task_regs(task), false);
	frame->since = bpf_ktime_get_ns();
	barrier();
	ONCE(frame->stack) = stack;
	return 0;
}

SEC(FENTRY_SECTION)
int on_fs_entry(__u64 *ctx)
{
	__u64 hook = fentry_constant();

	if (!window_has_closed() && !opens_folder(ctx, hook))
		frame_begin(address_of(ctx), (__u64)path_of_call(ctx, hook),
			    hook >> HOOK_MAGIC_SHIFT, hook_fact(hook, HOOK_OP_SHIFT),
			    direct_bytes_of_call(ctx, hook));
	return 0;
}

/* Ends the frame at this address, and returns it if there was one. */
static __always_inline struct frame *frame_end(struct task_state *state, __u64 stack)
{
	struct frame *frame = NULL;

#pragma unroll
	for (int i = 0; i < MOST_NESTED; i++)
		if (state->frames[i].stack == stack)
			frame = &state->frames[i];
	frames_unwind(state, stack);
	return frame;
}

SEC(FEXIT_SECTION)
int on_fs_exit(__u64 *ctx)
{
	__u64 hook = fentry_constant();
	__u32 op = hook_fact(hook, HOOK_OP_SHIFT);
	long result = (long)fentry_word(ctx, hook_fact(hook, HOOK_ARGUMENTS_SHIFT));
	struct task_state *state = task_state_find(current_task());

	if (!state)
		return 0;

	/* The copies can preempt each other, so each has its own flag and scratch space. */
	struct window window __attribute__((cleanup(window_leave))) =
		window_enter(MAX_HOOKS - 1 - hook_number(hook));
	__u32 user = FS_FIRST_USER + hook_number(hook);

	if (window.epoch == EPOCH_AFTER)
		return 0;

	__u64 now = bpf_ktime_get_ns();
	struct frame *frame = frame_end(state, address_of(ctx));
	struct ending *ending = array_at(&endings, user);

	if (!frame || !ending)
		return 0;

	__u64 since = frame->since;

	forget_start(&frame->since);
	if (window.epoch == EPOCH_BEFORE)
		return 0;
	if (op > OP_WRITE) {
		result = (int)result;
	} else if (result == -EAGAIN) {
		return 0; /* a try that must not block: io_uring repeats it, and that counts */
	} else if (result == -EIOCBQUEUED) {
		/* A buffered read is called again for its bytes, once they are in the cache. */
		result = frame->direct_bytes;
		op += OP_READ_SUBMIT - OP_READ;
		count_submissions(window.epoch, ASYNC_QUEUED, 1);
	}
	*ending = (struct ending){
		.window = { .epoch = window.epoch, .cpu = window.cpu },
		.key.op = op,
		.latency = now > since ? now - since : 1,
		.result = result,
	};
	name_place(ending, state, &frame->place, user);
	record_ending(user);
	return 0;
}
