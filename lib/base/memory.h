/* Allocation that cannot fail: without memory, rztool says so and exits with status 1. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t most) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
char *xvasprintf(const char *format, va_list arguments) NEVER_NULL;

/* A stream into memory. After memory_stream_close(), `*text` is the caller's to free. */
FILE *memory_stream(char **text, size_t *size) NEVER_NULL;
void memory_stream_close(FILE *stream);

/* A growing array. All zero is empty; free(vector.items) releases it. */
#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Returns `items`, moved if need be, with room for `needed` of them. */
void *vector_reserve(void *items, size_t *capacity, size_t needed, size_t size) NEVER_NULL;

#define VECTOR_ADD(vector, ...)                                                                \
	do {                                                                                   \
		(vector).items =                                                               \
			vector_reserve((vector).items, &(vector).capacity, (vector).count + 1, \
				       sizeof(typeof(*(vector).items)[1]));                    \
		(vector).items[(vector).count] = __VA_ARGS__;                                  \
		(vector).count++;                                                              \
	} while (0)

/* Like a VECTOR, and not ended by a NUL. */
struct bytes {
	char *items;
	size_t count;
	size_t capacity;
};

void bytes_add(struct bytes *bytes, const char *more, size_t size);

struct strings {
	char **items;
	size_t count;
	size_t capacity;
};

void strings_add(struct strings *strings, const char *text);
bool strings_have(const struct strings *strings, const char *text);
void strings_free(struct strings *strings);

/* qsort, for arrays that may be empty and NULL. */
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
