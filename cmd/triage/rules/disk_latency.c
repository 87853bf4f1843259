#include <inttypes.h>

#include "cmd/triage/chains.h"

#define SLOW_NS (50 * NS_PER_MS)

/* Less cannot keep a disk busy. */
#define LEAST_CULPRIT_BYTES (16 << 20)

/* The process that moved most bytes, if it moved more than all the rest. */
static const struct row *heavy_user(const struct diagnosis *diagnosis, const struct row *slow,
				    double *share)
{
	const struct row *heaviest = NULL;
	uint64_t most = 0, all = 0;

	FOR_EACH_ROW(row, source_table(diagnosis, FROM_BIOSIZE, "rows")) {
		uint64_t bytes =
			same_text(row, slow, "device") ? hist_in(row, "size_bytes")->sum : 0;

		all += bytes;
		heaviest = bytes > most ? row : heaviest;
		most = MAX(most, bytes);
	}
	*share = 100 * (double)most / (double)MAX(all, 1);
	return most >= LEAST_CULPRIT_BYTES && *share > 50 ? heaviest : NULL;
}

/* Each layer of a stack times the same wait, so the lowest slow one is the cause. */
static void link_disks(struct finding *finding, const char *disk)
{
	const struct block_devices *disks = finding->diagnosis->disks;

	if (is_loop_device(disk))
		finding->symptoms = NULL;
	finding_affects_named(finding, disk);
	finding_awaits_named(finding, disk);
	for (size_t i = 0; disks && i < disks->count; i++)
		if (!disks->items[i].partition &&
		    block_disk_lies_beneath(disks, disks->items[i].name, disk))
			finding_awaits_named(finding, disks->items[i].name);
}

static struct finding *add(struct diagnosis *diagnosis, const struct row *row, struct tail slow,
			   uint64_t longest)
{
	const char *disk = or_else(text_in(row, "device"), "a disk");
	struct finding *finding = diagnosis_add(diagnosis, owner_of(diagnosis, row), "%s", disk);

	finding->lost_ns = slow.sum;
	finding->is_self_inflicted = is_kernel_thread(diagnosis, finding->victim);

	link_disks(finding, disk);
	row_set(finding->evidence, SEEN_COUNT, slow.count);
	row_set(finding->evidence, SEEN_MAX, longest);
	finding_cite(finding, SEEN_DEVICE, row, "device");
	finding_cite(finding, SEEN_OP, row, "op");
	finding_say(finding, "%s waited %s for %s", show_process(finding->victim).text,
		    show_ns(slow.sum).text, disk);
	finding_advise(finding, "rztool biosize");
	if (text_in(row, "device"))
		finding_advise_option(finding, "--device", disk);
	finding_advise(finding, " --by process,op --latency --over 50ms");
	return finding;
}

static void judge_requests(struct diagnosis *diagnosis, const struct row *row)
{
	const struct hist *service = hist_in(row, "latency_ns"), *queue = hist_in(row, "queue_ns");
	struct tail served = tail_of(service, SLOW_NS), queued = tail_of(queue, SLOW_NS);
	/* Writeback queues deeply by design, and nobody waits for it. */
	bool blames_queue = text_is(row, "op", "read") && queued.sum > served.sum;
	struct tail slow = blames_queue ? queued : served;
	uint64_t longest = blames_queue ? queue->max : service->max;
	double share;

	if (!slow.count)
		return;

	struct finding *finding = add(diagnosis, row, slow, longest);
	const struct row *heavy = heavy_user(diagnosis, row, &share);

	finding_say(finding, ": %" PRIu64 " %s request%s %s %s%s", slow.count,
		    or_else(text_in(row, "op"), "other"), plural(slow.count),
		    blames_queue ? "queued for" : "took", slow.count == 1 ? "" : "up to ",
		    show_ns(longest).text);
	if (heavy && (same_process(row_process(heavy), finding->victim) ||
		      is_kernel_thread(diagnosis, finding->victim))) {
		/* A bulk transfer fills the disk's queue on purpose, and hurts only if others wait.
		 */
		finding->is_self_inflicted = true;
		finding->is_lead = !waiting_clients_of(diagnosis, finding->victim, NULL);
	}
	if (text_in(heavy, "comm") && !same_process(row_process(heavy), finding->victim)) {
		finding->culprit = row_process(heavy);
		row_set_real(finding->evidence, SEEN_CULPRIT_SHARE, share);
		finding_say(finding, "; %s moved %s, %.0f%% of its traffic",
			    show_process(finding->culprit).text,
			    show_bytes(hist_in(heavy, "size_bytes")->sum).text, share);
	}
	finding_say(finding, ".");
}

static void judge_pending(struct diagnosis *diagnosis, const struct row *row)
{
	uint64_t age = row_number(row, COL_AGE);
	double share;

	if (age < SLOW_NS)
		return;

	struct finding *finding = add(diagnosis, row, (struct tail){ 1, age }, age);

	/* Each interval sees a long wait again, and would add its whole age to the time lost. */
	finding->lost_ns = MIN(age, diagnosis->duration_ns);
	finding->is_conclusive = finding->lost_ns < age && age >= finding->rule->least_ns;
	finding->is_lead = age < NS_PER_S && heavy_user(diagnosis, row, &share);
	finding_say(finding, ", for a request that %s.",
		    row_number(row, COL_FINISHED) ? "began before the window" : "has not ended");
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_BIOSIZE, "rows"))
		judge_requests(diagnosis, row);
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_BIOSIZE, "in_flight"))
		judge_pending(diagnosis, row);
}

const struct rule disk_latency_rule = {
	.name = "disk_latency",
	.help = "A program lost 200 ms, and 2% of the window, to disk requests of 50 ms or more. "
		"If it caused most of that disk's traffic itself, it is a lead.",
	.check = check,
	.needs = SOURCE(FROM_BIOSIZE),
	.least_ns = 200 * NS_PER_MS,
	.least_pct = 2,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "fs_stall", "hung", "disk_latency"),
};
