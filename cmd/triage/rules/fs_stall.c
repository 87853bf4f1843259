#include <inttypes.h>

#include "cmd/triage/chains.h"

/* Waits this long cripple a program if they fill a quarter of the window. */
#define SLOW_NS (10 * NS_PER_MS)

/* Waits this long are a finding already at this total and share. */
#define STALL_NS (100 * NS_PER_MS)
#define LEAST_STALLED_NS (200 * NS_PER_MS)
#define LEAST_STALLED_PCT 2

/* A program that waits this much for quick I/O is bound by it. */
#define BOUND_PCT 50

/* A program that moves this much goes at the disk's speed, as a copy does. */
#define BULK_BYTES_PER_S (16 << 20)

static const char *const symptoms_on_loop[] = { WAITS_FOR_A_PROCESS, "hung", "disk_latency", NULL };

static bool is_bulk_transfer(const struct diagnosis *diagnosis, struct process_ref process)
{
	double seconds = (double)diagnosis->duration_ns / NS_PER_S;

	return real_in(top_row(diagnosis, process), "io_bytes") >= BULK_BYTES_PER_S * seconds;
}

static void advise(struct finding *finding)
{
	finding_advise(finding, "rztool waits");
	finding_advise_target(finding, finding->victim);
	finding_advise(finding, " --by process,wait,object");
}

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	const struct hist *blocked = hist_in(row, "blocked_ns");
	struct process_ref victim = owner_of(diagnosis, row);
	struct tail slow = tail_of(blocked, SLOW_NS);
	uint64_t stalled_ns = tail_of(blocked, STALL_NS).sum;
	bool is_bound = is_share(diagnosis, blocked->sum, BOUND_PCT) && slow.sum < blocked->sum / 2;
	const char *disk = disk_of(diagnosis, row);

	/* A wait that has not ended after this long is a hang, and no stall as well. */
	if ((!slow.count && !is_bound) || (!number_in(row, "count") && blocked->max >= HANG_NS) ||
	    is_kernel_thread(diagnosis, victim))
		return;

	struct finding *finding =
		diagnosis_add(diagnosis, victim, "%s",
			      or_else(text_in(row, "mount"),
				      or_else(disk, or_else(text_in(row, "syscall"), ""))));

	finding->lost_ns = is_bound ? blocked->sum : slow.sum;
	finding->is_conclusive = stalled_ns >= LEAST_STALLED_NS &&
				 is_share(diagnosis, stalled_ns, LEAST_STALLED_PCT);
	finding->is_self_inflicted = is_bulk_transfer(diagnosis, victim);
	finding->is_lead = ((is_bound && !finding->is_conclusive) ||
			    (finding->is_self_inflicted && blocked->max < HANG_NS)) &&
			   !waiting_clients_of(diagnosis, victim, NULL);
	finding_awaits_named(finding, disk);
	finding_affects_named(finding, disk);
	if (is_loop_device(disk))
		finding->symptoms = symptoms_on_loop;
	row_set(finding->evidence, SEEN_COUNT, is_bound ? blocked->count : slow.count);
	row_set(finding->evidence, SEEN_MAX, blocked->max);
	finding_say(finding, "%s was blocked for %s", show_process(victim).text,
		    show_ns(finding->lost_ns).text);
	if (finding->lost_ns <= diagnosis->duration_ns)
		finding_say(finding, ", %.0f%% of the window,",
			    share_pct(diagnosis, finding->lost_ns));
	finding_say(finding, " in ");
	finding_say_call(finding, row);
	if (is_bound || slow.count > 1)
		finding_say(finding, ", in %" PRIu64 " waits of up to %s",
			    is_bound ? blocked->count : slow.count, show_ns(blocked->max).text);
	if (text_is(row, "reason", "frozen"))
		finding_say(finding, "; the filesystem was frozen");
	finding_say(finding, ".");
	advise(finding);
}

/* With no filesystem between, the wait is the disk's latency and nothing more. */
static bool is_on_bare_device(const struct row *wait)
{
	return text_in(wait, "device") && !text_in(wait, "fstype") &&
	       text_starts_with(or_else(text_in(wait, "object"), ""), "/dev/");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_WAITS, "rows"))
		if (text_is(row, "wait", "disk filesystem") && !number_in(row, "idle") &&
		    !is_on_bare_device(row))
			judge(diagnosis, row);
}

const struct rule fs_stall_rule = {
	.name = "fs_stall",
	.help = "A program lost 25% of the window to waits for a file of 10 ms or more, or 200 ms "
		"and 2% to waits of 100 ms or more. Quicker waits that fill half the window are a "
		"lead, and so are those of a bulk transfer, unless its clients wait.",
	.check = check,
	.needs = SOURCE(FROM_WAITS),
	.least_ns = LEAST_STALLED_NS,
	.least_pct = 25,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "hung"),
};
