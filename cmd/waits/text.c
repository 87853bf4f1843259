/* The text of a report: the chains in words, and then the rows. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "cmd/waits/views.h"

#define MOST_CHAINS 5
#define MOST_IDLE_CHAINS 2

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

/* Each worker may have a futex of its own. */
static bool is_same_wait(const struct row *one, const struct row *other)
{
	const char *kind = one ? row_text_of(one, "wait") : NULL;

	return one && other && same_text(one, other, "comm") && same_text(one, other, "wait") &&
	       same_text(one, other, "reason") &&
	       ((kind && strcmp(kind, "futex") == 0) || same_text(one, other, "object"));
}

static bool passes_through(const struct row *chain, const struct row *tail)
{
	const struct row *hop;

	for (size_t i = 1; (hop = chain_item(chain, "hops", i)); i++)
		if (row_number_of(hop, "pid") == row_number_of(tail, "pid") &&
		    is_same_wait(hop, chain_item(tail, "hops", 0)))
			return true;
	return false;
}

static bool is_alike(const struct row *one, const struct row *other)
{
	const struct row *a = chain_item(one, "root", 0), *b = chain_item(other, "root", 0);

	return a && b && chain_item(one, "hops", 0) &&
	       is_same_wait(chain_item(one, "hops", 0), chain_item(other, "hops", 0)) &&
	       same_text(a, b, "comm") && same_text(a, b, "activity");
}

/* A story is told from its first victim, unless that one lost only a little. */
static const struct row *first_victim(const struct chain_list *untold, const struct row *chain)
{
	const struct row *first = chain;

	for (size_t i = 0; i < untold->count && !row_number_of(chain, "deadlock"); i++)
		if (passes_through(untold->items[i], first) &&
		    row_number_of(untold->items[i], "lost_ns") >=
			    row_number_of(chain, "lost_ns") / 4)
			first = untold->items[i];
	return first;
}

/* Prints the chain, and takes it off the list with all that it also tells. */
static void tell(FILE *out, struct chain_list *untold, const struct row *chain)
{
	size_t kept = 0, alike = 0;
	uint64_t alike_ns = 0;

	for (size_t i = 0; i < untold->count; i++) {
		const struct row *other = untold->items[i];

		if (other == chain || passes_through(chain, other))
			continue;
		if (is_alike(chain, other)) {
			alike++;
			alike_ns += row_number_of(other, "lost_ns");
		} else {
			untold->items[kept++] = other;
		}
	}
	untold->count = kept;
	print_chain(out, chain);
	if (alike)
		print_line(out, false,
			   xasprintf("(%s has %zu more like it, with %s in all.)",
				     row_text_of(chain, "comm"), alike, show_ns(alike_ns).text));
}

static void tell_first(FILE *out, struct chain_list *untold, int most)
{
	for (int told = 0; untold->count && told < most; told++)
		tell(out, untold, first_victim(untold, untold->items[0]));
}

/* Where some waits hold up work, the only idle ones shown are requests without an answer. */
static void keep_requests(struct chain_list *chains)
{
	size_t kept = 0;

	for (size_t i = 0; i < chains->count; i++) {
		const struct row *hop = chain_item(chains->items[i], "hops", 0);
		const char *reason = hop ? row_text_of(hop, "reason") : NULL;

		if (reason && strcmp(reason, "reply") == 0)
			chains->items[kept++] = chains->items[i];
	}
	chains->count = kept;
}

void waits_print(const struct printer *printer, const struct report *report)
{
	struct chain_list busy = chains_of(report, false), idle = chains_of(report, true);
	FILE *out = printer->out;

	if (busy.count)
		keep_requests(&idle);
	else
		fprintf(out, "\n%s\n", report->style.nothing);
	tell_first(out, &busy, MOST_CHAINS);
	if (busy.count)
		fprintf(out, "\n(%zu more chains; --json lists them.)\n", busy.count);
	if (idle.count) {
		fputc('\n', out);
		print_heading(printer, "These may only be waits for work, such as long polls");
	}
	tell_first(out, &idle, MOST_IDLE_CHAINS);
	free(busy.items);
	free(idle.items);
	text_table(printer, report->rows, NULL);
}
