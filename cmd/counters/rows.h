/* The tables of a report of counters. */
#pragma once

#include "cmd/counters/sampler.h"
#include "probe/probe.h"

#define BY_NAME BY_OWN
#define BY_DEVICE (BY_OWN << 1)

extern const struct column counter_columns[];
extern const struct shape burst_shape;
extern const struct shape counter_list_shape;

/* Of a counter's total, or of its other figures. */
enum unit unit_of_kind(enum counter_kind kind, bool of_total);

/* Gives text a sparkline in the room that the terminal has. Returns its width, or 0. */
size_t rows_fit_sparkline(struct probe *probe, const struct sampler *sampler);

/* Ends the report of each series, and fills in `rows` and `bursts`. */
void rows_add(const struct probe *probe, const struct sampler *sampler, size_t sparkline_width,
	      struct report *report);

/* Fills a table of counter_list_shape. */
void rows_list(const struct sampler *sampler, struct table *table);
