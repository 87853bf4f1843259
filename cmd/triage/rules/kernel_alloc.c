#include <inttypes.h>

#include "cmd/triage/diagnosis.h"

/* From here on, an allocation needs four contiguous pages or more. */
#define LARGE_BYTES (16 << 10)
#define FLOOD_BYTES_PER_S (512 << 20)

static void judge(struct diagnosis *diagnosis, const struct row *row)
{
	const struct hist *sizes = hist_in(row, "size_bytes");
	double large = (double)tail_of(sizes, LARGE_BYTES).count / diagnosis->watched_share;
	double seconds = (double)MAX(diagnosis->duration_ns / NS_PER_S, 1);
	uint64_t bytes = number_in(row, "allocated_bytes");
	const char *site = text_in(row, "site");

	if (!is_often(diagnosis, rules[diagnosis->rule], (uint64_t)large) &&
	    (double)bytes / diagnosis->watched_share / seconds < FLOOD_BYTES_PER_S)
		return;

	struct finding *finding =
		diagnosis_add(diagnosis, (struct process_ref){ 0 }, "%s", or_else(site, ""));

	finding->culprit = row_process(row);
	finding->is_conclusive = finding->is_untimed = finding->is_in_target = true;
	finding->count = bytes;
	finding_cite(finding, SEEN_COUNT, row, "count");
	finding_cite(finding, SEEN_SITE, row, "site");
	finding_cite(finding, SEEN_BYTES, row, "allocated_bytes");
	finding_say(finding,
		    "%s made the kernel allocate %s in %s, in %" PRIu64 " pieces of up to %s.",
		    finding->culprit.comm ? show_process(finding->culprit).text : "Interrupts",
		    show_bytes(bytes).text, or_else(site, "one function"), number_in(row, "count"),
		    show_bytes(sizes->max).text);
	finding_advise(finding, "rztool kmalloc");
	finding_advise_target(finding, finding->culprit);
	finding_advise(finding, " --by stack");
}

static void check(struct diagnosis *diagnosis)
{
	diagnosis_remark_on_pacing(diagnosis, "system calls and allocations");
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_KMALLOC, "rows"))
		judge(diagnosis, row);
}

const struct rule kernel_alloc_rule = {
	.name = "kernel_alloc",
	.help = "At one site, a process made the kernel allocate 512 MiB a second, or 500 pieces "
		"of 16 KiB or more at 50 a second.",
	.check = check,
	.needs = SOURCE(FROM_KMALLOC),
	.least_count = 500,
	.least_rate = 50,
};
