#include "cmd/threads/proc_walk.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/proc_scan.h"
#include "system/file.h"
#include "system/thread_time.h"
#include "system/tickless.h"
#include "system/syscall_table.h"
#include "cmd/threads/waits.h"

struct runnable {
	struct thread_sample last;
	double credit; /* samples as running that it has earned and not had */
};

/* Room for the texts of one snapshot. */
struct texts {
	char process[COMM_SIZE];
	char comm[COMM_SIZE];
	char wchan[128];
};

static enum thread_state state_of(char letter)
{
	switch (letter) {
	case 'R':
		return STATE_RUNNABLE;
	case 'D':
		return STATE_DISK;
	case 'T':
	case 't':
		return STATE_STOPPED;
	case 'Z':
	case 'X':
		return STATE_ZOMBIE;
	default:
		return STATE_SLEEPING;
	}
}

/* procfs lengthens the names of kernel threads, and adds its present job to a kworker's. */
static const char *kernel_comm(char comm[COMM_SIZE], const char *shown)
{
	bool has_job =
		text_starts_with(shown, "kworker/") && !text_starts_with(shown, "kworker/R-");

	snprintf(comm, COMM_SIZE, "%.*s", (int)strcspn(shown, has_job ? "+-" : ""), shown);
	return comm;
}

static struct thread_sample read_times(const struct thread_snapshot *thread)
{
	struct thread_sample now = { 0 };

	schedstat_read(thread->pid, thread->tid, &now);
	return now;
}

static double share_running(const struct thread_sample *last, const struct thread_sample *now)
{
	double cpu = (double)(now->cpu_ns - last->cpu_ns);
	/* A wait is booked only when it ends, but one that never slept waited when it did not run.
	 */
	double wanted = last->time_ns && last->sleeps == now->sleeps
				? (double)(now->time_ns - last->time_ns)
				: cpu + (double)(now->wait_ns - last->wait_ns);

	return now->cpu_ns < last->cpu_ns || wanted <= 0 ? 0 : cpu / wanted;
}

/*
 * procfs says R for both. So a thread's samples are dealt out between running and runnable in
 * proportion to the time that it has lately spent on each.
 */
static enum thread_state running_or_runnable(struct proc_walk *walk,
					     const struct thread_snapshot *thread, uint64_t id)
{
	const struct runnable *before = index_get(&walk->earlier_runnables, id);
	struct thread_sample now = read_times(thread);
	struct runnable *runnable = xcalloc(1, sizeof(*runnable));

	/* A random start, or rounding would favour one state for threads that are seen once. */
	*runnable =
		before ? *before
		       : (struct runnable){ .credit = (double)(hash_word(0, now.time_ns) % 1024) /
						      1024 };
	now.sleeps = (uint64_t)thread_status_number(thread->tid, "voluntary_ctxt_switches");
	runnable->credit += share_running(&runnable->last, &now);
	runnable->last = now;

	bool is_running = runnable->credit >= 1;

	runnable->credit -= is_running;
	if (index_get(&walk->runnables, id))
		free(runnable);
	else
		index_put(&walk->runnables, id, runnable);
	return is_running ? STATE_RUNNING : STATE_RUNNABLE;
}

static char *read_file_name(const struct thread_snapshot *thread, int descriptor)
{
	char link[64], name[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/task/%d/fd/%d", thread->pid, thread->tid,
		 descriptor);
	if (file_read_link(name, sizeof(name), "%s", link) <= 0)
		return NULL;
	return file_fits_wait(thread, link, name) ? xstrdup(name) : NULL;
}

/* A thread that has not run still works on the same file, whatever became of its descriptor. */
static void find_file(struct proc_walk *walk, struct thread_snapshot *thread, int descriptor)
{
	uint64_t key = hash_word(thread->wait, (uint64_t)thread->tid);
	const char *known = thread->wait ? index_get(&walk->earlier_files, key) : NULL;

	if (!index_get(&walk->files, key)) {
		char *name = known ? xstrdup(known) : read_file_name(thread, descriptor);

		if (name)
			index_put(&walk->files, key, name);
	}
	thread->file = index_get(&walk->files, key);
}

/* "NUMBER ARGUMENT... SP PC", or -1 and the last two, or "running". */
static void read_call(struct proc_walk *walk, struct thread_snapshot *thread)
{
	enum {
		FIRST_ARGUMENT,
		STACK_POINTER = 6,
		WORDS
	};
	char text[256], *at;
	uint64_t words[WORDS];

	if (file_read(text, sizeof(text), "/proc/%d/task/%d/syscall", thread->pid, thread->tid) < 0)
		walk->was_refused |= errno == EPERM || errno == EACCES;

	long number = strtol(text, &at, 10);

	if (at == text || number < 0)
		return;
	for (int i = 0; i < WORDS; i++)
		words[i] = strtoull(at, &at, 16);
	if (!words[STACK_POINTER]) /* a kernel thread */
		return;
	/* procfs does not give the ABI, but only a 32-bit program has its stack so low. */
	thread->call = (struct syscall_id){ (int32_t)number,
					    words[STACK_POINTER] >> 32 ? ABI_NATIVE : ABI_COMPAT };
	if (walk->request->details & BY_FILE && syscall_info(thread->call).flags & SYSCALL_TAKES_FD)
		find_file(walk, thread, (int)words[FIRST_ARGUMENT]);
}

static void read_wchan(struct thread_snapshot *thread, struct texts *texts)
{
	char *name = texts->wchan;

	file_read(name, sizeof(texts->wchan), "/proc/%d/task/%d/wchan", thread->pid, thread->tid);
	name[strcspn(name, ".")] = '\0';
	if (!*name || *name == '0')
		return;
	thread->wchan = name;
	thread->wchan_id = hash_text(0, name);
}

static void read_uid(struct thread_snapshot *thread)
{
	char text[4096], *effective;

	file_read(text, sizeof(text), "/proc/%d/task/%d/status", thread->pid, thread->tid);

	const char *ids = file_field(text, "Uid");

	if (!ids)
		return;
	(void)strtoul(ids, &effective, 10);
	thread->uid = (uid_t)strtoul(effective, NULL, 10);
	thread->has_uid = true;
}

static void visit_thread(void *context, const struct scanned_thread *seen)
{
	struct proc_walk *walk = context;
	const struct sample_request *request = walk->request;
	struct texts texts;
	struct thread_snapshot thread = {
		.pid = seen->pid,
		.tid = seen->tid,
		.started_ns = seen->process->started_ns,
		.process = kernel_comm(texts.process, seen->process->comm),
		.comm = kernel_comm(texts.comm, seen->stat->comm),
		.state = state_of(seen->stat->state),
		.call.number = -1,
	};
	uint64_t id = hash_word(seen->stat->started_ns, (uint64_t)seen->tid);
	bool is_waiting = thread.state != STATE_RUNNABLE && thread.state != STATE_ZOMBIE;

	if (thread.state == STATE_RUNNABLE)
		thread.state = running_or_runnable(walk, &thread, id);
	if (is_waiting && (request->states & state_bit(thread.state) ||
			   (thread.state == STATE_SLEEPING && request->with_filesystem_sleeps)))
		read_wchan(&thread, &texts);
	thread.is_in_filesystem = waits_for_filesystem(thread.wchan, thread.call);
	if (!request_wants(request, &thread))
		return;
	if (thread.state == STATE_DISK || thread.state == STATE_SLEEPING) {
		struct thread_sample times = read_times(&thread);

		/*
		 * Without schedstat no two sleeps can be known to be one. The CPU time tells a
		 * thread that has called exec from the leader whose id it took.
		 */
		thread.wait = hash_word(hash_word(id, times.cpu_ns),
					times.runs ? times.runs : times.time_ns);
	}
	if (is_waiting && request->details & (BY_SYSCALL | BY_FILE))
		read_call(walk, &thread);
	thread.is_in_filesystem = waits_for_filesystem(thread.wchan, thread.call);

	char *cgroup =
		request->details & BY_CGROUP ? cgroup_of_thread(seen->pid, seen->tid, NULL) : NULL;

	thread.cgroup = cgroup;
	if (request->details & BY_USER)
		read_uid(&thread);
	request->visit(request->context, &thread);
	free(cgroup);
}

void proc_walk_sample(struct proc_walk *walk)
{
	index_free(&walk->earlier_runnables, free);
	walk->earlier_runnables = walk->runnables;
	walk->runnables = (struct index){ 0 };
	index_free(&walk->earlier_files, free);
	walk->earlier_files = walk->files;
	walk->files = (struct index){ 0 };
	proc_scan(walk->target, visit_thread, walk);
}

void proc_walk_report(struct proc_walk *walk, struct report *report)
{
	const struct target *target = walk->target;

	if (any_cpu_is_tickless())
		report_note(report, "without BPF a running thread may show as runnable, "
				    "because " TICKLESS_CAUSE);
	if (walk->was_refused)
		report_note(report,
			    "procfs gives the syscall, wchan and file only of threads that the "
			    "caller may trace; those of others are null");
	if (walk->request->details & BY_KSTACK)
		report_note(report, "kstack is null without BPF");
	if (walk->request->details & BY_USTACK)
		report_note(report, "ustack is null without BPF");
	if (!target->program && !target->pids.count && !target->tids.count &&
	    proc_scan_is_partial())
		report_note(report, "/proc hides the processes of other users (hidepid)");
	walk->was_refused = false;
}

void proc_walk_free(struct proc_walk *walk)
{
	index_free(&walk->runnables, free);
	index_free(&walk->earlier_runnables, free);
	index_free(&walk->files, free);
	index_free(&walk->earlier_files, free);
}
