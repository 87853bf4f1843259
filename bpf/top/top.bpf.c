/*
 * The kernel already counts each thread's CPU time, waiting and I/O. A task iterator reads the
 * counts of the living, and two hooks save those of the dying; cmd/top subtracts. The same
 * records carry what resources.h and exits.h add about a thread's process.
 */
#include "bpf/top/abi.h"

struct row_key {
	struct top_thread thread;
};

#define TASKS_ARE_TYPED true

#include "bpf/core/probe.h"

#include "bpf/kernel/run_state.h"
#include "bpf/top/exits.h"
#include "bpf/top/open_files.h"
#include "bpf/top/resources.h"
#include "bpf/track/run_time.h"

/* With less in the ring, rztool sleeps until the next report. */
#define ALARM_AT_BYTES (256 << 10)

static __always_inline void read_counts(struct event *event, struct task_struct *task)
{
	__u64 *values = event->head.values;

	event->key.thread.address = address_of(task);
	values[TOP_CPU_NS] = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay)) {
		values[TOP_RUNQ_NS] = task->sched_info.run_delay;
		event->key.thread.has |= TOP_HAS_RUNQ;
	}
	if (bpf_core_field_exists(task->ioac.read_bytes)) {
		values[TOP_READ_BYTES] = task->ioac.read_bytes;
		values[TOP_WRITE_BYTES] = task->ioac.write_bytes;
		event->key.thread.has |= TOP_HAS_IO;
	}
}

/* Unwanted threads are described too: one may be renamed or moved, and then needs a baseline. */
static __always_inline void describe(struct event *event, struct task_struct *task, __u32 epoch)
{
	struct top_thread *thread = &event->key.thread;

	read_counts(event, task);
	who_read_as(&event->head.who, task, true, epoch, true);
	comm_read((__u64 *)thread->process_comm, task->group_leader, true);
	thread->process = process_id(task);
	thread->is_kernel = !!(task->flags & PF_KTHREAD);
	thread->is_wanted = task_is_wanted(task);
	read_cgroups(thread->cgroups, task, thread->moment == TOP_AT_EXIT);
}

static __always_inline void read_memory(struct top_thread *thread, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	thread->has_memory = mm && !(task->flags & (PF_KTHREAD | PF_EXITING));
	if (!kernel_counts_pages())
		return;
	thread->has |= TOP_HAS_RSS;
	/* A null pointer reads as zeros too, but by way of a page fault. */
	if (!thread->has_memory)
		return;
	thread->rss_pages = resident_pages(mm);
	thread->anon_pages = PAGES_OF(mm, MM_ANONPAGES) + PAGES_OF(mm, MM_SWAPENTS);
}

/* Not a main thread that left before the others, nor PROGRAM, which rztool has yet to wait for. */
static __always_inline bool is_zombie_process(struct task_struct *task)
{
	return task->pid == task->tgid && task->signal->nr_threads == 1 &&
	       (__u32)task->real_parent->tgid != gate.self;
}

static __always_inline enum top_state state_of(struct task_struct *task)
{
	__u32 state = task_run_state(task);

	if (task->exit_state)
		return is_zombie_process(task) ? TOP_ZOMBIE : TOP_EXITED;
	if (task_is_on_cpu(task))
		return TOP_RUNNING;
	if (state & TASK_NEW || wants_cpu(task, state))
		return TOP_RUNNABLE;
	if (is_stopped(state))
		return TOP_STOPPED;
	return is_disk_sleep(state) ? TOP_DISK : TOP_SLEEPING;
}

/* The kernel books a wait when it ends, so a starved thread would seem not to wait at all. */
static __always_inline __u64 wait_so_far(struct task_struct *task)
{
	if (!scheduler_keeps_records(task))
		return 0;

	__u64 now = task->se.cfs_rq->rq->clock;

	order_memory();

	__u64 queued = task->sched_info.last_queued;

	return queued && now > queued ? now - queued : 0;
}

static __always_inline void describe_living(struct event *event, struct task_struct *task)
{
	describe(event, task, gate.scan_epoch ? gate.scan_epoch : EPOCH_BEFORE + 1);
	read_memory(&event->key.thread, task);
	if (event->key.thread.has_memory &&
	    (task->pid == task->tgid || task->group_leader->flags & PF_EXITING)) {
		event->key.thread.tells_of_process = true;
		describe_process(&event->key.thread.living, task);
	}
	if (bpf_core_field_exists(task->se.cfs_rq))
		event->key.thread.has |= TOP_HAS_QUEUE_CLOCK;
	event->key.thread.state = state_of(task);
	if (event->key.thread.state == TOP_RUNNABLE)
		event->head.values[TOP_RUNQ_NS] += wait_so_far(task);
	if (event->key.thread.state == TOP_RUNNING)
		event->head.values[TOP_CPU_NS] += unbooked_run_time(task);
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct event event = { .key.thread.moment = TOP_AT_SCAN };

	if (!task)
		return 0;
	describe_living(&event, task);
	bpf_seq_write(ctx->meta->seq, &event, sizeof(event));
	return 0;
}

#define ALL_THREADS 1

struct task_cursor {
	__u64 opaque[3];
};

#define WALK_CALL(call) ((void *)(WALK_FIRST_CALL + (call)))

static void (*const rcu_lock)(void) = WALK_CALL(WALK_RCU_LOCK);
static void (*const rcu_unlock)(void) = WALK_CALL(WALK_RCU_UNLOCK);
static int (*const cursor_begin)(struct task_cursor *, void *, __u32) = WALK_CALL(WALK_BEGIN);
static struct task_struct *(*const cursor_next)(struct task_cursor *) = WALK_CALL(WALK_NEXT);
static void (*const cursor_end)(struct task_cursor *) = WALK_CALL(WALK_END);

struct walk walked;

_Static_assert(sizeof(struct walked_thread) == sizeof(struct event), "one is filled as the other");

/* The same as `scan`, for all threads in one run; see cmd/top/walk.h. */
SEC("syscall")
int walk(void *ctx)
{
	struct task_cursor cursor;

	walked.count = 0;
	rcu_lock();
	cursor_begin(&cursor, NULL, ALL_THREADS);
	for (struct task_struct *task; (task = cursor_next(&cursor));) {
		if (!task->pid)
			continue;

		/* From memory, or the verifier would follow each count. */
		__u64 position = ONCE(walked.count);

		walked.count = position + 1;
		barrier_var(position);
		if (position >= MOST_WALKED)
			break;

		struct event *event = (void *)&walked.threads[position];

		*event = (struct event){ .key.thread.moment = TOP_AT_SCAN };
		describe_living(event, task);
	}
	cursor_end(&cursor);
	rcu_unlock();
	return 0;
}

/* Whether the window is open or not: a thread that a scan misses must be found here. */
static __always_inline void save(struct event *event, __u64 size)
{
	bool is_filling = bpf_ringbuf_query(&finished, BPF_RB_AVAIL_DATA) > ALARM_AT_BYTES;

	event->head.flags = EVENT_FINISHED;
	if (bpf_ringbuf_output(&finished, event, size,
			       is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		lose(LOST_EVENTS_DROPPED);
}

/* The last moment at which a thread surely has its pids and its process. */
SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];
	struct event event = { .key.thread.moment = TOP_AT_EXIT };
	WINDOW(window);

	describe(&event, task, window.epoch ? window.epoch : EPOCH_BEFORE + 1);
	event.head.epoch = window_is_open(&window) ? window.epoch : EPOCH_BEFORE;
	describe_exit(&event.key.thread, task, event.head.epoch);
	/* No scan gives a baseline for a thread outside our pid namespace. */
	if (event.head.who.task.tid)
		save(&event, sizeof(event));
	return 0;
}

/* At its exit a thread's clock is up to a tick behind, and it has yet to free its memory. */
SEC("tp_btf/sched_switch")
int on_last_switch(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[1];

	if (__builtin_expect(!(task_run_state(task) & TASK_DEAD), 1))
		return 0;

	struct event event = { .key.thread.moment = TOP_AT_LAST_SWITCH };

	read_counts(&event, task);
	event.head.who.task.id = thread_id(task);
	save(&event, offsetof(struct event, key.thread.process));
	return 0;
}
