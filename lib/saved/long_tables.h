/*
 * jansson's tree takes ten times the size of its text. So in a large report the entries of the long
 * tables stay text, each a JSON string, until their turn comes.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* As decode_json(), for a whole report. */
json_t *long_tables_parse(const char *text, size_t size, uint64_t *lines, struct error *error);

/* An entry of any table, parsed. The caller releases it. */
json_t *long_tables_entry(const json_t *table, size_t position);
