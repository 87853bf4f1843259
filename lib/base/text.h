/* Making names safe to print, and measuring and cutting them for a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define TEXT_COLUMNS 80

/*
 * A copy that is valid UTF-8 and does nothing to a terminal: control characters, direction
 * overrides and stray bytes are spelled \xNN.
 */
char *text_clean(const char *text);

/* The functions below take clean text. */
size_t text_width(const char *text);

/* A copy of at most `width` columns, with ".." in place of its middle if it was wider. */
char *text_shorten(const char *text, size_t width);

/* Prints a paragraph within 80 columns: `lead` before the first line, `indent` before the rest. */
void text_wrap(FILE *out, const char *lead, const char *indent, const char *text);

/* Whether a list, split by commas or white space, has the word. */
bool text_has_word(const char *list, const char *word);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
