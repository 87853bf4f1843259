/*
 * One pass over all tasks, run from user space. Nothing here runs on behalf of the workload.
 *
 * Only following a PROGRAM takes hooks, on fork, exec and exit. A thread's stack is unwound once
 * for each sleep, and not for each sample.
 */
#include "bpf/threads/abi.h"

struct row_key {
	__u64 unused; /* user space does the counting */
};

#define TASKS_ARE_TYPED true
#include "bpf/core/probe.h"

#include "bpf/track/call_file.h"
#include "bpf/track/call_stack.h"
#include "bpf/track/last_run.h"
#include "bpf/kernel/run_state.h"
#include "bpf/track/saved_arguments.h"

struct thread_query query;
struct thread_record record;
__u64 frames[STACK_FRAMES];

/* A thread that has not run still works on the same file, whatever became of its descriptor. */
static struct known_file {
	__u64 wait;
	__u64 file;
} known_files[WAIT_SLOTS];

/* Nor has its user stack changed. User space sizes this, to WAIT_SLOTS. */
struct known_user_stack {
	__u64 key;
	__u64 stack;
};

ARRAY_MAP(known_user_stacks, struct known_user_stack, 1);

/* Most threads are passed over after this, so for a sleeper it reads only the head of the task. */
static __always_inline enum thread_state state_of(struct task_struct *task)
{
	__u32 state = task_run_state(task);

	if (task_is_on_cpu(task))
		return STATE_RUNNING;
	if (state & TASK_DEAD)
		return STATE_ZOMBIE;
	if (state & TASK_NEW) /* none yet: its parent is still making it */
		return THREAD_STATES;
	if (wants_cpu(task, state))
		return STATE_RUNNABLE;
	if (is_stopped(state))
		return STATE_STOPPED;
	return is_disk_sleep(state) ? STATE_DISK : STATE_SLEEPING;
}

/* The switch that brought rztool to this CPU stamped both tasks with one reading of the clock. */
static __always_inline bool was_displaced(struct task_struct *task)
{
	struct task_struct *self = (struct task_struct *)bpf_get_current_task();

	return bpf_core_field_exists(task->sched_info.last_queued) &&
	       task_cpu(task) == bpf_get_smp_processor_id() &&
	       task->sched_info.last_queued == BPF_CORE_READ(self, sched_info.last_arrival);
}

/* With the address, because a thread that calls exec takes over its leader's id. */
static __always_inline __u64 wait_of(struct task_struct *task, __u64 switches)
{
	return mix(mix(thread_id(task), address_of(task)), switches) | 1;
}

static __always_inline __u32 slot_of(struct task_struct *task)
{
	return (__u32)task->pid % WAIT_SLOTS;
}

/* User space is shown each sleep once, and tells by its wchan. */
static __always_inline bool may_sleep_in_filesystem(struct task_struct *task)
{
	const struct known_wait *known = &query.waits[bounded(slot_of(task), WAIT_SLOTS)];

	return !(task->flags & PF_KTHREAD) &&
	       (known->is_in_filesystem || known->wait != wait_of(task, task_switches(task)));
}

static __always_inline bool state_is_wanted(struct task_struct *task, enum thread_state state)
{
	return query.states >> state & 1 ||
	       (state == STATE_SLEEPING && query.with_filesystem_sleeps &&
		may_sleep_in_filesystem(task));
}

static __always_inline void read_stack(struct task_struct *task, __u64 switches)
{
	/* The scheduler's own frames are left out, so the first is the wchan. */
	long size = bpf_get_task_stack(
		task, frames, query.details & BY_KSTACK ? sizeof(frames) : sizeof(*frames), 0);

	/* The stack of a task that ran meanwhile is a mixture. */
	order_memory();
	if (size > 0 && !task_is_on_cpu(task) && task_switches(task) == switches)
		record.frame_count = (__u64)size / sizeof(*frames);
}

static __always_inline void read_call(struct task_struct *task)
{
	struct pt_regs *regs = task_regs(task);

	if (!(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && regs_are_in_call(regs, task))
		record.call = syscall_id_of(task, regs_number(regs, false));
}

static __always_inline __u64 file_of_call(struct task_struct *task)
{
	struct known_file *known = &known_files[bounded(record.slot, WAIT_SLOTS)];

	if (record.state == STATE_RUNNING || known->wait != record.wait) {
		known->file = held_file(task, saved_argument(task_regs(task), record.call.abi, 0));
		known->wait = record.state == STATE_RUNNING ? 0 : record.wait;
	}
	return known->file;
}

static __always_inline void read_file(struct task_struct *task)
{
	if (!(query.details & BY_FILE) || (__u32)record.call.number >= SYSCALL_NUMBERS)
		return;

	__u64 entry = record.call.abi * SYSCALL_NUMBERS + record.call.number;

	barrier_var(entry);
	if (entry >= sizeof(query.takes_descriptor))
		return;

	__u64 file = query.takes_descriptor[entry] ? file_of_call(task) : 0;

	record.file_size = file ? describe_open_file(PATH_USER_SCAN, file)
				: describe_lookup(PATH_USER_SCAN, address_of(task));
}

/* Touching a thread's kernel stack costs more than all the rest, so it is done once per sleep. */
static __always_inline void read_wait_details(struct task_struct *task, enum thread_state state,
					      __u64 switches)
{
	const struct known_wait *known = &query.waits[bounded(record.slot, WAIT_SLOTS)];

	if (state != STATE_RUNNING && known->wait == record.wait) {
		record.call = known->call;
		record.stack = known->stack;
		return;
	}
	read_call(task);
	if (state != STATE_RUNNING &&
	    query.details & (state == STATE_RUNNABLE ? BY_KSTACK : BY_KSTACK | BY_WCHAN))
		read_stack(task, switches);
}

static __always_inline void read_user_stack(struct task_struct *task, __u64 switches)
{
	struct known_user_stack *known = array_at(&known_user_stacks, record.slot);

	if (!known || record.state == STATE_RUNNING || !has_user_stack(task))
		return;

	/* Python's frames can be read only once user space has found the interpreter. */
	__u64 key = mix(record.wait + runs_known_python(task), query.user_stack_epoch);

	if (known->key == key) {
		record.user_stack = known->stack;
		return;
	}

	__u64 stack = user_stack_of_other(task, query.user_stack_epoch);
	struct stack_scratch *scratch = stack_scratch_of(PATH_USER_SCAN);

	order_memory();
	if (!scratch || task_is_on_cpu(task) || task_switches(task) != switches)
		return;
	record.user_stack = stack;
	/* What failed for the moment is tried again in the next sample. */
	if (stack != NO_STACK && scratch->record.end != WALK_UNREADABLE &&
	    !(scratch->record.flags & STACK_COPY_CUT))
		*known = (struct known_user_stack){ key, stack };
}

static __always_inline void write_part(struct seq_file *out, void *part, __u64 size, __u64 most)
{
	if (!size)
		return;
	/* Or the compiler makes one test of the two, which older verifiers cannot follow. */
	barrier_var(size);
	if (size <= most)
		bpf_seq_write(out, part, size);
}

static __always_inline void write_record(struct seq_file *out)
{
	struct file_record *file = call_file(PATH_USER_SCAN);

	bpf_seq_write(out, &record, sizeof(record));
	write_part(out, frames, record.frame_count * sizeof(*frames), sizeof(frames));
	if (file)
		write_part(out, file, record.file_size, sizeof(*file));
}

static __always_inline int sample(struct bpf_iter__task *ctx, bool with_user_stack)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (!query.states)
		path_learn_root(task);

	enum thread_state state = state_of(task);

	if (!state_is_wanted(task, state) || !task_is_wanted(task))
		return 0;

	__u64 switches = task_switches(task);

	record = (struct thread_record){ .state = state, .call.number = -1 };
	process_info_read(&record.process, task, true);
	record.process.tid = task_tid(task);
	comm_read((__u64 *)record.comm, task, true);
	record.wait = wait_of(task, switches);
	record.slot = slot_of(task);
	if (query.details & BY_USER)
		record.uid = task->real_cred->euid.val;
	if (query.details & BY_CGROUP) {
		struct cgroup *cgroup = task_cgroup(task);

		record.cgroup = cgroup_id(cgroup, true);
		cgroup_remember(CGROUP_EPOCH, address_of(cgroup));
	}
	if (state == STATE_RUNNABLE)
		record.was_displaced = was_displaced(task);
	if (state != STATE_ZOMBIE) {
		read_wait_details(task, state, switches);
		read_file(task);
		if (with_user_stack)
			read_user_stack(task, switches);
	}
	/* User space keeps the age of a sleep that it knows. */
	if (state == STATE_DISK || (state == STATE_SLEEPING && !record.stack))
		record.age_ns = time_since_it_ran(task);
	write_record(ctx->meta->seq);
	return 0;
}

SEC("iter/task")
int sample_thread(struct bpf_iter__task *ctx)
{
	return sample(ctx, false);
}

/* Only a program that may sleep can read another task's memory. */
SEC("iter.s/task")
int sample_with_user_stack(struct bpf_iter__task *ctx)
{
	return sample(ctx, true);
}
