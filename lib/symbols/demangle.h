#pragma once

/*
 * A symbol as its source spells it: C++ without parameters, Rust without hashes, and neither with
 * a version or a suffix such as .cold. Semicolons, which separate frames, become colons. One that
 * would be absurdly long stays mangled. The caller frees it.
 */
char *demangle(const char *symbol);
