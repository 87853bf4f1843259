#include <inttypes.h>
#include <stdlib.h>

#include "cmd/triage/diagnosis.h"

/* Retransmits that cost little time are a finding only at this share of all segments sent. */
#define LOSSY_PCT 1

/* Less than one timeout's worth of stalls in a second or more is how TCP finds a link's speed. */
#define LEAST_STALLED_NS (200 * NS_PER_MS)

/* With a target, the machine's share says nothing about the target's own flows. */
static bool is_lossy(const struct diagnosis *diagnosis)
{
	const struct row *total = diagnosis->reports[FROM_TCPRETRANS]->total;

	return diagnosis->reports[FROM_TARGET] || !row_has_named(total, "retransmit_pct") ||
	       real_in(total, "retransmit_pct") >= LOSSY_PCT;
}

/* The requests of one program, and the retransmits of all its flows. */
struct traffic {
	uint64_t requests;
	uint64_t retransmits;
	uint64_t stalled_ns;
};

static struct traffic *traffic_of(const struct diagnosis *diagnosis, struct index *by_program,
				  struct process_ref owner)
{
	struct traffic *traffic = index_get(by_program, program_key(diagnosis, owner));

	if (traffic)
		return traffic;
	traffic = xcalloc(1, sizeof(*traffic));
	index_put(by_program, program_key(diagnosis, owner), traffic);
	FOR_EACH_ROW(row, sockets_of(diagnosis, owner))
		traffic->requests += number_in(row, "requests");
	return traffic;
}

static void judge(struct diagnosis *diagnosis, const struct row *row, const struct traffic *traffic)
{
	struct process_ref owner = row_process(row);
	struct finding *finding = diagnosis_add(diagnosis, owner, "%s", or_else(owner.comm, ""));
	uint64_t count = number_in(row, "count") + number_in(row, "failed");
	const char *what = number_in(row, "data") || !number_in(row, "count") ? "packet"
			   : number_in(row, "syn")                            ? "SYN"
									      : "SYN-ACK";

	finding->lost_ns = number_in(row, "stalled_ns");
	finding->count = is_lossy(diagnosis) ? count : 0;
	/* Any server on the internet loses a packet now and then. */
	finding->is_lead =
		traffic->retransmits * 100 < traffic->requests * LOSSY_PCT ||
		(diagnosis->duration_ns >= NS_PER_S && traffic->stalled_ns < LEAST_STALLED_NS);
	finding->awaits_others = true;
	finding_awaits_named(finding, text_in(row, "remote"));
	finding_awaits_named(finding, text_in(row, "local"));
	finding_affects_named(finding, text_in(row, "remote"));
	finding_affects_named(finding, text_in(row, "local"));
	row_set(finding->evidence, SEEN_COUNT, count);
	finding_cite(finding, SEEN_LADDR, row, "laddr");
	finding_cite(finding, SEEN_LPORT, row, "lport");
	finding_cite(finding, SEEN_RADDR, row, "raddr");
	finding_cite(finding, SEEN_RPORT, row, "rport");
	finding_say(finding,
		    "%s stalled for %s on packet loss: it sent %" PRIu64
		    " %s%s again from %s to %s.",
		    show_process(owner).text, show_ns(finding->lost_ns).text, count, what,
		    plural(count), text_in(row, "local"), text_in(row, "remote"));
	finding_advise(finding, "rztool tcpretrans");
	finding_advise_option(finding, "--addr", text_in(row, "raddr"));
	finding_advise(finding, " --over 0");
}

static void check(struct diagnosis *diagnosis)
{
	const struct table *flows = source_table(diagnosis, FROM_TCPRETRANS, "rows");
	struct index by_program = { 0 };

	FOR_EACH_ROW(row, flows) {
		struct traffic *traffic = traffic_of(diagnosis, &by_program, row_process(row));

		traffic->retransmits += number_in(row, "count") + number_in(row, "failed");
		traffic->stalled_ns += number_in(row, "stalled_ns");
	}
	FOR_EACH_ROW(row, flows)
		judge(diagnosis, row, traffic_of(diagnosis, &by_program, row_process(row)));
	index_free(&by_program, free);
}

const struct rule tcp_loss_rule = {
	.name = "tcp_loss",
	.help = "A program's flows stalled before retransmits for 500 ms, and 2% of the window. Or "
		"it sent 10 segments again, at one a second, while 1% of all were sent again. With "
		"under one retransmit for 100 of its requests, or under 200 ms of stalls in a "
		"window of a second or more, it is a lead.",
	.check = check,
	.needs = SOURCE(FROM_TCPRETRANS),
	.least_ns = 500 * NS_PER_MS,
	.least_pct = 2,
	.least_count = 10,
	.least_rate = 1,
	.symptoms = NAMES("hung", "slow_peer"),
};
