#include "format/text_stacks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static int stack_column(const struct layout *layout)
{
	for (int i = 0; i < layout->shown_count; i++)
		if (layout->columns[layout->shown[i]].flags & IS_STACK)
			return layout->shown[i];
	return -1;
}

static void print_stack(const struct page *page, size_t number, const char *stack)
{
	char lead[32], *words;
	size_t size;
	FILE *out = memory_stream(&words, &size);

	for (size_t end = strlen(stack); end;) {
		const char *mark = memrchr(stack, ';', end), *frame = mark ? mark + 1 : stack;

		fprintf(out, "%.*s%s", (int)(stack + end - frame), frame, mark ? " < " : "");
		end = mark ? (size_t)(mark - stack) : 0;
	}
	memory_stream_close(out);
	snprintf(lead, sizeof(lead), "%3zu. ", number);
	text_wrap(page->out, lead, "     ", words);
	free(words);
}

void text_stacks(const struct page *page, const struct table *table)
{
	int column = stack_column(table->layout);
	bool announced = false;

	for (size_t i = 0; column >= 0 && i < table->rows.count; i++) {
		const char *stack = row_text(table->rows.items[i], column);

		if (!stack)
			continue;
		if (!announced) {
			fputc('\n', page->out);
			page_heading(page, "Stacks of the lines above, innermost first");
		}
		announced = true;
		print_stack(page, i + 1, stack);
	}
}
