#pragma once

#include "format/format.h"

#define DEFAULT_LEADERS 5

/* A status bar has the text as its tooltip. */
static inline bool format_has_leaders(enum format format)
{
	return format == FORMAT_TEXT || format == FORMAT_WAYBAR;
}

/* top's text, below the title: the machine, and then the leaders or all rows. */
void top_print(const struct printer *printer, const struct report *report);
