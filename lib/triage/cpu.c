/* cpu_contention and cpu_throttled, from runqlat's report. */
#include <math.h>

#include "triage/inquiry.h"
#include "triage/history.h"

/* A process whose short waits add up to under a quarter of its CPU time is only busy. */
#define CPU_TIME_PER_WAIT 4

static bool is_in_flight(const struct row *row)
{
	return row_has(row, COL_AGE);
}

static void name_culprit(struct finding *finding, const struct row *blamed, uint64_t waited_ns)
{
	if (!blamed) {
		finding_say(finding, "; no process can be blamed.");
		return;
	}

	double share = fmin(100, 100 * (double)number_in(blamed, "wait_ns") / (double)waited_ns);

	finding->culprit = party_of(blamed);
	row_set_real(finding->evidence, SEEN_CULPRIT_SHARE, share);
	finding_say(finding, "; %s held it for %.0f%% of that.",
		    party_is(finding->culprit, finding->victim) ? "its own threads"
								: show_party(finding->culprit).text,
		    share);
}

static void judge_waits(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	const struct hist *waits = hist_in(row, "latency_ns");
	uint64_t age = row_number(row, COL_AGE), throttled = number_in(row, "throttled_ns");
	uint64_t slow = is_in_flight(row) ? age : tail_of(waits, rule->slow_ns).sum;
	uint64_t cpu_ns = inquiry->history
				  ? history_cpu_ns(inquiry->history, row_number(row, COL_PID),
						   row_number(row, COL_STARTED))
				  : 0;
	uint64_t longest = is_in_flight(row) ? age : waits->max;

	if (slow < throttled + rule->slow_ns ||
	    (slow - throttled < cpu_ns / CPU_TIME_PER_WAIT && longest < rule->least_ns))
		return;

	const struct row *blamed = heaviest_in(row, "blamed");
	struct finding *finding = inquiry_add(inquiry, CPU_CONTENTION, party_of(blamed).comm);
	uint64_t whole = is_in_flight(row) ? age : waits->sum;
	uint64_t waited = whole > slow ? whole - throttled : slow - throttled;

	finding->victim = party_of(row);
	finding->lost_ns = slow - throttled;
	finding_say(finding, "%s waited %s for a CPU", show_party(finding->victim).text,
		    show_ns(finding->lost_ns).text);
	if (is_in_flight(row)) {
		finding_say(finding,
			    number_in(row, "finished") ? " at a stretch" : " and still waits");
	} else {
		row_set(finding->evidence, SEEN_P99, hist_percentile(waits, 990));
		finding_say(finding, ", p99 %s", show_ns(hist_percentile(waits, 990)).text);
	}
	row_set(finding->evidence, SEEN_COUNT, is_in_flight(row) ? 1 : waits->count);
	row_set(finding->evidence, SEEN_MAX, longest);
	if (inquiry->history)
		row_set(finding->evidence, SEEN_CPU, cpu_ns);
	name_culprit(finding, blamed, waited);
	finding_advise(finding, "rztool runqlat");
	finding_advise_target(inquiry, finding, finding->victim);
	finding_advise(finding, " --by thread,cpu");
}

void check_contention(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_RUNQLAT]->rows, judge_waits);
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_RUNQLAT]->in_flight, judge_waits);
}

static void judge_quota(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	const struct row *quota = heaviest_in(row, "throttled_by");
	const char *cgroup = quota ? text_in(quota, "cgroup") : NULL;

	(void)rule;
	if (!number_in(row, "throttled_ns"))
		return;

	struct finding *finding = inquiry_add(inquiry, CPU_THROTTLED, cgroup);

	finding->victim = party_of(row);
	finding->lost_ns = number_in(row, "throttled_ns");
	row_set(finding->evidence, SEEN_MAX,
		is_in_flight(row) ? row_number(row, COL_AGE) : hist_in(row, "latency_ns")->max);
	row_set_text(finding->evidence, SEEN_CGROUP, cgroup);
	finding_say(finding, "%s was throttled for %s by the CPU quota of %s",
		    show_party(finding->victim).text, show_ns(finding->lost_ns).text,
		    cgroup ? cgroup : "its cgroup");
	if (quota && number_in(quota, "quota_ns")) {
		row_set(finding->evidence, SEEN_QUOTA, number_in(quota, "quota_ns"));
		row_set(finding->evidence, SEEN_PERIOD, number_in(quota, "period_ns"));
		finding_say(finding, ", %s per %s",
			    show_round_ns(number_in(quota, "quota_ns")).text,
			    show_round_ns(number_in(quota, "period_ns")).text);
	}
	finding_say(finding, ".");
	finding_advise(finding, "rztool runqlat");
	finding_advise_target(inquiry, finding, finding->victim);
	finding_advise(finding, " --by thread --over 10ms");
}

void check_throttling(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_RUNQLAT]->rows, judge_quota);
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_RUNQLAT]->in_flight, judge_quota);
}
