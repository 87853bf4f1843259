/* The values that options take. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"

enum bare_number {
	BARE_IS_SECONDS,
	BARE_IS_REFUSED, /* but for 0: a guess at the unit of a threshold would be silently wrong */
};

int parse_time(const char *text, enum bare_number bare, uint64_t *ns, struct error *error);
int parse_size(const char *text, uint64_t *bytes, struct error *error);
int parse_integer(const char *text, uint64_t least, uint64_t most, uint64_t *value,
		  struct error *error);
int parse_real(const char *text, double *value, struct error *error);

/* Adds the words between commas and white space. An empty list is an error. */
int parse_list(const char *text, struct strings *words, struct error *error);
