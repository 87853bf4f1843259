/* From the facts of a record to the kind of wait and its reason. */
#pragma once

#include "cmd/waits/wait.h"

/* Fills in all but the texts, the id and the group. */
struct wait classify(const struct record_parts *record, enum stack_clue clue);
