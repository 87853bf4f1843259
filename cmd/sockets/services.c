#include "cmd/sockets/services.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/sockets/columns.h"
#include "system/address.h"

#define IPV4_MARK 0xffff0000 /* in the second half of a mapped address */
#define ANY_NETNS 0

static void add_to(struct row *row, int column, uint64_t amount)
{
	row_set(row, column, row_number(row, column) + amount);
}

static void raise_to(struct row *row, int column, uint64_t value)
{
	if (value >= row_number(row, column))
		row_set(row, column, value);
}

static void add_levels(struct row *row, const struct socket_levels *levels)
{
	add_to(row, COL_UNANSWERED, levels->unanswered);
	add_to(row, COL_NEVER_ANSWERED, levels->is_never_answered ? levels->unanswered : 0);
	add_to(row, COL_ONE_WAY, levels->is_one_way);
	add_to(row, COL_UNREAD, levels->unread_bytes);
	add_to(row, COL_CONNECTING, levels->is_connecting);
	if (levels->is_listening) {
		add_to(row, COL_ACCEPT_QUEUE, levels->accept_queue);
		add_to(row, COL_ACCEPT_LIMIT, levels->accept_limit);
	}
	if (levels->unanswered)
		raise_to(row, COL_UNANSWERED_AGE, levels->unanswered_ns);
	if (levels->unread_bytes)
		raise_to(row, COL_UNREAD_AGE, levels->unread_ns);
	if (levels->accept_queue)
		raise_to(row, COL_ACCEPT_AGE, levels->accept_ns);
	if (levels->is_connecting)
		raise_to(row, COL_CONNECTING_AGE, levels->connecting_ns);
}

void services_add_levels(struct pieces *pieces, const struct bytes *levels, struct report *report)
{
	struct index by_id = { 0 };
	struct row *other = NULL;

	for (size_t i = 0; i < report->rows->rows.count; i++)
		if (row_is_other(report->rows->rows.items[i]))
			other = report->rows->rows.items[i];
	for (size_t i = 0; i < pieces->count; i++)
		index_put(&by_id, pieces->items[i].id, &pieces->items[i]);
	for (size_t at = 0; at + sizeof(struct socket_levels) <= levels->count;
	     at += sizeof(struct socket_levels)) {
		struct socket_levels socket;

		memcpy(&socket, levels->items + at, sizeof(socket));

		struct piece *piece = index_get(&by_id, socket.row);
		uint64_t age = socket.unanswered_ns > socket.unread_ns ? socket.unanswered_ns
								       : socket.unread_ns;

		if (socket.row == ROW_OTHER && other) {
			add_levels(other, &socket);
			add_levels(report->total, &socket);
		}
		if (!piece)
			continue;
		add_levels(piece->row, &socket);
		piece->is_listening |= socket.is_listening;
		if (age > piece->oldest_ns && socket.owner.id) {
			piece->oldest_ns = age;
			piece->worker = socket.owner;
		}
	}
	index_free(&by_id, NULL);
}

static uint64_t endpoint_hash(unsigned int proto, uint32_t netns, const __u64 address[2],
			      uint16_t port)
{
	return hash_word(hash_word(hash_word(proto, (uint64_t)netns << 16 | port), address[0]),
			 address[1]);
}

static bool is_ipv4(const __u64 address[2])
{
	return !address[0] && (uint32_t)address[1] == IPV4_MARK;
}

struct directory {
	struct index listeners; /* by the address that they are bound to */
	struct index reached;   /* services, by an address at which they have had a connection */
	struct piece ambiguous; /* stands for an address that several namespaces use */
};

/* Of several listeners at one address, one that is still open, and then the oldest process's. */
static void add_listener(struct index *listeners, uint64_t hash, struct piece *piece)
{
	const struct piece *known = index_get(listeners, hash);

	if (!known || !known->who.known || piece->is_listening > known->is_listening ||
	    (piece->is_listening == known->is_listening && piece->who.known &&
	     piece->who.task.started_ns < known->who.task.started_ns))
		index_put(listeners, hash, piece);
}

/* A Unix listener's address is unique on the machine, and its name alone within a namespace. */
static void list_listener(struct directory *directory, struct piece *piece)
{
	const struct flow *flow = &piece->key.flow;
	unsigned int proto = piece->key.proto;
	const __u64 name[2] = { flow->laddr[0], 0 };

	add_listener(&directory->listeners,
		     endpoint_hash(proto, proto == PROTO_UNIX ? ANY_NETNS : flow->netns,
				   flow->laddr, flow->lport),
		     piece);
	if (proto == PROTO_UNIX)
		add_listener(&directory->listeners, endpoint_hash(proto, flow->netns, name, 0),
			     piece);
}

static struct piece *find_listener(const struct directory *directory, unsigned int proto,
				   uint32_t netns, const __u64 address[2], uint16_t port,
				   bool is_local)
{
	static const __u64 any_ipv4[2] = { 0, IPV4_MARK }, any[2] = { 0, 0 };
	const struct index *listeners = &directory->listeners;

	if (proto == PROTO_UNIX)
		return index_get(listeners,
				 endpoint_hash(proto, address[1] ? ANY_NETNS : netns, address, 0));

	struct piece *found = index_get(listeners, endpoint_hash(proto, netns, address, port));

	if (!found && is_local && is_ipv4(address))
		found = index_get(listeners, endpoint_hash(proto, netns, any_ipv4, port));
	if (!found && is_local)
		found = index_get(listeners, endpoint_hash(proto, netns, any, port));
	return found;
}

static void find_service(struct directory *directory, struct piece *piece)
{
	const struct flow *flow = &piece->key.flow;
	unsigned int proto = piece->key.proto;
	uint64_t here = endpoint_hash(proto, flow->netns, flow->laddr, flow->lport);
	uint64_t anywhere = endpoint_hash(proto, ANY_NETNS, flow->laddr, flow->lport);

	piece->service =
		find_listener(directory, proto, flow->netns, flow->laddr, flow->lport, true);
	/* Its listener has been closed, or is out of sight. */
	if (!piece->service)
		piece->service = index_get(&directory->reached, here);
	if (!piece->service)
		piece->service = piece;
	if (!piece->service->who.known)
		piece->service->who = piece->who;

	const struct piece *known = index_get(&directory->reached, anywhere);

	index_put(&directory->reached, here, piece->service);
	index_put(&directory->reached, anywhere,
		  known && known != piece->service ? &directory->ambiguous : piece->service);
}

/*
 * A wildcard listener serves only the addresses of its own namespace. An address is known to be one
 * of those if it is loopback, or if the listener has had a connection at it.
 */
static void find_peer(struct directory *directory, struct piece *client)
{
	const struct flow *flow = &client->key.flow;
	unsigned int proto = client->key.proto;
	bool is_local = proto != PROTO_UNIX && address_is_loopback(flow->raddr);
	struct piece *peer =
		find_listener(directory, proto, flow->netns, flow->raddr, flow->rport, is_local);

	if (!peer)
		peer = index_get(&directory->reached,
				 endpoint_hash(proto, flow->netns, flow->raddr, flow->rport));
	if (!peer && !is_local)
		peer = index_get(&directory->reached,
				 endpoint_hash(proto, ANY_NETNS, flow->raddr, flow->rport));
	if (!peer || peer == &directory->ambiguous)
		return;
	client->service = peer;
	if (client->send_blocked_ns >
	    (peer->blocked_client ? peer->blocked_client->send_blocked_ns : 0))
		peer->blocked_client = client;
}

static void link_pieces(struct pieces *pieces)
{
	struct directory directory = { 0 };

	for (size_t i = 0; i < pieces->count; i++)
		if (pieces->items[i].key.is_listener)
			list_listener(&directory, &pieces->items[i]);
	for (size_t i = 0; i < pieces->count; i++)
		if (pieces->items[i].key.is_server)
			find_service(&directory, &pieces->items[i]);
	for (size_t i = 0; i < pieces->count; i++)
		if (!pieces->items[i].key.is_server)
			find_peer(&directory, &pieces->items[i]);
	index_free(&directory.listeners, NULL);
	index_free(&directory.reached, NULL);
}

/* Shows the services that shown clients call, then the clients in those processes, and so on. */
static void follow_peers(struct pieces *pieces)
{
	struct index processes = { 0 };

	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		for (size_t i = 0; i < pieces->count; i++) {
			struct piece *piece = &pieces->items[i];
			bool is_server = piece->key.is_server;

			if (!piece->is_shown &&
			    (is_server ? piece->service && piece->service->is_called
				       : index_get(&processes, piece->who.task.id) != NULL))
				has_grown = piece->is_shown = true;
			if (!piece->is_shown)
				continue;
			if (!is_server && piece->service && !piece->service->is_called)
				has_grown = piece->service->is_called = true;
			if (is_server && piece->who.known)
				index_put(&processes, piece->who.task.id, piece);
			if (is_server && piece->worker.id)
				index_put(&processes, piece->worker.id, piece);
		}
	}
	index_free(&processes, NULL);
}

static void set_process(const struct probe *probe, struct row *row, const struct task_info *task,
			int pid_column, int comm_column)
{
	if (task->id)
		loader_set_process(probe->loader, row, task, pid_column, comm_column, -1);
}

static void take_service_keys(const struct probe *probe, struct piece *piece)
{
	const struct piece *service = piece->service;
	struct row *row = piece->row;

	if (!(probe->by & BY_CLIENT))
		row_set_text(row, COL_ADDR, row_text(service->row, COL_ADDR));
	row_set(row, COL_NETNS, service->key.flow.netns);
	if (probe->by & BY_WORKER || !service->who.known)
		return;
	row_unset(row, COL_PID);
	loader_set_process(probe->loader, row, &service->who.task, COL_PID, COL_COMM, COL_STARTED);
}

static void name_processes(const struct probe *probe, struct piece *piece)
{
	const struct task_info *own = piece->worker.id ? &piece->worker : &piece->who.task;
	const struct piece *service = piece->service;
	bool is_server = piece->key.is_server;
	bool is_sender = piece->send_blocked_ns > piece->receive_full_ns;
	const struct piece *other_end = is_server && service ? service->blocked_client : service;
	struct row *row = piece->row;

	if (is_server && (piece->worker.id || !piece->key.is_listener))
		set_process(probe, row, own, COL_WORKER_PID, COL_WORKER_COMM);
	if (!is_server && service) {
		set_process(probe, row, &service->who.task, COL_PEER_PID, COL_PEER_COMM);
		row_set(row, COL_PEER_NETNS, service->key.flow.netns);
	}
	if (!piece->send_blocked_ns && !piece->receive_full_ns)
		return;
	row_set_text(row, COL_NOT_READING, is_sender == is_server ? "client" : "server");
	if (is_sender || other_end)
		set_process(probe, row, is_sender ? own : &other_end->who.task, COL_SENDER_PID,
			    COL_SENDER_COMM);
}

static void add_row(struct report *report, struct row *row)
{
	if (!row_has(row, COL_OUTSIDE_TARGET))
		row_merge_values(report->total, row, ACROSS_ROWS);
	table_add(report->rows, row);
}

/* The labels of the last row to merge stand, so that is the one that has waited longest. */
static int by_oldest(const void *left, const void *right)
{
	const struct piece *const *a = left, *const *b = right;

	return COMPARE((*a)->oldest_ns, (*b)->oldest_ns);
}

void services_join(const struct probe *probe, struct pieces *pieces, bool follows_peers,
		   struct report *report)
{
	VECTOR(struct piece *) shown = { 0 };

	for (size_t i = 0; i < pieces->count; i++)
		pieces->items[i].is_shown = !pieces->items[i].key.is_outside;
	if (probe->by & BY_ENDPOINT)
		link_pieces(pieces);
	if (follows_peers)
		follow_peers(pieces);
	for (size_t i = 0; i < pieces->count; i++) {
		struct piece *piece = &pieces->items[i];

		if (!piece->is_shown)
			continue;
		if (piece->key.is_server && piece->service)
			take_service_keys(probe, piece);
		if (piece->key.is_outside)
			row_set(piece->row, COL_OUTSIDE_TARGET, true);
		name_processes(probe, piece);
		VECTOR_ADD(shown, piece);
	}
	sort_items(shown.items, shown.count, sizeof(struct piece *), by_oldest);
	for (size_t i = 0; i < shown.count; i++)
		add_row(report, shown.items[i]->row);
	for (size_t i = 0; i < pieces->count; i++)
		if (!pieces->items[i].is_shown)
			row_free(pieces->items[i].row);
	free(shown.items);
	pieces->count = 0;
}
