#include <inttypes.h>

#include "cmd/triage/diagnosis.h"

/* A busy server on loopback does its own networking in soft interrupts, for up to half a CPU. */
#define LEAD_PCT 50
#define FINDING_PCT 75

static void judge(struct diagnosis *diagnosis, const struct row *cpu)
{
	double hard = real_in(cpu, "irq_pct"), soft = real_in(cpu, "softirq_pct");
	const char *source = text_in(cpu, hard > soft ? "irq_source" : "softirq_source");

	if (hard + soft < LEAD_PCT)
		return;

	struct finding *finding = diagnosis_add(diagnosis, (struct process_ref){ 0 }, "%s",
						or_else(source, "interrupts"));

	finding->is_in_target = true;
	finding->is_lead = hard + soft < FINDING_PCT;
	finding->lost_ns = (uint64_t)((hard + soft) / 100 * (double)diagnosis->duration_ns);
	finding_cite(finding, SEEN_CPU_NUMBER, cpu, "cpu");
	row_set_real(finding->evidence, SEEN_CPU_SHARE, hard + soft);
	row_set_text(finding->evidence, SEEN_SOURCE, source);
	finding_say(finding,
		    "CPU %" PRIu64 " spent %.0f%% of its time in interrupts, mostly %s ones",
		    number_in(cpu, "cpu"), hard + soft, hard > soft ? "hard" : "soft");
	if (source)
		finding_say(finding, "; %s came %.0f times a second", source,
			    real_in(cpu, hard > soft ? "irq_source_rate" : "softirq_source_rate"));
	finding_say(finding, ".");
	finding_advise(finding, "rztool top -d 5 -f csv --table per_cpu");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(cpu, source_table(diagnosis, FROM_TOP, "per_cpu"))
		judge(diagnosis, cpu);
}

const struct rule irq_load_rule = {
	.name = "irq_load",
	.help = "A CPU spent 75% of its time, and 200 ms, in hard and soft interrupts. From 50% it "
		"is a lead.",
	.check = check,
	.needs = SOURCE(FROM_TOP),
	.least_ns = 200 * NS_PER_MS,
};
