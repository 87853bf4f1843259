#include "cmd/schedlat/thread_sampler.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/proc_scan.h"
#include "system/file.h"
#include "system/tickless.h"

/* Start times come in ticks of this length. */
#define START_PRECISION_NS (10 * NS_PER_MS)

/* Two ticks at their longest: the most by which CPU time can seem to outrun the clock. */
#define MOST_CPU_LAG_NS (20 * NS_PER_MS)
#define MOST_TICKLESS_LAG_NS (2 * NS_PER_S)

int thread_sampler_check(const struct target *target, struct error *error)
{
	struct thread_sample own;

	if (proc_scan_check(target, error))
		return -1;
	if (schedstat_read(getpid(), getpid(), &own) == 0 && own.runs)
		return 0;
	fail(error, STATUS_UNSUPPORTED,
	     "this kernel keeps no /proc/PID/schedstat (CONFIG_SCHED_INFO)");
	return error_advise(error, "`rztool runqlat` measures the waits without it.");
}

static bool is_newborn(const struct thread_sampler *sampler, const struct thread_stat *stat)
{
	return sampler->last_pass_ns &&
	       stat->started_ns + START_PRECISION_NS > sampler->last_pass_ns;
}

static struct sampled_process *sample_process(struct thread_sampler *sampler,
					      const struct scanned_thread *seen)
{
	uint64_t key = hash_word(seen->process->started_ns, (uint64_t)seen->pid);
	struct sampled_process *process = index_get(&sampler->processes, key);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		*process = (struct sampled_process){ .pid = seen->pid,
						     .started_ns = seen->process->started_ns,
						     .whole = true };
		if (!is_newborn(sampler, seen->process))
			process->clock_ns = process_cpu_ns(seen->pid);
		index_put(&sampler->processes, key, process);
	}
	process->whole &= seen->whole_process;
	if (process->pass == sampler->pass)
		return process;

	uint64_t clock = process_cpu_ns(seen->pid);

	if (clock > process->clock_ns) {
		/* After a gap, the time was spent outside the target. */
		if (!process->pass || process->pass + 1 == sampler->pass)
			process->unseen_cpu_ns += (int64_t)(clock - process->clock_ns);
		process->clock_ns = clock;
	}
	if (process->pass && seen->process->children_cpu_ns > process->children_cpu_ns)
		sampler->ended_children_cpu_ns +=
			seen->process->children_cpu_ns - process->children_cpu_ns;
	process->children_cpu_ns = seen->process->children_cpu_ns;
	process->pass = sampler->pass;
	snprintf(process->comm, sizeof(process->comm), "%.*s", COMM_SIZE - 1, seen->process->comm);
	return process;
}

/* What a thread born since the last pass looked like at birth. */
static struct thread_sample sample_at_birth(const struct thread_sampler *sampler,
					    const struct thread_stat *stat,
					    const struct thread_sample *now)
{
	uint64_t born = stat->started_ns + START_PRECISION_NS / 2;
	uint64_t latest = now->time_ns - now->cpu_ns - now->wait_ns;

	born = born < latest ? born : latest;
	return (struct thread_sample){ .time_ns = born > sampler->last_pass_ns
							  ? born
							  : sampler->last_pass_ns,
				       .runnable = true };
}

/* Each arrival on a CPU is a run, and each departure a switch. */
static bool is_on_cpu(pid_t tid, const struct thread_sample *now)
{
	long long preemptions = thread_status_number(tid, "nonvoluntary_ctxt_switches");

	return preemptions >= 0 && now->runs > now->sleeps + (uint64_t)preemptions;
}

static void read_switches(struct thread_sampler *sampler, const struct scanned_thread *seen,
			  const struct thread_sample *last, struct thread_sample *now)
{
	if (!now->runnable)
		return;
	/* The status file is slow to read, and the count cannot move while a thread does not run.
	 */
	if (last && last->runnable && last->runs == now->runs && last->cpu_ns == now->cpu_ns)
		now->sleeps = last->sleeps;
	else
		now->sleeps = (uint64_t)thread_status_number(seen->tid, "voluntary_ctxt_switches");
	if (cpu_is_tickless(seen->stat->cpu)) {
		sampler->has_met_tickless = true;
		now->runs_without_tick = is_on_cpu(seen->tid, now);
	}
}

/* Whether one thread can have given both. */
static bool can_follow(const struct thread_sample *last, const struct thread_sample *now)
{
	return now->cpu_ns >= last->cpu_ns && now->wait_ns >= last->wait_ns &&
	       now->runs >= last->runs;
}

/* Whether it has more CPU time than has passed, as the heir of a thread outside the target can. */
static bool has_jumped(const struct thread_sampler *sampler, const struct thread_sample *last,
		       const struct thread_sample *now)
{
	uint64_t lag = any_cpu_is_tickless() ? MOST_TICKLESS_LAG_NS : MOST_CPU_LAG_NS;

	return now->runs != last->runs &&
	       now->cpu_ns - last->cpu_ns > now->time_ns - sampler->last_pass_ns + lag;
}

static void advance(struct sampled_thread *thread, struct thread_sample now)
{
	const struct thread_sample *last = &thread->time.last;

	thread->process->unseen_cpu_ns -= (int64_t)(now.cpu_ns - last->cpu_ns);
	if (thread->exited) {
		/* A zombie does not sleep: only what the kernel booked is known to have happened.
		 */
		uint64_t lived =
			last->time_ns + (now.cpu_ns - last->cpu_ns) + (now.wait_ns - last->wait_ns);

		now.time_ns = lived < now.time_ns ? lived : now.time_ns;
	}
	thread_time_advance(&thread->time, &now);
}

static void sample_thread(void *context, const struct scanned_thread *seen)
{
	struct thread_sampler *sampler = context;
	uint64_t key = hash_word(seen->stat->started_ns, (uint64_t)seen->tid);
	struct sampled_thread *thread = index_get(&sampler->threads, key);
	struct sampled_process *process = sample_process(sampler, seen);
	struct thread_sample now = { .runnable = seen->stat->state == 'R' };
	bool is_leader = seen->tid == seen->pid;

	if (schedstat_read(seen->pid, seen->tid, &now))
		return;
	read_switches(sampler, seen, thread ? &thread->time.last : NULL, &now);
	process->has_older_threads |= thread && !is_leader;
	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		*thread = (struct sampled_thread){ .process = process,
						   .tid = seen->tid,
						   .time.last = now };
		if (is_newborn(sampler, seen->stat))
			thread->time.last = sample_at_birth(sampler, seen->stat, &now);
		index_put(&sampler->threads, key, thread);
	} else if (thread->pass + 1 != sampler->pass) {
		/* It was out of the target. */
		thread->time.last = now;
	} else if (is_leader) {
		process->leader = thread;
		process->leader_sample = now;
	} else if (now.cpu_ns < thread->time.last.cpu_ns ||
		   now.wait_ns < thread->time.last.wait_ns) {
		/* For a moment in an exec, the old main thread has this id. */
		return;
	}
	thread->exited = thread_has_exited(seen->stat);
	if (process->leader != thread)
		advance(thread, now);
	thread->pass = sampler->pass;
	snprintf(thread->comm, sizeof(thread->comm), "%.*s", COMM_SIZE - 1, seen->stat->comm);
}

/* A pass can meet the old main thread and then miss the caller, so two passes count. */
static void consider_as_caller(const struct thread_sampler *sampler,
			       const struct sampled_thread *thread)
{
	if (thread->pass == sampler->pass || thread->pass + 2 < sampler->pass)
		return;

	struct sampled_process *process = thread->process;

	if (process->leader && !process->has_older_threads &&
	    can_follow(&thread->time.last, &process->leader_sample) &&
	    (!process->caller || thread->time.last.cpu_ns > process->caller->time.last.cpu_ns))
		process->caller = thread;
}

/* Goes on from the earlier sample that the main thread's fits best, whichever thread gave that. */
static void settle_leader(const struct thread_sampler *sampler, struct sampled_process *process)
{
	struct thread_time *time = &process->leader->time;
	const struct thread_time *callers = process->caller ? &process->caller->time : NULL;
	const struct thread_sample *now = &process->leader_sample;
	bool fits = can_follow(&time->last, now) &&
		    (process->whole || !has_jumped(sampler, &time->last, now));

	if (callers && (!fits || callers->last.cpu_ns > time->last.cpu_ns)) {
		time->last = callers->last;
		time->unbooked_ns = callers->unbooked_ns;
		time->unbooked_cpu_ns = callers->unbooked_cpu_ns;
	} else if (!fits) {
		/* The caller was never sampled. The process's clock accounts for what it ran. */
		time->last = *now;
	}
	advance(process->leader, *now);
}

static void settle_leaders(struct thread_sampler *sampler)
{
	for (size_t i = 0; i < sampler->threads.size; i++)
		if (sampler->threads.slots[i].value)
			consider_as_caller(sampler, sampler->threads.slots[i].value);
	for (size_t i = 0; i < sampler->processes.size; i++) {
		struct sampled_process *process = sampler->processes.slots[i].value;

		if (!process)
			continue;
		if (process->leader)
			settle_leader(sampler, process);
		process->leader = NULL;
		process->caller = NULL;
		process->has_older_threads = false;
	}
}

void thread_sampler_pass(struct thread_sampler *sampler)
{
	uint64_t began = clock_ns(CLOCK_BOOTTIME), cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	sampler->pass++;
	proc_scan(sampler->target, sample_thread, sampler);
	settle_leaders(sampler);
	sampler->last_pass_ns = began;
	sampler->pass_cost_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
}

static void prune(struct index *index, size_t pass_offset, uint64_t pass)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < index->size; i++) {
		char *value = index->slots[i].value;

		if (value && *(uint64_t *)(value + pass_offset) + 1 >= pass)
			index_put(&kept, index->slots[i].key, value);
		else
			free(value);
	}
	index_free(index, NULL);
	*index = kept;
}

void thread_sampler_prune(struct thread_sampler *sampler)
{
	prune(&sampler->threads, offsetof(struct sampled_thread, pass), sampler->pass);
	prune(&sampler->processes, offsetof(struct sampled_process, pass), sampler->pass);
}

void thread_sampler_free(struct thread_sampler *sampler)
{
	index_free(&sampler->threads, free);
	index_free(&sampler->processes, free);
}
