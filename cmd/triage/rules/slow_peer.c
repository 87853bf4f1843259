/*
 * A blocking pop, a long poll and a hung call all look like a request without an answer. So a slow
 * peer is a finding only with a second sign that it hurts, and otherwise a lead.
 */
#include "cmd/triage/chains.h"

#define SLOW_IN_SUM_NS (10 * NS_PER_MS)

/* Requests that the server has not even read are no long polls. */
static bool has_backlog(const struct row *server)
{
	return number_in(server, "unread_ns") >= SLOW_REPLY_NS ||
	       number_in(server, "accept_wait_ns") >= SLOW_REPLY_NS;
}

static bool is_held_up(const struct diagnosis *diagnosis, struct process_ref peer,
		       const struct row *chain)
{
	return text_is(top_row(diagnosis, peer), "state", "stopped") ||
	       text_is(chain_root(chain), "activity",
		       "stopped throttled disk filesystem memory kernel_lock file_lock");
}

static void describe_server(struct finding *finding, const struct row *server,
			    const struct row *chain)
{
	if (number_in(server, "accept_wait_ns") >= SLOW_REPLY_NS)
		finding_say(finding, " Connections wait to be accepted.");
	else if (has_backlog(server))
		finding_say(finding, " Requests lie unread.");
	if (chain_next(chain).comm)
		finding_follow_chain(finding, chain, NULL);
	else if (text_is(top_row(finding->diagnosis, finding->culprit), "state", "stopped"))
		finding_say(finding, " %s is stopped.", show_process(finding->culprit).text);
	finding->chain = chain;
	finding->titled_pid = row_process(server).pid;
}

static void judge_caller(struct diagnosis *diagnosis, const struct row *client, uint64_t waited_ns)
{
	const struct row *server = server_of(diagnosis, client);
	struct process_ref caller = row_process(client);
	struct process_ref peer = server ? worker_of(server) : role_process(client, "peer");
	const struct row *chain = chain_of(diagnosis, caller, "socket", peer);
	bool has_waiting_clients = waiting_clients_of(diagnosis, caller, server);
	bool is_certain =
		has_waiting_clients || has_backlog(server) || is_held_up(diagnosis, peer, chain);
	struct phrase endpoint = endpoint_of(client);

	/* A message that expects no reply also stays unanswered, but its sender does not wait. */
	if (!is_certain && !chain && !hist_in(client, "reply_ns")->count &&
	    number_in(client, "never_answered") == number_in(client, "unanswered"))
		return;

	struct finding *finding = diagnosis_add(diagnosis, caller, "%s", endpoint.text);

	finding->culprit = peer;
	finding->lost_ns = waited_ns;
	finding->is_lead = !is_certain;
	finding->awaits_others = true;
	finding_awaits(finding, peer);
	finding_awaits(finding, role_process(client, "peer"));
	finding_awaits_named(finding, endpoint.text);
	snprintf(finding->waiter.text, sizeof(finding->waiter.text), "%.100s on %.120s",
		 show_process(caller).text, endpoint.text);
	finding_set_endpoint(finding, client);
	finding_say(finding, "%s waited %s on %s for %s: ", show_process(caller).text,
		    show_ns(waited_ns).text, endpoint.text,
		    peer.comm ? show_process(peer).text : "another host");
	finding_say_replies(finding, client);
	finding_say(finding, has_waiting_clients ? ". Its own clients waited meanwhile." : ".");
	describe_server(finding, server, chain);
	finding_advise(finding, chain_next(chain).comm ? "rztool waits" : "rztool sockets --peers");
	finding_advise_target(finding, caller);
}

static bool has_caller_in_target(const struct diagnosis *diagnosis, const struct row *server)
{
	FOR_EACH_ROW(client, callers_of(diagnosis, server))
		if (is_in_target(diagnosis, row_process(client)))
			return true;
	return false;
}

/* Its callers are on other hosts, or outside the target, so the server stands for them. */
static void judge_server(struct diagnosis *diagnosis, const struct row *server, uint64_t waited_ns)
{
	struct process_ref worker = worker_of(server);
	struct phrase endpoint = endpoint_of(server);
	struct finding *finding = diagnosis_add(diagnosis, worker, "%s", endpoint.text);

	finding->culprit = worker;
	finding->lost_ns = waited_ns;
	finding->is_self_inflicted = true;
	finding->is_lead = !has_backlog(server) && !is_held_up(diagnosis, worker, NULL);
	snprintf(finding->waiter.text, sizeof(finding->waiter.text),
		 "the clients of %.100s on %.120s", show_process(worker).text, endpoint.text);
	finding_set_endpoint(finding, server);
	finding_say(finding, "Clients waited %s on %s for %s: ", show_ns(waited_ns).text,
		    endpoint.text, show_process(worker).text);
	finding_say_replies(finding, server);
	finding_say(finding, ".");
	describe_server(finding, server, NULL);
	finding_advise(finding, "rztool waits");
	finding_advise_target(finding, worker);
}

/* Ten queries of 40 ms make a slow page too, if they are most of what its clients wait for. */
static uint64_t time_lost_on(const struct diagnosis *diagnosis, const struct row *row)
{
	const struct row *served = is_server(row) ? NULL
						  : waiting_clients_of(diagnosis, row_process(row),
								       server_of(diagnosis, row));
	uint64_t in_sum_ns =
		served ? slow_requests_of(diagnosis, row, SLOW_IN_SUM_NS).waited_ns : 0;

	/* On a busy host sockets samples, and then finds too few of such short requests. */
	if (in_sum_ns)
		in_sum_ns = MAX(in_sum_ns, number_in(chain_of(diagnosis, row_process(row), "socket",
							      role_process(row, "peer")),
						     "lost_ns"));
	if (in_sum_ns > number_in(served, "waiting_ns") / 2)
		return in_sum_ns;
	return slow_requests_of(diagnosis, row, SLOW_REPLY_NS).waited_ns;
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows")) {
		uint64_t waited_ns = time_lost_on(diagnosis, row);

		if (!waited_ns || number_in(row, "port") == DNS_PORT)
			continue;
		if (!is_server(row))
			judge_caller(diagnosis, row, waited_ns);
		else if (!has_caller_in_target(diagnosis, row))
			judge_server(diagnosis, row, waited_ns);
	}
}

const struct rule slow_peer_rule = {
	.name = "slow_peer",
	.help = "A program lost 20% of the window to requests that took 100 ms or more. It is a "
		"finding if the caller's own clients waited meanwhile, if requests lie unread, or "
		"if the peer is stopped, throttled or blocked in the kernel. Otherwise it is a "
		"lead.",
	.check = check,
	.needs = SOURCE(FROM_SOCKETS),
	.uses = SOURCE(FROM_WAITS),
	.least_ns = 200 * NS_PER_MS,
	.least_pct = 20,
	.symptoms = NAMES("slow_peer", "slow_reader", "lock_contention", "listen_overflow", "hung"),
};
