/* The columns of `profile`. */
#pragma once

#include "report/report.h"

enum {
	COL_FUNCTION = COL_OWN,
	COL_MODULE,
	COL_STACK,
	COL_KERNEL_FRAMES,
	COL_SAMPLES,
	COL_SAMPLES_INCLUSIVE,
	COL_CPU_TIME,
	COL_BLOCKED,
	COL_BLOCKED_INCLUSIVE,
	COL_WAITS,
	COL_CPU_INCLUSIVE,
	COL_SELF_SHARE,
	COL_INCLUSIVE_SHARE,
	COL_STACK_MODULES,
	COL_WHOLE_SAMPLES,
	COL_WHOLE_BLOCKED,
	COL_WHOLE_SHARE,
	COL_END,
};

extern const struct column profile_columns[COL_END + 1];

/* Fills in the percentages that text shows, once the rows and the total are complete. */
void profile_set_shares(const struct report *report);
void profile_set_whole_share(struct row *total);
void profile_set_style(struct text_style *style, bool is_off_cpu);
