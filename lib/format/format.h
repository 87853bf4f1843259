/* Turning a report into bytes. */
#pragma once

#include <stdio.h>

#include "report/report.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_PROM,
	FORMAT_HTML, /* one page for the whole run; see saved/page.h */
	FORMAT_FOLDED,
	FORMAT_SVG,
	FORMAT_PPROF,
	FORMAT_WAYBAR,
};

extern const char *const format_names[];              /* ends with NULL */
extern const char *const loss_meanings[LOSS_REASONS]; /* to follow a count */

/* One stream of reports. */
struct printer {
	FILE *out;
	size_t reports; /* written so far */
	size_t width;   /* of text; SIZE_MAX never cuts a name */
	bool colour;
	bool unicode;
	const char *table; /* the one that CSV carries */
	size_t top; /* Prometheus keeps every row from report to report, and writes this many */
};

void format_text(struct printer *printer, const struct report *report);
void format_json(struct printer *printer, const struct report *report);
void format_csv(struct printer *printer, const struct report *report);
void format_waybar(struct printer *printer, const struct report *report);

/* Fails if the format is one for a status bar, and the command has no summary. */
int format_check_command(enum format format, const char *command, const struct text_style *style,
			 struct error *error);

/* One cell, of clean text. */
void csv_write_text(FILE *out, const char *text);

/* These three need rows with stacks. */
void format_folded(struct printer *printer, const struct report *report);
void format_svg(struct printer *printer, const struct report *report);
void format_pprof(struct printer *printer, const struct report *report);

static inline bool format_is_of_stacks(enum format format)
{
	return format == FORMAT_FOLDED || format == FORMAT_SVG || format == FORMAT_PPROF;
}

/* `sum` covers the whole run; what is in flight comes from the latest report. */
void format_prom(struct printer *printer, const struct report *sum, const struct report *latest);

/* One of the above, with notes on what it leaves out. Only Prometheus needs `sum`. */
void format_report(struct printer *printer, enum format format, const struct report *sum,
		   struct report *report);

/* Writes the losses to standard error, and the notes that are not yet among those shown. */
void print_warnings(struct strings *notes_shown, const struct report *report);
