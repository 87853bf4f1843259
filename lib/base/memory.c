#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void out_of_memory(void)
{
	static const char message[] = "rztool: out of memory\n";
	/* Not through stdio, which may allocate, and which a worker must not use. */
	ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);

	(void)written;
	_exit(STATUS_FAILED);
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t most)
{
	return checked(strndup(text, most));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

FILE *memory_stream(char **text, size_t *size)
{
	return checked(open_memstream(text, size));
}

void memory_stream_close(FILE *stream)
{
	bool failed = ferror(stream);

	if (fclose(stream) || failed)
		out_of_memory();
}

void *vector_reserve(void *items, size_t *capacity, size_t needed, size_t size)
{
	if (items && needed <= *capacity)
		return items;
	*capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
	return checked(reallocarray(items, *capacity ? *capacity : 1, size));
}

void bytes_add(struct bytes *bytes, const char *more, size_t size)
{
	bytes->items = vector_reserve(bytes->items, &bytes->capacity, bytes->count + size + 1, 1);
	memcpy(bytes->items + bytes->count, more, size);
	bytes->count += size;
}

void strings_add(struct strings *strings, const char *text)
{
	VECTOR_ADD(*strings, xstrdup(text));
}

bool strings_have(const struct strings *strings, const char *text)
{
	for (size_t i = 0; i < strings->count; i++)
		if (strcmp(strings->items[i], text) == 0)
			return true;
	return false;
}

void strings_free(struct strings *strings)
{
	for (size_t i = 0; i < strings->count; i++)
		free(strings->items[i]);
	free(strings->items);
	*strings = (struct strings){ 0 };
}

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}
