/*
 * A long sleep for a file, a page or a kernel lock is a hang for anybody. One on a pipe, socket or
 * futex looks just like an idle logger, so it counts only for a process that the user named, or
 * when nothing can end it.
 */
#include <stdlib.h>

#include "cmd/triage/chains.h"
#include "system/syscall_table.h"

#define LEAST_WINDOW_PCT 80
#define MOST_GENERATIONS 8

/* The threads of one process that have waited for the whole window, with no timeout. */
struct sleepers {
	uint64_t count;
	const struct row *clearest; /* a pipe or a socket says more than a futex */
};

static bool is_stopped(const struct row *row)
{
	return text_is(row, "state", "stopped traced frozen");
}

static struct finding *add(struct diagnosis *diagnosis, const struct row *row, const char *subject)
{
	struct finding *finding =
		diagnosis_add(diagnosis, owner_of(diagnosis, row), "%s", or_else(subject, ""));
	uint64_t age = row_number(row, COL_AGE);

	finding->lost_ns = MIN(age, diagnosis->duration_ns);
	finding->is_conclusive = true;
	row_set(finding->evidence, SEEN_MAX, age);
	finding_cite(finding, SEEN_TID, row, "tid");
	finding_cite(finding, SEEN_SYSCALL, row, "syscall");
	finding_cite(finding, SEEN_WCHAN, row, "wchan");
	finding_say(finding, "%s has been %s for at least %s", show_process(finding->victim).text,
		    is_stopped(row) ? "stopped or frozen" : "stuck", show_ns(age).text);
	finding_advise(finding, "rztool threads");
	finding_advise_target(finding, finding->victim);
	finding_advise(finding, " --all --by thread,syscall,file,kstack -d 1");
	return finding;
}

static bool is_stuck_in_kernel(const struct row *row)
{
	return !is_stopped(row) && !number_in(row, "idle") &&
	       (text_is(row, "wait", "disk filesystem memory kernel_lock") ||
		(text_is(row, "state", "uninterruptible") && !text_is(row, "wait", "child")));
}

static void add_kernel_hang(struct diagnosis *diagnosis, const struct row *row)
{
	static const char *const symptoms_on_loop[] = { WAITS_FOR_A_PROCESS, "disk_latency", NULL };
	const char *wchan = text_in(row, "wchan"), *disk = disk_of(diagnosis, row);
	struct finding *finding = add(diagnosis, row, or_else(text_in(row, "mount"), wchan));

	/* The holder of a lock tells more than those who queue for it. */
	finding->is_self_inflicted = text_is(row, "wait", "kernel_lock");
	finding_awaits_named(finding, disk);
	finding_affects_named(finding, disk);
	if (is_loop_device(disk) || !disk)
		finding->symptoms = symptoms_on_loop;
	finding_say(finding, " in ");
	finding_say_call(finding, row);
	if (wchan)
		finding_say(finding, ", at %s", wchan);
	if (text_is(row, "reason", "frozen"))
		finding_say(finding, "; the filesystem is frozen");
	finding_say(finding, ".");
}

static bool has_lasted(const struct diagnosis *diagnosis, const struct row *row)
{
	return !row_number(row, COL_FINISHED) && row_number(row, COL_AGE) >= HANG_NS &&
	       is_share(diagnosis, row_number(row, COL_AGE), LEAST_WINDOW_PCT);
}

/* A thread in epoll, accept, a sleep or a wait for a child only waits for work. */
static bool awaits_peer(const struct row *row)
{
	return is_stopped(row) ||
	       (text_is(row, "wait", "pipe socket file_lock futex") &&
		!number_in(row, "has_timeout") &&
		!(syscall_info_by_name(text_in(row, "syscall")).flags & SYSCALL_IDLE &&
		  !text_is(row, "wait", "futex")));
}

static void gather_sleepers(const struct diagnosis *diagnosis, struct index *by_pid)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_WAITS, "in_flight")) {
		if (!has_lasted(diagnosis, row) || !awaits_peer(row))
			continue;

		struct sleepers *own = index_get(by_pid, number_in(row, "pid"));

		if (!own) {
			own = xcalloc(1, sizeof(*own));
			index_put(by_pid, number_in(row, "pid"), own);
		}
		own->count++;
		if (!own->clearest || text_is(own->clearest, "wait", "futex"))
			own->clearest = row;
	}
}

static bool is_all_asleep(const struct diagnosis *diagnosis, const struct index *by_pid,
			  struct process_ref process)
{
	const struct sleepers *own = index_get(by_pid, (uint64_t)process.pid);

	return own && own->count >= number_in(top_row(diagnosis, process), "threads");
}

/* A process that sent to the stopped one, is not read, and keeps its own clients waiting. */
static struct process_ref sender_held_up_by(const struct diagnosis *diagnosis,
					    struct process_ref stopped)
{
	FOR_EACH_ROW(row, sockets_of(diagnosis, stopped))
		if (same_process(row_process(row), stopped) &&
		    number_in(row, "unread_ns") >= HANG_NS &&
		    waiting_clients_of(diagnosis, role_process(row, "peer"), NULL))
			return role_process(row, "peer");
	return (struct process_ref){ 0 };
}

static bool descends_from(const struct diagnosis *diagnosis, uint64_t pid, pid_t ancestor)
{
	for (int i = 0; pid && i < MOST_GENERATIONS; i++)
		if ((pid = number_in(index_get(&diagnosis->processes, pid), "parent_pid")) ==
		    (uint64_t)ancestor)
			return true;
	return false;
}

/* As when a shell waits for the output of its child, it is the other one's turn. */
static bool awaits_own_side(const struct diagnosis *diagnosis, const struct index *by_pid,
			    struct process_ref sleeper, struct process_ref peer)
{
	return peer.comm &&
	       (descends_from(diagnosis, (uint64_t)peer.pid, sleeper.pid) ||
		(is_in_target(diagnosis, peer) && !is_all_asleep(diagnosis, by_pid, peer)));
}

/* Returns false if the sleeper may just be idle. */
static bool judge_sleeper(struct diagnosis *diagnosis, const struct index *by_pid,
			  const struct row *row)
{
	struct process_ref sleeper = owner_of(diagnosis, row), peer = role_process(row, "waker");
	bool is_named = diagnosis->names_processes && is_in_target(diagnosis, sleeper);
	bool is_deadlock = number_in(row, "deadlock");
	const char *object = text_in(row, "object");

	if (!is_deadlock && !is_stopped(row) &&
	    (!is_named || awaits_own_side(diagnosis, by_pid, sleeper, peer)))
		return false;

	struct finding *finding = add(diagnosis, row, sleeper.comm);
	struct process_ref sender =
		is_stopped(row) ? sender_held_up_by(diagnosis, sleeper) : (struct process_ref){ 0 };

	finding->sampled_tid = (pid_t)number_in(row, "tid");
	finding->samples_sleep = true;
	finding->culprit = is_deadlock && !peer.comm ? sleeper : peer;
	finding->is_lead = !is_named && !is_deadlock && !sender.comm &&
			   !waiting_clients_of(diagnosis, sleeper, NULL);
	finding_affects(finding, sender);
	if (sender.comm)
		finding_say(finding, ", and does not read what %s sends",
			    show_process(sender).text);
	if (text_is(row, "wait", "futex") && !is_stopped(row)) {
		finding_say(finding,
			    ": every thread waits for a lock or condition, with no timeout");
	} else if (!is_stopped(row)) {
		row_set_text(finding->evidence, SEEN_PATH, object);
		finding_say(finding, " in %s%s%s", or_else(text_in(row, "syscall"), "a call"),
			    object ? " on " : "", or_else(object, ""));
		if (same_process(finding->culprit, sleeper))
			finding_say(finding, ", whose other end it alone holds");
		else if (peer.comm)
			finding_say(finding, "; %s has the other end", show_process(peer).text);
	}
	finding_say(finding, ".");
	return true;
}

struct idlers {
	size_t count;
	struct process_ref youngest;
	uint64_t age_ns;
};

static void add_idler(const struct diagnosis *diagnosis, struct idlers *idlers,
		      const struct row *row)
{
	if (!is_in_target(diagnosis, row_process(row)))
		return;
	if (!idlers->count++ || row_number(row, COL_AGE) < idlers->age_ns) {
		idlers->youngest = owner_of(diagnosis, row);
		idlers->age_ns = row_number(row, COL_AGE);
	}
}

static void check(struct diagnosis *diagnosis)
{
	struct index by_pid = { 0 };
	struct idlers idlers = { 0 };

	gather_sleepers(diagnosis, &by_pid);
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_WAITS, "in_flight")) {
		const struct sleepers *own = index_get(&by_pid, number_in(row, "pid"));

		if (row_number(row, COL_FINISHED) || row_number(row, COL_AGE) < HANG_NS ||
		    is_kernel_thread(diagnosis, row_process(row)))
			continue;
		if (is_stuck_in_kernel(row))
			add_kernel_hang(diagnosis, row);
		else if (own && own->clearest == row &&
			 is_all_asleep(diagnosis, &by_pid, row_process(row)) &&
			 !judge_sleeper(diagnosis, &by_pid, row))
			add_idler(diagnosis, &idlers, row);
	}
	if (idlers.count)
		diagnosis_remark(
			diagnosis,
			"%zu process%s only waited on a pipe, socket or lock, which may be mere "
			"idleness; the latest to begin was %s, and -p has one judged",
			idlers.count, idlers.count == 1 ? "" : "es",
			show_process(idlers.youngest).text);
	if (diagnosis->duration_ns < HANG_NS)
		diagnosis_remark(diagnosis, "a window under 1s is too short to show most hangs");
	index_free(&by_pid, free);
}

const struct rule hung_rule = {
	.name = "hung",
	.help = "A thread has been stuck for 1 s on a file, a page or in the kernel. A process "
		"whose threads all wait on pipes, sockets or locks is hung if nothing can end "
		"that, or if -p, -t, --comm or PROGRAM names it. A stopped one is a lead, unless "
		"it is named or its clients wait.",
	.check = check,
	.needs = SOURCE(FROM_WAITS),
	.uses = SOURCE(FROM_TOP),
	.symptoms = NAMES(WAITS_FOR_A_PROCESS),
};
