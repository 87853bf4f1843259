#include "cmd/fslat/merging.h"

#include "base/units.h"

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
