#include "symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

/* Or its header declares basename(), and disagrees with the C library's. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "base/memory.h"

/* Only these, because the dots in Go's and Java's names belong to them. */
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

char *demangle(const char *symbol)
{
	char *name = xstrdup(symbol);

	if (*name)
		cut_suffix(name);

	/* Rust first: its older names are valid C++ ones too. */
	char *readable = rust_demangle(name, DMGL_NO_OPTS);

	if (!readable)
		readable = cplus_demangle_v3(name, DMGL_NO_OPTS);
	if (readable) {
		free(name);
		name = readable;
	}
	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	return name;
}
