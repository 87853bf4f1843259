/* How a report of waits is shown. These need only the report, which may be a saved one. */
#pragma once

#include "format/format.h"

/* The chains in words, and then the rows. */
void waits_print(const struct printer *printer, const struct report *report);

/* The graph of the chains, for the HTML page. */
void waits_plot(FILE *out, const struct report *report);

/* What words.c offers to both. The lists and texts are the caller's to free. */

struct chain_list {
	const struct row **items;
	size_t count;
	size_t capacity;
};

/* The chains that are idle, or those that are not, the most telling first. */
struct chain_list chains_of(const struct report *report, bool idle);

/* The item of a chain's `hops` or `root` at that position, or NULL. */
const struct row *chain_item(const struct row *chain, const char *list, size_t position);

/* Whether the root is only the last hop again, as it is when the chain ends in a wait. */
bool chain_ends_in_wait(const struct row *chain);

/* "nginx (812)", for a chain, a hop or a root. */
char *words_for_process(const struct row *step);

/* "on the lock on /run/app.lock", to follow "waiting", for a hop. */
char *words_for_wait(const struct row *hop);

/* "was busy on a CPU", for a root, or for a hop at which a chain ends. */
char *words_for_activity(const struct row *root);
