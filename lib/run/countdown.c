#include "run/countdown.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "run/messages.h"
#include "system/file.h"

#define LINE_WIDTH 60
/* Spaces rather than an escape, so that it works on any terminal. */
#define REDRAWN "\r%-*s\r"

void countdown_start(struct countdown *countdown, uint64_t now, uint64_t end, bool wanted)
{
	*countdown = (struct countdown){
		.start = now,
		.end = end,
		.next = wanted && file_is_terminal(STDERR_FILENO) ? now : FOREVER,
	};
}

uint64_t countdown_show(struct countdown *countdown, uint64_t now)
{
	char line[2 * LINE_WIDTH], drawn[3 * LINE_WIDTH];

	if (now < countdown->next)
		return countdown->next;

	uint64_t passed = (now - countdown->start) / NS_PER_S;

	countdown->next = countdown->start + (passed + 1) * NS_PER_S;
	/* In the background it would write over the prompt. */
	if (now >= countdown->end || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return countdown->next;
	if (countdown->end == FOREVER)
		snprintf(line, sizeof(line), "Measuring, %" PRIu64 "s so far; Ctrl-C reports now.",
			 passed);
	else
		snprintf(line, sizeof(line), "Measuring, %" PRIu64 "s left; Ctrl-C reports now.",
			 (countdown->end - now + NS_PER_S - 1) / NS_PER_S);
	snprintf(drawn, sizeof(drawn), REDRAWN, LINE_WIDTH, line);
	countdown->visible |= messages_offer(drawn);
	return countdown->next;
}

void countdown_clear(struct countdown *countdown)
{
	if (countdown->visible) {
		fprintf(stderr, REDRAWN, LINE_WIDTH, "");
		fflush(stderr);
	}
	countdown->visible = false;
}
