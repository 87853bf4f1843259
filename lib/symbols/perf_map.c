#include "symbols/perf_map.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_MAP (256 << 20)
#define BUFFER_BYTES (64 << 10)

static void add_line(struct symbol_table *table, const char *line)
{
	char *size_at, *name;
	uint64_t start = strtoull(line, &size_at, 16), size = strtoull(size_at, &name, 16);

	/* An address is used again once its code is dropped, so the later line holds. */
	if (*size_at == ' ' && *name == ' ')
		symbol_table_add(table, start, size, (uint32_t)table->symbols.count, name + 1);
}

void perf_map_read(struct symbol_table *table, int fd)
{
	char *buffer = xcalloc(BUFFER_BYTES, 1);
	ssize_t got;

	symbol_table_free(table);
	/* Each read begins at a line. One without its end is still being written, or is no line. */
	for (off_t at = 0; at < LARGEST_MAP && (got = pread(fd, buffer, BUFFER_BYTES, at)) > 0;) {
		char *line = buffer;

		for (char *end; (end = memchr(line, '\n', (size_t)(buffer + got - line)));
		     line = end + 1) {
			*end = '\0';
			add_line(table, line);
		}
		at += line > buffer ? line - buffer : got;
	}
	free(buffer);
	symbol_table_sort(table);
}
