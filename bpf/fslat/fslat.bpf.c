#include "bpf/fslat/abi.h"

#include "bpf/core/probe.h"
#include "bpf/fslat/fs_layer.h"
#include "bpf/fslat/syscall_layer.h"
#include "bpf/track/held_file.h"

/* The hooks are in those two files. This one finds the operations in flight. */

const volatile __u32 timed_magics[MOST_FILESYSTEMS]; /* of the fs layer's filesystems */

/* The kernel's copy of the path that an open is looking up, and how far the lookup has got. */
__noinline __u64 pending_open_file(__u64 lookup_address)
{
	struct nameidata *lookup = (struct nameidata *)lookup_address;

	if (!path_copy(PATH_USER_SCAN, BPF_CORE_READ(lookup, name, name), IN_KERNEL_MEMORY))
		return 0;
	return or_not_saved(path_remember_copy(gate.scan_epoch, PATH_USER_SCAN));
}

static __always_inline bool key_of_pending_open(struct row_key *key, struct task_struct *task)
{
	struct nameidata *lookup = BPF_CORE_READ(task, nameidata);

	if (!mount_is_wanted((__u64)mount_of(BPF_CORE_READ(lookup, path.mnt))))
		return false;
	key->file = pending_open_file((__u64)lookup);
	return true;
}

/* Global, so that it is verified once. */
__noinline int mount_is_timed(__u64 mount_address)
{
	__u32 magic = mount_magic((struct mount *)mount_address);

	for (int i = 0; i < MOST_FILESYSTEMS && timed_magics[i]; i++)
		if (timed_magics[i] == magic)
			return true;
	return false;
}

static __noinline __u16 first_argument(struct task_struct *task, struct pt_regs *regs, int number)
{
	return saved_argument(regs, syscall_id_of(task, number).abi, 0);
}

static __noinline void find_early_files(struct task_state *state, struct task_struct *task,
					int number)
{
	struct syscall_id call = syscall_id_of(task, number);
	struct call_form form = form_of(call);

	state->early_files[0] = state->early_files[1] = 0;
	if (form.kind == FORM_DESCRIPTORS && form.first)
		state->early_files[0] =
			held_file(task, saved_argument(task_regs(task), call.abi, form.first - 1));
	if (form.kind == FORM_DESCRIPTORS && form.second)
		state->early_files[1] =
			held_file(task, saved_argument(task_regs(task), call.abi, form.second - 1));
}

static __always_inline void scan_opening(struct task_struct *task, struct pt_regs *regs, int number)
{
	if (!task_is_in_call(task, regs))
		return;

	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return;
	}
	find_early_files(state, task, number);
	barrier();
	state->early_since = gate.scan_time; /* the hooks saw any call begun since */
	if (layer == LAYER_FS) {
		state->number = number;
		state->descriptor = first_argument(task, regs, number);
	}
}

/* fexit misses a function that was running before it, so that goes by its system call. */
static __always_inline bool sleeps_in_early_call(struct task_struct *task, struct pt_regs *regs,
						 int number, const struct task_state *state)
{
	return state->number == number && task_run_state(task) != TASK_RUNNING &&
	       state->descriptor == first_argument(task, regs, number);
}

static __always_inline void find_pending_call(struct task_struct *task, struct pt_regs *regs,
					      int number, struct task_state *state)
{
	struct syscall_id call = syscall_id_of(task, number);
	struct call_form form = form_of(call);
	/* A sleeper in another call had this one's exit skipped, and is not hung in it. */
	bool entered = ONCE(state->in_call) && state->number == number &&
		       state->descriptor == first_argument(task, regs, number);
	__u64 since = entered ? ONCE(state->since) : state->seen ? 0 : state->early_since;

	if (form.kind == FORM_IGNORED || form.kind == FORM_AIO || !since || since >= gate.scan_time)
		return;
	pending.entered = entered;
	pending.keys[0] = (struct row_key){ .op = form.op };
	pending.keys[1] = (struct row_key){ .op = OP_WRITE };
	if (form.kind == FORM_OPEN) {
		pending.since[0] = key_of_pending_open(&pending.keys[0], task) ? since : 0;
		return;
	}
	/* The fs layer does not see that a read of a pipe has ended, and let go of its file. */
	if (layer == LAYER_FS)
		find_early_files(state, task, number);
	if (entered)
		__builtin_memcpy(pending.places, state->places, sizeof(pending.places));
	else
		places_of_early_call(pending.places, state);
	if (layer == LAYER_FS && !mount_is_timed(pending.places[0].mount))
		return;
	pending.since[0] = key_of_pending(&pending.keys[0], &pending.places[0]) ? since : 0;
	pending.since[1] = key_of_pending(&pending.keys[1], &pending.places[1]) ? since : 0;
}

static __always_inline void find_pending_frames(struct task_struct *task, int number,
						struct task_state *state)
{
	pending.entered = true;
#pragma unroll
	for (int i = 0; i < MOST_NESTED; i++) {
		struct frame *frame = &state->frames[i];
		__u64 since = frame_is_live(task, frame) ? ONCE(frame->since) : 0;

		if (!since || since >= gate.scan_time || frame->number != (__s16)number)
			continue;
		pending.keys[i] = (struct row_key){ .op = frame->op };
		pending.since[i] = key_of_pending(&pending.keys[i], &frame->place) ? since : 0;
	}
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;

	struct pt_regs *regs = task_regs(task);
	int number = regs_number(regs, false);

	if (gate.scan_kind == SCAN_OPENING) {
		__u8 kind = form_of(syscall_id_of(task, number)).kind;

		path_learn_root(task);
		if (kind != FORM_IGNORED && kind != FORM_AIO && task_is_wanted(task))
			scan_opening(task, regs, number);
		return 0;
	}

	struct task_state *state = task_state_find(task);

	if (!state || !task_is_wanted(task))
		return 0;
	__builtin_memset(pending.since, 0, sizeof(pending.since));
	if (layer == LAYER_FS && state->seen)
		find_pending_frames(task, number, state);
	else if (layer == LAYER_SYSCALL || sleeps_in_early_call(task, regs, number, state))
		find_pending_call(task, regs, number, state);
	barrier();
	report_pending(ctx, task);
	return 0;
}
