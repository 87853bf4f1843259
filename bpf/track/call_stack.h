/*
 * A thread's kernel and user stack together. It is captured into scratch space, and saving it
 * gives an id and, the first time in an epoch, sends the frames to user space. User addresses are
 * turned into places in files there and then, so nothing depends on the process living on.
 */
#pragma once

#include "bpf/track/module.h"
#include "bpf/kernel/syscall_regs.h"

struct stack_scratch {
	__u64 task; /* its address */

	/* The mapping of the frame before, which is most often that of the next too. */
	__u64 start;
	__u64 end;
	__u64 bias;
	__u64 module;

	__u64 addresses[USER_FRAMES + 1];
	struct stack_record record;
};

/* By enum path_user: only the task iterator can be interrupted by a hook. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PATH_USERS);
	__type(key, __u32);
	__type(value, struct stack_scratch);
} stack_scratch SEC(".maps");

const volatile __u64 page_size;

static __always_inline struct stack_scratch *stack_scratch_of(__u32 user)
{
	return bpf_map_lookup_elem(&stack_scratch, &user);
}

/* During an exec the saved registers are the old program's, and the mappings may be the new. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	return !(READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)) && READ(task, mm) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline __u32 frames_in(long bytes)
{
	return bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline void capture_current(struct stack_scratch *scratch, void *ctx,
					    struct task_struct *task)
{
	struct stack_record *record = &scratch->record;

	scratch->task = address_of(task);
	record->kernel_depth =
		frames_in(bpf_get_stack(ctx, record->kernel, sizeof(record->kernel), 0));
	record->is_leaf_only = false;
	record->user_addresses = 0;
	if (has_user_stack(task))
		record->user_addresses = frames_in(bpf_get_stack(
			ctx, scratch->addresses, USER_FRAMES * sizeof(__u64), BPF_F_USER_STACK));
}

/* For a task iterator. Reading another's memory takes a program that may sleep. */
static __always_inline void capture_sleeper(struct stack_scratch *scratch, struct task_struct *task,
					    bool may_sleep)
{
	struct stack_record *record = &scratch->record;
	struct pt_regs *regs = task_regs(task);

	scratch->task = address_of(task);
	record->kernel_depth =
		frames_in(bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0));
	record->user_addresses = record->is_leaf_only = has_user_stack(task);
	if (!record->user_addresses)
		return;
	scratch->addresses[0] = BPF_CORE_READ(regs, PROGRAM_COUNTER);
	/* Whoever holds the lock may be the very thread that hangs. */
	if (!may_sleep || is_compat_call(task) || mappings_are_locked(BPF_CORE_READ(task, mm)))
		return;

	__u64 frame[2] = { BPF_CORE_READ(regs,
					 FRAME_POINTER) }; /* the caller's, and where to return */

	record->is_leaf_only = false;
	for (__u32 depth = 1; depth < USER_FRAMES; depth++) {
		if (bpf_copy_from_user_task(frame, sizeof(frame), (void *)frame[0], task, 0))
			break;
		scratch->addresses[depth] = frame[1] & CODE_ADDRESS_MASK;
		record->user_addresses = depth + 1;
	}
}

/* Returns 0 at the end, or at an address without code: the unwinder has then gone astray. */
__noinline int stack_place_next(__u32 user, __u32 epoch)
{
	struct stack_scratch *scratch = stack_scratch_of(user);
	struct module_record *module = bpf_map_lookup_elem(&module_scratch, &user);

	if (!scratch || !module)
		return 0;

	__u64 depth = scratch->record.user_depth;

	barrier_var(depth);
	if (depth >= USER_FRAMES || depth >= scratch->record.user_addresses)
		return 0;

	struct user_frame *frame = &scratch->record.user[depth];
	/* A call can be the last instruction of its function. */
	__u64 address = scratch->addresses[depth] - (depth > 0);

	if (address < scratch->start || address >= scratch->end) {
		struct task_struct *task = (void *)scratch->task;
		struct vm_area_struct *vma =
			(void *)vma_of_code((__u64)BPF_CORE_READ(task, mm), address);

		if (!vma)
			return 0;
		scratch->module = module_of(user, epoch, scratch->task, (__u64)vma);
		scratch->start = module->start;
		scratch->end = module->end;
		scratch->bias = module->module_kind == MODULE_GENERATED ? 0 : module->start;
		if (module->module_kind == MODULE_FILE)
			scratch->bias -= BPF_CORE_READ(vma, vm_pgoff) * page_size;
	}
	*frame = (struct user_frame){ scratch->module, address - scratch->bias };
	scratch->record.user_depth++;
	return 1;
}

__noinline int stack_place(__u32 user, __u32 epoch)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return 0;
	scratch->end = scratch->record.user_depth = 0;
	for (int i = 0; i < USER_FRAMES && stack_place_next(user, epoch); i++)
		;
	return 0;
}

__noinline __u64 stack_hash_kernel(__u32 user, __u64 id)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	for (__u32 i = 0; scratch && i < STACK_FRAMES && i < ONCE(scratch->record.kernel_depth);
	     i++)
		id = mix(id, scratch->record.kernel[i]);
	return id;
}

__noinline __u64 stack_hash_addresses(__u32 user, __u64 id)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	for (__u32 i = 0; scratch && i < USER_FRAMES && i < ONCE(scratch->record.user_addresses);
	     i++)
		id = mix(id, scratch->addresses[i]);
	return id;
}

__noinline __u64 stack_hash_places(__u32 user, __u64 id)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	for (__u32 i = 0; scratch && i < USER_FRAMES && i < ONCE(scratch->record.user_depth); i++)
		id = mix(id, scratch->record.user[i].module + scratch->record.user[i].offset);
	return id;
}

enum stack_identity {
	BY_PLACES,    /* equal across processes, but every capture must look up its mappings */
	BY_ADDRESSES, /* only a new stack must */
};

/* Returns the captured stack's id, or NO_STACK if it could not be sent. */
static __always_inline __u64 call_stack_save(struct stack_scratch *scratch, __u32 user, __u32 epoch,
					     struct task_struct *task, enum stack_identity identity)
{
	struct stack_record *record = &scratch->record;
	__u64 id = stack_hash_kernel(user, record->is_leaf_only + 2 * !record->user_addresses);

	if (identity == BY_PLACES) {
		stack_place(user, epoch);
		id = stack_hash_places(user, id) | 1;
	} else {
		id = mix(mix(id, process_id(task)), READ(task, self_exec_id));
		id = stack_hash_addresses(user, id) | 1;
	}

	__u64 key = epoch_key(epoch, id);

	if (bpf_map_lookup_elem(&announced, &key))
		return id;
	if (identity == BY_ADDRESSES)
		stack_place(user, epoch);
	record->kind = RECORD_STACK;
	record->epoch = epoch;
	record->id = id;
	if (announce(key, epoch, record,
		     offsetof(struct stack_record, user) +
			     bounded(record->user_depth, USER_FRAMES + 1) *
				     sizeof(struct user_frame)))
		return id;
	lose(LOST_NO_MEMORY);
	return NO_STACK;
}
