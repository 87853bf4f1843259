#include "cmd/sockets/columns.h"

#include "bpf/sockets/abi.h"

#define HIGHEST_ERRNO 4095

#define KEY(name, header, unit, keys, text)                                  \
	{                                                                    \
		KEY_COLUMN(name, header, unit), .by = (keys), .help = (text) \
	}
#define LABEL(name, unit, keys, text)                                                              \
	{                                                                                          \
		LABEL_COLUMN(name, NULL, unit), .by = (keys), .in = IN_ROWS, .flags = NOT_IN_PROM, \
						.help = (text)                                     \
	}
#define SUM(name, header, unit, text)                          \
	{                                                      \
		SUM_COLUMN(name, header, unit), .help = (text) \
	}
/* A level at the end of the report. */
#define LEVEL(name, unit, text)                                                      \
	{                                                                            \
		GAUGE_COLUMN(name, NULL, unit), .rule = GAUGE_LATEST, .help = (text) \
	}
#define AGE(name, text)                                                              \
	{                                                                            \
		GAUGE_COLUMN(name, NULL, UNIT_NS), .rule = GAUGE_MAX, .help = (text) \
	}

static const struct column error_columns[ERROR_END + 1] = {
	[ERROR_NAME] = KEY("errno", NULL, UNIT_TEXT, 0, "The error's name, or abandoned."),
	[ERROR_COUNT] = SUM("count", NULL, UNIT_COUNT, "Connects that ended in this way."),
};

static void list_errors(struct strings *names)
{
	strings_add(names, CONNECT_ABANDONED);
	for (unsigned int number = 1; number <= HIGHEST_ERRNO; number++)
		strings_add(names, show_errno(number).text);
}

static const struct shape error_shape = {
	.title = "ERRNO", .columns = error_columns, .sort = "count", .list_keys = list_errors
};

const struct column sockets_columns[COL_END + 1] = {
	[COL_ROLE] = KEY("role", "ROLE", UNIT_TEXT, 0,
			 "server for a listener here, or client for an endpoint that a process "
			 "here calls."),
	[COL_PROTO] = KEY("proto", "PROTO", UNIT_TEXT, BY_ENDPOINT, "tcp, udp or unix."),
	[COL_ADDR] = KEY("addr", "ADDR", UNIT_TEXT, BY_ENDPOINT,
			 "The address that the server is bound to, or that the client calls."),
	[COL_PORT] = KEY("port", "PORT", UNIT_ID, BY_ENDPOINT, "The server's port."),
	[COL_PATH] = KEY("path", "PATH", UNIT_TEXT, BY_ENDPOINT,
			 "The name of a Unix socket. An abstract one begins with @."),
	[COL_CLIENT_ADDR] = KEY("client_addr", NULL, UNIT_TEXT, BY_CLIENT, "The client's address."),
	[COL_CLIENT_PORT] = KEY("client_port", NULL, UNIT_ID, BY_CLIENT, "The client's port."),
	[COL_NETNS] = KEY("netns", NULL, UNIT_ID, BY_NETNS,
			  "The inode of the network namespace, as lsns shows it."),
	[COL_PEER_PID] = LABEL("peer_pid", UNIT_ID, BY_ENDPOINT,
			       "Of a client: the process that listens at the endpoint. Null if "
			       "none on this host does."),
	[COL_PEER_COMM] = LABEL("peer_comm", UNIT_TEXT, BY_ENDPOINT, "That process's name."),
	[COL_PEER_NETNS] =
		LABEL("peer_netns", UNIT_ID, BY_ENDPOINT, "The netns of its server row."),
	[COL_WORKER_PID] = LABEL("worker_pid", UNIT_ID, BY_ENDPOINT,
				 "Of a server: the process that holds the oldest unanswered "
				 "request or unread bytes, or else one that has served."),
	[COL_WORKER_COMM] = LABEL("worker_comm", UNIT_TEXT, BY_ENDPOINT, "That process's name."),
	[COL_NOT_READING] = LABEL("not_reading", UNIT_TEXT, BY_ENDPOINT,
				  "With zero_window_ns: the side that did not read, server or "
				  "client."),
	[COL_SENDER_PID] = LABEL("sender_pid", UNIT_ID, BY_ENDPOINT,
				 "With zero_window_ns: the process that could not send, if it is "
				 "on this host."),
	[COL_SENDER_COMM] = LABEL("sender_comm", UNIT_TEXT, BY_ENDPOINT, "That process's name."),
	[COL_OUTSIDE_TARGET] = { KEY_COLUMN("outside_target", NULL, UNIT_BOOL), .in = IN_ROWS,
				 .flags = ONLY_IF_SET,
				 .help = "Present, and true, on a row that only --peers brought "
					 "in. The total leaves it out." },
	[COL_ESTIMATED] = { LABEL_COLUMN("estimated", NULL, UNIT_BOOL), .in = IN_ROWS,
			    .flags = ONLY_IF_SET | NOT_IN_PROM,
			    .help = "Present, and true, if --light sampled the requests. A note "
				    "names the figures that are then estimates." },
	[COL_REQUESTS] = SUM("requests", "REQUESTS", UNIT_COUNT,
			     "Runs of bytes from a client, answered or not. To UDP port 53, each "
			     "datagram is one."),
	[COL_REPLY] = { DIST_COLUMN("reply_ns", "REPLY", UNIT_NS), .in = IN_ROWS | IN_EVENTS,
			.statistics = { [STAT_P50] = "P50",
					[STAT_P99] = "P99",
					[STAT_MAX] = "MAX" },
			.help = "From a request's last byte to the first byte back, as they "
				"reach and leave the socket." },
	[COL_WAITING] = SUM("waiting_ns", "WAITING", UNIT_NS,
			    "The time within the report that requests waited, answered or not, "
			    "added up over all connections."),
	[COL_CONNECTIONS] = LEVEL("connections", UNIT_COUNT,
				  "Connections, or a UDP client's sockets, that were open at any "
				  "time in the report."),
	[COL_UNANSWERED] = LEVEL("unanswered", UNIT_COUNT, "Requests that still wait at the end."),
	[COL_UNANSWERED_AGE] = AGE("unanswered_ns", "The age of the oldest of them, at least."),
	[COL_NEVER_ANSWERED] = LEVEL("never_answered", UNIT_COUNT,
				     "Those of them whose connection is not known to have ever "
				     "carried a reply. Each may be a one-way message."),
	[COL_ABANDONED] = SUM("abandoned", NULL, UNIT_COUNT,
			      "Requests that got no reply before the socket was closed or, over "
			      "UDP, before they were sent again."),
	[COL_ONE_WAY] = LEVEL("one_way", UNIT_COUNT,
			      "Sockets whose client keeps sending and has never had a reply. They "
			      "have no requests."),
	[COL_UNREAD] = LEVEL("unread_bytes", UNIT_BYTES,
			     "What this side has received and not read, at the end. For UDP it "
			     "is the memory that the datagrams take, as in ss."),
	[COL_UNREAD_AGE] = AGE("unread_ns", "How long the oldest of them have waited, at least."),
	[COL_ACCEPT_QUEUE] = LEVEL("accept_queue", UNIT_COUNT,
				   "Connections that wait to be accepted, at the end."),
	[COL_ACCEPT_LIMIT] = LEVEL("accept_limit", UNIT_COUNT,
				   "The listener's backlog. The queue holds one more."),
	[COL_ACCEPT_AGE] =
		AGE("accept_wait_ns", "How long the oldest of them has waited, at least."),
	[COL_OVERFLOWS] = SUM("overflows", NULL, UNIT_COUNT,
			      "Packets of handshakes that a TCP listener dropped: its part of "
			      "ListenDrops."),
	[COL_ZERO_WINDOW] = SUM("zero_window_ns", NULL, UNIT_NS,
				"The time that a sender had no room, in TCP's window or in a Unix "
				"socket, added up over all connections and both directions."),
	[COL_DATAGRAMS] =
		SUM("datagrams", NULL, UNIT_COUNT, "Datagrams that reached this side's queue."),
	[COL_DROPS] = SUM("drops", NULL, UNIT_COUNT,
			  "Datagrams that this side's UDP sockets dropped, mostly for lack of "
			  "room."),
	[COL_CONNECTS] = SUM("connects", NULL, UNIT_COUNT,
			     "A client's connects that ended, well or not, or a server's new "
			     "connections."),
	[COL_CONNECT_TIME] = { DIST_COLUMN("connect_ns", NULL, UNIT_NS),
			       .help = "How long the TCP connects that succeeded took." },
	[COL_CONNECT_FAILURES] =
		SUM("connect_failures", NULL, UNIT_COUNT, "The sum of connect_errors."),
	[COL_CONNECT_ERRORS] = { MAP_COLUMN("connect_errors", &error_shape),
				 .help = "Failed connects by their real error, or as abandoned if "
					 "the caller gave up first. For UDP, the errors that ICMP "
					 "reported." },
	[COL_CONNECTING] =
		LEVEL("connecting", UNIT_COUNT, "TCP connects that are still pending at the end."),
	[COL_CONNECTING_AGE] = AGE("connecting_ns", "The age of the oldest of them."),
	[COL_CONNECT_WAITING] = SUM("connect_waiting_ns", NULL, UNIT_NS,
				    "The time within the report that TCP connects were pending, "
				    "added up over all of them."),
	[COL_RTT] = { DIST_COLUMN("rtt_ns", NULL, UNIT_NS),
		      .help = "TCP's smoothed round-trip time: one value for each connection that "
			      "is new or was in use." },
};

static const struct column drop_columns[DROP_END + 1] = {
	[DROP_REASON] = KEY("reason", "REASON", UNIT_TEXT, 0,
			    "The kernel's reason, such as NETFILTER_DROP. Null before Linux 5.17."),
	[DROP_PROTO] = KEY("proto", "PROTO", UNIT_TEXT, 0, "tcp, udp, icmp or other."),
	[DROP_SADDR] = KEY("saddr", "FROM", UNIT_TEXT, 0, "The packet's source address."),
	[DROP_SPORT] = KEY("sport", "PORT", UNIT_ID, 0,
			   "Its source port. The client's port is null without --by flow."),
	[DROP_DADDR] = KEY("daddr", "TO", UNIT_TEXT, 0, "Its destination address."),
	[DROP_DPORT] = KEY("dport", "PORT", UNIT_ID, 0, "Its destination port, in the same way."),
	[DROP_NETNS] = KEY("netns", NULL, UNIT_ID, 0, "The network namespace that dropped it."),
	[DROP_COUNT] = SUM("count", "COUNT", UNIT_COUNT, "Packets that were dropped."),
};

const struct shape sockets_drops_shape = {
	.name = "drops",
	.help = "IP packets that the kernel dropped, by reason and flow. What a TCP socket still "
		"holds at its close is left out.",
	.columns = drop_columns,
	.sort = "count",
};
