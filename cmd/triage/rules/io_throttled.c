#include <inttypes.h>

#include "cmd/triage/chains.h"

/* A cgroup whose I/O averages this share of its limit is held at it. */
#define AT_LIMIT_PCT 70

static const struct row *io_limit_on(const struct diagnosis *diagnosis, const struct row *wait)
{
	const char *disk = disk_of(diagnosis, wait);
	const struct row *fullest = NULL;

	FOR_EACH_ROW(limit, source_table(diagnosis, FROM_TOP, "limits"))
		if (text_is(limit, "resource", "io") && (!disk || text_is(limit, "device", disk)) &&
		    real_in(limit, "used_pct") >= MAX(real_in(fullest, "used_pct"), AT_LIMIT_PCT) &&
		    is_under_limit(diagnosis, row_process(wait), limit))
			fullest = limit;
	return fullest;
}

static struct finding *add(struct diagnosis *diagnosis, const struct row *wait, const char *subject)
{
	struct finding *finding =
		diagnosis_add(diagnosis, owner_of(diagnosis, wait), "%s", or_else(subject, ""));

	finding->lost_ns = hist_in(wait, "blocked_ns")->sum;
	finding_affects_named(finding, disk_of(diagnosis, wait));
	finding_cite(finding, SEEN_COUNT, wait, "count");
	finding_say(finding, "%s was blocked for %s in ", show_process(finding->victim).text,
		    show_ns(finding->lost_ns).text);
	finding_say_call(finding, wait);
	return finding;
}

static void judge_limited(struct diagnosis *diagnosis, const struct row *wait,
			  const struct row *limit)
{
	struct finding *finding = add(diagnosis, wait, text_in(limit, "cgroup"));
	bool is_iops = text_is(limit, "unit", "iops");

	finding_say(finding, ", because ");
	finding_say_cgroup(finding, text_in(limit, "cgroup"));
	finding_say(finding, " is at its I/O limit");
	if (limit) {
		finding_cite(finding, SEEN_SETTING, limit, "setting");
		finding_cite(finding, SEEN_LIMIT, limit, "limit");
		finding_cite(finding, SEEN_USED, limit, "used");
		finding_say(finding, " of %s %s (%s)",
			    (is_iops ? show_count : show_bytes)(number_in(limit, "limit")).text,
			    is_iops ? "requests a second" : "a second", text_in(limit, "setting"));
	}
	finding_say(finding, ".");
	finding_advise(finding, "rztool top -d 5");
	finding_advise_target(finding, finding->victim);
}

/* Of the writers that were held back on that disk, the one that dirtied most. */
static const struct row *heaviest_writer(const struct diagnosis *diagnosis, const struct row *wait)
{
	const struct row *heaviest = NULL;

	FOR_EACH_ROW(other, source_table(diagnosis, FROM_WAITS, "rows")) {
		const struct row *process = top_row(diagnosis, row_process(other));

		if (text_is(other, "reason", "dirty_throttle") &&
		    same_text(other, wait, "device") &&
		    number_in(process, "write_bytes") > number_in(heaviest, "write_bytes"))
			heaviest = process;
	}
	return heaviest;
}

static void judge_dirtier(struct diagnosis *diagnosis, const struct row *wait)
{
	const struct row *writer = heaviest_writer(diagnosis, wait);
	struct finding *finding = add(diagnosis, wait, disk_of(diagnosis, wait));

	finding->culprit = row_process(writer);
	/* A bulk writer is meant to be slowed to its disk's speed. */
	finding->is_self_inflicted = same_name(finding->culprit, finding->victim);
	finding->is_lead =
		finding->is_self_inflicted && !waiting_clients_of(diagnosis, finding->victim, NULL);
	finding_say(finding, ", because the limit on dirty pages is reached");
	if (writer)
		finding_say(finding, "; %s wrote most, %s", show_process(finding->culprit).text,
			    show_bytes(number_in(writer, "write_bytes")).text);
	finding_say(finding, ".");
	finding_advise(finding, "rztool top -d 5 --sort write_bytes");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(wait, source_table(diagnosis, FROM_WAITS, "rows")) {
		if (!text_is(wait, "wait", "disk") ||
		    is_kernel_thread(diagnosis, row_process(wait)))
			continue;

		const struct row *limit = io_limit_on(diagnosis, wait);

		if (limit || text_is(wait, "reason", "io_throttle"))
			judge_limited(diagnosis, wait, limit);
		else if (text_is(wait, "reason", "dirty_throttle"))
			judge_dirtier(diagnosis, wait);
	}
}

const struct rule io_throttled_rule = {
	.name = "io_throttled",
	.help = "A program lost 200 ms, and 10% of the window, to its cgroup's I/O limit or to the "
		"limit on dirty pages. For the writer that fills that limit, it is a lead.",
	.check = check,
	.needs = SOURCE(FROM_WAITS) | SOURCE(FROM_TOP),
	.least_ns = 200 * NS_PER_MS,
	.least_pct = 10,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "fs_stall", "disk_latency", "hung"),
};
