/* From what the hooks counted to the rows and events of a report. */
#pragma once

#include "cmd/tcpretrans/columns.h"
#include "loader/loader.h"

/* These three are the callbacks of a loader_plan. */
void retransmit_fill_key(struct probe *probe, struct row *row, const void *from);
void retransmit_fill_row(struct probe *probe, struct row *row, const struct raw_row *from);
void retransmit_fill_event(struct probe *probe, struct row *row, const struct event_head *from);

void retransmit_add_kind(struct table *kinds, enum kind kind, uint64_t count);

/* Sets the count both in `kinds` and in the kind's own column of text. */
void retransmit_set_kind(struct row *row, enum kind kind, uint64_t count);
