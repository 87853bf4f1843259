/*
 * A switch notes when a thread goes to sleep, and a wake-up ends the wait. The thread is then still
 * asleep, so its call, its file and its stack can be read, and the current task is the waker. Each
 * wait goes to user space as a record, because following it needs the order of events in time.
 *
 * That would be too costly for brief waits. They are only added up for each thread, and one is
 * described, and stands for them all, whenever the sum has grown by sampling.sample_ns.
 *
 * The hooks ignore the gate and the targets: user space cuts waits at the edges of the window, and
 * a chain goes on outside the targets.
 */
#include "bpf/waits/abi.h"

struct row_key {
	__u64 unused; /* user space does the counting */
};

#include "bpf/core/probe.h"

#include "bpf/track/interrupt.h"
#include "bpf/track/last_run.h"
#include "bpf/waits/describe.h"
#include "bpf/waits/stacks.h"

#define MOST_QUOTA_LEVELS 6
/* How long a thread is taken to have run before a wait whose start the hooks did not see. */
#define EARLY_RUN_NS 10000000
/* Waits of this length keep their place in the ring when it is crowded. */
#define LONG_WAIT_NS 100000000

struct sampling sampling;

/* Set when a wait counted as brief only because user space had fallen behind. */
bool was_crowded;

RING_BUFFER(records);

static __always_inline __u64 record_size(const struct scratch *scratch)
{
	return bounded(scratch->record.size, TAIL_BYTES);
}

/* User space collects on a timer: waking it would cause scheduler events of its own. */
static __always_inline void record_submit(struct scratch *scratch)
{
	if (bpf_ringbuf_output(&records, &scratch->record, record_size(scratch), BPF_RB_NO_WAKEUP))
		lose(LOST_EVENTS_DROPPED);
}

static __always_inline bool is_own(struct task_struct *task)
{
	return address_of(task->mm) == gate.own_mm;
}

static __always_inline bool ports_face(struct sock_common *one, struct sock_common *other)
{
	return BPF_CORE_READ(one, skc_num) == __builtin_bswap16(BPF_CORE_READ(other, skc_dport));
}

/*
 * A local packet is delivered in a soft interrupt, usually while its sender is still in the call.
 * So the interrupted task is the waker only if that call is on the other end of the connection.
 */
static __noinline bool is_sender(struct task_struct *task, __u64 file)
{
	struct pt_regs *regs = task_regs(task);
	int number = regs_number(regs, false);

	if (number < 0 || READ(task, flags) & PF_KTHREAD || file_type_of(file) != S_IFSOCK)
		return false;

	struct syscall_id call = syscall_id_of(task, number);
	const volatile struct syscall_info *info = syscall_info(call);
	__u64 fd = info->write_fd == 3 ? saved_argument(regs, call.abi, 2)
				       : saved_argument(regs, call.abi, 0);
	__u64 own = info->flags & SYSCALL_TAKES_FD ? descriptor_file(address_of(task), fd) : 0;

	if (!own || own == file || file_type_of(own) != S_IFSOCK)
		return false;

	struct sock_common *from = (void *)file_sock((struct file *)own);
	struct sock_common *to = (void *)file_sock((struct file *)file);

	return ports_face(from, to) || ports_face(to, from);
}

static __always_inline void name_waker(struct scratch *scratch)
{
	struct task_struct *task = current_task();
	bool is_interrupt = in_interrupt(task);

	if (is_interrupt)
		scratch->record.flags |= WAIT_BY_INTERRUPT;
	if (!is_interrupt || is_sender(task, scratch->status.file))
		read_thread(PATH_USER_HOOK, address_of(task), true);
}

static __always_inline void remember_client(struct scratch *scratch, struct task_state *state)
{
	const struct file_status *status = &scratch->status;

	if (status->side != SIDE_SERVER || scratch->record.flags & WAIT_UNANSWERED)
		return;

	struct sock *sock = file_sock((struct file *)status->file);

	state->client = BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP ? (__u64)sock : 0;
	state->client_ports = ports_of((__u64)sock);
	state->client_flags = WAIT_SERVING | (status->item ? WAIT_SERVES_LOOP : 0);
}

static __always_inline bool may_be_timeout(const struct wait_record *record)
{
	return record->flags & WAIT_UNANSWERED ||
	       (record->state == SLEEP_INTERRUPTIBLE && !record->waker.who.known);
}

static __noinline void report_wait(struct task_struct *task, struct task_state *state, __u64 since,
				   __u64 now, __u32 flags)
{
	struct scratch *scratch = scratch_of(PATH_USER_HOOK);

	if (!scratch || !state)
		return;
	/* Its exit would report the sums, since by then it cannot be told from other tasks. */
	if (is_own(task)) {
		state->brief_count = state->next_sample_ns = 0;
		return;
	}
	record_begin(PATH_USER_HOOK, scratch, task, state, RECORD_ENDED);
	scratch->record.flags |= flags;
	scratch->record.since = since;
	scratch->record.until = now;
	describe_wait(PATH_USER_HOOK, scratch, task, state);
	remember_client(scratch, state);
	name_waker(scratch);
	state->may_resume = now - since >= sampling.brief_ns && may_be_timeout(&scratch->record);
	record_submit(scratch);
}

static __noinline void report_exit(struct task_struct *task, const struct task_state *state)
{
	struct scratch *scratch = scratch_of(PATH_USER_HOOK);

	if (!scratch)
		return;

	struct wait_record *record = &scratch->record;

	record->size = sizeof(*record);
	record->type = RECORD_EXITED;
	record->flags = 0;
	record->until = bpf_ktime_get_ns();
	record->brief_ns = state->brief_ns;
	record->brief_count = state->brief_count;
	record->waiter.who.task.id = task_id_from(task->start_boottime, task->pid);
	record_submit(scratch);
}

/*
 * A wake-up that meets a thread on its way off the CPU leaves a sleep of no length. It counts among
 * the thread's brief waits, provided that one of them has been described.
 */
static __always_inline void count_overtaken_sleep(struct task_state *state, __u64 since)
{
	if (UNLIKELY(since) && state->next_sample_ns)
		state->brief_count++;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[1];
	__u32 run_state = task_run_state(task);

	if ((__u8)ctx[0] || run_state == TASK_RUNNING || task->flags & PF_KTHREAD)
		return 0;

	struct task_state *state = task_state_make(task);

	if (UNLIKELY(!state))
		return 0; /* counted at its wake-up */
	count_overtaken_sleep(state, state->since);
	if (UNLIKELY(run_state & TASK_DEAD)) {
		report_exit(task, state);
		return 0;
	}
	/* By the time of the wake-up the throttle's queue may be empty. */
	if (UNLIKELY(run_state & TASK_UNINTERRUPTIBLE))
		state->is_io_throttled = is_io_throttled(address_of(task));
	state->since = bpf_ktime_get_ns();
	return 0;
}

/* Estimates the start of a sleep that the hooks did not see begin. */
static __noinline __u64 estimate_start(struct task_struct *task, struct task_state *state,
				       __u64 now)
{
	__u64 since = now - time_since_it_ran(task);

	if (since < state->woken_at)
		return state->woken_at;
	if (!state->woken_at && since > EARLY_RUN_NS)
		state->woken_at = since - EARLY_RUN_NS;
	return since;
}

/*
 * When the ring fills up, a wait that would be dropped goes to the thread's sums instead, so that
 * its time is not lost. Short ones give way first.
 */
static __noinline bool ring_has_room(__u64 length)
{
	__u64 size = bpf_ringbuf_query(&records, BPF_RB_RING_SIZE);

	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
	    size - size / (length < LONG_WAIT_NS ? 2 : 8))
		return true;
	was_crowded = true;
	if (length >= sampling.brief_ns && (config.strict || is_over(length)))
		lose(LOST_EVENTS_DROPPED);
	return false;
}

/* Adds a brief wait to the thread's sums. Returns whether it is the one to describe. */
static __always_inline bool count_brief_wait(struct task_state *state, __u64 length)
{
	state->brief_ns += length;
	state->brief_count++;
	if (LIKELY(state->brief_ns < state->next_sample_ns) || !ring_has_room(0))
		return false;
	state->next_sample_ns = state->brief_ns + sampling.sample_ns;
	return true;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];

	if (task->flags & PF_KTHREAD)
		return 0;

	struct task_state *state = task_state_make(task);

	if (UNLIKELY(!state)) {
		lose(LOST_NO_MEMORY);
		return 0;
	}

	__u64 since = state->since;

	state->since = 0;
	/* A thread that is woken before it has left its CPU, or its queue, has lost no time. */
	if (UNLIKELY(task_is_on_cpu(task)) || UNLIKELY(is_queued(task))) {
		count_overtaken_sleep(state, since);
		return 0;
	}

	__u64 now = bpf_ktime_get_ns();
	bool is_brief =
		since && (LIKELY(now - since < sampling.brief_ns) || !ring_has_room(now - since));
	/* The rest of a wait that timed out must be described, to be joined to its start. */
	bool is_alone = UNLIKELY(state->may_resume) && is_brief && ring_has_room(0);

	state->may_resume = false;
	if (UNLIKELY(!is_brief) || is_alone || count_brief_wait(state, now - since)) {
		report_wait(task, state, since ? since : estimate_start(task, state, now), now,
			    is_brief ? WAIT_BRIEF | (is_alone ? WAIT_ALONE : 0)
			    : since  ? 0
				     : WAIT_EARLY);
	}
	state->woken_at = now;
	return 0;
}

/* These two exist from Linux 5.19. A thread that spins for a lock does not sleep. */
SEC("tp_btf/contention_begin")
int on_contention(__u64 *ctx)
{
	if (ctx[1] & LCB_F_SPIN)
		return 0;

	struct task_struct *task = current_task();
	struct task_state *state = READ(task, flags) & PF_KTHREAD ? NULL : task_state_make(task);

	if (state) {
		state->lock = address_of((void *)ctx[0]);
		state->lock_flags = ctx[1];
	}
	return 0;
}

SEC("tp_btf/contention_end")
int on_contention_end(__u64 *ctx)
{
	struct task_state *state = task_state_at(bpf_get_current_task());

	if (state && state->lock == address_of((void *)ctx[0]))
		state->lock = 0;
	return 0;
}

static __always_inline __u64 quota_throttled_ns(struct task_struct *task)
{
	__u64 total = 0;

	if (!bpf_core_field_exists(struct task_group, cfs_bandwidth.throttled_time))
		return 0;

	struct task_group *group = task->sched_task_group;

	/* A plain load through NULL faults, and Linux 5.10 can panic while it recovers from that.
	 */
	for (int level = 0; group && level < MOST_QUOTA_LEVELS; level++) {
		total += BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
		group = BPF_CORE_READ(group, parent);
	}
	return total;
}

static __always_inline void read_relations(struct thread_facts *facts, struct task_struct *task)
{
	struct pid *pid = task->thread_pid;
	struct upid *inner = (void *)address_of(pid) + bpf_core_field_offset(pid->numbers) +
			     (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	facts->inner_tid = BPF_CORE_READ(inner, nr);
	facts->global_parent = BPF_CORE_READ(task, real_parent, tgid);
	facts->throttled_ns = quota_throttled_ns(task);
}

static __always_inline bool is_listed(struct task_struct *task)
{
	return !(task->flags & PF_KTHREAD) && !(task_run_state(task) & (TASK_DEAD | TASK_NEW));
}

/* Returns whether the thread is asleep. */
static __always_inline bool scan_thread(struct scratch *scratch, struct task_struct *task,
					const struct task_state *state, enum record_type type)
{
	struct wait_record *record = &scratch->record;

	record_begin(PATH_USER_SCAN, scratch, task, state, type);
	read_relations(&record->waiter, task);
	record->until = bpf_ktime_get_ns();
	/* rztool counts as awake, or its shell would seem to wait only for its other children. */
	if (is_own(task)) {
		record->flags = record->brief_count = 0;
		return false;
	}
	if (task_is_on_cpu(task) || wants_cpu(task, task_run_state(task)))
		return false;
	record->since = state ? ONCE(state->since) : 0;
	if (!record->since) {
		record->since = record->until - time_since_it_ran(task);
		record->flags |= WAIT_EARLY;
	}
	return true;
}

/* When the window opens. */
SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct scratch *scratch = scratch_of(PATH_USER_SCAN);

	if (!task || !scratch)
		return 0;
	path_learn_root(task);
	if (is_listed(task)) {
		scan_thread(scratch, task, task_state_find(task), RECORD_OPENING);
		bpf_seq_write(ctx->meta->seq, &scratch->record, sizeof(scratch->record));
	}
	return 0;
}

/* For each report. */
SEC("iter/task")
int late_scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct scratch *scratch = scratch_of(PATH_USER_SCAN);

	if (!task || !scratch || !is_listed(task))
		return 0;

	struct task_state *state = task_state_find(task);
	__u64 switches = task_switches(task);

	if (scan_thread(scratch, task, state, RECORD_AWAKE)) {
		describe_wait(PATH_USER_SCAN, scratch, task, state);
		/* What was read of a thread that ran meanwhile is a mixture. */
		order_memory();
		if (!task_is_on_cpu(task) && task_switches(task) == switches)
			scratch->record.type = RECORD_ASLEEP;
	}
	bpf_seq_write(ctx->meta->seq, &scratch->record, record_size(scratch));
	return 0;
}
