/*
 * What a merged report carries beside its figures, so that merging it again gives the same as one
 * merge of all: when each host was measured, its total, and who made each note.
 */
#pragma once

#include "saved/merge.h"

/* Of a finished merge, whose rows have been marked. */
json_t *state_of(const struct merge *merge);

/* Sets the envelope's end. The functions below take only an envelope that has passed. */
int state_check(struct envelope *envelope, struct error *error);

/* Takes over all but the hosts, which must have been added. */
void state_resume(struct merge *merge, const struct envelope *envelope);

/* NULL without a state. */
json_t *state_host(const struct envelope *envelope, size_t position);
const char *state_host_name(const struct envelope *envelope, size_t position);

uint64_t state_measured_ns(const json_t *host);

/* NULL unless the report is of several hosts, and its rows tell them apart. */
json_t *state_total(const json_t *host);

/* False past the last. */
bool state_window(const struct envelope *envelope, const json_t *host, size_t position,
		  struct period *window);
