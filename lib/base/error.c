#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

int fail(struct error *error, enum status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->status = status;
	error->remedy[0] = '\0';
	return -1;
}

int error_advise(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->remedy, sizeof(error->remedy), format, arguments);
	va_end(arguments);
	return -1;
}

int error_prefix(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *prefix = xvasprintf(format, arguments);
	va_end(arguments);

	char *whole = xasprintf("%s: %s", prefix, error->message);

	snprintf(error->message, sizeof(error->message), "%s", whole);
	free(whole);
	free(prefix);
	return -1;
}

static void print_line(const char *lead, const char *line)
{
	char *clean = text_clean(line);

	fprintf(stderr, "%s%s\n", lead, clean);
	free(clean);
}

int error_print(const struct error *error)
{
	print_line("rztool: ", error->message);
	if (error->remedy[0])
		print_line("        ", error->remedy);
	return (int)error->status;
}
