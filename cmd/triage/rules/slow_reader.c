/*
 * A full buffer is also how a pipeline or a download finds its pace. So a reader that is hard at
 * work is only a lead, unless the writer's own clients wait or data is dropped.
 */
#include <inttypes.h>
#include <string.h>

#include "cmd/triage/chains.h"

#define LEAST_DROPS 10
#define LEAST_DROPPED_PCT 1

/* A reader that uses this share of a CPU is at work. */
#define BUSY_PCT 25

/* Bytes that lie unread for this share of the window show that the reader has stopped. */
#define STOPPED_PCT 80

static struct finding *add(struct diagnosis *diagnosis, struct process_ref writer,
			   struct process_ref reader, const char *where)
{
	struct finding *finding = diagnosis_add(diagnosis, writer.comm ? writer : reader, "%s %s",
						or_else(reader.comm, ""), where);

	finding->culprit = reader;
	finding->awaits_others = true;
	finding_awaits(finding, reader);
	return finding;
}

static void say_blocked(struct finding *finding, struct process_ref writer, const char *where)
{
	struct process_ref reader = finding->culprit;

	snprintf(finding->waiter.text, sizeof(finding->waiter.text), "%.100s on %.120s",
		 writer.comm ? show_process(writer).text : "a sender", where);
	finding_say(finding,
		    "%s could not write to %s for %s, because %s does not read fast enough.",
		    writer.comm ? show_process(writer).text : "A sender on another host", where,
		    show_ns(finding->lost_ns).text,
		    reader.comm ? show_process(reader).text : "the other end");
}

static void judge_stream(struct diagnosis *diagnosis, const struct row *row)
{
	bool is_reader = text_is(row, "not_reading", is_server(row) ? "server" : "client");
	struct process_ref writer = role_process(row, "sender");
	struct process_ref reader = is_reader ? worker_of(row) : (struct process_ref){ 0 };
	struct phrase endpoint = endpoint_of(row);

	/* A reader on this host has a row of its own, which tells more. */
	if (!is_reader && (text_in(row, "peer_comm") || callers_of(diagnosis, row)))
		return;

	struct finding *finding = add(diagnosis, writer, reader, endpoint.text);
	bool has_stopped = number_in(row, "unread_ns") >= HANG_NS &&
			   is_share(diagnosis, number_in(row, "unread_ns"), STOPPED_PCT);
	bool is_download = text_is(row, "not_reading", "client");

	finding->lost_ns = number_in(row, "zero_window_ns");
	finding->is_lead =
		(cpu_pct_of(diagnosis, reader) >= BUSY_PCT || (is_download && !has_stopped)) &&
		!waiting_clients_of(diagnosis, writer, NULL);
	finding->chain = chain_of(diagnosis, writer, "socket", reader);
	finding_affects_named(finding, endpoint.text);
	finding_affects(finding, reader);
	finding_set_endpoint(finding, row);
	say_blocked(finding, writer, endpoint.text);
	if (is_reader && number_in(row, "unread_bytes")) {
		finding_cite(finding, SEEN_UNREAD, row, "unread_bytes");
		finding_say(finding, " %s lie unread.",
			    show_bytes(number_in(row, "unread_bytes")).text);
	}
	finding_advise(finding, "rztool sockets");
	finding_advise_target(finding, reader.comm ? reader : writer);
}

static void add_drops(struct diagnosis *diagnosis, struct process_ref victim, const struct row *row)
{
	struct process_ref reader = worker_of(row);
	struct phrase endpoint = endpoint_of(row);
	struct finding *finding = add(diagnosis, victim, reader, endpoint.text);
	uint64_t drops = number_in(row, "drops");

	finding->is_conclusive = finding->is_outage = finding->is_untimed = true;
	finding->is_self_inflicted = !same_process(victim, reader);
	finding_set_endpoint(finding, row);
	finding_cite(finding, SEEN_COUNT, row, "drops");
	finding_say(finding,
		    "%s does not read UDP %s fast enough: the kernel dropped %" PRIu64
		    " datagrams, %.0f%% of those that came.",
		    show_process(reader).text, endpoint.text, drops,
		    100 * (double)drops / (double)(drops + number_in(row, "datagrams")));
	finding_advise(finding, "rztool sockets");
	finding_advise_target(finding, reader);
}

static void judge_datagrams(struct diagnosis *diagnosis, const struct row *row)
{
	uint64_t drops = number_in(row, "drops");

	if (drops < LEAST_DROPS || drops * 100 < number_in(row, "datagrams") * LEAST_DROPPED_PCT)
		return;
	add_drops(diagnosis, worker_of(row), row);
	FOR_EACH_ROW(client, callers_of(diagnosis, row))
		add_drops(diagnosis, row_process(client), row);
}

#define UNIX_PREFIX "unix:"

/* The pipe or Unix socket that the chain's writer found full, unless its row says so already. */
static const char *full_buffer_of(const struct diagnosis *diagnosis, const struct row *chain)
{
	const char *object = or_else(text_in(chain, "object"), "a pipe");

	if (number_in(chain, "deadlock") || !text_is(chain_first_hop(chain), "reason", "full"))
		return NULL;
	if (text_is(chain, "wait", "pipe"))
		return object;
	if (!text_starts_with(object, UNIX_PREFIX) ||
	    text_is(chain_first_hop(chain), "direction", "connecting"))
		return NULL;
	object += strlen(UNIX_PREFIX);
	FOR_EACH_ROW(row, sockets_of(diagnosis, chain_next(chain)))
		if (number_in(row, "zero_window_ns") && strcmp(endpoint_of(row).text, object) == 0)
			return NULL;
	return object;
}

/* A pager that waits for a key is doing its job too. */
static bool is_at_work(const struct row *root)
{
	const char *object = or_else(text_in(root, "object"), "");

	return text_is(root, "activity",
		       "cpu runq throttled disk filesystem memory socket remote") ||
	       (text_is(root, "direction", "reading") &&
		(text_starts_with(object, "/dev/tty") || text_starts_with(object, "/dev/pts/")));
}

static void judge_blocked_writer(struct diagnosis *diagnosis, const struct row *chain)
{
	struct process_ref writer = row_process(chain), reader = chain_next(chain);
	const char *pipe = full_buffer_of(diagnosis, chain);

	if (!pipe)
		return;

	struct finding *finding = add(diagnosis, writer, reader, pipe);

	finding->lost_ns = number_in(chain, "lost_ns");
	finding->is_lead =
		is_at_work(chain_root(chain)) && !waiting_clients_of(diagnosis, writer, NULL);
	finding_cite(finding, SEEN_PATH, chain, "object");
	say_blocked(finding, writer, pipe);
	finding_follow_chain(finding, chain, NULL);
	finding_advise(finding, "rztool waits");
	finding_advise_target(finding, writer);
}

static void check(struct diagnosis *diagnosis)
{
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows")) {
		if (number_in(row, "zero_window_ns"))
			judge_stream(diagnosis, row);
		judge_datagrams(diagnosis, row);
	}
	FOR_EACH_ROW(chain, source_table(diagnosis, FROM_WAITS, "chains"))
		judge_blocked_writer(diagnosis, chain);
}

const struct rule slow_reader_rule = {
	.name = "slow_reader",
	.help = "A writer lost 25% of the window to a full pipe or socket, or a UDP socket dropped "
		"10 datagrams and 1% of all. A reader that is hard at work, or that paces a "
		"download, is a lead unless the writer's clients wait.",
	.check = check,
	.needs = SOURCE(FROM_SOCKETS),
	.uses = SOURCE(FROM_WAITS),
	.least_ns = 200 * NS_PER_MS,
	.least_pct = 25,
	.symptoms = NAMES("slow_peer", "slow_reader", "lock_contention", "listen_overflow", "hung",
			  "tcp_loss"),
};
