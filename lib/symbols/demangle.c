#include "symbols/demangle.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* Keeps out libiberty's main header, which has its own basename(), xstrdup() and more. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "base/memory.h"

#define LONGEST_READABLE 8192

struct readable {
	char text[LONGEST_READABLE];
	size_t length;
	jmp_buf too_long;
};

/* These are the suffixes that linkers and compilers of C add. */
static void cut_suffix(char *name)
{
	static const char *const suffixes[] = {
		"@GLIBC", "@@", ".isra.", ".constprop.", ".part.", ".lto_priv.", ".llvm.", ".cold",
	};

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		char *at = strstr(name + 1, suffixes[i]);
		size_t length = strlen(suffixes[i]);

		if (at && (suffixes[i][0] == '@' || strchr(".0123456789", at[length])))
			*at = '\0';
	}
}

/* A name can refer to its own parts, and so double with every few letters. */
static void append(const char *part, size_t length, void *context)
{
	struct readable *readable = context;

	if (length >= sizeof(readable->text) - readable->length)
		longjmp(readable->too_long, 1);
	memcpy(readable->text + readable->length, part, length);
	readable->length += length;
}

static bool make_readable(struct readable *readable, const char *name)
{
	if (setjmp(readable->too_long))
		return false;
	/* Rust first: its older names are valid C++ ones too. */
	readable->length = 0;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, readable))
		return true;
	readable->length = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, readable);
}

char *replace_separators(char *name)
{
	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	return name;
}

char *demangle(const char *symbol, bool keeps_suffix)
{
	char *name = xstrdup(symbol);
	struct readable readable;

	if (*name && !keeps_suffix)
		cut_suffix(name);
	if (make_readable(&readable, name) && readable.length) {
		free(name);
		name = xstrndup(readable.text, readable.length);
	}
	return replace_separators(name);
}
