/* What several rules need to know from sockets: who serves whom, and whose clients wait. */
#pragma once

#include "bpf/abi/flow.h"
#include "cmd/triage/process_ref.h"
#include "cmd/triage/row_groups.h"

struct diagnosis;
struct finding;

/* A person notices a reply that takes this long. */
#define SLOW_REPLY_NS (100 * NS_PER_MS)

/* The requests of a row that took, or have so far taken, at least some time. */
struct slow_requests {
	uint64_t count;
	uint64_t waited_ns; /* within the window, added up */
};

/* A server row on whose requests clients lost a real share of the window. */
struct slow_server {
	const struct row *row;
	pid_t pid;
	pid_t worker;
	uint64_t program;
	uint64_t waited_ns;
};

struct services {
	VECTOR(struct slow_server) slow;
	struct row_groups servers;    /* by the key of their listener */
	struct row_groups callers;    /* by that of the listener that they call */
	struct row_groups by_program; /* all rows; those of a server by its worker */
	struct index groups;          /* a union-find forest of program keys; see work_together() */
};

void services_gather(struct diagnosis *diagnosis);
void services_free(struct services *services);

static inline bool is_server(const struct row *row)
{
	return text_is(row, "role", "server");
}

/* 127.0.0.1:80, [::1]:80 or a path. */
struct phrase endpoint_of(const struct row *row);

/* Of a server row, the process at work; of a client row, the caller. */
struct process_ref worker_of(const struct row *row);

/* These two are for FOR_EACH_ROW: the client rows that call a server, and a program's own rows. */
const struct table *callers_of(const struct diagnosis *diagnosis, const struct row *server);
const struct table *sockets_of(const struct diagnosis *diagnosis, struct process_ref program);

/* The row of the server on this host that a client row calls, or NULL. */
const struct row *server_of(const struct diagnosis *diagnosis, const struct row *client);

struct slow_requests slow_requests_among_all(const struct diagnosis *diagnosis,
					     const struct row *row, uint64_t slow_ns);

/* The same, but nothing if they are so few among quick ones that they look like long polls. */
struct slow_requests slow_requests_of(const struct diagnosis *diagnosis, const struct row *row,
				      uint64_t slow_ns);

/* Records the row's endpoint as evidence. One such as 127.0.0.1:80 is another in each container. */
void finding_set_endpoint(struct finding *finding, const struct row *row);

/* Says how long replies took and what is still unanswered, and records it as evidence. */
void finding_say_replies(struct finding *finding, const struct row *row);

/* A server row of the process whose replies are slow, other than `except`; or NULL. */
const struct row *waiting_clients_of(const struct diagnosis *diagnosis, struct process_ref process,
				     const struct row *except);

/* Whether the two are one program, or busily pass work to each other, also by way of others. */
bool work_together(const struct diagnosis *diagnosis, struct process_ref a, struct process_ref b);
