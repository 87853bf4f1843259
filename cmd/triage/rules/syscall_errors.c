#include <inttypes.h>

#include "base/text.h"
#include "cmd/triage/diagnosis.h"

#define LEAST_REFUSALS 10

/* A loop that does little but fail makes at most this many calls for each failure. */
#define MOST_CALLS_PER_FAILURE 2

/* On a terminal's master, EIO is the normal end of the file. */
static bool is_file_fault(const struct row *row)
{
	return !text_starts_with(or_else(text_in(row, "path"), ""), "/dev/pt") &&
	       text_is(row, "errno", "EROFS EACCES EIO EUCLEAN ESTALE") &&
	       !text_is(row, "syscall", "access faccessat faccessat2 ioctl") &&
	       number_in(row, "count") >= LEAST_REFUSALS;
}

/* Programs try files that they can do without, so a fault must hit half of a server's requests. */
static bool fails_requests(const struct diagnosis *diagnosis, const struct row *row)
{
	uint64_t requests = 0;
	double failures = 0;

	FOR_EACH_ROW(server, sockets_of(diagnosis, row_process(row)))
		if (is_server(server))
			requests += number_in(server, "requests");
	if (!requests)
		return false;
	FOR_EACH_ROW(other, source_table(diagnosis, FROM_OWN_HOOKS, "failures"))
		if (same_text(other, row, "errno") &&
		    same_program(diagnosis, row_process(other), row_process(row)))
			failures += real_in(other, "count") / diagnosis->watched_share;
	return 2 * failures >= (double)requests;
}

/* Process by process: a build's compilers fail as often between them, and are well. */
static bool is_storm(const struct diagnosis *diagnosis, const struct row *row)
{
	uint64_t count = number_in(row, "count");

	if (number_in(row, "refused"))
		return count >= LEAST_REFUSALS;
	return is_often(diagnosis, rules[diagnosis->rule], count) &&
	       number_in(row, "calls") <= count * MOST_CALLS_PER_FAILURE;
}

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	const char *call = text_in(row, "syscall"), *error = text_in(row, "errno");
	uint64_t count = number_in(row, "count");

	if (!call || (!is_storm(diagnosis, row) && !is_file_fault(row)))
		return;

	struct process_ref process = row_process(row);
	struct finding *finding = diagnosis_add(diagnosis, process, "%s %s %s", call, error,
						or_else(process.comm, ""));

	finding->culprit = process;
	finding->lost_ns = number_in(row, "loop_ns");
	finding->is_conclusive = true;
	finding->is_outage = is_file_fault(row) && (!text_is(row, "errno", "EROFS EACCES") ||
						    fails_requests(diagnosis, row));
	finding->is_lead = !finding->is_outage && !is_storm(diagnosis, row);
	finding_cite(finding, SEEN_COUNT, row, "count");
	finding_cite(finding, SEEN_SYSCALL, row, "syscall");
	finding_cite(finding, SEEN_ERRNO, row, "errno");
	finding_cite(finding, SEEN_PATH, row, "path");
	finding_say(finding, "%s made %" PRIu64 " %s calls that failed with %s",
		    show_process(process).text, count, call, error);
	if (text_in(row, "path"))
		finding_say(finding,
			    real_in(row, "path_pct") > 50 ? ", mostly on %s"
							  : ", for example on %s",
			    text_in(row, "path"));
	if (finding->lost_ns >= NS_PER_MS)
		finding_say(finding, ", and spent %s on them", show_ns(finding->lost_ns).text);
	finding_say(finding, ".");
	finding_advise_failures(finding, process);
}

static void check(struct diagnosis *diagnosis)
{
	diagnosis_remark_on_pacing(diagnosis, "system calls and allocations");
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_OWN_HOOKS, "failures"))
		judge(diagnosis, row);
}

const struct rule syscall_errors_rule = {
	.name = "syscall_errors",
	.help = "One call of a process failed with one error 10,000 times, at 1,000 a second, and "
		"those were half of its calls. For a resource that has run out, or for EIO, "
		"EUCLEAN or ESTALE, 10 failures are enough. 10 of EROFS or EACCES are a lead, "
		"unless they hit half of a server's requests.",
	.check = check,
	.needs = SOURCE(FROM_OWN_HOOKS),
	.least_count = 10000,
	.least_rate = 1000,
	.symptoms = NAMES("cpu_saturated"),
};
