/*
 * hung. An uninterruptible sleep, or one on a file, is a hang for anybody. A wait on a pipe, socket
 * or lock looks just like an idle logger, so it counts only for a process that the user named, or
 * when nothing can end it.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "triage/sleeper.h"
#include "triage/stalls.h"
#include "triage/storage.h"

#define LEAST_WINDOW_PCT 80
#define MOST_PIPE_SEARCHES 8
#define MOST_NAMED_WAITERS 3
#define FUTEX_TIMEOUT_ARGUMENT 3

struct hang_search {
	struct inquiry *inquiry;
	const struct rule *rule;
	const struct table *in_flight;
	size_t pipe_searches;
	VECTOR(struct party) undecided;
};

static struct finding *add_hang(struct inquiry *inquiry, const struct row *row,
				const struct sleeper *sleeper, const char *subject)
{
	struct finding *finding = inquiry_add(inquiry, HUNG, subject);
	uint64_t still = row_number(row, STALLS_STILL);

	finding->victim = party_of(row);
	finding->lost_ns = still < inquiry->duration_ns ? still : inquiry->duration_ns;
	finding->is_certain = true;
	row_set(finding->evidence, SEEN_MAX, still);
	if (row_has(row, COL_TID))
		row_set(finding->evidence, SEEN_TID, row_number(row, COL_TID));
	row_set_text(finding->evidence, SEEN_SYSCALL, row_text(row, STALLS_SYSCALL));
	row_set_text(finding->evidence, SEEN_WCHAN, *sleeper->wchan ? sleeper->wchan : NULL);
	finding_say(finding, "%s has been %s for at least %s", show_party(finding->victim).text,
		    row_number(row, STALLS_STALL) == STALL_STOPPED ? "stopped or frozen" : "stuck",
		    show_ns(still).text);
	finding_advise(finding, "rztool threads");
	finding_advise_target(inquiry, finding, finding->victim);
	finding_advise(finding, " --all --by thread,syscall,file,kstack -d 1");
	return finding;
}

static void add_kernel_hang(struct inquiry *inquiry, const struct row *row)
{
	const char *mount = row_text(row, STALLS_MOUNT), *call = row_text(row, STALLS_SYSCALL);
	struct sleeper sleeper;

	sleeper_read(&sleeper, party_of(row).pid, (pid_t)row_number(row, COL_TID));

	struct finding *finding = add_hang(inquiry, row, &sleeper, mount ? mount : sleeper.wchan);

	finding_say(finding, " in ");
	if (call)
		describe_file_call(finding, row);
	else
		finding_say(finding, "the kernel, outside any system call");
	if (*sleeper.wchan)
		finding_say(finding, ", at %s", sleeper.wchan);
	finding_say(finding, ".");
}

static bool has_lasted(const struct hang_search *search, const struct row *row)
{
	uint64_t still = row_number(row, STALLS_STILL);

	return row_number(row, STALLS_STALL) >= STALL_PEER && still >= search->rule->slow_ns &&
	       still >= search->inquiry->duration_ns / 100 * LEAST_WINDOW_PCT;
}

/*
 * The thread that tells most about a process whose threads have all waited for the whole window,
 * with no timeout. NULL for any other process.
 */
static const struct row *stuck_thread_of(const struct hang_search *search, pid_t pid)
{
	const struct row *telling = NULL;
	long long waiting = 0;

	for (size_t i = 0; i < search->in_flight->rows.count; i++) {
		const struct row *row = search->in_flight->rows.items[i];
		uint64_t stall = row_number(row, STALLS_STALL);
		struct sleeper sleeper;

		if (party_of(row).pid != pid || !has_lasted(search, row))
			continue;
		if (stall == STALL_FUTEX) {
			sleeper_read(&sleeper, pid, (pid_t)row_number(row, COL_TID));
			if (!sleeper.has_arguments || sleeper.arguments[FUTEX_TIMEOUT_ARGUMENT])
				continue;
		}
		waiting++;
		if (!telling || stall < row_number(telling, STALLS_STALL))
			telling = row;
	}
	return search->inquiry->target->tids.count ||
			       waiting >= thread_status_number(pid, "Threads")
		       ? telling
		       : NULL;
}

/* Whether it is the holder's turn to act, and the holder is among what is measured. */
static bool is_awaited_member(const struct hang_search *search, pid_t holder, pid_t waiter)
{
	const struct target *target = search->inquiry->target;

	return !stuck_thread_of(search, holder) &&
	       (descends_from(holder, waiter) || pids_have(&target->pids, holder) ||
		(target->program && descends_from(holder, getpid())));
}

enum peer {
	PEER_UNKNOWN,
	PEER_AT_WORK, /* as when a shell waits for the output of its child */
	PEER_IS_ITSELF,
};

static enum peer find_peer(struct hang_search *search, const struct row *row, const char *pipe,
			   struct party *peer)
{
	bool reads = text_starts_with(row_text(row, STALLS_SYSCALL), "read");
	pid_t pid = party_of(row).pid;
	struct pids holders = { 0 };
	struct thread_stat stat;
	enum peer verdict = PEER_UNKNOWN;

	if ((!target_names_processes(search->inquiry->target) &&
	     !holds_pipe_end(pid, pipe, reads)) ||
	    search->pipe_searches++ >= MOST_PIPE_SEARCHES)
		return PEER_UNKNOWN;
	list_pipe_holders(pipe, reads, &holders);
	if (holders.count == 1 && holders.items[0] == pid)
		verdict = PEER_IS_ITSELF;
	for (size_t i = 0; i < holders.count; i++) {
		pid_t holder = holders.items[i];

		if (holder == pid || holder == getpid())
			continue;
		if (is_awaited_member(search, holder, pid))
			verdict = PEER_AT_WORK;
		if (!peer->comm && thread_stat_read(holder, holder, &stat) == 0)
			*peer = (struct party){ holder, inquiry_keep(search->inquiry, stat.comm) };
	}
	free(holders.items);
	return verdict;
}

static void judge_waiter(struct hang_search *search, const struct row *row)
{
	uint64_t stall = row_number(row, STALLS_STALL);
	struct party waiter = party_of(row), peer = { 0 };
	struct sleeper sleeper;

	sleeper_read(&sleeper, waiter.pid, (pid_t)row_number(row, COL_TID));

	const char *file = row_has(row, STALLS_PATH)              ? row_text(row, STALLS_PATH)
			   : stall == STALL_PEER && *sleeper.file ? sleeper.file
								  : NULL;
	enum peer verdict = file && text_starts_with(file, "pipe:")
				    ? find_peer(search, row, file, &peer)
				    : PEER_UNKNOWN;

	if (verdict == PEER_AT_WORK)
		return;
	if (verdict != PEER_IS_ITSELF && !target_names_processes(search->inquiry->target)) {
		/* Terminals and other devices are waited on for days. */
		if (!file || !text_starts_with(file, "/dev/"))
			VECTOR_ADD(search->undecided, waiter);
		return;
	}

	struct finding *finding = add_hang(search->inquiry, row, &sleeper, waiter.comm);

	finding->culprit = verdict == PEER_IS_ITSELF ? waiter : peer;
	row_set_text(finding->evidence, SEEN_PATH, file);
	if (stall == STALL_FUTEX)
		finding_say(finding,
			    ": every thread waits for a lock or condition, with no timeout");
	else if (stall == STALL_PEER)
		finding_say(finding, " in %s%s%s", row_text(row, STALLS_SYSCALL),
			    file ? " on " : "", file ? file : "");
	if (verdict == PEER_IS_ITSELF)
		finding_say(finding, ", whose other end it alone holds");
	else if (peer.comm)
		finding_say(finding, "; %s has the other end", show_party(peer).text);
	finding_say(finding, ".");
}

static char *describe_undecided(const struct hang_search *search)
{
	size_t count = search->undecided.count, size;
	char *text;
	FILE *out = memory_stream(&text, &size);

	for (size_t i = 0; i < count && i < MOST_NAMED_WAITERS; i++)
		fprintf(out, "%s%s", i ? ", " : "", show_party(search->undecided.items[i]).text);
	if (count > MOST_NAMED_WAITERS)
		fprintf(out, " and %s%zu more", search->in_flight->omitted ? "at least " : "",
			count - MOST_NAMED_WAITERS);
	fputs(" waited on a pipe, socket, lock or stop signal throughout, which may be mere "
	      "idleness; with -p it counts as a hang",
	      out);
	memory_stream_close(out);
	return text;
}

/* Waits that may be idle come last, and count only for named processes. */
static bool has_missed_threads(const struct hang_search *search)
{
	const struct table *table = search->in_flight;

	return table->omitted && table->rows.count &&
	       (target_names_processes(search->inquiry->target) ||
		!row_number(table->rows.items[table->rows.count - 1], COL_IDLE));
}

void check_hangs(struct inquiry *inquiry, const struct rule *rule)
{
	struct hang_search search = { .inquiry = inquiry,
				      .rule = rule,
				      .in_flight = inquiry->reports[FROM_STALLS]->in_flight };

	for (size_t i = 0; i < search.in_flight->rows.count; i++) {
		const struct row *row = search.in_flight->rows.items[i];

		if (row_number(row, STALLS_STILL) < rule->slow_ns)
			continue;
		if (is_on_storage(row) || row_number(row, STALLS_STALL) == STALL_KERNEL)
			add_kernel_hang(inquiry, row);
		else if (row == stuck_thread_of(&search, party_of(row).pid))
			judge_waiter(&search, row);
	}
	if (has_missed_threads(&search))
		inquiry->remarks[HUNG] =
			xasprintf("only the %d longest waits were looked at, so more may be stuck",
				  MAX_IN_FLIGHT);
	else if (search.undecided.count)
		inquiry->remarks[HUNG] = describe_undecided(&search);
	else if (inquiry->duration_ns < rule->slow_ns)
		inquiry->remarks[HUNG] =
			xstrdup("a window under 1s is too short to show most hangs");
	free(search.undecided.items);
}
