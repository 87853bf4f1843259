#include "cmd/triage/diagnosis.h"

#define SLOW_NS (500 * NS_PER_MS)
#define LEAST_SLOW_PCT 1

/* A resolver asks many servers, and some never answer. */
static bool is_resolver(const struct diagnosis *diagnosis, struct process_ref process)
{
	FOR_EACH_ROW(row, sockets_of(diagnosis, process))
		if (is_server(row) && number_in(row, "port") == DNS_PORT)
			return true;
	return false;
}

static void judge(struct diagnosis *diagnosis, const struct row *client, struct slow_requests slow)
{
	uint64_t waited_ns = slow.waited_ns;
	struct phrase endpoint = endpoint_of(client);
	struct finding *finding =
		diagnosis_add(diagnosis, row_process(client), "%s", endpoint.text);

	finding->culprit = role_process(client, "peer");
	finding->lost_ns = waited_ns;
	finding->is_lead = (slow.count * 100 < number_in(client, "requests") * LEAST_SLOW_PCT ||
			    is_resolver(diagnosis, finding->victim)) &&
			   !waiting_clients_of(diagnosis, finding->victim, NULL);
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

		struct slow_requests slow = slow_requests_among_all(diagnosis, row, SLOW_NS);

		if (slow.waited_ns)
			judge(diagnosis, row, slow);
	}
}

const struct rule dns_timeout_rule = {
	.name = "dns_timeout",
	.help = "A query to port 53 had no answer for 500 ms. For a resolver, or for under 1% of "
		"the queries, it is a lead unless the caller's clients wait.",
	.check = check,
	.needs = SOURCE(FROM_SOCKETS),
	.least_ns = SLOW_NS,
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "hung"),
};
