#include <inttypes.h>
#include <string.h>

#include "cmd/triage/diagnosis.h"

#define LEAST_FAILED_PCT 10
#define LEAST_FAILURES 3

/* By then the first SYN has been sent again, and that one has had no answer either. */
#define STUCK_CONNECT_NS (1500 * NS_PER_MS)

/* The C library tries these at each lookup or message, and does without them. */
static bool is_optional(const struct row *client)
{
	static const char *const parts[] = { "/nscd/", "/systemd/userdb/", "/sss/pipes/",
					     "/dev/log", "/setrans/" };
	const char *path = text_in(client, "path");

	for (size_t i = 0; path && i < COUNT_OF(parts); i++)
		if (strstr(path, parts[i]))
			return true;
	return false;
}

static uint64_t successes_of(const struct row *client)
{
	return number_in(client, "connects") - number_in(client, "connect_failures");
}

/* As when localhost is first tried at ::1, and the server listens only on 127.0.0.1. */
static bool falls_back_to_other_family(const struct diagnosis *diagnosis, const struct row *client)
{
	const char *address = text_in(client, "addr");

	FOR_EACH_ROW(row, sockets_of(diagnosis, row_process(client)))
		if (address && number_in(row, "port") == number_in(client, "port") &&
		    text_in(row, "addr") && !is_server(row) &&
		    !strchr(text_in(row, "addr"), ':') != !strchr(address, ':') &&
		    same_process(row_process(row), row_process(client)) &&
		    successes_of(row) >= (number_in(client, "connect_failures") + 1) / 2)
			return true;
	return false;
}

static void say_drops(struct finding *finding, const struct row *client)
{
	FOR_EACH_ROW(drop, source_table(finding->diagnosis, FROM_SOCKETS, "drops"))
		if (number_in(drop, "dport") == number_in(client, "port") &&
		    text_is(drop, "reason", "NETFILTER_DROP")) {
			finding_say(finding, " A firewall rule on this host drops its packets.");
			return;
		}
}

static void say_failures(struct finding *finding, const struct row *client)
{
	const struct row *error = heaviest_in(client, "connect_errors");
	uint64_t failures = number_in(client, "connect_failures");
	uint64_t pending = number_in(client, "connecting");

	if (failures) {
		finding_say(finding, "%" PRIu64 " of %" PRIu64 " attempts ", failures,
			    MAX(failures, number_in(client, "connects")));
		if (text_is(error, "errno", "abandoned"))
			finding_say(finding, "had no answer before it gave up");
		else
			finding_say(finding, "failed with %s", text_in(error, "errno"));
	}
	if (number_in(client, "connecting_ns") >= STUCK_CONNECT_NS)
		finding_say(finding, "%s%" PRIu64 " attempt%s had no answer for up to %s",
			    failures ? ", and " : "", pending, pending == 1 ? " has" : "s have",
			    show_ns(number_in(client, "connecting_ns")).text);
	finding_say(finding, ".");
	if (text_is(error, "errno", "ECONNREFUSED ENOENT") && !text_in(client, "peer_comm"))
		finding_say(finding, " Nothing listens there.");
	finding_cite(finding, SEEN_ERRNO, error, "errno");
	say_drops(finding, client);
}

static void judge(struct diagnosis *diagnosis, const struct row *client)
{
	uint64_t failures = number_in(client, "connect_failures");
	bool is_stuck = number_in(client, "connecting_ns") >= STUCK_CONNECT_NS;

	if ((!failures && !is_stuck) || is_optional(client) ||
	    (!is_stuck && falls_back_to_other_family(diagnosis, client)))
		return;

	struct phrase endpoint = endpoint_of(client);
	struct finding *finding =
		diagnosis_add(diagnosis, row_process(client), "%s", endpoint.text);

	finding->culprit = role_process(client, "peer");
	finding->count = failures;
	finding->lost_ns = number_in(client, "connect_waiting_ns");
	finding->is_conclusive = is_stuck;
	finding->is_lead =
		!is_stuck && failures * 100 < number_in(client, "connects") * LEAST_FAILED_PCT;
	finding->is_outage = finding->awaits_others = true;
	finding_awaits(finding, finding->culprit);
	finding_awaits_named(finding, endpoint.text);
	finding_affects_named(finding, endpoint.text);
	finding_set_endpoint(finding, client);
	row_set(finding->evidence, SEEN_COUNT, failures);
	finding_say(finding, "%s cannot %s %s: ", show_process(finding->victim).text,
		    text_is(client, "proto", "udp") ? "reach UDP" : "connect to", endpoint.text);
	say_failures(finding, client);
	finding_advise(finding, "rztool sockets");
	finding_advise_target(finding, finding->victim);
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows"))
		if (!is_server(row))
			judge(diagnosis, row);
}

const struct rule connect_failures_rule = {
	.name = "connect_failures",
	.help = "A program failed to connect to one endpoint 3 times, or has had no answer for 1.5 "
		"s. If 90% of its attempts succeed, it is a lead.",
	.check = check,
	.needs = SOURCE(FROM_SOCKETS),
	.least_count = LEAST_FAILURES,
	.symptoms = NAMES("slow_peer", "tcp_loss", "syscall_errors", "hung", "crash_loop"),
};
