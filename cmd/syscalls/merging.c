#include "cmd/syscalls/merging.h"

#include <string.h>

#include "system/syscall_table.h"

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
