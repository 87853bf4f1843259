/* tcp_loss, from tcpretrans's report. */
#include <inttypes.h>

#include "cmd/triage/inquiry.h"

/* Retransmits that cost little time are a finding only at this share of all segments sent. */
#define LOSSY_PCT 1

static bool is_lossy(const struct row *total)
{
	int share = layout_find(total->layout, "retransmit_pct");

	return !row_has(total, share) || row_real(total, share) >= LOSSY_PCT;
}

static void judge_flow(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	struct party owner = party_of(row);
	struct finding *finding = inquiry_add(inquiry, TCP_LOSS, owner.comm);
	uint64_t count = number_in(row, "count") + number_in(row, "failed");
	const char *what = number_in(row, "data") || !number_in(row, "count") ? "packet"
			   : number_in(row, "syn")                            ? "SYN"
									      : "SYN-ACK";

	(void)rule;
	finding->victim = owner;
	finding->lost_ns = number_in(row, "stalled_ns");
	if (is_lossy(inquiry->reports[FROM_TCPRETRANS]->total))
		finding->count = count;
	row_set(finding->evidence, SEEN_COUNT, count);
	row_set_text(finding->evidence, SEEN_LADDR, text_in(row, "laddr"));
	row_set(finding->evidence, SEEN_LPORT, number_in(row, "lport"));
	row_set_text(finding->evidence, SEEN_RADDR, text_in(row, "raddr"));
	row_set(finding->evidence, SEEN_RPORT, number_in(row, "rport"));
	finding_say(finding,
		    "%s stalled for %s on packet loss: it sent %" PRIu64
		    " %s%s again from %s to %s.",
		    show_party(owner).text, show_ns(finding->lost_ns).text, count, what,
		    count == 1 ? "" : "s", text_in(row, "local"), text_in(row, "remote"));
	finding_advise(finding, "rztool tcpretrans");
	finding_advise_option(finding, "--addr", text_in(row, "raddr"));
	finding_advise(finding, " --over 0");
}

void check_flows(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_TCPRETRANS]->rows, judge_flow);
}
