#include <inttypes.h>

#include "cmd/triage/chains.h"

/* Locks that are handed on more quickly than this are part of any busy server's work, */
#define SLOW_WAIT_NS (10 * NS_PER_MS)

/* unless this many threads lose this share of their time to them. */
#define CONVOY_THREADS 4
#define CONVOY_PCT 75

/* The holder's own hang is then the cause of the queue, and not its symptom. */
static const char *const symptoms_of_stuck_holder[] = { WAITS_FOR_A_PROCESS, NULL };

/* A spare waits for good for the lock of a leader, which goes on serving. */
static bool is_standby(const struct diagnosis *diagnosis, const struct row *chain)
{
	struct process_ref leader = row_process(chain_root(chain));

	if (!text_is(chain, "wait", "file_lock") || number_in(chain, "count") ||
	    waiting_clients_of(diagnosis, row_process(chain), NULL) ||
	    waiting_clients_of(diagnosis, leader, NULL))
		return false;
	FOR_EACH_ROW(row, sockets_of(diagnosis, leader))
		if (is_server(row))
			return true;
	return false;
}

static bool hurts(const struct diagnosis *diagnosis, const struct row *chain)
{
	uint64_t mean_ns = number_in(chain, "lost_ns") / MAX(number_in(chain, "count"), 1);

	return number_in(chain, "deadlock") ||
	       (number_in(chain, "certain") && !is_standby(diagnosis, chain) &&
		(mean_ns >= SLOW_WAIT_NS ||
		 (number_in(chain, "threads") >= CONVOY_THREADS &&
		  real_in(chain, "lost_pct") >= CONVOY_PCT) ||
		 waiting_clients_of(diagnosis, row_process(chain), NULL)));
}

static void say_lock(struct finding *finding, const struct row *chain)
{
	const char *object = text_in(chain, "object");

	if (text_is(chain, "wait", "file_lock"))
		finding_say(finding, "the lock on %s", or_else(object, "a file"));
	else if (text_is(chain, "wait", "kernel_lock"))
		finding_say(finding, "a lock in the kernel (%s%s%s)",
			    or_else(text_in(chain_first_hop(chain), "reason"), "unnamed"),
			    object ? ", " : "", or_else(object, ""));
	else
		finding_say(finding, "a futex%s%s", object ? " at " : "", or_else(object, ""));
}

static void judge(struct diagnosis *diagnosis, const struct row *chain)
{
	struct process_ref waiter = row_process(chain), holder = chain_next(chain);
	uint64_t threads = number_in(chain, "threads");
	/* A runtime may give each waiter a futex of its own, so those go by program. */
	struct finding *finding = diagnosis_add(
		diagnosis, waiter, "%s %s", text_in(chain, "wait"),
		or_else(text_is(chain, "wait", "futex") ? waiter.comm : text_in(chain, "object"),
			""));

	finding->culprit = holder;
	finding->lost_ns = number_in(chain, "lost_ns");
	finding->is_lead = !hurts(diagnosis, chain);
	finding->awaits_others = true;
	if (text_is(chain_root(chain), "activity", "disk filesystem memory stopped"))
		finding->symptoms = symptoms_of_stuck_holder;
	finding->sampled_tid = (pid_t)number_in(chain_root(chain), "tid");
	finding->samples_sleep = !text_is(chain_root(chain), "activity", "cpu runq throttled");
	finding_cite(finding, SEEN_COUNT, chain, "count");
	finding_cite(finding, SEEN_PATH, chain, "object");
	finding_cite(finding, SEEN_THREADS, chain, "threads");
	if (threads > 1)
		finding_say(finding, "%" PRIu64 " threads of ", threads);
	finding_say(finding, "%s waited %s", show_process(waiter).text,
		    show_ns(finding->lost_ns).text);
	/* The share is of the whole window, which says little of threads that live for one request.
	 */
	if (real_in(chain, "lost_pct") >= 50)
		finding_say(finding, ", %.0f%% of %s time,", real_in(chain, "lost_pct"),
			    threads > 1 ? "their" : "its");
	finding_say(finding, " for ");
	say_lock(finding, chain);
	if (number_in(chain, "deadlock"))
		finding_say(finding, ", in a deadlock");
	finding_say(finding, ".");
	finding_follow_chain(finding, chain, "Its holder");
	finding_advise(finding, "rztool waits");
	finding_advise_target(finding, waiter);
}

/* A futex is also how a thread sleeps, joins another or awaits a result. */
static bool is_lock(const struct row *chain)
{
	return text_is(chain, "wait", "file_lock kernel_lock") ||
	       (text_is(chain, "wait", "futex") &&
		(number_in(chain, "deadlock") ||
		 text_is(chain_first_hop(chain), "reason", "lock convoy") ||
		 (number_in(chain, "threads") > 1 &&
		  !text_is(chain_first_hop(chain), "reason", "timeout"))));
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(chain, source_table(diagnosis, FROM_WAITS, "chains"))
		if (is_lock(chain) && !number_in(chain, "idle") &&
		    !is_kernel_thread(diagnosis, row_process(chain)))
			judge(diagnosis, chain);
}

const struct rule lock_contention_rule = {
	.name = "lock_contention",
	.help = "A program lost 25% of the window to a futex, a file lock or a lock in the kernel. "
		"It is a lead if the waits are under 10 ms, unless its clients wait or 4 threads "
		"lose 75% of their time.",
	.check = check,
	.needs = SOURCE(FROM_WAITS),
	.least_ns = 200 * NS_PER_MS,
	.least_pct = 25,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "hung", "cpu_saturated"),
};
