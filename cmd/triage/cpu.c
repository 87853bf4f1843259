/* cpu_contention and cpu_throttled, from runqlat's report. */
#include <math.h>
#include <stdlib.h>

#include "cmd/triage/inquiry.h"
#include "cmd/triage/history.h"

/* A process whose short waits add up to under a quarter of its CPU time is only busy. */
#define CPU_TIME_PER_WAIT 4

static bool is_in_flight(const struct row *row)
{
	return row_has(row, COL_AGE);
}

/* The processes of one name that held the CPU. */
struct holder {
	const struct row *longest;
	uint64_t held_ns;
	size_t processes;
};

/* By name, or one daemon would be blamed for what a hundred short jobs did between them. */
static struct holder main_holder(const struct row *row)
{
	int column = layout_find(row->layout, "blamed");
	const struct table *blamed = row_has(row, column) ? row->values[column].table : NULL;
	struct holder most = { 0 };
	struct index by_name = { 0 };

	for (size_t i = 0; blamed && i < blamed->rows.count; i++) {
		const struct row *item = blamed->rows.items[i];
		const char *comm = text_in(item, "comm");
		uint64_t key = hash_text(0, comm ? comm : ""), held_ns = number_in(item, "wait_ns");
		struct holder *holder = index_get(&by_name, key);

		if (!holder) {
			holder = xcalloc(1, sizeof(*holder));
			index_put(&by_name, key, holder);
		}
		if (!holder->longest || held_ns > number_in(holder->longest, "wait_ns"))
			holder->longest = item;
		holder->held_ns += held_ns;
		holder->processes++;
		if (holder->held_ns >= most.held_ns)
			most = *holder;
	}
	index_free(&by_name, free);
	return most;
}

static void name_culprit(struct finding *finding, struct holder holder, uint64_t waited_ns)
{
	if (!holder.longest) {
		finding_say(finding, "; no process can be blamed.");
		return;
	}

	double share = fmin(100, 100 * (double)holder.held_ns / (double)waited_ns);

	finding->culprit = party_of(holder.longest);
	row_set_real(finding->evidence, SEEN_CULPRIT_SHARE, share);
	finding_say(finding, "; ");
	if (holder.processes == 1 && party_is(finding->culprit, finding->victim))
		finding_say(finding, "its own threads");
	else
		finding_say_program(finding, finding->culprit, holder.processes);
	finding_say(finding, " held it for %.0f%% of that.", share);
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

	struct holder holder = main_holder(row);
	struct finding *finding =
		inquiry_add(inquiry, CPU_CONTENTION, party_of(holder.longest).comm);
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
	name_culprit(finding, holder, waited);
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
