#include "cmd/sockets/rows.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/sockets/columns.h"
#include "system/address.h"

static const char *const proto_names[] = {
	[PROTO_TCP] = "tcp",   [PROTO_UDP] = "udp",     [PROTO_UNIX] = "unix",
	[PROTO_ICMP] = "icmp", [PROTO_OTHER] = "other",
};

/* As in ss, each zero in an abstract name is written as @. */
static void set_path(const struct socket_hooks *hooks, struct row *row, uint64_t hash)
{
	struct unix_name name;
	size_t length = UNIX_NAME_SIZE;

	if (bpf_map_lookup_elem(bpf_map__fd(hooks->skel->maps.unix_names), &hash, &name)) {
		row_take_text(row, COL_PATH, xasprintf("unix_%016" PRIx64, hash));
		return;
	}
	while (length && !name.text[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		name.text[i] = (char)(name.text[i] ? name.text[i] : '@');
	name.text[length] = '\0';
	row_set_text(row, COL_PATH, name.text);
}

void socket_row_set_key(const struct socket_hooks *hooks, struct row *row,
			const struct row_key *key)
{
	const struct flow *flow = &key->flow;
	const __u64 *server = key->is_server ? flow->laddr : flow->raddr;
	uint16_t client_port = key->is_server ? flow->rport : flow->lport;

	row_set_text(row, COL_ROLE, key->is_server ? "server" : "client");
	row_set_text(row, COL_PROTO, proto_names[key->proto]);
	if (flow->netns)
		row_set(row, COL_NETNS, flow->netns);
	if (key->proto == PROTO_UNIX) {
		set_path(hooks, row, server[0]);
		return;
	}
	row_set_text(row, COL_ADDR, show_address(server).text);
	row_set(row, COL_PORT, key->is_server ? flow->lport : flow->rport);
	if (client_port) {
		row_set_text(row, COL_CLIENT_ADDR,
			     show_address(key->is_server ? flow->raddr : flow->laddr).text);
		row_set(row, COL_CLIENT_PORT, client_port);
	}
}

static void set_errors(struct row *row, const struct hist *tally)
{
	struct table *errors = row_list(row, COL_CONNECT_ERRORS);

	for (size_t i = 0; i < tally->buckets.count; i++) {
		const struct bucket *bucket = &tally->buckets.items[i];
		struct row *item = row_new(errors->layout);

		row_set_text(item, ERROR_NAME,
			     bucket->index == ERRNO_ABANDONED ? CONNECT_ABANDONED
							      : show_errno(bucket->index).text);
		row_set(item, ERROR_COUNT, bucket->count);
		table_add(errors, item);
	}
	row_set(row, COL_CONNECT_FAILURES, tally->count);
}

/* A full table can put a correction into another row than the figure that it corrects. */
static uint64_t corrected(uint64_t figure, uint64_t correction)
{
	return (int64_t)(figure + correction) < 0 ? 0 : figure + correction;
}

void socket_row_set_counts(const struct socket_hooks *hooks, struct row *row,
			   const struct raw_row *from)
{
	static const struct {
		int column;
		enum counter counter;
	} plain[] = {
		{ COL_CONNECTIONS, COUNTER_CONNECTIONS },
		{ COL_ABANDONED, COUNTER_ABANDONED },
		{ COL_OVERFLOWS, COUNTER_OVERFLOWS },
		{ COL_DROPS, COUNTER_DROPS },
		{ COL_CONNECTS, COUNTER_CONNECTS },
		{ COL_CONNECT_WAITING, COUNTER_CONNECT_WAITING_NS },
	};
	const uint64_t *counters = from->counters;
	struct hist replies = from->series[SERIES_REPLY], connects = from->series[SERIES_CONNECT];

	replies.sum += counters[COUNTER_SAMPLED_REPLY_NS];
	row_set_hist(row, COL_REPLY, &replies);
	row_set(row, COL_REQUESTS, corrected(replies.count, counters[COUNTER_REQUESTS]));
	row_set(row, COL_WAITING, corrected(replies.sum, counters[COUNTER_WAITING_NS]));
	row_set(row, COL_ZERO_WINDOW,
		counters[COUNTER_SEND_BLOCKED_NS] + counters[COUNTER_RECEIVE_FULL_NS]);
	/* The older hook sees a datagram before its socket can drop it. */
	row_set(row, COL_DATAGRAMS,
		corrected(counters[COUNTER_DATAGRAMS],
			  hooks->sees_arrivals ? 0 : -counters[COUNTER_DROPS]));
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		row_set(row, plain[i].column, counters[plain[i].counter]);
	connects.sum += counters[COUNTER_SAMPLED_CONNECT_NS];
	row_set_hist(row, COL_CONNECT_TIME, &connects);
	row_set_hist(row, COL_RTT, &from->series[SERIES_RTT]);
	set_errors(row, &from->series[SERIES_ERRORS]);
}

struct drop_reading {
	const struct socket_hooks *hooks;
	struct table *table;
	bool is_narrowed;
	struct index services; /* if so, the rows of the report by service_hash() */
};

static uint64_t service_hash(const char *proto, uint64_t netns, uint64_t port)
{
	return hash_word(hash_word(hash_text(0, proto), netns), port);
}

static void set_reason(const struct socket_hooks *hooks, struct row *row, uint32_t reason)
{
	static const char prefix[] = "SKB_DROP_REASON_";
	const char *name =
		reason < hooks->drop_reasons.count ? hooks->drop_reasons.items[reason] : "";

	if (*name)
		row_set_text(row, DROP_REASON,
			     text_starts_with(name, prefix) ? name + strlen(prefix) : name);
	else if (hooks->has_drop_reasons)
		row_take_text(row, DROP_REASON, xasprintf("reason_%" PRIu32, reason));
}

static void visit_drop(void *context, uint64_t id, const void *value)
{
	struct drop_reading *reading = context;
	const struct drop_count *drop = value;
	const struct flow *flow = &drop->key.flow;
	const char *proto = proto_names[drop->key.proto];

	(void)id;
	if (reading->is_narrowed &&
	    !index_get(&reading->services, service_hash(proto, flow->netns, flow->lport)) &&
	    !index_get(&reading->services, service_hash(proto, flow->netns, flow->rport)))
		return;

	struct row *row = row_new(reading->table->layout);

	set_reason(reading->hooks, row, drop->key.reason);
	row_set_text(row, DROP_PROTO, proto);
	row_set_text(row, DROP_SADDR, show_address(flow->laddr).text);
	row_set_text(row, DROP_DADDR, show_address(flow->raddr).text);
	if (flow->lport)
		row_set(row, DROP_SPORT, flow->lport);
	if (flow->rport)
		row_set(row, DROP_DPORT, flow->rport);
	if (flow->netns)
		row_set(row, DROP_NETNS, flow->netns);
	row_set(row, DROP_COUNT, drop->count);
	table_add(reading->table, row);
}

int socket_drops_read(const struct socket_hooks *hooks, struct probe *probe, struct report *report,
		      struct error *error)
{
	struct drop_reading reading = {
		.hooks = hooks,
		.table = report_table(report, sockets_drops_shape.name),
		.is_narrowed = !target_is_everything(&probe->settings->target),
	};

	for (size_t i = 0; reading.is_narrowed && i < report->rows->rows.count; i++) {
		struct row *row = report->rows->rows.items[i];
		const char *proto = row_text(row, COL_PROTO);
		uint64_t port = row_number(row, COL_PORT);

		if (!port)
			continue;
		index_put(&reading.services, service_hash(proto, row_number(row, COL_NETNS), port),
			  row);
		if (row_has(row, COL_PEER_NETNS))
			index_put(&reading.services,
				  service_hash(proto, row_number(row, COL_PEER_NETNS), port), row);
	}

	int result =
		loader_drain(probe->loader, hooks->skel->maps.drops, visit_drop, &reading, error);

	index_free(&reading.services, NULL);
	if (reading.is_narrowed && !(probe->by & BY_ENDPOINT))
		report_note(report, "with a target, `drops` is filled only by service or flow");
	return result;
}
