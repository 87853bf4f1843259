/* The columns of `tcpretrans`. */
#pragma once

#include "bpf/tcpretrans/abi.h"
#include "report/column.h"

enum {
	COL_LADDR = COL_OWN,
	COL_LPORT,
	COL_RADDR,
	COL_RPORT,
	COL_LOCAL,
	COL_REMOTE,
	COL_NETNS,
	COL_STATE,
	COL_KIND,
	COL_KIND_LIST,
	COL_COUNT,
	COL_SEGMENTS,
	COL_SYN, /* these three in the order of enum kind */
	COL_SYNACK,
	COL_DATA,
	COL_FAILED,
	COL_KINDS,
	COL_SENT,
	COL_SHARE,
	COL_STALLED,
	COL_ERROR,
	COL_END,
};

enum {
	ITEM_KIND,
	ITEM_COUNT,
	ITEM_END
};

extern const char *const retransmit_kind_names[KINDS];
extern const struct column tcpretrans_columns[COL_END + 1];
