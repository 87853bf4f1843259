/* Everything here follows from the columns, so that a saved report prints the same. */
#include "cmd/sockets/problems.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/sockets/columns.h"
#include "format/aligned.h"

#define MOST_PROBLEMS 6
/* A wait is worth a sentence from this length, and a mean reply time from half of it. */
#define LONG_WAIT_NS (100 * NS_PER_MS)
/* A sender must have been blocked for a tenth of the report. */
#define BLOCKED_SHARE 10

/* A loss or a refusal comes before a queue that stands still, and that before a slow reply. */
enum severity {
	SEVERITY_NONE,
	SEVERITY_ONE_WAY, /* unanswered, but perhaps no answer is due */
	SEVERITY_SLOW,
	SEVERITY_STUCK,
	SEVERITY_FAILING,
};

struct problem {
	const struct report *report;
	const struct row *row;
	enum severity severity;
	FILE *out;
	char *text;
};

bool row_is_server(const struct row *row)
{
	return row_has(row, COL_ROLE) && strcmp(row_text(row, COL_ROLE), "server") == 0;
}

static bool is_udp(const struct row *row)
{
	return row_has(row, COL_PROTO) && strcmp(row_text(row, COL_PROTO), "udp") == 0;
}

char *endpoint_words(const struct row *row)
{
	const char *address = row_text(row, COL_ADDR);

	if (row_has(row, COL_PATH))
		return xstrdup(row_text(row, COL_PATH));
	if (!address)
		return NULL;
	return xasprintf(strchr(address, ':') ? "%s[%s]:%" PRIu64 : "%s%s:%" PRIu64,
			 is_udp(row) ? "udp " : "", address, row_number(row, COL_PORT));
}

static void put_process(FILE *out, const struct row *row, int pid, int comm)
{
	fputs(row_has(row, comm) ? row_text(row, comm) : "an unknown process", out);
	if (row_has(row, pid))
		fprintf(out, " (%" PRIu64 ")", row_number(row, pid));
}

static void put_endpoint(FILE *out, const struct row *row)
{
	char *endpoint = endpoint_words(row);

	if (row_has(row, COL_PEER_COMM)) {
		put_process(out, row, COL_PEER_PID, COL_PEER_COMM);
		fputs(" on ", out);
	}
	fputs(endpoint ? endpoint : "?", out);
	free(endpoint);
}

/* Begins a clause, and the sentence too if this is its first. */
PRINTF_LIKE(3)
static void say(struct problem *problem, enum severity severity, const char *format, ...)
{
	va_list arguments;

	if (!problem->severity) {
		put_process(problem->out, problem->row, COL_PID, COL_COMM);
		fputs(row_is_server(problem->row) ? " on " : " calling ", problem->out);
		put_endpoint(problem->out, problem->row);
	}
	fputs(problem->severity ? "; " : ": ", problem->out);
	va_start(arguments, format);
	vfprintf(problem->out, format, arguments);
	va_end(arguments);
	problem->severity = severity > problem->severity ? severity : problem->severity;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* glibc tries the socket of nscd at each lookup, and a missing socket costs its caller nothing. */
static enum severity severity_of_errors(const struct table *errors)
{
	return errors->rows.count == 1 &&
			       strcmp(row_text(errors->rows.items[0], ERROR_NAME), "ENOENT") == 0
		       ? SEVERITY_ONE_WAY
		       : SEVERITY_FAILING;
}

static void say_failures(struct problem *problem)
{
	const struct row *row = problem->row;
	uint64_t failures = row_number(row, COL_CONNECT_FAILURES),
		 drops = row_number(row, COL_DROPS);
	uint64_t overflows = row_number(row, COL_OVERFLOWS);
	uint64_t abandoned = row_number(row, COL_ABANDONED);

	if (failures && row_has(row, COL_CONNECT_ERRORS)) {
		const struct table *errors = row->values[COL_CONNECT_ERRORS].table;

		say(problem, severity_of_errors(errors), "%" PRIu64 " %s%s failed", failures,
		    is_udp(row) ? "datagram" : "connect", plural(failures));
		for (size_t i = 0; i < errors->rows.count; i++)
			fprintf(problem->out, "%s%s", i ? ", " : " (",
				row_text(errors->rows.items[i], ERROR_NAME));
		fputs(")", problem->out);
	}
	if (overflows)
		say(problem, SEVERITY_FAILING,
		    "its backlog of %" PRIu64 " overflowed %" PRIu64 " time%s",
		    row_number(row, COL_ACCEPT_LIMIT), overflows, plural(overflows));
	if (drops)
		say(problem, SEVERITY_FAILING, "it dropped %" PRIu64 " of %" PRIu64 " datagrams",
		    drops, drops + row_number(row, COL_DATAGRAMS));
	if (abandoned)
		say(problem, is_udp(row) ? SEVERITY_FAILING : SEVERITY_SLOW,
		    "%" PRIu64 " request%s ended with no reply", abandoned, plural(abandoned));
}

/* Says "COUNT THINGs STATE for AGE" if the oldest has waited long. */
static bool say_oldest(struct problem *problem, enum severity severity, int count_column,
		       int age_column, const char *thing, const char *state)
{
	uint64_t count = row_number(problem->row, count_column);
	uint64_t age = row_number(problem->row, age_column);

	if (!count || age < LONG_WAIT_NS)
		return false;
	say(problem, severity, "%" PRIu64 " %s%s %s for %s%s", count, thing, plural(count), state,
	    count > 1 ? "up to " : "", show_ns(age).text);
	return true;
}

static void say_queues(struct problem *problem, const struct row *server)
{
	const struct row *row = problem->row;
	uint64_t blocked = row_number(row, COL_ZERO_WINDOW);

	say_oldest(problem, SEVERITY_STUCK, COL_CONNECTING, COL_CONNECTING_AGE, "connect",
		   "pending");
	say_oldest(problem, SEVERITY_STUCK, COL_ACCEPT_QUEUE, COL_ACCEPT_AGE, "connection",
		   "not accepted");
	if (row_number(row, COL_UNREAD) && row_number(row, COL_UNREAD_AGE) >= LONG_WAIT_NS)
		say(problem, SEVERITY_STUCK, "%s unread for %s",
		    show_bytes(row_number(row, COL_UNREAD)).text,
		    show_ns(row_number(row, COL_UNREAD_AGE)).text);
	if (blocked < problem->report->duration_ns / BLOCKED_SHARE ||
	    !row_has(row, COL_NOT_READING))
		return;
	if (server && row_has(server, COL_NOT_READING) &&
	    2 * row_number(server, COL_ZERO_WINDOW) >= blocked)
		return;
	say(problem, SEVERITY_STUCK, "the %s did not read, which blocked ",
	    row_text(row, COL_NOT_READING));
	if (row_has(row, COL_SENDER_COMM))
		put_process(problem->out, row, COL_SENDER_PID, COL_SENDER_COMM);
	else
		fputs("the sender", problem->out);
	fprintf(problem->out, " for %s", show_ns(blocked).text);
}

static uint64_t time_lost(const struct row *row)
{
	return row_number(row, COL_WAITING) + row_number(row, COL_CONNECT_WAITING);
}

/* Many requests can wait behind one on a shared connection, and are then about as old as it is. */
static bool waits_as_long(const struct row *client, const struct row *server)
{
	uint64_t age = row_number(client, COL_UNANSWERED_AGE),
		 own = row_number(server, COL_UNANSWERED_AGE);

	return 2 * time_lost(client) > time_lost(server) || (age <= own && age > own - own / 10);
}

/* The endpoint on which the server's own process waited while its clients did. */
static const struct row *upstream_of(const struct problem *problem)
{
	const struct row *server = problem->row, *best = NULL;

	for (size_t i = 0; i < problem->report->rows->rows.count; i++) {
		const struct row *row = problem->report->rows->rows.items[i];
		uint64_t pid = row_number(row, COL_PID);

		if (pid && !row_is_server(row) &&
		    (pid == row_number(server, COL_PID) ||
		     pid == row_number(server, COL_WORKER_PID)) &&
		    waits_as_long(row, server) && (!best || time_lost(row) > time_lost(best)))
			best = row;
	}
	return best;
}

static void say_slowness(struct problem *problem)
{
	const struct row *row = problem->row;
	const struct hist *replies = row_has(row, COL_REPLY) ? row->values[COL_REPLY].hist : NULL;
	uint64_t duration = problem->report->duration_ns;
	bool is_slow =
		replies && replies->count && replies->sum / replies->count >= LONG_WAIT_NS / 2;
	bool may_be_one_way =
		row_number(row, COL_NEVER_ANSWERED) == row_number(row, COL_UNANSWERED) &&
		row_number(row, COL_UNANSWERED) == 1;

	if (is_slow)
		say(problem, SEVERITY_SLOW, "replies take %s on average",
		    show_ns(replies->sum / replies->count).text);
	else if (replies && replies->max >= LONG_WAIT_NS &&
		 row_number(row, COL_WAITING) >= duration / 2)
		say(problem, SEVERITY_SLOW, "replies take up to %s", show_ns(replies->max).text);
	if (say_oldest(problem, may_be_one_way ? SEVERITY_ONE_WAY : SEVERITY_SLOW, COL_UNANSWERED,
		       COL_UNANSWERED_AGE, "request", "unanswered")) {
		is_slow = true;
		if (row_has(row, COL_WORKER_COMM) &&
		    row_number(row, COL_WORKER_PID) != row_number(row, COL_PID)) {
			fputs(", in ", problem->out);
			put_process(problem->out, row, COL_WORKER_PID, COL_WORKER_COMM);
		}
	}

	const struct row *upstream = is_slow && row_is_server(row) ? upstream_of(problem) : NULL;

	if (upstream) {
		say(problem, SEVERITY_NONE, "it waits for ");
		put_endpoint(problem->out, upstream);
	}
}

/* The row of a client's peer, or NULL. */
static const struct row *server_of(const struct report *report, const struct row *client)
{
	if (!row_has(client, COL_PEER_PID) ||
	    (!row_number(client, COL_WAITING) && !row_number(client, COL_ZERO_WINDOW)))
		return NULL;
	for (size_t i = 0; i < report->rows->rows.count; i++) {
		const struct row *row = report->rows->rows.items[i];

		if (row_number(row, COL_PID) == row_number(client, COL_PEER_PID) &&
		    row_number(row, COL_PORT) == row_number(client, COL_PORT) &&
		    row_is_server(row) &&
		    (!row_has(row, COL_PATH) || !row_has(client, COL_PATH) ||
		     strcmp(row_text(row, COL_PATH), row_text(client, COL_PATH)) == 0))
			return row;
	}
	return NULL;
}

/* What a server's own sentence says is not repeated for each of its clients. */
static struct problem problem_of(const struct report *report, const struct row *row)
{
	struct problem problem = { .report = report, .row = row };
	const struct row *server = server_of(report, row);
	size_t size;

	problem.out = memory_stream(&problem.text, &size);
	say_failures(&problem);
	say_queues(&problem, server);
	if (!server || 2 * row_number(server, COL_WAITING) < row_number(row, COL_WAITING))
		say_slowness(&problem);
	fputc('.', problem.out);
	memory_stream_close(problem.out);
	return problem;
}

static int worst_first(const void *left, const void *right)
{
	const struct problem *a = left, *b = right;
	int order = COMPARE(b->severity, a->severity);

	if (!order)
		order = COMPARE(row_is_server(b->row), row_is_server(a->row));
	return order ? order : COMPARE(time_lost(b->row), time_lost(a->row));
}

void problems_print(const struct printer *printer, const struct report *report)
{
	VECTOR(struct problem) problems = { 0 };

	for (size_t i = 0; i < report->rows->rows.count; i++) {
		const struct row *row = report->rows->rows.items[i];

		if (!row_has(row, COL_PROTO))
			continue;

		struct problem problem = problem_of(report, row);

		if (problem.severity)
			VECTOR_ADD(problems, problem);
		else
			free(problem.text);
	}
	sort_items(problems.items, problems.count, sizeof(struct problem), worst_first);
	if (problems.count) {
		fputc('\n', printer->out);
		print_heading(printer, "Slow, stuck or failing");
	}
	for (size_t i = 0; i < problems.count; i++) {
		if (i < MOST_PROBLEMS)
			text_wrap(printer->out, "- ", "  ", problems.items[i].text);
		free(problems.items[i].text);
	}
	if (problems.count > MOST_PROBLEMS)
		fprintf(printer->out, "(%zu more; --json has their figures.)\n",
			problems.count - MOST_PROBLEMS);
	free(problems.items);
}
