#include "cmd/tcpretrans/columns.h"

const char *const retransmit_kind_names[KINDS] = { "syn", "synack", "data" };

static const struct column kind_columns[ITEM_END + 1] = {
	[ITEM_KIND] = { .name = "kind",
			.role = ROLE_KEY,
			.unit = UNIT_TEXT,
			.help = "syn, synack or data." },
	[ITEM_COUNT] = { .name = "count",
			 .role = ROLE_SUM,
			 .unit = UNIT_COUNT,
			 .help = "Retransmits of this kind." },
};

static void list_kinds(struct strings *names)
{
	for (int kind = 0; kind < KINDS; kind++)
		strings_add(names, retransmit_kind_names[kind]);
}

static const struct shape kind_shape = { .title = "KIND",
					 .columns = kind_columns,
					 .list_keys = list_kinds };

#define FLOW_KEY(key_name, key_header, key_unit, key_by, key_help)                                \
	{                                                                                         \
		.name = (key_name), .header = (key_header), .role = ROLE_KEY, .unit = (key_unit), \
		.by = (key_by), .help = (key_help)                                                \
	}
#define FLOW_TEXT(text_name, text_header, text_in)                                     \
	{                                                                              \
		.name = (text_name), .header = (text_header), .role = ROLE_LABEL,      \
		.unit = UNIT_TEXT, .by = BY_LADDR, .in = (text_in), .flags = TEXT_ONLY \
	}
#define KIND_TEXT(text_name, text_header)                                       \
	{                                                                       \
		.name = (text_name), .header = (text_header), .role = ROLE_SUM, \
		.unit = UNIT_COUNT, .flags = TEXT_ONLY                          \
	}

const struct column tcpretrans_columns[COL_END + 1] = {
	[COL_LADDR] = FLOW_KEY("laddr", NULL, UNIT_TEXT, BY_LADDR,
			       "The local address. IPv4 on an IPv6 socket is written as IPv4."),
	[COL_LPORT] = FLOW_KEY("lport", "LPORT", UNIT_ID, BY_LPORT, "The local port."),
	[COL_RADDR] = FLOW_KEY("raddr", "RADDR", UNIT_TEXT, BY_RADDR, "The remote address."),
	[COL_RPORT] = FLOW_KEY("rport", "RPORT", UNIT_ID, BY_RPORT, "The remote port."),
	[COL_LOCAL] = FLOW_TEXT("local", "LOCAL", IN_ALL),
	[COL_REMOTE] = FLOW_TEXT("remote", "REMOTE", IN_ALL),
	[COL_NETNS] = FLOW_KEY("netns", "NETNS", UNIT_ID, BY_NETNS,
			       "The inode of the network namespace, as lsns shows it."),
	[COL_STATE] = { .name = "state",
			.header = "STATE",
			.role = ROLE_LABEL,
			.unit = UNIT_TEXT,
			.by = BY_LADDR,
			.help = "The socket's state at its latest retransmit, such as "
				"ESTABLISHED." },
	[COL_KIND] = { .name = "kind",
		       .header = "KIND",
		       .role = ROLE_LABEL,
		       .unit = UNIT_TEXT,
		       .in = IN_EVENTS,
		       .help = "syn, synack or data." },
	[COL_KIND_LIST] = FLOW_TEXT("kind_list", "KIND", IN_ROWS),
	[COL_COUNT] = { .name = "count",
			.header = "COUNT",
			.role = ROLE_SUM,
			.unit = UNIT_COUNT,
			.help = "Retransmits: packets that TCP sent again." },
	[COL_SEGMENTS] = { .name = "segments",
			   .header = "SEGS",
			   .role = ROLE_SUM,
			   .unit = UNIT_COUNT,
			   .in = IN_ROWS | IN_EVENTS,
			   .help = "The segments in them. With offload, a packet holds many." },
	[COL_SYN] = KIND_TEXT("syn", "SYN"),
	[COL_SYNACK] = KIND_TEXT("synack", "SYNACK"),
	[COL_DATA] = KIND_TEXT("data", "DATA"),
	[COL_FAILED] = { .name = "failed",
			 .header = "FAILED",
			 .role = ROLE_SUM,
			 .unit = UNIT_COUNT,
			 .help = "Attempts that did not leave this host; not in count or "
				 "segments." },
	[COL_KINDS] = { .name = "kinds",
			.role = ROLE_MAP,
			.items = &kind_shape,
			.help = "The count, split into syn, synack and data. A FIN is data." },
	[COL_SENT] = { .name = "sent_segments",
		       .header = "SENT",
		       .role = ROLE_SUM,
		       .unit = UNIT_COUNT,
		       .help = "In the total, and in rows by netns alone: all TCP segments sent, "
			       "retransmits included. No filter but --netns narrows it." },
	[COL_SHARE] = { .name = "retransmit_pct",
			.header = "RETRANS%",
			.role = ROLE_GAUGE,
			.unit = UNIT_PERCENT,
			.rule = GAUGE_DERIVED,
			.help = "Beside sent_segments: the share of them that segments is." },
	[COL_STALLED] = { .name = "stalled_ns",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "How long the flows stood still before they sent again, by "
				  "TCP's own timers: the timeout that ran out, or a round trip." },
	[COL_ERROR] = { .name = "error",
			.header = "ERROR",
			.role = ROLE_LABEL,
			.unit = UNIT_TEXT,
			.in = IN_EVENTS,
			.help = "Why the attempt failed: an errno, or dropped for a full queue in "
				"this host. Null if it was sent." },
};
