/* The text of `sockets`, below the title: problems, servers, clients and dropped packets. */
#pragma once

#include "format/format.h"
#include "probe/settings.h"

void sockets_print(const struct printer *printer, const struct report *report);

/* Text must see all rows to find the problems, so it does its own cutting. */
void sockets_set_style(struct text_style *style, const struct settings *settings);
