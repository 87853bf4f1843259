#include <inttypes.h>

#include "cmd/triage/diagnosis.h"

#define LEAST_CRASHES 2
#define LEAST_FAILURES 3
#define LEAST_MESSAGE_BYTES 16
#define MOST_HELPERS_PER_RESTART 3

static bool is_crash(const struct row *exit)
{
	return text_is(exit, "signal", "SIGSEGV SIGABRT SIGBUS SIGILL SIGFPE SIGTRAP SIGSYS");
}

static uint64_t successes_of(const struct diagnosis *diagnosis, const struct row *failure)
{
	FOR_EACH_ROW(exit, source_table(diagnosis, FROM_TOP, "exits"))
		if (!text_in(exit, "signal") && !number_in(exit, "status") &&
		    same_text(exit, failure, "comm") && same_text(exit, failure, "cgroup"))
			return number_in(exit, "count");
	return 0;
}

/*
 * Many tools answer a question with their status, as grep and test do. They print little then,
 * while a program that cannot start says why.
 */
static bool is_failure(const struct diagnosis *diagnosis, const struct row *exit)
{
	return number_in(exit, "count") >= LEAST_FAILURES &&
	       (number_in(exit, "status") ? number_in(exit, "output_bytes") >=
						    LEAST_MESSAGE_BYTES * number_in(exit, "count")
					  : text_is(exit, "signal", "SIGKILL")) &&
	       number_in(exit, "count") > successes_of(diagnosis, exit);
}

/* A supervisor starts little but its service. A script runs many commands, and some may fail. */
static bool is_run_by_script(const struct diagnosis *diagnosis, const struct row *failure)
{
	uint64_t others = 0;

	FOR_EACH_ROW(exit, source_table(diagnosis, FROM_TOP, "exits"))
		if (number_in(exit, "parent_pid") == number_in(failure, "parent_pid") &&
		    !same_text(exit, failure, "comm") && same_text(exit, failure, "cgroup"))
			others += number_in(exit, "count");
	return others > number_in(failure, "count") * MOST_HELPERS_PER_RESTART;
}

static void judge(struct diagnosis *diagnosis, const struct row *exit)
{
	struct process_ref process = row_process(exit), parent = role_process(exit, "parent");
	struct finding *finding =
		diagnosis_add(diagnosis, process, "%s %s", or_else(process.comm, ""),
			      or_else(text_in(exit, "cgroup"), ""));
	uint64_t count = number_in(exit, "count");
	uint64_t lifetime_ns = hist_percentile(hist_in(exit, "lifetime_ns"), 500);

	finding->culprit = process;
	finding->count = count;
	finding->is_conclusive = finding->is_outage = finding->is_untimed = true;
	finding->is_in_target = is_in_target(diagnosis, parent);
	/* One crash is no loop, and a SIGKILL may be somebody's timeout. */
	finding->is_lead = count < LEAST_CRASHES || text_is(exit, "signal", "SIGKILL") ||
			   (!is_crash(exit) && is_run_by_script(diagnosis, exit));
	/* A probe that fails with a status may only be reporting what it found at a server. */
	FOR_EACH_ROW(row, sockets_of(diagnosis, process))
		if (!is_crash(exit) && !is_server(row)) {
			finding_awaits(finding, role_process(row, "peer"));
			finding_awaits_named(finding, endpoint_of(row).text);
		}
	finding_cite(finding, SEEN_COUNT, exit, "count");
	finding_cite(finding, SEEN_SIGNAL, exit, "signal");
	finding_cite(finding, SEEN_STATUS, exit, "status");
	finding_say(finding, "%s ", show_process(process).text);
	if (text_in(exit, "signal"))
		finding_say(finding, "was killed by %s", text_in(exit, "signal"));
	else
		finding_say(finding, "exited with status %" PRIu64, number_in(exit, "status"));
	finding_say(finding, " after %s", show_ns(lifetime_ns).text);
	if (count > 1)
		finding_say(finding, ", as did %" PRIu64 " more of that name, %.1f a second",
			    count - 1, (double)count * NS_PER_S / (double)diagnosis->duration_ns);
	finding_say(finding, ". %s started it in ", show_process(parent).text);
	finding_say_cgroup(finding, text_in(exit, "cgroup"));
	finding_say(finding, ".");
	finding_advise(finding, "rztool top -d 10");
	finding_advise_target(finding, (struct process_ref){ .comm = process.comm });
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(exit, source_table(diagnosis, FROM_TOP, "exits"))
		if (!number_in(exit, "oom") && (is_crash(exit) || is_failure(diagnosis, exit)))
			judge(diagnosis, exit);
}

const struct rule crash_loop_rule = {
	.name = "crash_loop",
	.help = "A program crashed twice, or 3 times printed a message and exited with a failing "
		"status, more often than it succeeded. One crash is a lead, and so are SIGKILLs.",
	.check = check,
	.needs = SOURCE(FROM_TOP),
	.symptoms = NAMES(WAITS_FOR_A_PROCESS),
};
