#include <inttypes.h>

#include "cmd/triage/diagnosis.h"

#define LEAST_STOLEN_PCT 20

static void judge(struct diagnosis *diagnosis, const struct row *cpu)
{
	struct finding *finding = diagnosis_add(diagnosis, (struct process_ref){ 0 }, "machine");
	double stolen_pct = real_in(cpu, "steal_pct");

	finding->is_in_target = true;
	finding->lost_ns = (uint64_t)(stolen_pct / 100 * (double)diagnosis->duration_ns);
	FOR_EACH_ROW(process, source_table(diagnosis, FROM_TOP, "rows"))
		finding_affects(finding, row_process(process));
	finding_cite(finding, SEEN_CPU_NUMBER, cpu, "cpu");
	finding_cite(finding, SEEN_CPU_SHARE, cpu, "steal_pct");
	finding_say(finding,
		    "The hypervisor gave %.0f%% of CPU %" PRIu64
		    "'s time to other guests, and %.0f%% of all the CPUs' time.",
		    stolen_pct, number_in(cpu, "cpu"),
		    real_in(diagnosis->reports[FROM_TOP]->total, "steal_pct"));
	finding_advise(finding, "rztool top -d 5 -f csv --table per_cpu");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(cpu, source_table(diagnosis, FROM_TOP, "per_cpu"))
		if (real_in(cpu, "steal_pct") >= LEAST_STOLEN_PCT)
			judge(diagnosis, cpu);
}

const struct rule cpu_steal_rule = {
	.name = "cpu_steal",
	.help = "A hypervisor took 20% of a CPU's time, and 200 ms.",
	.check = check,
	.needs = SOURCE(FROM_TOP),
	.least_ns = 200 * NS_PER_MS,
	.symptoms = NAMES("cpu_contention"),
};
