#include "probe/proc_scan.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/family.h"
#include "system/worker.h"

/* The tasks of -p and -t existed by then, so one that started later has only taken over an id. */
static uint64_t chosen_by_ns = FOREVER;

static int check_visible(const struct pids *ids, struct error *error)
{
	struct thread_stat stat;

	for (size_t i = 0; i < ids->count; i++)
		if (thread_stat_read(ids->items[i], ids->items[i], &stat) &&
		    proc_scan_is_partial()) {
			fail(error, STATUS_DENIED, "not permitted: /proc hides %d (hidepid)",
			     ids->items[i]);
			return error_advise(
				error,
				"Run it as that task's user, or with sudo for CAP_SYS_PTRACE.");
		}
	return 0;
}

int proc_scan_check(const struct target *target, struct error *error)
{
	chosen_by_ns = clock_ns(CLOCK_BOOTTIME);
	if (!procfs_is_ours()) {
		fail(error, STATUS_UNSUPPORTED,
		     "/proc is missing, or belongs to another pid namespace");
		return error_advise(error, "Mount it: mount -t proc proc /proc.");
	}
	return check_visible(&target->pids, error) || check_visible(&target->tids, error) ? -1 : 0;
}

bool proc_scan_is_partial(void)
{
	struct thread_stat stat;

	return thread_stat_read(1, 1, &stat);
}

static bool is_chosen(const struct pids *ids, pid_t id, const struct thread_stat *stat)
{
	return pids_have(ids, id) && stat->started_ns <= chosen_by_ns;
}

static void list_candidates(const struct target *target, struct pids *pids)
{
	if (target->program)
		family_list(pids);
	else if (!target->pids.count && !target->tids.count)
		list_processes(pids);
	for (size_t i = 0; i < target->pids.count; i++)
		VECTOR_ADD(*pids, target->pids.items[i]);
	for (size_t i = 0; i < target->tids.count; i++) {
		pid_t pid = (pid_t)thread_status_number(target->tids.items[i], "Tgid");

		if (pid > 0 && !pids_have(pids, pid))
			VECTOR_ADD(*pids, pid);
	}
}

static void visit_process(const struct target *target, pid_t pid,
			  void (*visit)(void *, const struct scanned_thread *), void *context)
{
	struct thread_stat process, stat;
	struct pids tids = { 0 };

	if (is_own_process(pid) || thread_stat_read(pid, pid, &process))
		return;

	bool all_ids = (!target->pids.count && !target->tids.count) ||
		       is_chosen(&target->pids, pid, &process);
	bool all_names = target_wants_comm(target, process.comm);
	bool whole = all_ids && all_names &&
		     (!target->cgroups.count || cgroups_hold(&target->cgroups, pid, pid));

	list_threads(pid, &tids);
	for (size_t i = 0; i < tids.count; i++) {
		pid_t tid = tids.items[i];

		stat = process;
		if ((!all_ids && !pids_have(&target->tids, tid)) ||
		    (tid != pid && thread_stat_read(pid, tid, &stat)) ||
		    (!all_ids && !is_chosen(&target->tids, tid, &stat)) ||
		    (!all_names && !target_wants_comm(target, stat.comm)))
			continue;
		if (target->cgroups.count && !cgroups_hold(&target->cgroups, pid, tid))
			whole = false;
		else
			visit(context,
			      &(struct scanned_thread){ pid, tid, &process, &stat, whole });
	}
	free(tids.items);
}

void proc_scan(const struct target *target,
	       void (*visit)(void *context, const struct scanned_thread *thread), void *context)
{
	struct pids pids = { 0 };

	list_candidates(target, &pids);
	for (size_t i = 0; i < pids.count; i++)
		visit_process(target, pids.items[i], visit, context);
	free(pids.items);
}
