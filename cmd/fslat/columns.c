#include "cmd/fslat/columns.h"

#include "bpf/fslat/abi.h"

const struct column fslat_columns[COL_END + 1] = {
	[COL_MOUNT] = { KEY_COLUMN("mount", NULL, UNIT_TEXT), .by = BY_MOUNT | BY_FILE,
			.help = "The mount point; null for an open that failed or has not ended." },
	[COL_FSTYPE] = { KEY_COLUMN("fstype", NULL, UNIT_TEXT), .by = BY_MOUNT | BY_FILE,
			 .help = "The type of the filesystem, such as xfs or fuse.sshfs." },
	[COL_MNTNS] = { KEY_COLUMN("mntns", NULL, UNIT_ID), .by = BY_MOUNT | BY_FILE,
			.flags = ONLY_IF_SET,
			.help = "Present if mount and file are paths of another mount namespace: "
				"its inode, as lsns lists it. Text puts it before the path." },
	/* Beside a file, text has no room for its mount. */
	[COL_SHOWN_MOUNT] = { LABEL_COLUMN("shown_mount", "MOUNT", UNIT_TEXT), .by = BY_MOUNT,
			      .in = IN_ROWS, .flags = TEXT_ONLY },
	[COL_SHOWN_FSTYPE] = { LABEL_COLUMN("shown_fstype", "FSTYPE", UNIT_TEXT), .by = BY_MOUNT,
			       .in = IN_ROWS, .flags = TEXT_ONLY | TEXT_DETAIL },
	[COL_OP] = { KEY_COLUMN("op", "OP", UNIT_TEXT), .by = BY_OP,
		     .help = "read, write, open or fsync. With --layer fs also getattr, and "
			     "read_submit and write_submit for asynchronous I/O that was timed "
			     "only until it was queued." },
	[COL_FILE] = { KEY_COLUMN("file", NULL, UNIT_TEXT), .by = BY_FILE,
		       .help = "The full path or, with a null mount, the path as the program gave "
			       "it; null if that could not be read." },
	[COL_SHOWN_FILE] = { LABEL_COLUMN("shown_file", "FILE", UNIT_TEXT), .by = BY_FILE,
			     .flags = TEXT_ONLY },
	[COL_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT),
			.help = "Operations. A copy between two files is a read and a write." },
	[COL_ERRORS] = { SUM_COLUMN("errors", "ERRORS", UNIT_COUNT), .flags = TEXT_DETAIL,
			 .help = "Operations that failed." },
	[COL_BYTES] = { SUM_COLUMN("bytes", "BYTES", UNIT_BYTES), .in = IN_ROWS | IN_EVENTS,
			.help = "Bytes read or written, as the calls returned them." },
	[COL_LATENCY] = { DIST_COLUMN("latency_ns", "LATENCY", UNIT_NS), .in = IN_ROWS | IN_EVENTS,
			  LATENCY_STATISTICS,
			  .help = "Time from entering the system call, or with --layer fs the "
				  "filesystem's function, to leaving it." },
	[COL_ERRNO] = { LABEL_COLUMN("errno", "ERRNO", UNIT_TEXT), .in = IN_EVENTS,
			.flags = TEXT_DETAIL, .help = "The call's error; null if it worked." },
};

static void restore_path(struct row *row, const char *shown, const char *name)
{
	if (row_has_named(row, name) && row_has_named(row, "mntns"))
		row_take_text(row, row_column(row, shown),
			      xasprintf("%s:%s", show_count(row_number_of(row, "mntns")).text,
					row_text_of(row, name)));
	else
		row_set_text(row, row_column(row, shown), row_text_of(row, name));
}

static void restore_file(struct row *row, const struct settings *settings)
{
	(void)settings;
	restore_path(row, "shown_mount", "mount");
	restore_path(row, "shown_file", "file");
	row_set_text(row, row_column(row, "shown_fstype"), row_text_of(row, "fstype"));
}

const struct merge_rules fslat_merge_rules = {
	.restore = restore_file,
};
