#include "format/row_stack.h"

#include <stdlib.h>
#include <string.h>

int usual_stack_column(const struct column *columns, int count)
{
	for (int i = COL_OWN; i < count && columns[i].name; i++)
		if ((columns[i].flags & (IS_STACK | IS_USER_STACK)) == IS_STACK)
			return i;
	return -1;
}

unsigned int stack_keys(const struct column *columns, int count)
{
	unsigned int by = 0;

	for (int i = COL_OWN; i < count && columns[i].name; i++)
		by |= columns[i].flags & IS_STACK ? columns[i].by : 0;
	return by;
}

static int shown_column(const struct layout *layout, unsigned int flags)
{
	for (int i = 0; i < layout->shown_count; i++)
		if ((layout->columns[layout->shown[i]].flags & (IS_STACK | IS_USER_STACK)) == flags)
			return layout->shown[i];
	return -1;
}

bool layout_shows_stack(const struct layout *layout)
{
	return shown_column(layout, IS_STACK) >= 0 ||
	       shown_column(layout, IS_STACK | IS_USER_STACK) >= 0;
}

size_t count_frames(const char *frames)
{
	size_t count = frames && *frames;

	for (const char *at = frames; at && (at = strchr(at, ';')); at++)
		count++;
	return count;
}

struct row_stack row_stack(const struct row *row)
{
	const char *user = row_text(row, shown_column(row->layout, IS_STACK | IS_USER_STACK));
	const char *rest = row_text(row, shown_column(row->layout, IS_STACK));
	struct row_stack stack = { .kernel_frames = count_frames(rest) };

	/* A command that does not count them has only the kernel's frames in that column. */
	if (row_has_named(row, "kernel_frames") &&
	    row_number_of(row, "kernel_frames") < stack.kernel_frames)
		stack.kernel_frames = row_number_of(row, "kernel_frames");
	if (count_frames(user) && count_frames(rest))
		stack.frames = xasprintf("%s;%s", user, rest);
	else if (count_frames(user) || count_frames(rest))
		stack.frames = xstrdup(count_frames(user) ? user : rest);
	return stack;
}
