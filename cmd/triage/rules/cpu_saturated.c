#include "cmd/triage/diagnosis.h"

/* Of one CPU. Threads that share a lock, as in an interpreter, end at one CPU between them. */
#define BUSY_THREAD_PCT 80
#define BUSY_PROCESS_PCT 90

#define SLOW_NS (50 * NS_PER_MS)

/* Time that it could not get a CPU counts, as long as it ran for most of the window. */
static bool is_saturated(const struct diagnosis *diagnosis, const struct row *process)
{
	double thread = real_in(process, "busiest_thread_pct"), all = real_in(process, "cpu_pct");
	double queued = share_pct(diagnosis, number_in(process, "runq_ns"));

	return all >= BUSY_PROCESS_PCT || (thread > 50 && thread + queued >= BUSY_THREAD_PCT);
}

/* The row of the process's service on which clients lost most time to slow replies. */
static const struct row *slowest_service(const struct diagnosis *diagnosis,
					 struct process_ref process, struct slow_requests *worst)
{
	const struct row *slowest = NULL;

	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows")) {
		if (!is_server(row) || !(same_process(row_process(row), process) ||
					 same_program(diagnosis, worker_of(row), process)))
			continue;

		struct slow_requests slow = slow_requests_of(diagnosis, row, SLOW_NS);

		if (slow.waited_ns > worst->waited_ns) {
			*worst = slow;
			slowest = row;
		}
	}
	return slowest;
}

static struct finding *add(struct diagnosis *diagnosis, const struct row *row)
{
	struct process_ref process = row_process(row);
	struct finding *finding =
		diagnosis_add(diagnosis, process, "%s", or_else(process.comm, ""));
	double thread_pct = real_in(row, "busiest_thread_pct");

	finding->culprit = process;
	finding->sampled_tid = (pid_t)number_in(row, "busiest_tid");
	finding_cite(finding, SEEN_TID, row, "busiest_tid");
	finding_cite(finding, SEEN_CPU, row, "cpu_ns");
	if (thread_pct > 50)
		finding_say(finding,
			    "%s is at the end of its CPU: thread %d ran for %.0f%% of the time",
			    show_process(process).text, finding->sampled_tid, thread_pct);
	else
		finding_say(finding, "%s is busy: its threads used %.0f%% of a CPU",
			    show_process(process).text, real_in(row, "cpu_pct"));
	finding_advise(finding, "rztool profile");
	finding_advise_target(finding, process);
	finding_advise(finding, " --by comm,function");
	return finding;
}

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	struct slow_requests slow = { 0 };
	const struct row *service = slowest_service(diagnosis, row_process(row), &slow);
	struct finding *finding = add(diagnosis, row);

	if (!is_share(diagnosis, slow.waited_ns, finding->rule->least_pct)) {
		finding->is_lead = finding->is_conclusive = finding->is_untimed = true;
		finding->gives_way = true;
		finding_say(finding, ". No slow replies of it were seen.");
		return;
	}
	finding->lost_ns = slow.waited_ns;
	row_set_text(finding->evidence, SEEN_ENDPOINT, endpoint_of(service).text);
	finding_say(finding, ", and its clients on %s waited %s: ", endpoint_of(service).text,
		    show_ns(slow.waited_ns).text);
	finding_say_replies(finding, service);
	finding_say(finding, ".");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_TOP, "rows"))
		if (is_saturated(diagnosis, row) && !is_kernel_thread(diagnosis, row_process(row)))
			judge(diagnosis, row);
}

const struct rule cpu_saturated_rule = {
	.name = "cpu_saturated",
	.help = "A server's thread ran for 80% of the window, or its threads for 90% between them, "
		"and its clients lost 20% of the window to replies of 50 ms or more. Without slow "
		"replies it is a lead.",
	.check = check,
	.needs = SOURCE(FROM_TOP) | SOURCE(FROM_SOCKETS),
	.least_ns = SLOW_NS,
	.least_pct = 20,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "cpu_contention"),
};
