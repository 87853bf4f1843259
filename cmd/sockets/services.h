/*
 * From the kernel's rows to services. The kernel keeps a listener apart from its connections, and
 * those apart by their local address. Here they are joined, and each client finds its server.
 */
#pragma once

#include "bpf/sockets/abi.h"
#include "loader/loader.h"

/* One of the kernel's rows. */
struct piece {
	struct row *row; /* with its counts and its own keys */
	uint64_t id;
	struct row_key key;
	struct who who;
	uint64_t send_blocked_ns;
	uint64_t receive_full_ns;

	/* The rest is for services_join(). */
	uint64_t oldest_ns; /* of what waits in its sockets */
	struct task_info worker;
	bool is_listening;
	bool is_shown;
	/* Of a server, the piece that stands for its service, and of a client, its peer's. */
	struct piece *service;
	const struct piece *blocked_client; /* of a service */
	bool is_called;                     /* of a service: by a client that is shown */
};

struct pieces {
	struct piece *items;
	size_t count;
	size_t capacity;
};

/* Adds each struct socket_levels to its piece. What has none goes to the row "other". */
void services_add_levels(struct pieces *pieces, const struct bytes *levels, struct report *report);

/* Moves the rows of the pieces that are shown into the report, and frees the others. */
void services_join(const struct probe *probe, struct pieces *pieces, bool follows_peers,
		   struct report *report);
