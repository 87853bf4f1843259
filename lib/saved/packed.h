/*
 * Buckets are most of a report, and jansson would allocate four values for each. So before it sees
 * the text, each array of them that is spelled as rztool spells it becomes one short string.
 */
#pragma once

#include <jansson.h>

#include "report/hist.h"

/* Returns a copy, and its size. Whatever it does not understand stays, for jansson to judge. */
char *buckets_pack(const char *text, size_t *size);

/* Adds the buckets of such a string. False if it is none. */
bool buckets_unpack(const char *packed, struct hist *hist);

/* Turns them back into arrays, in a value that is passed on without being understood. */
void buckets_restore(json_t *value);
