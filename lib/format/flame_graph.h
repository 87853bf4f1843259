/* Drawing a flame graph, as a file of its own or within a page. */
#pragma once

#include "format/flame_layout.h"

extern const char flame_style[];
extern const char flame_script[]; /* brings each <svg class="flames"> before it to life */

const char *flames_legend(const struct flames *flames);

/* An <svg class="flames">, with these further attributes. */
void flames_write(FILE *out, const struct flames *flames, const char *attributes);

/* `change` has the title and the notes. */
void format_svg_of_change(struct printer *printer, const struct report *before,
			  const struct report *after, const struct report *change);
