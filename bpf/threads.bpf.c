/* One pass over all tasks, run from user space. Nothing here runs on behalf of the workload. */
#include "threads_abi.h"

struct row_key {
	__u64 unused; /* user space does the counting */
};

#define TASKS_ARE_TYPED true
#include "probe.h"

#include "call_file.h"
#include "last_run.h"
#include "run_state.h"
#include "syscall_regs.h"

struct cred___threads {
	struct {
		__u32 val;
	} KERNEL_TYPE euid;
} KERNEL_TYPE;

struct task_struct___threads {
	const struct cred___threads *real_cred;
} KERNEL_TYPE;

struct thread_query query;
struct thread_record record;
__u64 frames[STACK_FRAMES];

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
	if (state & TASK_STOPPED_OR_TRACED)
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

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline void read_stack(struct task_struct *task, __u64 switches)
{
	/* The scheduler's own frames are left out, so the first is the wchan. */
	long size = bpf_get_task_stack(
		task, frames, query.details & BY_KSTACK ? sizeof(frames) : sizeof(*frames), 0);

	/* The stack of a task that ran meanwhile is a mixture. */
	barrier();
	if (size > 0 && !task_is_on_cpu(task) && switches_of(task) == switches)
		record.frame_count = (__u64)size / sizeof(*frames);
}

static __always_inline __u32 first_argument(struct pt_regs *regs, __u32 abi)
{
#if defined(__TARGET_ARCH_x86)
	return abi == ABI_COMPAT ? BPF_CORE_READ(regs, bx) : BPF_CORE_READ(regs, di);
#else
	return BPF_CORE_READ(regs, orig_x0);
#endif
}

static __always_inline void read_call(struct task_struct *task)
{
	struct pt_regs *regs = task_regs(task);

	if (!(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && regs_are_in_call(regs, task))
		record.call = syscall_id_of(task, regs_number(regs, false));
}

static __always_inline void read_file(struct task_struct *task)
{
	if (!(query.details & BY_FILE) || (__u32)record.call.number >= SYSCALL_NUMBERS)
		return;

	__u64 entry = record.call.abi * SYSCALL_NUMBERS + record.call.number;

	barrier_var(entry);
	if (entry >= sizeof(query.takes_descriptor))
		return;

	struct file *file =
		query.takes_descriptor[entry]
			? task_file(task, first_argument(task_regs(task), record.call.abi))
			: NULL;

	if (file ? describe_open_file(address_of(file)) : describe_lookup(address_of(task)))
		record.file_size =
			offsetof(struct file_record, text) + ((call_file.length + 8) & ~7);
}

/* Touching a thread's kernel stack costs more than all the rest, so it is done once per sleep. */
static __always_inline void read_whereabouts(struct task_struct *task, enum thread_state state,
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
	bpf_seq_write(out, &record, sizeof(record));
	write_part(out, frames, record.frame_count * sizeof(*frames), sizeof(frames));
	write_part(out, &call_file, record.file_size, sizeof(call_file));
}

SEC("iter/task")
int sample_thread(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (!query.states)
		path_learn_root(task);

	enum thread_state state = state_of(task);

	if (!(query.states >> state & 1) || !task_is_wanted(task))
		return 0;

	__u64 switches = switches_of(task);

	record = (struct thread_record){ .state = state, .call.number = -1 };
	process_info_read(&record.process, task, true);
	record.process.tid = task_tid(task);
	comm_read((__u64 *)record.comm, task, true);
	record.wait = mix(thread_id(task), switches) | 1;
	record.slot = (__u32)task->pid % WAIT_SLOTS;
	if (query.details & BY_USER)
		record.uid = ((struct task_struct___threads *)task)->real_cred->euid.val;
	if (query.details & BY_CGROUP) {
		struct cgroup *cgroup = task_cgroup(task);

		record.cgroup = cgroup_id(cgroup, true);
		cgroup_remember(CGROUP_EPOCH, address_of(cgroup));
	}
	if (state == STATE_RUNNABLE)
		record.was_displaced = was_displaced(task);
	if (state != STATE_ZOMBIE) {
		read_whereabouts(task, state, switches);
		read_file(task);
	}
	/* User space keeps the age of a sleep that it knows. */
	if (state == STATE_DISK || (state == STATE_SLEEPING && !record.stack))
		record.age_ns = time_since_it_ran(task);
	write_record(ctx->meta->seq);
	return 0;
}
