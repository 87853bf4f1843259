/*
 * The default layer of fslat: file operations as system calls.
 *
 * A hook follows the descriptor to its file and mount at a call's entry or, for an open, at its
 * exit. Paths are put together in the kernel when they are first needed, so a file or container
 * that has gone by the time of the report keeps its name.
 */
#pragma once

#include "bpf/fslat/record.h"
#include "bpf/track/saved_arguments.h"

const volatile __u32 forms[SYSCALL_SLOTS]; /* each a struct call_form */

static __always_inline struct call_form form_of(struct syscall_id call)
{
	__u64 index = (__u64)call.abi * SYSCALL_NUMBERS + (__u32)call.number;
	union {
		__u32 word;
		struct call_form form;
	} entry = { 0 };

	barrier_var(index);
	if ((__u32)call.number < SYSCALL_NUMBERS && index < SYSCALL_SLOTS)
		entry.word = forms[index];
	return entry.form;
}

static __noinline void place_find(struct place *place, struct task_struct *task, __u32 fd)
{
	place_of_file(place, task_file(task, fd));
}

/* For a call that began before the hooks. Its descriptors may be those of other files by now. */
static __noinline void places_of_early_call(struct place places[2], const struct task_state *state)
{
	place_of_file(&places[0], (struct file *)state->early_files[0]);
	place_of_file(&places[1], (struct file *)state->early_files[1]);
}

/* For a call whose entry was not seen, and so without hurry. */
static __always_inline void places_find_late(struct place places[2], struct task_struct *task,
					     struct pt_regs *regs, __u32 abi, struct call_form form)
{
	place_find(&places[0], task, form.first ? saved_argument(regs, abi, form.first - 1) : -1);
	place_find(&places[1], task, form.second ? saved_argument(regs, abi, form.second - 1) : -1);
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	struct task_struct *task = current_task();
	struct syscall_id call = syscall_id_of(task, (int)ctx[1]);
	struct call_form form = form_of(call);

	if (form.kind == FORM_IGNORED || form.kind == FORM_AIO || window_has_closed() ||
	    !task_is_wanted(task))
		return 0;

	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY); /* its latency: the exit still counts the call */
		return 0;
	}
	ONCE(state->in_call) = 0;
	state->seen = 1;
	state->places[0].mount_id = 0;
	state->places[1].mount_id = 0;
	if (form.kind == FORM_DESCRIPTORS) {
		if (form.first)
			place_find(&state->places[0], task,
				   regs_argument(regs, call.abi, form.first - 1));
		if (form.second)
			place_find(&state->places[1], task,
				   regs_argument(regs, call.abi, form.second - 1));
	}
	state->number = (int)ctx[1];
	state->descriptor = regs_argument(regs, call.abi, 0);
	state->since =
		form.kind == FORM_OPEN || state->places[0].mount_id | state->places[1].mount_id
			? bpf_ktime_get_ns()
			: 0;
	barrier();
	ONCE(state->in_call) = 1;
	return 0;
}

/*
 * A failed open has no mount to choose by, so it goes by where its path begins. The path is read
 * now and not at entry, because the kernel has since faulted it in. Returns false if unwanted.
 */
static __always_inline bool name_failed_open(struct ending *ending, struct task_struct *task,
					     struct pt_regs *regs, __u32 abi, struct call_form form)
{
	if (!mounts_are_chosen() && !needs_path(ending))
		return true;

	__u64 given = form.first ? saved_argument(regs, abi, form.first - 1) : 0;
	struct path_scratch *path = path_copy(PATH_USER_HOOK, (void *)given, IN_USER_MEMORY);

	if (mounts_are_chosen() && path && path->text[0] == '/') {
		if (!path_is_under_wanted_mount(path))
			return false;
	} else if (mounts_are_chosen()) {
		int folder =
			form.second ? (int)saved_argument(regs, abi, form.second - 1) : AT_FDCWD;
		struct file *file = task_file(task, folder);
		struct vfsmount *start = folder == AT_FDCWD ? BPF_CORE_READ(task, fs, pwd.mnt)
							    : BPF_CORE_READ(file, f_path.mnt);

		if (!mount_is_wanted((__u64)mount_of(start)))
			return false;
	}
	if (path && needs_path(ending))
		ending->key.file =
			or_not_saved(path_remember_copy(ending->window.epoch, PATH_USER_HOOK));
	return true;
}

/* The call began before the hooks, was refused by seccomp, or had its entry skipped. */
__noinline int reconstruct_entry(__u64 regs, __u32 abi, int number)
{
	struct task_struct *task = current_task();
	struct call_form form = form_of((struct syscall_id){ number, abi });
	struct task_state *state = task_is_wanted(task) ? task_state_make(task) : NULL;

	if (!state)
		return false;
	state->since = 0;
	if (form.kind == FORM_OPEN)
		form.first = form.second = 0;
	if (!state->seen && state->early_since)
		places_of_early_call(state->places, state);
	else
		places_find_late(state->places, task, (struct pt_regs *)regs, abi, form);
	return true;
}

__noinline int end_failed_open(__u64 regs, __u32 abi, int number)
{
	struct ending *ending = array_at(&endings, PATH_USER_HOOK);

	if (ending && name_failed_open(ending, current_task(), (struct pt_regs *)regs, abi,
				       form_of((struct syscall_id){ number, abi })))
		record_ending(PATH_USER_HOOK);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	long result = (long)ctx[1];
	struct task_struct *task = current_task();
	int number = regs_number(regs, true);
	struct syscall_id call = syscall_id_of(task, number);
	struct call_form form = form_of(call);

	if (form.kind == FORM_IGNORED)
		return 0;

	struct task_state *state = task_state_find(task);
	bool entered = state && state->in_call && state->number == number &&
		       state->descriptor == (__u16)regs_argument(regs, call.abi, 0);

	/* Pipes and sockets leave here. */
	if (entered && !state->since) {
		state->in_call = 0;
		return 0;
	}

	WINDOW(window);
	__u64 now = bpf_ktime_get_ns();

	if (window.epoch == EPOCH_AFTER)
		return 0;
	if (form.kind == FORM_AIO) {
		if (result > 0 && window_is_open(&window) && task_is_wanted(task))
			count_submissions(window.epoch, ASYNC_AIO, result);
		return 0;
	}
	if (__builtin_expect(!entered, 0)) {
		if (!reconstruct_entry(address_of(regs), call.abi, call.number))
			return 0;
		state = task_state_find(task);
	}

	struct ending *ending = array_at(&endings, PATH_USER_HOOK);

	if (!state || !ending)
		return 0;
	ending->window = (struct window){ .epoch = window.epoch, .cpu = window.cpu };
	ending->key = (struct row_key){ .op = form.op };
	ending->latency = state->since ? (now > state->since ? now - state->since : 1) : 0;
	ending->early_age = !state->seen && state->early_since ? now - state->early_since : 0;
	ending->result = result;
	state->in_call = 0;
	forget_start(&state->since);
	state->seen = 1;
	if (window.epoch == EPOCH_BEFORE)
		return 0;
	if (form.kind == FORM_OPEN) {
		if (is_error(result)) {
			end_failed_open(address_of(regs), call.abi, call.number);
			return 0;
		}
		place_find(&state->places[0], task, result);
	}
	if (state->places[0].mount_id) {
		name_place(ending, state, &state->places[0], PATH_USER_HOOK);
		record_ending(PATH_USER_HOOK);
	}
	if (state->places[1].mount_id) {
		ending->key.op = OP_WRITE;
		name_place(ending, state, &state->places[1], PATH_USER_HOOK);
		record_ending(PATH_USER_HOOK);
	}
	return 0;
}

/* A hook, and not io_uring_enter: a ring that the kernel polls needs no system call. */
static __always_inline int count_io_uring(void)
{
	WINDOW(window);

	if (window_is_open(&window) && task_is_wanted(current_task()))
		count_submissions(window.epoch, ASYNC_IO_URING, 1);
	return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_io_uring_req(__u64 *ctx)
{
	return count_io_uring();
}

/* Its name before 6.4. */
SEC("tp_btf/io_uring_submit_sqe")
int on_io_uring_sqe(__u64 *ctx)
{
	return count_io_uring();
}
