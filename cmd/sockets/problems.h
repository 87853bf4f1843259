/* What is wrong with a service, in sentences, for the head of the text. */
#pragma once

#include "format/format.h"

void problems_print(const struct printer *printer, const struct report *report);

/* Such as "127.0.0.1:80", "udp [::1]:53" or a path; NULL without one. The caller frees it. */
char *endpoint_words(const struct row *row);

bool row_is_server(const struct row *row);
