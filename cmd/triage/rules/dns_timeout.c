#include "cmd/triage/diagnosis.h"

#define SLOW_NS (500 * NS_PER_MS)

static void judge(struct diagnosis *diagnosis, const struct row *client, uint64_t waited_ns)
{
	struct phrase endpoint = endpoint_of(client);
	struct finding *finding =
		diagnosis_add(diagnosis, row_process(client), "%s", endpoint.text);

	finding->culprit = role_process(client, "peer");
	finding->lost_ns = waited_ns;
	finding->awaits_others = true;
	finding_awaits(finding, finding->culprit);
	finding_set_endpoint(finding, client);
	finding_say(finding, "%s waited %s for the name server %s",
		    show_process(finding->victim).text, show_ns(waited_ns).text, endpoint.text);
	if (finding->culprit.comm)
		finding_say(finding, ", which is %s", show_process(finding->culprit).text);
	finding_say(finding, ": ");
	finding_say_replies(finding, client);
	finding_say(finding, ".");
	finding_advise(finding, "rztool sockets");
	finding_advise_target(finding, finding->victim);
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows")) {
		if (is_server(row) || number_in(row, "port") != DNS_PORT)
			continue;

		uint64_t waited_ns = slow_requests_among_all(diagnosis, row, SLOW_NS).waited_ns;

		if (waited_ns)
			judge(diagnosis, row, waited_ns);
	}
}

const struct rule dns_timeout_rule = {
	.name = "dns_timeout",
	.help = "A query to port 53 had no answer for 500 ms.",
	.check = check,
	.needs = SOURCE(FROM_SOCKETS),
	.least_ns = SLOW_NS,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "hung"),
};
