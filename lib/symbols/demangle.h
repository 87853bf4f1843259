#pragma once

#include <stdbool.h>

/* Changes the semicolons in a name to colons, because they separate frames. Returns the name. */
char *replace_separators(char *name);

/*
 * A symbol as its source spells it: C++ without parameters, Rust without hashes, and no semicolons.
 * A version or a suffix such as .cold is cut off, unless it is to be kept. A name that would be
 * absurdly long stays mangled. The caller frees it.
 */
char *demangle(const char *symbol, bool keeps_suffix);
