/*
 * A thread's kernel and user stack together, with or without frame pointers.
 *
 * The hooks hold no unwinding tables. They look each address up in a cache of rules, and at the
 * first that has none they send a copy of the stack. User space unwinds the copy from
 * .eh_frame, and adds the rules that it used to the cache. So the first stack is already whole, and
 * a stack that is seen often costs a lookup and two reads for each frame.
 *
 * lib/symbols/call_stacks.h is the other half. It must size the maps before the program is loaded.
 */
#pragma once

#include "bpf/core/task_identity.h"
#include "bpf/kernel/syscall_regs.h"
#include "bpf/track/code_mappings.h"
#include "bpf/track/native_stack.h"
#include "bpf/track/python_stack.h"

#define STEPS_PER_ROUND 32

#define USER32_CS 0x23
#define PSR_MODE32_BIT 0x10

/* During an exec the saved registers are the old program's, and the mappings may be the new. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	return !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)) &&
	       BPF_CORE_READ(task, mm) && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline __u64 program_id_of(struct mm_struct *mm)
{
	return mix(mix((__u64)BPF_CORE_READ(mm, exe_file), BPF_CORE_READ(mm, start_code)),
		   BPF_CORE_READ(mm, start_stack));
}

static __always_inline bool runs_known_python(struct task_struct *task)
{
	__u64 id = program_id_of(BPF_CORE_READ(task, mm));

	return bpf_map_lookup_elem(&python_runtimes, &id);
}

static __always_inline __u32 witness_pid(struct task_struct *task)
{
	return config.in_container ? (__u32)pid_in_namespace((__u64)task)
				   : (__u32)BPF_CORE_READ(task, pid);
}

/* Only a stack that is sent needs more of the description than the id. */
__noinline int stack_describe_process(__u32 user)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return 0;

	struct process_description *process = &scratch->record.process;
	struct task_struct *task = (void *)scratch->task,
			   *leader = BPF_CORE_READ(task, group_leader);
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct upid *own = (void *)pid + bpf_core_field_offset(pid->numbers) +
			   (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	process->witnesses[WITNESS_THREAD] = witness_pid(task);
	process->witnesses[WITNESS_PROCESS] = witness_pid(leader);
	process->witnesses[WITNESS_PARENT] = witness_pid(BPF_CORE_READ(task, real_parent));
	process->witnesses[WITNESS_INIT] = witness_pid(BPF_CORE_READ(own, ns, child_reaper));
	process->own_pid = BPF_CORE_READ(own, nr);
	process->uid = BPF_CORE_READ(task, cred, euid.val);
	process->mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	return 0;
}

/* Starts a record whose first `kernel_bytes` of words are filled in. */
__noinline int stack_begin(__u32 user, __u64 task_address, long kernel_bytes, __u32 flags)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return 0;

	struct stack_record *record = &scratch->record;

	scratch->task = task_address;
	scratch->words = record->kernel_depth = kernel_bytes > 0 ? (__u64)kernel_bytes / 8 : 0;
	record->kind = RECORD_STACK;
	record->source = bpf_get_smp_processor_id() * PATH_USERS + user;
	record->time_ns = bpf_ktime_get_ns();
	record->end = WALK_NO_USER_STACK;
	record->flags = flags;
	record->user_depth = record->python_depth = 0;
	record->leaf.kind = MAPPING_NONE;

	__u64 hash = 0;

	for (__u32 i = 0; i < STACK_FRAMES && i < ONCE(record->kernel_depth); i++)
		hash = mix(hash, record->words[i]);
	scratch->hash = hash;
	return 0;
}

/* Takes the registers and the mappings. Returns 0 if there is no user stack to walk. */
__noinline int stack_begin_user(__u32 user, __u64 registers_address)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch || !has_user_stack((void *)scratch->task))
		return 0;

	struct stack_record *record = &scratch->record;
	struct task_struct *task = (void *)scratch->task;

	bpf_probe_read_kernel(record->registers, sizeof(record->registers),
			      (void *)registers_address);
	scratch->first_registers = registers_address;
	scratch->address = record->registers[SAVED_PC];
	scratch->most_frames = USER_FRAMES;
	record->end = WALK_CUT;
	record->process.is_32_bit = HAS_LINK_REGISTER
					    ? record->registers[SAVED_MODE] & PSR_MODE32_BIT
					    : (__u16)record->registers[SAVED_MODE] == USER32_CS;
	record->process.started_ns = BPF_CORE_READ(task, group_leader, start_boottime);
	record->process.id =
		mix(task_id_from(record->process.started_ns, BPF_CORE_READ(task, tgid)),
		    BPF_CORE_READ(task, self_exec_id));
	record->program_id = program_id_of(BPF_CORE_READ(task, mm));

	const struct python_runtime *runtime =
		bpf_map_lookup_elem(&python_runtimes, &record->program_id);

	if (runtime) {
		scratch->python.runtime = *runtime;
		scratch->python.interpreter = scratch->python.thread = scratch->python.frame = 0;
		scratch->most_frames = MOST_USER_FRAMES;
		record->flags |= STACK_IS_PYTHON;
	}
	return 1;
}

/* It is inline because the calls under it nest nearly as deeply as the verifier allows. */
static __always_inline void stack_find_mappings(struct stack_scratch *scratch, __u32 user,
						__u64 rest)
{
	struct stack_record *record = &scratch->record;
	struct task_struct *task = (void *)scratch->task;

	mappings_refresh(user, (__u64)BPF_CORE_READ(task, mm), record->process.id, record->time_ns,
			 rest);

	struct mappings_scratch *mappings = mappings_scratch_of(user);

	if (!mappings)
		return;
	record->mappings_id = mappings->known.id;
	record->files_id = mappings->known.files_id;
	scratch->hash = mix(scratch->hash + record->files_id, record->process.id);
	if (!(record->flags & STACK_IS_SAMPLE))
		return;

	struct vm_area_struct *vma = (void *)vma_at(mappings->mm, scratch->address);

	if (BPF_CORE_READ(vma, vm_flags) & VM_EXEC) {
		mapping_describe(user, (__u64)vma, 0);
		record->leaf = mappings->mapping;
	}
}

/*
 * Defines NAME_steps(), which repeats NAME_step() for the current task, and NAME_callback(), which
 * lets bpf_loop() do so for another. Global functions keep the verifier from walking every round.
 */
#define DEFINE_STEPS(name)                                                                 \
	__noinline int name##_current(__u32 user)                                          \
	{                                                                                  \
		struct stack_scratch *scratch = stack_scratch_of(user);                    \
                                                                                           \
		return scratch ? name##_step((struct capture){ .scratch = scratch }) : 0;  \
	}                                                                                  \
	__noinline int name##_round(__u32 user)                                            \
	{                                                                                  \
		for (int i = 0; i < STEPS_PER_ROUND; i++)                                  \
			if (!name##_current(user))                                         \
				return 0;                                                  \
		return 1;                                                                  \
	}                                                                                  \
	static __always_inline void name##_steps(__u32 user, int most)                     \
	{                                                                                  \
		for (int i = 0; i < most && name##_round(user); i += STEPS_PER_ROUND)      \
			;                                                                  \
	}                                                                                  \
	static __attribute__((unused)) long name##_callback(__u32 index,                   \
							    struct task_struct **task)     \
	{                                                                                  \
		struct stack_scratch *scratch = stack_scratch_of(PATH_USER_SCAN);          \
                                                                                           \
		return !scratch || !name##_step((struct capture){ scratch, *task, true }); \
	}

DEFINE_STEPS(native)
DEFINE_STEPS(copy)
DEFINE_STEPS(python)

__noinline int stack_walk_current(__u32 user)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return 0;
	native_steps(user, MOST_USER_FRAMES);
	if (scratch->record.flags & STACK_IS_PYTHON)
		python_steps(user, MOST_PYTHON_STEPS);
	if (scratch->record.end == WALK_NEEDS_COPY) {
		copy_prepare(user);
		copy_steps(user, MOST_CHUNKS);
	}
	return 0;
}

/* Sends the record, unless this epoch has its stack. Returns its id, or NO_STACK without room. */
__noinline __u64 stack_send(__u32 user, __u32 epoch, __u64 tag)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return NO_STACK;

	struct stack_record *record = &scratch->record;
	bool is_sample = record->flags & STACK_IS_SAMPLE;

	record->epoch = epoch;
	record->id = is_sample ? tag : mix(scratch->hash, record->end) | 1;
	if (!is_sample && was_announced(epoch_key(epoch, record->id)))
		return record->id;
	stack_describe_process(user);

	__u64 size =
		offsetof(struct stack_record, words) + bounded(scratch->words, STACK_WORDS) * 8;

	if (is_sample || record->end == WALK_NEEDS_COPY
		    ? record_send(record, size)
		    : announce(epoch_key(epoch, record->id), record, size))
		return record->id;
	lose(LOST_NO_MEMORY);
	return NO_STACK;
}

static __always_inline bool capture_current(void *ctx, struct task_struct *task, __u32 flags)
{
	const __u32 user = PATH_USER_HOOK;
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return false;
	stack_begin(user, address_of(task),
		    bpf_get_stack(ctx, scratch->record.words, STACK_FRAMES * sizeof(__u64), 0),
		    flags);
	if (stack_begin_user(user, address_of(task_regs(task)))) {
		stack_find_mappings(scratch, user,
				    flags & STACK_IS_SAMPLE ? REST_FOR_SAMPLES : REST_FOR_EVENTS);
		stack_walk_current(user);
	}
	return true;
}

/* For a timer. Every sample is sent, and user space counts them under the tag. */
static __always_inline void call_stack_sample(void *ctx, struct task_struct *current, __u32 epoch,
					      __u64 tag)
{
	if (capture_current(ctx, current, STACK_IS_SAMPLE))
		stack_send(PATH_USER_HOOK, epoch, tag);
}

/* For an event. Returns an id to put in a row's key, or NO_STACK. One stack may have several. */
static __always_inline __u64 call_stack_of_current(void *ctx, struct task_struct *current,
						   __u32 epoch)
{
	return capture_current(ctx, current, 0) ? stack_send(PATH_USER_HOOK, epoch, 0) : NO_STACK;
}

static __always_inline __u64 capture_other(struct task_struct *task, __u32 epoch, bool may_sleep,
					   bool with_kernel)
{
	const __u32 user = PATH_USER_SCAN;
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return NO_STACK;
	stack_begin(user, address_of(task),
		    with_kernel ? bpf_get_task_stack(task, scratch->record.words,
						     STACK_FRAMES * sizeof(__u64), 0)
				: 0,
		    0);
	if (!stack_begin_user(user, address_of(task_regs(task))))
		return stack_send(user, epoch, 0);
	stack_find_mappings(scratch, user, REST_FOR_EVENTS);
	/* Whoever holds the lock may be the very thread that hangs. */
	if (!may_sleep || mappings_are_locked(BPF_CORE_READ(task, mm))) {
		stack_add_frame(scratch, scratch->address, 0);
		scratch->record.user_depth = 1;
		scratch->record.end = WALK_UNREADABLE;
		return stack_send(user, epoch, 0);
	}

	struct task_struct *other = task;

	bpf_loop(MOST_USER_FRAMES, native_callback, &other, 0);
	if (scratch->record.flags & STACK_IS_PYTHON)
		bpf_loop(MOST_PYTHON_STEPS, python_callback, &other, 0);
	if (scratch->record.end == WALK_NEEDS_COPY) {
		copy_prepare(user);
		bpf_loop(MOST_CHUNKS, copy_callback, &other, 0);
	}
	return stack_send(user, epoch, 0);
}

/*
 * As call_stack_of_current(), in a task iterator, for a task that is on no CPU. `may_sleep` is a
 * constant: only a sleepable program on Linux 5.18 can read the task's memory, and any other gets
 * the innermost frame.
 */
static __always_inline __u64 call_stack_of_other(struct task_struct *task, __u32 epoch,
						 bool may_sleep)
{
	return capture_other(task, epoch, may_sleep, true);
}

/* The same without the kernel's frames, in a sleepable program. */
static __always_inline __u64 user_stack_of_other(struct task_struct *task, __u32 epoch)
{
	return capture_other(task, epoch, true, false);
}
