#include "cmd/triage/services.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/triage/diagnosis.h"

/* The share of the window that a server's clients must have lost. */
#define LEAST_WAITED_PCT 20

/* Slow requests look like long polls if they are under this share of all, and few were answered. */
#define LEAST_SLOW_PCT 5
#define FEW_SLOW_REPLIES 5

/* Requests or wake-ups a second. Logging and monitoring connect everything, but more slowly. */
#define BUSY_RATE 30

struct phrase endpoint_of(const struct row *row)
{
	const char *address = text_in(row, "addr");
	struct phrase phrase;

	if (address)
		snprintf(phrase.text, sizeof(phrase.text),
			 strchr(address, ':') ? "[%s]:%" PRIu64 : "%s:%" PRIu64, address,
			 number_in(row, "port"));
	else
		snprintf(phrase.text, sizeof(phrase.text), "%s",
			 or_else(text_in(row, "path"), "an unnamed Unix socket"));
	return phrase;
}

struct process_ref worker_of(const struct row *row)
{
	return text_in(row, "worker_comm") ? role_process(row, "worker") : row_process(row);
}

static uint64_t listener_key(const struct row *row)
{
	uint64_t key = hash_word(number_in(row, is_server(row) ? "pid" : "peer_pid"),
				 number_in(row, "port"));

	return hash_text(hash_text(key, or_else(text_in(row, "proto"), "")),
			 or_else(text_in(row, "path"), ""));
}

const struct table *callers_of(const struct diagnosis *diagnosis, const struct row *server)
{
	return is_server(server) ? row_group(&diagnosis->services.callers, listener_key(server))
				 : NULL;
}

const struct table *sockets_of(const struct diagnosis *diagnosis, struct process_ref program)
{
	return program.comm
		       ? row_group(&diagnosis->services.by_program, program_key(diagnosis, program))
		       : NULL;
}

const struct row *server_of(const struct diagnosis *diagnosis, const struct row *client)
{
	const struct row *busiest = NULL;

	if (!text_in(client, "peer_comm"))
		return NULL;
	FOR_EACH_ROW(row, row_group(&diagnosis->services.servers, listener_key(client)))
		if (!busiest || number_in(row, "waiting_ns") > number_in(busiest, "waiting_ns"))
			busiest = row;
	return busiest;
}

struct slow_requests slow_requests_among_all(const struct diagnosis *diagnosis,
					     const struct row *row, uint64_t slow_ns)
{
	const struct hist *replies = hist_in(row, "reply_ns");
	struct tail answered = tail_of(replies, slow_ns);
	struct slow_requests slow = { answered.count, answered.sum };
	uint64_t waiting = number_in(row, "waiting_ns"), age = number_in(row, "unanswered_ns");
	uint64_t open = number_in(row, "unanswered") + number_in(row, "abandoned");
	uint64_t open_ns = waiting > replies->sum ? waiting - replies->sum : 0;

	if (open && (age >= slow_ns || open_ns / open >= slow_ns)) {
		slow.count += open;
		slow.waited_ns += MAX(open_ns, MIN(age, diagnosis->duration_ns));
	}
	slow.waited_ns = MIN(slow.waited_ns, waiting);
	return slow;
}

struct slow_requests slow_requests_of(const struct diagnosis *diagnosis, const struct row *row,
				      uint64_t slow_ns)
{
	const struct hist *replies = hist_in(row, "reply_ns");
	struct slow_requests slow = slow_requests_among_all(diagnosis, row, slow_ns);

	if (tail_of(replies, slow_ns).count < FEW_SLOW_REPLIES &&
	    slow.count * 100 < replies->count * LEAST_SLOW_PCT)
		return (struct slow_requests){ 0 };
	return slow;
}

void finding_set_endpoint(struct finding *finding, const struct row *row)
{
	const char *address = text_in(row, "addr");

	row_set_text(finding->evidence, SEEN_ENDPOINT, endpoint_of(row).text);
	if (!address || text_starts_with(address, "127.") || text_is(row, "addr", "::1 :: 0.0.0.0"))
		finding->scope = number_in(row, "netns");
}

void finding_say_replies(struct finding *finding, const struct row *row)
{
	const struct hist *replies = hist_in(row, "reply_ns");
	uint64_t unanswered = number_in(row, "unanswered"), abandoned = number_in(row, "abandoned");
	const char *joint = "";

	if (replies->count) {
		row_set(finding->evidence, SEEN_COUNT, replies->count);
		row_set(finding->evidence, SEEN_P50, hist_percentile(replies, 500));
		row_set(finding->evidence, SEEN_P99, hist_percentile(replies, 990));
		row_set(finding->evidence, SEEN_MAX, replies->max);
		finding_say(finding, "replies took %s (p50) to %s (max)",
			    show_ns(hist_percentile(replies, 500)).text,
			    show_ns(replies->max).text);
		joint = ", and ";
	}
	if (abandoned) {
		finding_say(finding, "%s%" PRIu64 " request%s got no reply", joint, abandoned,
			    plural(abandoned));
		joint = ", and ";
	}
	if (unanswered && (!*joint || number_in(row, "unanswered_ns") > replies->max)) {
		finding_cite(finding, SEEN_UNANSWERED, row, "unanswered");
		finding_cite(finding, SEEN_UNANSWERED_AGE, row, "unanswered_ns");
		finding_say(finding, "%s%" PRIu64 " request%s unanswered after %s%s", joint,
			    unanswered, unanswered == 1 ? " is" : "s are",
			    unanswered == 1 ? "" : "up to ",
			    show_ns(number_in(row, "unanswered_ns")).text);
	}
}

const struct row *waiting_clients_of(const struct diagnosis *diagnosis, struct process_ref process,
				     const struct row *except)
{
	uint64_t program = program_key(diagnosis, process);
	const struct slow_server *worst = NULL;

	for (size_t i = 0; process.comm && i < diagnosis->services.slow.count; i++) {
		const struct slow_server *server = &diagnosis->services.slow.items[i];
		bool is_its_own = server->program == program ||
				  (process.pid &&
				   (server->pid == process.pid || server->worker == process.pid));

		if (is_its_own && server->row != except &&
		    (!worst || server->waited_ns > worst->waited_ns))
			worst = server;
	}
	return worst ? worst->row : NULL;
}

static uint64_t group_of(const struct index *groups, uint64_t program)
{
	for (const uint64_t *parent; (parent = index_get(groups, program));)
		program = *parent;
	return program;
}

bool work_together(const struct diagnosis *diagnosis, struct process_ref a, struct process_ref b)
{
	const struct index *groups = &diagnosis->services.groups;

	return a.comm && b.comm &&
	       group_of(groups, program_key(diagnosis, a)) ==
		       group_of(groups, program_key(diagnosis, b));
}

static void join_if_busy(struct diagnosis *diagnosis, struct process_ref a, struct process_ref b,
			 uint64_t count)
{
	struct index *groups = &diagnosis->services.groups;

	if (!a.comm || !b.comm || count * NS_PER_S < BUSY_RATE * diagnosis->duration_ns ||
	    is_kernel_thread(diagnosis, a) || is_kernel_thread(diagnosis, b) ||
	    work_together(diagnosis, a, b))
		return;

	uint64_t *parent = xcalloc(1, sizeof(*parent));

	*parent = group_of(groups, program_key(diagnosis, b));
	index_put(groups, group_of(groups, program_key(diagnosis, a)), parent);
}

static void group_row(struct diagnosis *diagnosis, const struct row *row)
{
	struct services *services = &diagnosis->services;

	row_groups_add(&services->by_program, program_key(diagnosis, worker_of(row)), row);
	if (is_server(row))
		row_groups_add(&services->servers, listener_key(row), row);
	else if (text_in(row, "peer_comm"))
		row_groups_add(&services->callers, listener_key(row), row);
}

void services_gather(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows")) {
		uint64_t waited_ns = slow_requests_of(diagnosis, row, SLOW_REPLY_NS).waited_ns;

		group_row(diagnosis, row);
		join_if_busy(diagnosis, row_process(row), role_process(row, "peer"),
			     number_in(row, "requests"));
		if (is_server(row) && is_share(diagnosis, waited_ns, LEAST_WAITED_PCT))
			VECTOR_ADD(diagnosis->services.slow,
				   (struct slow_server){
					   row, row_process(row).pid, worker_of(row).pid,
					   program_key(diagnosis, worker_of(row)), waited_ns });
	}
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_WAITS, "rows"))
		if (text_is(row, "wait", "pipe socket futex"))
			join_if_busy(diagnosis, row_process(row), role_process(row, "waker"),
				     number_in(row, "count"));
}

void services_free(struct services *services)
{
	free(services->slow.items);
	row_groups_free(&services->servers);
	row_groups_free(&services->callers);
	row_groups_free(&services->by_program);
	index_free(&services->groups, free);
}
