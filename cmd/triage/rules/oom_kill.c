#include <inttypes.h>

#include "cmd/triage/diagnosis.h"

static void judge(struct diagnosis *diagnosis, const struct row *exit)
{
	const char *cgroup = text_in(exit, "oom_cgroup");
	uint64_t count = number_in(exit, "count");
	struct finding *finding =
		diagnosis_add(diagnosis, row_process(exit), "%s", or_else(cgroup, "machine"));

	finding->is_conclusive = finding->is_outage = finding->is_untimed = true;
	finding->is_in_target = is_in_target(diagnosis, role_process(exit, "parent"));
	finding->count = count;
	finding_affects_named(finding, "oom_kill");
	finding_affects_named(finding, or_else(cgroup, "machine"));
	finding_cite(finding, SEEN_OOM_KILLS, exit, "count");
	finding_cite(finding, SEEN_LIMIT, exit, "oom_limit_bytes");
	finding_cite(finding, SEEN_USED, exit, "peak_rss_bytes");
	finding_say(finding, "The OOM killer ended ");
	finding_say_program(finding, finding->victim, count);
	finding_say(finding, ", which had %s, because ",
		    show_bytes(number_in(exit, "peak_rss_bytes")).text);
	if (cgroup) {
		finding_say_cgroup(finding, cgroup);
		finding_say(finding, " reached its memory limit of %s.",
			    show_bytes(number_in(exit, "oom_limit_bytes")).text);
	} else {
		finding_say(finding, "the machine ran out of memory.");
	}
	finding_advise(finding, "rztool top -d 10 --sort rss_change_bytes");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(exit, source_table(diagnosis, FROM_TOP, "exits"))
		if (number_in(exit, "oom"))
			judge(diagnosis, exit);
}

const struct rule oom_kill_rule = {
	.name = "oom_kill",
	.help = "The kernel killed a process for lack of memory.",
	.check = check,
	.needs = SOURCE(FROM_TOP),
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "memory_pressure", "memory_growth", "crash_loop",
			  "fs_stall", "disk_latency", "hung", "cpu_saturated"),
};
