/* How a report of waits is shown. These need only the report, which may be a saved one. */
#pragma once

#include "format/format.h"
#include "report/wait_chain.h"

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

/* "nginx (812)", for a chain, a hop or a root. */
char *words_for_process(const struct row *step);

/* "on the lock on /run/app.lock", to follow "waiting", for a hop. */
char *words_for_wait(const struct row *hop);

/* "was busy on a CPU", for a root, or for a hop at which a chain ends. */
char *words_for_activity(const struct row *root);
