#include "cmd/triage/diagnosis.h"

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	const struct row *quota = heaviest_in(row, "throttled_by");
	const char *cgroup = text_in(quota, "cgroup");
	uint64_t throttled = number_in(row, "throttled_ns");

	if (!throttled)
		return;

	struct finding *finding =
		diagnosis_add(diagnosis, owner_of(diagnosis, row), "%s", or_else(cgroup, ""));

	finding->lost_ns = is_in_flight(row) ? MIN(throttled, diagnosis->duration_ns) : throttled;
	finding->is_conclusive =
		finding->lost_ns < throttled && throttled >= finding->rule->least_ns;
	row_set(finding->evidence, SEEN_MAX,
		is_in_flight(row) ? row_number(row, COL_AGE) : hist_in(row, "latency_ns")->max);
	finding_say(finding, "%s was throttled for %s by the CPU quota of ",
		    show_process(finding->victim).text, show_ns(throttled).text);
	finding_say_cgroup(finding, cgroup);
	if (number_in(quota, "quota_ns")) {
		finding_cite(finding, SEEN_QUOTA, quota, "quota_ns");
		finding_cite(finding, SEEN_PERIOD, quota, "period_ns");
		finding_say(finding, ", %s per %s",
			    show_round_ns(number_in(quota, "quota_ns")).text,
			    show_round_ns(number_in(quota, "period_ns")).text);
	}
	finding_say(finding, ".");
	finding_advise(finding, "rztool runqlat");
	finding_advise_target(finding, finding->victim);
	finding_advise(finding, " --by thread --over 10ms");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_RUNQLAT, "rows"))
		judge(diagnosis, row);
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_RUNQLAT, "in_flight"))
		judge(diagnosis, row);
}

const struct rule cpu_throttled_rule = {
	.name = "cpu_throttled",
	.help = "A cgroup's CPU quota held a program back for 100 ms, and 2% of the window.",
	.check = check,
	.needs = SOURCE(FROM_RUNQLAT),
	.least_ns = 100 * NS_PER_MS,
	.least_pct = 2,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "cpu_contention", "cpu_saturated"),
};
