#include <inttypes.h>
#include <stdlib.h>

#include "cmd/triage/diagnosis.h"

#define PRESSURE "pressure.memory_some"

/* One process's time in each of the three. */
struct memory_waits {
	struct process_ref victim;
	uint64_t machine_ns;
	uint64_t cgroup_ns;
	uint64_t paging_ns;
};

static struct memory_waits *waits_of(struct index *by_pid, struct process_ref process)
{
	struct memory_waits *own = index_get(by_pid, (uint64_t)process.pid);

	if (!own) {
		own = xcalloc(1, sizeof(*own));
		own->victim = process;
		index_put(by_pid, (uint64_t)process.pid, own);
	}
	return own;
}

static void gather(const struct diagnosis *diagnosis, struct index *by_pid)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_OWN_HOOKS, "reclaim")) {
		struct memory_waits *own = waits_of(by_pid, row_process(row));

		*(number_in(row, "for_cgroup") ? &own->cgroup_ns : &own->machine_ns) +=
			number_in(row, "reclaim_ns");
	}
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_WAITS, "rows")) {
		/* Any program faults its pages in once; one that also evicts them is thrashing. */
		bool thrashes = text_is(row, "wait", "disk") && !text_in(row, "syscall") &&
				index_get(by_pid, number_in(row, "pid"));

		/* A sleep within reclaim is already part of that time. */
		if (thrashes || (text_is(row, "wait", "memory") &&
				 !text_is(row, "reason", "reclaim cgroup_reclaim")))
			waits_of(by_pid, owner_of(diagnosis, row))->paging_ns +=
				hist_in(row, "blocked_ns")->sum;
	}
}

/* Says who holds most memory, which is a suspect and no proof. */
static void name_largest_process(struct finding *finding)
{
	const struct row *largest = NULL;

	FOR_EACH_ROW(row, source_table(finding->diagnosis, FROM_TOP, "rows"))
		if (number_in(row, "rss_bytes") > number_in(largest, "rss_bytes"))
			largest = row;
	finding->culprit = row_process(largest);
	if (largest)
		finding_say(finding, "; the largest process is %s, with %s",
			    show_process(finding->culprit).text,
			    show_bytes(number_in(largest, "rss_bytes")).text);
}

static struct finding *judge(struct diagnosis *diagnosis, const struct memory_waits *waits)
{
	const struct row *process = top_row(diagnosis, waits->victim);
	const char *cgroup = text_in(process, "memory_cgroup");
	bool is_limited = waits->cgroup_ns > waits->machine_ns || (cgroup && !waits->machine_ns);
	uint64_t reclaim_ns = waits->machine_ns + waits->cgroup_ns;
	struct finding *finding = diagnosis_add(diagnosis, waits->victim, "%s",
						is_limited ? or_else(cgroup, "cgroup") : "machine");

	finding->lost_ns = reclaim_ns + waits->paging_ns;
	row_set(finding->evidence, SEEN_RECLAIM, reclaim_ns);
	row_set(finding->evidence, SEEN_PAGING, waits->paging_ns);
	finding_awaits_named(finding, is_limited ? cgroup : "machine");
	finding_say(finding, "%s waited %s for memory, mostly %s", show_process(waits->victim).text,
		    show_ns(finding->lost_ns).text,
		    reclaim_ns > waits->paging_ns ? "to free some"
						  : "for pages that had been evicted");
	if (is_limited) {
		finding_say(finding, "; ");
		finding_say_cgroup(finding, cgroup);
		finding_say(finding, " is at a memory limit");
		finding_cite(finding, SEEN_LIMIT, process, "memory_limit_bytes");
		if (cgroup)
			finding_say(finding, " of %s",
				    show_bytes(number_in(process, "memory_limit_bytes")).text);
	} else if (waits->machine_ns) {
		finding_say(finding, "; the machine is short of it");
		name_largest_process(finding);
	}
	return finding;
}

static const struct row *counter(const struct diagnosis *diagnosis, const char *name)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_COUNTERS, "rows"))
		if (text_is(row, "name", name) && row_has_named(row, "total"))
			return row;
	return NULL;
}

/* The kernel's pressure also covers waits that no hook sees, but names nobody. */
static void add_counters(struct diagnosis *diagnosis, struct finding *worst)
{
	uint64_t waited = (uint64_t)real_in(counter(diagnosis, PRESSURE), "total");
	uint64_t kills = (uint64_t)real_in(counter(diagnosis, "mem.oom_kills"), "total");

	if (!waited && !kills)
		return;
	if (!worst) {
		worst = diagnosis_add(diagnosis, (struct process_ref){ 0 }, "machine");
		worst->is_in_target = true;
		finding_say(worst, "Tasks waited %s for memory", show_ns(waited).text);
	} else if (waited > 2 * worst->lost_ns) {
		finding_say(worst, "; tasks waited %s for memory in all", show_ns(waited).text);
	}
	worst->lost_ns = MAX(waited, worst->lost_ns);
	if (counter(diagnosis, PRESSURE))
		row_set_real(worst->evidence, SEEN_PRESSURE, share_pct(diagnosis, waited));
	if (!kills)
		return;
	worst->is_conclusive = true;
	finding_awaits_named(worst, "oom_kill");
	row_set(worst->evidence, SEEN_OOM_KILLS, kills);
	finding_say(worst, "; the OOM killer ended %" PRIu64 " process%s", kills,
		    kills == 1 ? "" : "es");
}

static void check(struct diagnosis *diagnosis)
{
	size_t first = diagnosis->findings.count;
	struct finding *worst = NULL;
	struct index by_pid = { 0 };

	if (!diagnosis->reports[FROM_OWN_HOOKS] && counter(diagnosis, PRESSURE))
		diagnosis_remark(diagnosis, "checked by pressure alone, which names no victim");
	else if (!diagnosis->reports[FROM_OWN_HOOKS])
		diagnosis->checks[diagnosis->rule].was_skipped = true;
	if (diagnosis->checks[diagnosis->rule].was_skipped)
		return;
	gather(diagnosis, &by_pid);
	for (size_t i = 0; i < by_pid.size; i++) {
		const struct memory_waits *waits = by_pid.slots[i].value;
		struct finding *finding = waits ? judge(diagnosis, waits) : NULL;

		if (finding && is_in_target(diagnosis, finding->victim) &&
		    (!worst || finding->lost_ns > worst->lost_ns))
			worst = finding;
	}
	index_free(&by_pid, free);
	add_counters(diagnosis, worst);
	for (size_t i = first; i < diagnosis->findings.count; i++) {
		finding_say(diagnosis->findings.items[i], ".");
		finding_advise(diagnosis->findings.items[i], "rztool top -d 2 --sort rss_bytes");
	}
}

const struct rule memory_pressure_rule = {
	.name = "memory_pressure",
	.help = "A program lost 100 ms, and 5% of the window, to freeing memory or to pages that "
		"had been evicted. The kernel's own pressure figure counts too, and so does an OOM "
		"kill.",
	.check = check,
	.uses = SOURCE(FROM_OWN_HOOKS) | SOURCE(FROM_WAITS),
	.least_ns = 100 * NS_PER_MS,
	.least_pct = 5,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "fs_stall", "disk_latency", "hung", "cpu_saturated",
			  "io_throttled"),
};
