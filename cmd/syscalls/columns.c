#include "cmd/syscalls/columns.h"

#include <string.h>

#include "bpf/syscalls/abi.h"
#include "system/syscall_table.h"

static const struct column errno_columns[ERRNO_END + 1] = {
	[ERRNO_NAME] = { KEY_COLUMN("errno", NULL, UNIT_TEXT), .help = "The error's name." },
	[ERRNO_COUNT] = { SUM_COLUMN("count", "ERRORS", UNIT_COUNT),
			  .help = "Calls that failed with this error." },
};

static void list_errnos(struct strings *names)
{
	const unsigned int highest = 4095;

	for (unsigned int number = 1; number <= highest; number++)
		strings_add(names, show_errno(number).text);
}

static const struct shape errno_shape = {
	.list_keys = list_errnos, .title = "ERRNO", .columns = errno_columns, .sort = "count"
};

static const struct column path_columns[PATH_END + 1] = {
	[PATH_SYSCALL] = { KEY_COLUMN("syscall", "SYSCALL", UNIT_TEXT), .help = "The call." },
	[PATH_ERRNO] = { KEY_COLUMN("errno", "ERRNO", UNIT_TEXT),
			 .help = "Its error; null if it worked." },
	[PATH_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT),
			 .help = "Calls with this path and result." },
	[PATH_PATH] = { KEY_COLUMN("path", "PATH", UNIT_TEXT),
			.help = "The path as the program gave it; null if it could not be read." },
	[PATH_TRUNCATED] = { KEY_COLUMN("truncated", NULL, UNIT_BOOL), .flags = ONLY_IF_SET,
			     .help = "Present, and true, if the path filled the 511 bytes kept of "
				     "it." },
	[PATH_OTHER] = { KEY_COLUMN("other", NULL, UNIT_BOOL), .flags = ONLY_IF_SET,
			 .help = "Present, and true, on the entry for all that did not fit in "
				 "--max-rows." },
};

const struct shape syscalls_paths_shape = {
	.name = "paths",
	.title = "Commonest paths",
	.help = "With --paths: the paths that calls looked up, the commonest first.",
	.columns = path_columns,
	.sort = "count"
};

const struct column syscalls_columns[COL_END + 1] = {
	[COL_SYSCALL] = { KEY_COLUMN("syscall", NULL, UNIT_TEXT), .by = BY_SYSCALL,
			  .help = "The call's name, or syscall_400 for a number that has none." },
	[COL_ABI] = { KEY_COLUMN("abi", NULL, UNIT_TEXT), .by = BY_SYSCALL,
		      .help = "x86_64, i386, x32, aarch64 or arm. Text puts a foreign one before "
			      "the name." },
	[COL_CALL] = { LABEL_COLUMN("call", "SYSCALL", UNIT_TEXT), .by = BY_SYSCALL,
		       .flags = TEXT_ONLY },
	[COL_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT), .help = "System calls." },
	[COL_ERRORS] = { SUM_COLUMN("errors", "ERRORS", UNIT_COUNT),
			 .help = "System calls that failed." },
	[COL_ERRNOS] = { MAP_COLUMN("errnos", &errno_shape),
			 .help = "The failures by error, as an object such as {\"ENOENT\": 3}." },
	[COL_LATENCY] = { DIST_COLUMN("latency_ns", "LATENCY", UNIT_NS), .in = IN_ROWS | IN_EVENTS,
			  LATENCY_STATISTICS,
			  .help = "Time from entering the kernel to leaving it, sleep included." },
	[COL_ERRNO] = { LABEL_COLUMN("errno", "ERRNO", UNIT_TEXT), .in = IN_EVENTS,
			.help = "The call's error; null if it worked." },
};

static void restore_syscall(struct row *row, const struct settings *settings)
{
	const char *name = row_text_of(row, "syscall"), *abi = row_text_of(row, "abi");

	(void)settings;
	/* The native ABIs are those of 64 bits, on whatever machine this runs. */
	if (name && abi && !strstr(abi, "64"))
		row_take_text(row, row_column(row, "call"), xasprintf("%s:%s", abi, name));
	else
		row_set_text(row, row_column(row, "call"), name);
}

static bool has_real_failure(const struct row *row)
{
	int column = row_column(row, "errnos");
	const struct table *errnos = row_has(row, column) ? row->values[column].table : NULL;

	for (size_t i = 0; errnos && i < errnos->rows.count; i++)
		if (!errno_name_ends_idle_wait(row_text_of(errnos->rows.items[i], "errno")))
			return true;
	return false;
}

/* A saved row does not keep its failures apart, so one of them makes all of it news. */
static bool is_idle_syscall(const struct row *row)
{
	return row_has_named(row, "syscall") &&
	       syscall_info_by_name(row_text_of(row, "syscall")).flags & SYSCALL_IDLE &&
	       !has_real_failure(row);
}

const struct merge_rules syscalls_merge_rules = {
	.restore = restore_syscall,
	.is_idle = is_idle_syscall,
};
