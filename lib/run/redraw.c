/*
 * A frame leaves no mode set and uses no second screen. So the last one stays to be read, and even
 * SIGKILL leaves a terminal that works.
 */
#include "run/redraw.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define HOME "\033[H"
#define ERASE_SCREEN "\033[2J"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

bool redraw_is_possible(const struct output *output)
{
	const char *terminal = getenv("TERM");

	return output->is_terminal && terminal && *terminal && strcmp(terminal, "dumb") != 0;
}

/* Notes and warnings follow on standard error, and the cursor needs a line too. */
static size_t lines_below(const struct report *report)
{
	const size_t note_width = TEXT_COLUMNS - 20;
	size_t lines = 1;

	for (size_t i = 0; i < report->notes.count; i++)
		lines += 1 + text_width(report->notes.items[i]) / note_width;
	for (int i = 0; i < LOSS_REASONS; i++)
		lines += report->lost[i] ? 2 : 0;
	return lines;
}

static size_t lines_that_fit(const struct output *output, const struct report *report)
{
	struct winsize window = { 0 };
	size_t below = lines_below(report);

	ioctl(output->fd, TIOCGWINSZ, &window);
	/* Nothing is drawn over the last frame, so it may scroll. */
	if (!window.ws_row || report->ended != ENDED_INTERVAL)
		return SIZE_MAX;
	return window.ws_row > below ? window.ws_row - below : 1;
}

void redraw_frame(const struct output *output, const struct report *report, bool is_first,
		  char **bytes, size_t *size)
{
	char *text = *bytes;
	const char *line = text + strspn(text, "\n");
	FILE *out = memory_stream(bytes, size);

	fputs(is_first ? HOME ERASE_SCREEN WRAP_OFF : HOME WRAP_OFF, out);
	for (size_t room = lines_that_fit(output, report); *line && room; room--) {
		int length = (int)strcspn(line, "\n");

		/* Erasing after a full line would take its last letter. */
		fprintf(out, ERASE_LINE "%.*s\n", length, line);
		line += length + (line[length] == '\n');
	}
	fputs(ERASE_BELOW WRAP_ON, out);
	memory_stream_close(out);
	free(text);
}
