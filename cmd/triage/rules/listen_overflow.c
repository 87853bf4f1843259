#include <inttypes.h>

#include "cmd/triage/diagnosis.h"

/* A Unix listener drops nothing: its callers block, or get EAGAIN. */
static uint64_t refused_by_unix_listener(const struct diagnosis *diagnosis,
					 const struct row *server)
{
	uint64_t refused = number_in(server, "accept_queue") > number_in(server, "accept_limit")
				   ? rules[diagnosis->rule]->least_count
				   : 0;

	FOR_EACH_ROW(client, callers_of(diagnosis, server))
		FOR_EACH_ROW(error, list_in(client, "connect_errors"))
			if (text_is(error, "errno", "EAGAIN"))
				refused += number_in(error, "count");
	return refused;
}

static struct finding *add(struct diagnosis *diagnosis, struct process_ref victim,
			   const struct row *server, uint64_t count)
{
	struct phrase endpoint = endpoint_of(server);
	struct finding *finding = diagnosis_add(diagnosis, victim, "%s", endpoint.text);
	uint64_t overflows = number_in(server, "overflows");

	finding->culprit = row_process(server);
	finding->count = count;
	finding->is_outage = finding->awaits_others = true;
	finding_awaits(finding, finding->culprit);
	finding_awaits(finding, worker_of(server));
	finding_affects(finding, finding->culprit);
	finding_affects_named(finding, endpoint.text);
	finding_set_endpoint(finding, server);
	finding_cite(finding, SEEN_COUNT, server, "overflows");
	finding_cite(finding, SEEN_LIMIT, server, "accept_limit");
	finding_say(finding,
		    "%s does not accept fast enough on %s: its backlog of %" PRIu64 " was full",
		    show_process(finding->culprit).text, endpoint.text,
		    number_in(server, "accept_limit"));
	if (overflows)
		finding_say(finding,
			    ", and the kernel dropped %" PRIu64 " packet%s of new connections",
			    overflows, plural(overflows));
	finding_say(finding, ".");
	finding_advise(finding, "rztool sockets");
	finding_advise_target(finding, finding->culprit);
	return finding;
}

static void judge(struct diagnosis *diagnosis, const struct row *server, uint64_t count)
{
	struct finding *own = add(diagnosis, row_process(server), server, count);

	own->is_self_inflicted = own->is_untimed = true;
	FOR_EACH_ROW(client, callers_of(diagnosis, server)) {
		if (!row_process(client).comm)
			continue;

		struct finding *finding = add(diagnosis, row_process(client), server, count);

		finding->lost_ns = number_in(client, "connect_waiting_ns");
		finding_affects_named(finding, endpoint_of(client).text);
		finding_say(finding, " %s", show_process(finding->victim).text);
		if (finding->lost_ns)
			finding_say(finding, " waited %s to connect.",
				    show_ns(finding->lost_ns).text);
		else
			finding_say(finding, " calls it.");
	}
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows")) {
		if (!is_server(row))
			continue;

		uint64_t count = text_is(row, "proto", "unix")
					 ? refused_by_unix_listener(diagnosis, row)
					 : number_in(row, "overflows");

		if (count)
			judge(diagnosis, row, count);
	}
}

const struct rule listen_overflow_rule = {
	.name = "listen_overflow",
	.help = "A listener's full backlog turned away 3 packets or callers.",
	.check = check,
	.needs = SOURCE(FROM_SOCKETS),
	.least_count = 3,
	.symptoms = NAMES("slow_peer", "connect_failures", "tcp_loss"),
};
