/* Errors for a mistyped name, with the nearest right one. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* The known name nearest to `typed`, or NULL if none is near. */
const char *suggest(const char *typed, const struct strings *known);

/* "unknown WHAT 'TYPED'", with a suggestion and the choices. Frees `known`, and returns -1. */
int fail_unknown(struct error *error, const char *what, const char *typed, struct strings *known);

/* The position of `typed` in a list that ends with NULL, or fail_unknown(). */
int parse_choice(const char *what, const char *typed, const char *const *choices,
		 struct error *error);
