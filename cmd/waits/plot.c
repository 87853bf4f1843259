/* The graph of who waits for whom. A wait has one main cause, so it is a tree for each root. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "html/svg.h"
#include "cmd/waits/views.h"

#define MOST_CHAINS 40
#define PITCH 46.0
#define INDENT 32.0
#define MARGIN 4.0
#define BOX_HEIGHT 38.0
#define BOX_WIDTH 540.0
#define LONGEST_BAR 90.0
#define LONGEST_LABEL 78

struct step {
	char *process;
	char *doing;
	uint64_t ns;
	VECTOR(struct step *) waiters;
};

struct canvas {
	FILE *out;
	size_t steps;
	uint64_t most_ns;
	double y;
};

/* Takes the two texts. */
static struct step *step_under(struct canvas *canvas, struct step *cause, char *process,
			       char *doing)
{
	for (size_t i = 0; i < cause->waiters.count; i++) {
		struct step *step = cause->waiters.items[i];

		if (strcmp(step->process, process) == 0 && strcmp(step->doing, doing) == 0) {
			free(process);
			free(doing);
			return step;
		}
	}

	struct step *step = xcalloc(1, sizeof(*step));

	*step = (struct step){ .process = process, .doing = doing };
	VECTOR_ADD(cause->waiters, step);
	canvas->steps++;
	return step;
}

static char *words_for_hop(const struct row *hop)
{
	char *wait = words_for_wait(hop), *words = xasprintf("waited %s", wait);

	free(wait);
	return words;
}

static char *words_for_root(const struct row *chain, const struct row *root)
{
	char *activity = words_for_activity(root);
	char *words = xasprintf("%s%s", activity,
				row_number_of(chain, "deadlock") ? ", in a deadlock" : "");

	free(activity);
	return words;
}

/* A wait's own chain has all its time. Any other has only the part that its victim shared. */
static void weigh(struct canvas *canvas, struct step *step, uint64_t ns, bool is_own_chain)
{
	if (is_own_chain || !step->ns)
		step->ns = ns;
	if (ns > canvas->most_ns)
		canvas->most_ns = ns;
}

static void add_chain(struct canvas *canvas, struct step *roots, const struct row *chain)
{
	const struct row *root = chain_item(chain, "root", 0);
	size_t hops = 0;

	if (!root)
		return;
	while (chain_item(chain, "hops", hops))
		hops++;
	hops -= hops && chain_ends_in_wait(chain);

	struct step *step =
		step_under(canvas, roots, words_for_process(root), words_for_root(chain, root));

	weigh(canvas, step, row_number_of(root, "spent_ns"), !hops);
	while (hops--) {
		const struct row *hop = chain_item(chain, "hops", hops);

		step = step_under(canvas, step, words_for_process(hop), words_for_hop(hop));
		weigh(canvas, step, row_number_of(hop, "blocked_ns"), !hops);
	}
}

/* From the left edge of a waiter's box to the bottom of its cause's. */
static void draw_arrow(FILE *out, double x, double y, double cause_y)
{
	double stem = x - INDENT / 2, tip = cause_y + BOX_HEIGHT;

	svg_line(out, "tick", x, y + BOX_HEIGHT / 2, stem, y + BOX_HEIGHT / 2);
	svg_line(out, "tick", stem, y + BOX_HEIGHT / 2, stem, tip);
	svg_line(out, "tick", stem - 4, tip + 8, stem, tip);
	svg_line(out, "tick", stem + 4, tip + 8, stem, tip);
}

static void draw_step(const struct canvas *canvas, const struct step *step, double x, bool is_root)
{
	double y = canvas->y, share = (double)step->ns / (double)(canvas->most_ns + 1);
	double bar_x = x + BOX_WIDTH - 8 - LONGEST_BAR;
	char *doing = text_shorten(step->doing, LONGEST_LABEL);

	svg_box(canvas->out, "measured", (struct box){ x, y, BOX_WIDTH, BOX_HEIGHT }, "%s %s",
		step->process, step->doing);
	svg_box(canvas->out, is_root ? "c3" : "c0", (struct box){ x, y, 4, BOX_HEIGHT }, "%s",
		is_root ? "A root" : "A waiter");
	svg_box(canvas->out, is_root ? "c3" : "c0",
		(struct box){ bar_x, y + 7, 1 + share * LONGEST_BAR, 9 }, "%s",
		show_ns(step->ns).text);
	svg_label(canvas->out, bar_x - 6, y + 16, "end", show_ns(step->ns).text);
	fputs("<g font-weight=\"600\">", canvas->out);
	svg_label(canvas->out, x + 12, y + 16, "start", step->process);
	fputs("</g>", canvas->out);
	svg_label(canvas->out, x + 12, y + 31, "start", doing);
	free(doing);
}

/* It frees them too. NOLINTNEXTLINE(misc-no-recursion): a chain has only a few hops. */
static void draw_waiters(struct canvas *canvas, struct step *cause, int depth)
{
	double cause_y = canvas->y - PITCH, x = MARGIN + INDENT * depth;

	for (size_t i = 0; i < cause->waiters.count; i++) {
		struct step *step = cause->waiters.items[i];

		if (depth)
			draw_arrow(canvas->out, x, canvas->y, cause_y);
		draw_step(canvas, step, x, !depth);
		canvas->y += PITCH;
		draw_waiters(canvas, step, depth + 1);
		free(step->process);
		free(step->doing);
		free(step);
	}
	free(cause->waiters.items);
}

void waits_plot(FILE *out, const struct report *report)
{
	struct chain_list chains = chains_of(report, false);
	struct canvas canvas = { .out = out, .y = MARGIN };
	struct step roots = { 0 };

	for (size_t i = 0; i < chains.count && i < MOST_CHAINS; i++)
		add_chain(&canvas, &roots, chains.items[i]);
	if (canvas.steps) {
		svg_begin(
			out,
			"Who waits for whom\nEach tree has its root at the top, and an arrow leads "
			"from a waiter to what it waited for. Idle waits are left out.",
			MARGIN + PITCH * (double)canvas.steps);
		draw_waiters(&canvas, &roots, 0);
		svg_end(out);
	}
	if (chains.count > MOST_CHAINS)
		html_element(out, "p class=\"aside\"", "The graph has the first %d of %zu chains.",
			     MOST_CHAINS, chains.count);
	free(chains.items);
}
