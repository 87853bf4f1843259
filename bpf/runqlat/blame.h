/*
 * Why a thread waited: each CPU keeps a ring of who ran there lately, and a wait is charged to
 * the runs that overlap it, or to the quota that throttled it.
 */
#pragma once

#include "bpf/track/throttle.h"

/*
 * Brief runs of one thread share an entry, or two threads that switch every microsecond would
 * flush the ring at once. A wait that begins inside such an entry is charged its share of it.
 */
#define BRIEF_RUN_NS 25000
#define SHARED_ENTRY_NS 500000

/*
 * What falls out of a CPU's ring goes to a second, coarser one, where a process's runs share an
 * entry for longer. So a long wait keeps its culprit, however often that was interrupted.
 */
#define OLD_ENTRY_NS 20000000
#define OLD_ENTRIES_SEARCHED 6

enum ring {
	RING_RECENT,
	RING_OLD,
};

/* A step through the ring costs some 40 ns; one per 4 µs keeps that to 1% of a CPU. */
#define STEP_PRICE_NS 4000
#define RUN_BATCH 16

/* What a CPU runs now, and where its rings have got to. */
struct cpu_log {
	__u64 task;
	__u64 since;
	__u64 checksum; /* their sum */
	/* Rate limits: the time at which the steps taken so far will have been earned. */
	__u64 paid_until;
	__u64 scan_paid_until; /* for waits in flight, so that they cannot use up the hooks' share
				*/
	__u32 next_run[RINGS_PER_CPU];
} __attribute__((aligned(CACHE_LINE)));

MMAP_ARRAY(cpu_logs, struct cpu_log, 0);

/* Call it after run_record(). The checksum lets another CPU detect a torn read. */
static __always_inline void log_set_current(struct cpu_log *log, struct task_struct *task,
					    __u64 since)
{
	__u64 address = address_of(task);

	ONCE(log->task) = address;
	ONCE(log->since) = since;
	ONCE(log->checksum) = address + since;
}

struct run {
	__u64 start;
	__u64 end;
	__u64 held;
	struct task_info process;
};

MMAP_ARRAY(runs, struct run, 0);

EPOCH_MAP(charges, struct charge, 1);

bool blame_cut_short;
bool quota_is_too_far;

static __always_inline __u32 run_slot(__u32 cpu, enum ring ring, __u32 entry)
{
	return (cpu * RINGS_PER_CPU + ring) * RUNS_PER_RING + entry % RUNS_PER_RING;
}

/* Moves the oldest recent entry to the old ring. Global, so that it is verified once. */
__noinline int run_retire(__u32 cpu, __u32 slot)
{
	struct cpu_log *log = array_at(&cpu_logs, cpu);
	struct run *run = array_at(&runs, slot), *old;

	if (!log || !run)
		return 0;
	for (int back = 1; back <= OLD_ENTRIES_SEARCHED; back++) {
		old = array_at(&runs, run_slot(cpu, RING_OLD, log->next_run[RING_OLD] - back));
		if (old && old->process.id == run->process.id &&
		    run->end - old->start < OLD_ENTRY_NS) {
			old->end = run->end > old->end ? run->end : old->end;
			old->held += run->held;
			return 0;
		}
	}
	old = array_at(&runs, run_slot(cpu, RING_OLD, log->next_run[RING_OLD]++));
	if (old)
		*old = *run;
	return 0;
}

/* Which entry a thread wrote last, and the start by which to tell that it is still that one. */
struct run_handle {
	__u64 start;
	__u32 slot;
};

static __always_inline void run_record(struct cpu_log *log, __u32 cpu, struct run_handle *last,
				       struct task_struct *task, __u64 start, __u64 end)
{
	__u32 slot = last->slot;
	struct run *run;

	if (LIKELY(end - start < BRIEF_RUN_NS) && LIKELY(end - last->start < SHARED_ENTRY_NS) &&
	    LIKELY(slot / (RINGS_PER_CPU * RUNS_PER_RING) == cpu)) {
		run = array_at(&runs, slot);
		if (LIKELY(run) && LIKELY(run->start == last->start)) {
			run->end = end;
			run->held += end - start;
			return;
		}
	}
	if ((__u32)task->tgid == gate.self)
		return;
	slot = run_slot(cpu, RING_RECENT, log->next_run[RING_RECENT]);
	run = array_at(&runs, slot);
	if (!run)
		return;
	if (run->held)
		run_retire(cpu, slot);
	run->start = start;
	run->end = end;
	run->held = end - start;
	process_info_read(&run->process, task, true);
	log->next_run[RING_RECENT]++;
	last->start = start;
	last->slot = slot;
}

static __always_inline struct charge *charge_add(__u32 epoch, __u64 owner, __u64 subject, __u64 ns)
{
	__u64 key = mix(epoch_key(epoch, owner), subject);
	struct charge *charge = lookup_or_add(&charges, &key);

	/* What finds no room is reported as unattributed. */
	if (charge)
		__sync_fetch_and_add(&charge->ns, ns);
	return charge;
}

static __always_inline void charge_process(__u32 epoch, __u64 owner,
					   const struct task_info *process, __u64 ns)
{
	struct charge *charge = charge_add(epoch, owner, process->id, ns);

	if (charge && !charge->epoch) {
		charge->owner = owner;
		charge->process = *process;
		name_watch(epoch, process->id);
		charge->epoch = epoch;
	}
}

/* The functions below are global, so that each is verified once. */

__noinline int charge_quota(__u32 epoch, __u64 owner, __u64 task_address, int level, __u64 ns)
{
	if (!kernel_has_quotas())
		return 0;
	if (level < 0)
		level = throttle_level(task_address);
	if (level >= MAX_QUOTA_DEPTH) {
		quota_is_too_far = true;
		return 0;
	}

	struct task_group *group = throttle_group(task_address, level);
	struct cgroup *cgroup = BPF_CORE_READ(group, css.cgroup);
	__u64 id = cgroup_id(cgroup, false);
	__u64 quota = BPF_CORE_READ(group, cfs_bandwidth.quota);
	struct charge *charge = charge_add(epoch, owner, mix(id, quota), ns);

	if (charge && !charge->epoch) {
		charge->owner = owner;
		charge->is_quota = 1;
		charge->quota.cgroup = id;
		charge->quota.quota_ns = quota;
		charge->quota.period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
		cgroup_remember(epoch, (__u64)cgroup);
		charge->epoch = epoch;
	}
	return 0;
}

/* Returns whether older entries can still overlap the wait. */
__noinline int charge_run(__u32 epoch, __u64 owner, __u32 slot, __u64 from, __u64 to)
{
	struct run *run = bpf_map_lookup_elem(&runs, &slot);

	if (!run || !run->held)
		return false;

	__u64 start = run->start, end = run->end, held = run->held;
	__u64 first = start > from ? start : from, last = end < to ? end : to;

	if (first < last) {
		__u64 span = end - start;

		charge_process(epoch, owner, &run->process,
			       held >= span ? last - first : held * (last - first) / span);
	}
	/* Older entries began earlier, but may have been shared for longer. */
	return end > from ||
	       start + SHARED_ENTRY_NS +
			       (__u64)(slot / RUNS_PER_RING % RINGS_PER_CPU) * OLD_ENTRY_NS >
		       from;
}

/*
 * Walks back from one entry, and returns how many of the batch it did not need, plus one; or 0 to
 * go on. Two short loops take the verifier far less time than one long one.
 */
__noinline int charge_batch(__u32 epoch, __u64 owner, __u32 slot, __u64 from, __u64 to)
{
	__u32 ring_start = slot - slot % RUNS_PER_RING;

	for (int i = 0; i < RUN_BATCH; i++)
		if (!charge_run(epoch, owner, ring_start + (slot - i) % RUNS_PER_RING, from, to))
			return RUN_BATCH - i;
	return 0;
}

/* Returns the steps taken, which are more than the ring holds if the wait reaches past it. */
__noinline int charge_ring(__u32 epoch, __u64 owner, __u32 newest, __u64 from, __u64 to)
{
	__u32 ring_start = newest - newest % RUNS_PER_RING;

	for (int steps = 0; steps < RUNS_PER_RING; steps += RUN_BATCH) {
		int left = charge_batch(epoch, owner, ring_start + (newest - steps) % RUNS_PER_RING,
					from, to);

		if (left)
			return steps + RUN_BATCH + 1 - left;
	}
	return RUNS_PER_RING + 1;
}

/* Apart, so that its stack does not lie under the walk through the ring. */
__noinline int charge_running(__u32 epoch, __u64 owner, __u64 task_address, __u64 ns)
{
	struct task_struct *task = (struct task_struct *)task_address;
	__u32 tgid = BPF_CORE_READ(task, tgid);
	struct task_info process;

	if (tgid && tgid != gate.self) {
		process_info_read(&process, task, false);
		charge_process(epoch, owner, &process, ns);
	}
	return 0;
}

/* Charges those who held a CPU between two times, and returns the steps that took. */
__noinline int charge_holders(__u32 epoch, __u64 owner, __u32 cpu, __u64 from, __u64 to)
{
	struct cpu_log *log = array_at(&cpu_logs, cpu);

	if (!log || from >= to)
		return 0;

	/* Another CPU may be switching meanwhile: see log_set_current(). */
	__u64 running = ONCE(log->task), since = ONCE(log->since);

	/* A run enters the ring when it ends, and this one has not. */
	if (running && running + since == ONCE(log->checksum) && since < to) {
		charge_running(epoch, owner, running, to - (since > from ? since : from));
		/* Should it end now, the ring must not charge it again. */
		to = since;
	}

	int steps = charge_ring(
		epoch, owner, run_slot(cpu, RING_RECENT, log->next_run[RING_RECENT] - 1), from, to);

	if (steps <= RUNS_PER_RING)
		return steps;
	steps = charge_ring(epoch, owner, run_slot(cpu, RING_OLD, log->next_run[RING_OLD] - 1),
			    from, to);
	if (steps > RUNS_PER_RING)
		blame_cut_short = true;
	return RUNS_PER_RING + steps;
}
