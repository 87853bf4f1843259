#include "cmd/biosize/columns.h"

#include "bpf/biosize/abi.h"

const struct column biosize_columns[COL_END + 1] = {
	[COL_DEVICE] = { KEY_COLUMN("device", "DEVICE", UNIT_TEXT), .by = BY_DEVICE,
			 .help = "The disk, or a partition that --device chose." },
	[COL_OP] = { KEY_COLUMN("op", "OP", UNIT_TEXT), .by = BY_OP,
		     .help = "read, write, flush, discard or other. Zeroing and erasing are "
			     "writes, as in the stat file; other is zone management and raw "
			     "commands." },
	[COL_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT),
			.help = "Requests that ended, after merging; bios, on a device without "
				"requests." },
	[COL_SIZE] = { DIST_COLUMN("size_bytes", "SIZE", UNIT_BYTES), .in = IN_ALL,
		       .statistics = { [STAT_SUM] = "BYTES", [STAT_MEAN] = "MEAN" },
		       .help = "Sizes of reads, writes and discards. A flush has none." },
	[COL_LATENCY] = { DIST_COLUMN("latency_ns", "LATENCY", UNIT_NS), .in = IN_ROWS | IN_EVENTS,
			  .statistics = { [STAT_P50] = "LAT-P50", [STAT_P99] = "LAT-P99" },
			  .help = "Service time, from the hand-over to the driver until the end." },
	[COL_QUEUE] = { DIST_COLUMN("queue_ns", "QUEUE", UNIT_NS), .in = IN_ROWS | IN_EVENTS,
			.statistics = { [STAT_P99] = "QUEUE-P99" },
			.help = "Time from the making of a request until the driver took it. A "
				"device without requests has none." },
	[COL_ERRORS] = { SUM_COLUMN("errors", "ERRORS", UNIT_COUNT), .flags = TEXT_DETAIL,
			 .help = "Those that failed." },
};
