/* The names that a just-in-time compiler gives its code, in /tmp/perf-PID.map. */
#pragma once

#include "symbols/symbol_table.h"

/* Replaces the table with the file's "START SIZE NAME" lines. It passes over any other. */
void perf_map_read(struct symbol_table *table, int fd);
