#include "cmd/triage/diagnosis.h"

/* Slower growth cannot be told from noise within seconds. */
#define LEAST_BYTES_PER_S (1 << 20)

/* The time left until the limit, for a finding and for a lead. */
#define URGENT_S 300
#define NOTABLE_S 86400

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	double seconds = (double)diagnosis->duration_ns / NS_PER_S;
	double rate = (double)(int64_t)number_in(row, "anon_change_bytes") / seconds;
	uint64_t limit = number_in(row, "memory_limit_bytes");
	uint64_t in_cgroup = limit - MIN(limit, number_in(row, "memory_used_bytes"));
	uint64_t on_machine =
		number_in(diagnosis->reports[FROM_TOP]->total, "memory_available_bytes");
	bool is_limited = limit && in_cgroup < on_machine;

	rate = MAX(rate, real_in(row, "steady_growth_bytes"));

	double left_s = (double)(is_limited ? in_cgroup : on_machine) / rate;

	if (left_s > NOTABLE_S)
		return;

	struct process_ref process = row_process(row);
	struct finding *finding =
		diagnosis_add(diagnosis, process, "%s", or_else(process.comm, ""));
	uint64_t left_ns = (uint64_t)left_s * NS_PER_S;

	finding->culprit = process;
	finding->is_conclusive = finding->is_untimed = true;
	finding->is_lead = left_s > URGENT_S;
	finding->is_outage = !finding->is_lead;
	finding->count = (uint64_t)rate;
	finding_awaits_named(finding, is_limited ? text_in(row, "memory_cgroup") : "machine");
	finding_affects_named(finding, is_limited ? text_in(row, "memory_cgroup") : "machine");
	row_set(finding->evidence, SEEN_GROWTH, (uint64_t)rate);
	row_set(finding->evidence, SEEN_TIME_LEFT, left_ns);
	finding_cite(finding, SEEN_USED, row, "anon_bytes");
	finding_say(finding, "%s has %s and grows steadily by %s a second. At that rate ",
		    show_process(process).text, show_bytes(number_in(row, "anon_bytes")).text,
		    show_bytes((uint64_t)rate).text);
	if (is_limited) {
		finding_cite(finding, SEEN_LIMIT, row, "memory_limit_bytes");
		finding_say_cgroup(finding, text_in(row, "memory_cgroup"));
		finding_say(finding, " reaches its limit of %s", show_bytes(limit).text);
	} else {
		finding_say(finding, "the machine runs out of memory");
	}
	finding_say(finding, " in %s.", left_ns ? show_round_ns(left_ns).text : "a moment");
	finding_advise(finding, "rztool top -d 10 --sort rss_change_bytes");
}

static void check(struct diagnosis *diagnosis)
{
	const struct table *rows = source_table(diagnosis, FROM_TOP, "rows");
	bool was_measured = !rows_of(rows);

	FOR_EACH_ROW(row, rows) {
		was_measured |= row_has_named(row, "steady_growth_bytes");
		if (number_in(row, "steady_growth_bytes") >= LEAST_BYTES_PER_S)
			judge(diagnosis, row);
	}
	if (!was_measured)
		diagnosis_remark(diagnosis, "memory was read too few times to show steady growth");
}

const struct rule memory_growth_rule = {
	.name = "memory_growth",
	.help = "A process grew by 1 MiB a second in every quarter of the window, and will reach "
		"its cgroup's limit or fill the machine within 5 minutes. Within a day, it is a "
		"lead.",
	.check = check,
	.needs = SOURCE(FROM_TOP),
	.symptoms = NAMES("memory_pressure"),
};
