#include "html/flames.h"

#include "format/flame_graph.h"
#include "html/plot.h"

static void plot(FILE *out, const struct report *before, const struct report *after)
{
	struct flames flames;

	flames_lay_out(&flames, before, after);
	if (flames.boxes.count) {
		fprintf(out, "<figure><figcaption>Flame graph</figcaption><style>\n%s</style>",
			flame_style);
		html_element(out, "p class=\"aside\"", "%s", flames_legend(&flames));
		flames_write(out, &flames, "width=\"100%\"");
		fputs("</figure>\n", out);
		html_script(out, flame_script);
	}
	flames_free(&flames);
}

void plot_flames(FILE *out, const struct report *report)
{
	plot(out, NULL, report);
}

void plot_flames_of_change(FILE *out, const struct report *before, const struct report *after)
{
	plot(out, before, after);
}
