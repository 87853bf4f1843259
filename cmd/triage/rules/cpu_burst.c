#include "cmd/triage/diagnosis.h"

#define SHORTEST_NS (150 * NS_PER_MS)

/* Had the burst hurt such a server, another rule would have seen its slow replies or its waits. */
static bool has_working_server(const struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows"))
		if (is_server(row) &&
		    (number_in(row, "requests") || number_in(row, "unanswered")) &&
		    is_in_target(diagnosis, row_process(row)))
			return true;
	return false;
}

static void add_burst(struct diagnosis *diagnosis, const struct row *burst, size_t count)
{
	struct process_ref culprit = row_process(burst);
	struct finding *finding = diagnosis_add(diagnosis, (struct process_ref){ 0 }, "%s",
						or_else(culprit.comm, ""));
	uint64_t length_ns = number_in(burst, "duration_ns");

	finding->culprit = culprit;
	finding->is_conclusive = finding->is_untimed = true;
	finding->is_lead = has_working_server(diagnosis);
	finding->is_in_target = finding->gives_way = true;
	row_set(finding->evidence, SEEN_COUNT, count);
	finding_cite(finding, SEEN_CPU, burst, "cpu_ns");
	finding_cite(finding, SEEN_START, burst, "start");
	finding_cite(finding, SEEN_DURATION, burst, "duration_ns");
	finding_cite(finding, SEEN_USUAL, burst, "usual_pct");
	finding_cite(finding, SEEN_CULPRIT_SHARE, burst, "culprit_pct");
	finding_say(finding, "CPU use rose from %.0f%% to %.0f%% of one CPU for %s at %s",
		    real_in(burst, "usual_pct"), 100 * real_in(burst, "cpu_ns") / (double)length_ns,
		    show_ns(length_ns).text, show_time_of_day(number_in(burst, "start"), 2).text);
	if (count > 1)
		finding_say(finding, ", the largest of %zu bursts", count);
	if (culprit.comm) {
		finding_say(finding, "; ");
		finding_say_program(finding, culprit, number_in(burst, "processes"));
		finding_say(finding, " used %.0f%% of it", real_in(burst, "culprit_pct"));
	}
	finding_say(finding, ".");
	finding_advise(finding, "rztool profile");
	finding_advise_target(finding, culprit);
}

static void check(struct diagnosis *diagnosis)
{
	const struct row *largest = NULL;
	size_t count = 0;

	if (diagnosis->lacks_bursts) {
		diagnosis->checks[diagnosis->rule].was_skipped = true;
		diagnosis_remark(diagnosis, "the record of CPU time was full; a shorter --interval "
					    "or a larger --max-rows avoids that");
	}
	FOR_EACH_ROW(burst, source_table(diagnosis, FROM_OWN_HOOKS, "bursts")) {
		if (number_in(burst, "duration_ns") < SHORTEST_NS)
			continue;
		count++;
		if (number_in(burst, "cpu_ns") > number_in(largest, "cpu_ns"))
			largest = burst;
	}
	if (largest)
		add_burst(diagnosis, largest, count);
}

const struct rule cpu_burst_rule = {
	.name = "cpu_burst",
	.help = "CPU use stayed far above its median for 150 ms, and no other finding names the "
		"program that rose most. Where a server had requests, it is a lead.",
	.check = check,
	.needs = SOURCE(FROM_OWN_HOOKS),
};
