#include "base/suggest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define LONGEST 48
#define MOST_LISTED 32

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Edits between two words, where swapping neighbours is one. */
static size_t distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
	size_t cost[LONGEST + 1][LONGEST + 1] = { { 0 } };

	for (size_t i = 0; i <= rows; i++)
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}

			bool differ = tolower((unsigned char)a[i - 1]) !=
				      tolower((unsigned char)b[j - 1]);

			cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
					   cost[i - 1][j - 1] + differ);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	return cost[rows][columns];
}

const char *suggest(const char *typed, const struct strings *known)
{
	size_t length = strlen(typed);
	size_t best_cost = least(1 + length / 4, 3) + 1;
	const char *best = NULL;

	for (size_t i = 0; i < known->count; i++) {
		const char *name = known->items[i];
		size_t cost = distance(typed, name);

		if (length >= 3 && strlen(name) >= 3 &&
		    (text_starts_with(name, typed) || text_starts_with(typed, name)))
			cost = least(cost, length < 4 ? 1 : 2);
		if (cost < best_cost) {
			best_cost = cost;
			best = name;
		}
	}
	return best;
}

int fail_unknown(struct error *error, const char *what, const char *typed, struct strings *known)
{
	const char *nearest = suggest(typed, known);
	char *remedy;
	size_t size;
	FILE *out = memory_stream(&remedy, &size);

	if (nearest)
		fprintf(out, "Did you mean '%s'?", nearest);
	if (known->count && known->count <= MOST_LISTED) {
		fprintf(out, "%sChoose from:", nearest ? " " : "");
		for (size_t i = 0; i < known->count; i++)
			fprintf(out, " %s%c", known->items[i], i + 1 < known->count ? ',' : '.');
	}
	memory_stream_close(out);
	fail(error, STATUS_USAGE, "unknown %s '%s'", what, typed);
	error_advise(error, "%s", remedy);
	free(remedy);
	strings_free(known);
	return -1;
}

int parse_choice(const char *what, const char *typed, const char *const *choices,
		 struct error *error)
{
	struct strings known = { 0 };

	for (int i = 0; choices[i]; i++)
		if (strcmp(typed, choices[i]) == 0)
			return i;
	for (int i = 0; choices[i]; i++)
		strings_add(&known, choices[i]);
	return fail_unknown(error, what, typed, &known);
}
