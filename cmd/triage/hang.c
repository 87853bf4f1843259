/*
 * hung. An uninterruptible sleep, or one on a file, is a hang for anybody. A wait on a pipe, socket
 * or lock looks just like an idle logger, so it counts only for a process that the user named, or
 * when nothing can end it.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "system/syscall_table.h"
#include "system/worker.h"
#include "cmd/triage/sleeper.h"
#include "cmd/triage/stalls.h"
#include "cmd/triage/storage.h"

#define LEAST_WINDOW_PCT 80
#define MOST_NAMED_WAITERS 3

/* The threads of one process that have waited for the whole window, with no timeout. */
struct waiters {
	long long count;
	const struct row *telling; /* the one that tells most */
};

struct hang_search {
	struct inquiry *inquiry;
	const struct rule *rule;
	struct index waiters; /* by pid */
	struct pipe_ends pipes;
	VECTOR(struct party) undecided;
};

static struct wchan wchan_of(const struct row *row)
{
	return wchan_read(party_of(row).pid, (pid_t)row_number(row, COL_TID));
}

static struct finding *add_hang(struct inquiry *inquiry, const struct row *row, const char *wchan,
				const char *subject)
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
	row_set_text(finding->evidence, SEEN_WCHAN, *wchan ? wchan : NULL);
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
	struct wchan wchan = wchan_of(row);
	struct finding *finding = add_hang(inquiry, row, wchan.text, mount ? mount : wchan.text);

	finding_say(finding, " in ");
	if (call)
		describe_file_call(finding, row);
	else
		finding_say(finding, "the kernel, outside any system call");
	if (*wchan.text)
		finding_say(finding, ", at %s", wchan.text);
	finding_say(finding, ".");
}

static bool has_lasted(const struct hang_search *search, const struct row *row)
{
	uint64_t still = row_number(row, STALLS_STILL);

	return row_number(row, STALLS_STALL) >= STALL_PEER && still >= search->rule->slow_ns &&
	       still >= search->inquiry->duration_ns / 100 * LEAST_WINDOW_PCT;
}

static void gather_waiters(struct hang_search *search, const struct table *in_flight)
{
	for (size_t i = 0; i < in_flight->rows.count; i++) {
		const struct row *row = in_flight->rows.items[i];
		uint64_t pid = row_number(row, COL_PID);
		struct waiters *own = index_get(&search->waiters, pid);

		if (!has_lasted(search, row))
			continue;
		if (!own) {
			own = xcalloc(1, sizeof(*own));
			own->telling = row;
			index_put(&search->waiters, pid, own);
		}
		own->count++;
		if (row_number(row, STALLS_STALL) < row_number(own->telling, STALLS_STALL))
			own->telling = row;
	}
}

static bool is_all_waiting(const struct hang_search *search, pid_t pid)
{
	const struct waiters *own = index_get(&search->waiters, (uint64_t)pid);

	return own && (search->inquiry->target->tids.count || own->count >= living_threads(pid));
}

static bool speaks_for_stuck_process(const struct hang_search *search, const struct row *row)
{
	const struct waiters *own = index_get(&search->waiters, row_number(row, COL_PID));

	return own && own->telling == row && is_all_waiting(search, party_of(row).pid);
}

/* Whether it is the holder's turn to act, and the holder is among what is measured. */
static bool is_awaited_member(const struct hang_search *search, pid_t holder, pid_t waiter)
{
	const struct target *target = search->inquiry->target;

	return !is_all_waiting(search, holder) &&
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
	bool reads = syscall_info_by_name(row_text(row, STALLS_SYSCALL)).read_fd == 1;
	pid_t pid = party_of(row).pid;
	struct pids holders = { 0 };
	char comm[COMM_SIZE];
	enum peer verdict = PEER_UNKNOWN;

	if (!target_names_processes(search->inquiry->target) && !holds_pipe_end(pid, pipe, reads))
		return PEER_UNKNOWN;
	list_pipe_holders(&search->pipes, pipe, reads, &holders);
	if (holders.count == 1 && holders.items[0] == pid)
		verdict = PEER_IS_ITSELF;
	for (size_t i = 0; i < holders.count; i++) {
		pid_t holder = holders.items[i];

		if (holder == pid || is_own_process(holder))
			continue;
		if (is_awaited_member(search, holder, pid))
			verdict = PEER_AT_WORK;
		if (!peer->comm && process_name_read(holder, comm))
			*peer = (struct party){ .pid = holder,
						.comm = inquiry_keep(search->inquiry, comm) };
	}
	free(holders.items);
	return verdict;
}

static void judge_waiter(struct hang_search *search, const struct row *row)
{
	uint64_t stall = row_number(row, STALLS_STALL);
	struct party waiter = party_of(row), peer = { 0 };
	const char *file = row_text(row, STALLS_PATH);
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

	struct finding *finding = add_hang(search->inquiry, row, wchan_of(row).text, waiter.comm);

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
		fprintf(out, " and %zu more", count - MOST_NAMED_WAITERS);
	fputs(" waited on a pipe, socket, lock or stop signal throughout, which may be mere "
	      "idleness; with -p it counts as a hang",
	      out);
	memory_stream_close(out);
	return text;
}

static bool is_stuck_in_kernel(const struct row *row)
{
	uint64_t stall = row_number(row, STALLS_STALL);

	/* A read in /proc can wait for events, but also for the lock of a process that hangs. */
	return is_on_storage(row) || stall == STALL_KERNEL ||
	       (stall == STALL_FILE && row_number(row, STALLS_UNINTERRUPTIBLE));
}

void check_hangs(struct inquiry *inquiry, const struct rule *rule)
{
	const struct table *in_flight = inquiry->reports[FROM_STALLS]->in_flight;
	struct hang_search search = { .inquiry = inquiry, .rule = rule };

	gather_waiters(&search, in_flight);
	for (size_t i = 0; i < in_flight->rows.count; i++) {
		const struct row *row = in_flight->rows.items[i];

		if (row_number(row, STALLS_STILL) < rule->slow_ns)
			continue;
		if (is_stuck_in_kernel(row))
			add_kernel_hang(inquiry, row);
		else if (speaks_for_stuck_process(&search, row))
			judge_waiter(&search, row);
	}
	if (search.undecided.count)
		inquiry->remarks[HUNG] = describe_undecided(&search);
	else if (inquiry->duration_ns < rule->slow_ns)
		inquiry->remarks[HUNG] =
			xstrdup("a window under 1s is too short to show most hangs");
	free(search.undecided.items);
	index_free(&search.waiters, free);
	pipe_ends_free(&search.pipes);
}
