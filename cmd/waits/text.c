/* The text of a report: the chains in words, and then the rows. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "cmd/waits/views.h"

#define MOST_CHAINS 8
/* With nothing held up, what the threads wait for is the answer. */
#define MOST_IDLE_CHAINS 3

static void print_line(FILE *out, bool is_first, char *words)
{
	text_wrap(out, is_first ? "" : "  ", "    ", words);
	free(words);
}

/* The hop or root that the hop at this position waited for, or NULL. */
static const struct row *step_after(const struct row *chain, size_t position)
{
	const struct row *hop = chain_item(chain, "hops", position + 1);

	return hop || chain_ends_in_wait(chain) ? hop : chain_item(chain, "root", 0);
}

/* " for api (907)," or the end of the sentence. */
static char *words_for_next(const struct row *chain, size_t position)
{
	const struct row *hop = chain_item(chain, "hops", position),
			 *next = step_after(chain, position);

	if (!next)
		return xstrdup(row_number_of(chain, "deadlock") ? ". This is a deadlock." : ".");
	if (row_has_named(next, "tid") && row_number_of(next, "pid") == row_number_of(hop, "pid"))
		return xasprintf(" for its thread %" PRIu64 ",", row_number_of(next, "tid"));

	char *name = words_for_process(next), *words = xasprintf(" for %s,", name);

	free(name);
	return words;
}

static char *words_for_loss(const struct row *chain)
{
	uint64_t threads = row_number_of(chain, "threads");
	char *name = words_for_process(chain);
	char among[40] = "";

	if (threads > 1)
		snprintf(among, sizeof(among), " in %" PRIu64 " threads", threads);

	char *words = xasprintf("%s %s %s%s waiting", name,
				row_number_of(chain, "idle") ? "spent" : "lost",
				show_ns(row_number_of(chain, "lost_ns")).text, among);

	free(name);
	return words;
}

static void print_hop(FILE *out, const struct row *chain, size_t position)
{
	char *start = position ? xstrdup("which waited") : words_for_loss(chain);
	char *wait = words_for_wait(chain_item(chain, "hops", position));
	char *next = words_for_next(chain, position);

	print_line(out, !position, xasprintf("%s %s%s", start, wait, next));
	free(start);
	free(wait);
	free(next);
}

static void print_root(FILE *out, const struct row *chain)
{
	const struct row *root = chain_item(chain, "root", 0);
	uint64_t lost = row_number_of(chain, "lost_ns"), spent = row_number_of(root, "spent_ns");
	char *activity = words_for_activity(root);
	char share[48] = "";

	if (spent < lost - lost / 10)
		snprintf(share, sizeof(share), " (%.0f%% of that time)",
			 100 * (double)spent / (double)lost);
	print_line(out, false,
		   xasprintf("which %s%s.%s", activity, share,
			     row_number_of(chain, "deadlock") ? " This is a deadlock." : ""));
	free(activity);
}

static void print_chain(FILE *out, const struct row *chain)
{
	size_t hops = 0;

	fputc('\n', out);
	for (; chain_item(chain, "hops", hops) && (!hops || step_after(chain, hops)); hops++)
		print_hop(out, chain, hops);
	if (hops && step_after(chain, hops - 1) && chain_item(chain, "root", 0))
		print_root(out, chain);
}

/* Returns how many there are. */
static size_t print_chains(FILE *out, const struct table *chains, bool idle, size_t most)
{
	size_t count = 0;

	for (size_t i = 0; chains && i < chains->rows.count; i++)
		if (row_number_of(chains->rows.items[i], "idle") == idle && count++ < most)
			print_chain(out, chains->rows.items[i]);
	return count;
}

void waits_print(const struct printer *printer, const struct report *report)
{
	const struct table *chains = report_table(report, "chains");
	size_t count = print_chains(printer->out, chains, false, MOST_CHAINS);

	if (count > MOST_CHAINS)
		fprintf(printer->out, "\n(%zu more chains; --json lists them.)\n",
			count - MOST_CHAINS);
	if (!count) {
		fprintf(printer->out, "\n%s\n", report->style.nothing);
		print_chains(printer->out, chains, true, MOST_IDLE_CHAINS);
	}
	text_table(printer, report->rows, NULL);
}
