/* Standard error during a run. If it stalls, the run goes on and its messages wait in memory. */
#pragma once

#include "system/signals.h"

/* Replaces `stderr`. Where the report goes to the same reader, that reader is waited for. */
void messages_open(struct signals *signals, bool report_is_on_stdout);

/* Writes the text only if that can begin at once, and never waits. Returns whether it did. */
bool messages_offer(const char *text);

/* Writes what is left, as far as it is taken in time, and puts the real `stderr` back. */
void messages_close(void);

/* After fork(): only puts it back. */
void messages_restore_in_child(void);
