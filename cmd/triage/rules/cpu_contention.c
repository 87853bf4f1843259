#include <math.h>
#include <stdlib.h>

#include "cmd/triage/diagnosis.h"

#define SLOW_WAIT_NS NS_PER_MS
#define LEAST_LOST_NS (200 * NS_PER_MS)

/* A process whose short waits add up to less than this share of its CPU time is only busy. */
#define LEAST_WAIT_PER_CPU 0.25

/* Below this it still gets most of the CPU that it wants, which is a lead. */
#define HARMFUL_WAIT_PER_CPU 0.5

/* Programs that work together compete under any load. Past both of these, they are overloaded. */
#define OVERLOAD_WAIT_PER_CPU 1.5
#define OVERLOAD_PCT 50

/* A light process that waits this many times its CPU time, and this long each time, is starved. */
#define STARVED_WAIT_PER_CPU 10
#define STARVED_WAIT_NS (10 * NS_PER_MS)

/* The short steps of one job, such as a build, wait for each other about this long. */
#define STEP_WAIT_NS (50 * NS_PER_MS)

/* The processes of one name that held the CPU. */
struct holder {
	const struct row *longest;
	uint64_t held_ns;
	size_t processes;
};

/* By name, or one daemon would be blamed for what a hundred short jobs did between them. */
static struct holder main_holder(const struct row *row)
{
	struct holder most = { 0 };
	struct index by_name = { 0 };

	FOR_EACH_ROW(item, list_in(row, "blamed")) {
		uint64_t key = hash_text(0, or_else(text_in(item, "comm"), ""));
		uint64_t held_ns = number_in(item, "wait_ns");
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

	row_set_real(finding->evidence, SEEN_CULPRIT_SHARE, share);
	finding_say(finding, "; ");
	if (holder.processes == 1 && same_process(finding->culprit, finding->victim))
		finding_say(finding, "its own threads");
	else
		finding_say_program(finding, finding->culprit, holder.processes);
	finding_say(finding, " held it for %.0f%% of that.", share);
}

static bool is_overload(const struct finding *finding, uint64_t cpu_ns)
{
	const struct diagnosis *diagnosis = finding->diagnosis;
	const struct row *other = same_process(finding->victim, finding->culprit)
					  ? NULL
					  : top_row(diagnosis, finding->culprit);
	double waited = (double)(finding->lost_ns + number_in(other, "runq_ns"));

	return is_share(diagnosis, finding->lost_ns, OVERLOAD_PCT) &&
	       waited >= OVERLOAD_WAIT_PER_CPU * (double)(cpu_ns + number_in(other, "cpu_ns"));
}

/* Whether the waits are only what a busy machine brings. */
static bool is_ordinary(const struct finding *finding, uint64_t cpu_ns, uint64_t slow_waits)
{
	const struct diagnosis *diagnosis = finding->diagnosis;
	const struct row *victim = top_row(diagnosis, finding->victim),
			 *culprit = top_row(diagnosis, finding->culprit);

	if (is_kernel_thread(diagnosis, finding->victim))
		return true;
	if (waiting_clients_of(diagnosis, finding->victim, NULL))
		return false;
	if ((double)finding->lost_ns < HARMFUL_WAIT_PER_CPU * (double)cpu_ns)
		return true;
	if (number_in(victim, "exited") && finding->lost_ns < STEP_WAIT_NS &&
	    same_text(victim, culprit, "cgroup"))
		return true;
	if (finding->lost_ns >= STARVED_WAIT_PER_CPU * cpu_ns &&
	    finding->lost_ns >= STARVED_WAIT_NS * slow_waits)
		return false;
	return (work_together(diagnosis, finding->victim, finding->culprit) ||
		is_kernel_thread(diagnosis, finding->culprit)) &&
	       !is_overload(finding, cpu_ns);
}

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	const struct hist *waits = hist_in(row, "latency_ns");
	struct process_ref victim = owner_of(diagnosis, row);
	uint64_t age = row_number(row, COL_AGE), throttled = number_in(row, "throttled_ns");
	uint64_t slow = is_in_flight(row) ? age : tail_of(waits, SLOW_WAIT_NS).sum;
	uint64_t longest = is_in_flight(row) ? age : waits->max;
	uint64_t cpu_ns = number_in(top_row(diagnosis, victim), "cpu_ns");
	double wait_per_cpu = ((double)slow - (double)throttled) / (double)MAX(cpu_ns, 1);

	if (slow < throttled + SLOW_WAIT_NS ||
	    (wait_per_cpu < LEAST_WAIT_PER_CPU && longest < LEAST_LOST_NS))
		return;

	struct holder holder = main_holder(row);
	struct process_ref culprit = row_process(holder.longest);
	struct finding *finding = diagnosis_add(diagnosis, victim, "%s", or_else(culprit.comm, ""));

	finding->culprit = culprit;
	finding->lost_ns = MIN(slow - throttled, is_in_flight(row) ? diagnosis->duration_ns : slow);
	finding->is_conclusive = is_in_flight(row) && age - throttled >= diagnosis->duration_ns &&
				 age - throttled >= LEAST_LOST_NS;
	finding->is_self_inflicted =
		same_name(victim, culprit) || is_kernel_thread(diagnosis, victim);
	finding->is_lead = longest < LEAST_LOST_NS &&
			   is_ordinary(finding, cpu_ns, tail_of(waits, SLOW_WAIT_NS).count);
	finding_say(finding, "%s waited %s for a CPU", show_process(victim).text,
		    show_ns(slow - throttled).text);
	if (is_in_flight(row)) {
		finding_say(finding,
			    number_in(row, "finished") ? " at a stretch" : " and still waits");
	} else {
		row_set(finding->evidence, SEEN_P99, hist_percentile(waits, 990));
		finding_say(finding, ", p99 %s", show_ns(hist_percentile(waits, 990)).text);
	}
	row_set(finding->evidence, SEEN_COUNT, is_in_flight(row) ? 1 : waits->count);
	row_set(finding->evidence, SEEN_MAX, longest);
	finding_cite(finding, SEEN_CPU, top_row(diagnosis, victim), "cpu_ns");
	name_culprit(finding, holder, MAX(slow, waits->sum) - throttled);
	finding_advise(finding, "rztool runqlat");
	finding_advise_target(finding, victim);
	finding_advise(finding, " --by thread,cpu");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_RUNQLAT, "rows"))
		judge(diagnosis, row);
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_RUNQLAT, "in_flight"))
		judge(diagnosis, row);
}

const struct rule cpu_contention_rule = {
	.name = "cpu_contention",
	.help = "A program lost 200 ms, and 5% of the window, to waits for a CPU of 1 ms or more. "
		"Unless one lasted 200 ms or its replies are slow, they must add up to half its "
		"CPU time; from a quarter they are a lead. So they are among programs that work "
		"together, until those wait 1.5 times as long as they run, and half the window, or "
		"one is starved.",
	.check = check,
	.needs = SOURCE(FROM_RUNQLAT),
	.uses = SOURCE(FROM_TOP),
	.least_ns = LEAST_LOST_NS,
	.least_pct = 5,
	.ranks_below_outages = true,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS),
	.unrelated_roots = "timer disk filesystem stopped remote",
};
