/* JSON for single values, which CSV and doctor need too. */
#pragma once

#include <jansson.h>

#include "report/table.h"

json_t *json_of_value(const struct row *row, int number);
json_t *json_of_buckets(const struct hist *hist);

/* Any text, cleaned; null for NULL. */
json_t *json_of_text(const char *text);

/* Both take the value. */
void json_write(FILE *out, json_t *value);
char *json_to_text(json_t *value);

/* A total is written without its keys and labels. */
json_t *json_of_row(const struct row *row, bool with_names);

#define COMM_KEY_MEMBER "comm_is_key"
#define PARTS_MEMBER "reports"
