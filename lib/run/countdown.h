/* The line on a terminal that says how long is left. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct countdown {
	uint64_t start;
	uint64_t end;
	uint64_t next;
	bool visible;
};

void countdown_start(struct countdown *countdown, uint64_t now, uint64_t end, bool wanted);

/* Redraws it if that is due, and returns when it will be next. */
uint64_t countdown_show(struct countdown *countdown, uint64_t now);
void countdown_clear(struct countdown *countdown);
