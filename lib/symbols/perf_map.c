#include "symbols/perf_map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

#define BUFFER_BYTES (64 << 10)
#define TAIL_BYTES 4096
#define MOST_CPU_NS (10 * NS_PER_S)

struct scan {
	struct perf_map_query *queries;
	size_t count;
	uint64_t buffer_at; /* in the file */
	char buffer[BUFFER_BYTES];
};

static uint64_t hash_tail(int fd, uint64_t size)
{
	char tail[TAIL_BYTES + 1] = "";
	size_t length = size < TAIL_BYTES ? size : TAIL_BYTES;

	return pread(fd, tail, length, (off_t)(size - length)) > 0 ? hash_text(0, tail) : 0;
}

void perf_map_check(struct perf_map_state *state, int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return;

	struct perf_map_state now = { .size = (uint64_t)status.st_size,
				      .inode = status.st_ino,
				      .modified_ns = timespec_ns(status.st_mtim),
				      .edition = state->edition };

	if (now.size == state->size && now.inode == state->inode &&
	    now.modified_ns == state->modified_ns)
		return;
	if (state->size && (now.inode != state->inode || now.size <= state->size ||
			    hash_tail(fd, state->size) != state->tail_hash))
		now.edition++;
	now.tail_hash = hash_tail(fd, now.size);
	*state = now;
}

/* Reads a number and the space after it. strtoull() would take most of a large map's time. */
static const char *read_hex(const char *at, uint64_t *number)
{
	const char *start = at += at[0] == '0' && at[1] == 'x' ? 2 : 0;

	for (*number = 0;; at++) {
		unsigned int digit = (unsigned char)*at - (unsigned int)'0';
		unsigned int letter = ((unsigned char)*at | 0x20U) - 'a';

		if (digit > 9 && letter > 5)
			return at > start && *at == ' ' ? at + 1 : NULL;
		*number = *number << 4 | (digit > 9 ? letter + 10 : digit);
	}
}

static size_t first_query_from(const struct scan *scan, uint64_t address)
{
	size_t low = 0, high = scan->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (scan->queries[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * The last line from before the code ran names it. A line from about that moment makes it
 * uncertain. Later lines count only if there is no other, since a runtime may write its map late.
 */
static void consider_line(struct perf_map_query *query, uint64_t at, size_t length, uint64_t hash)
{
	uint64_t end = at + length;

	if (query->name_length && end >= query->most_size &&
	    query->name_at + query->name_length < query->most_size)
		return;
	if (query->name_length && end >= query->least_size && hash != query->name_hash)
		query->is_ambiguous = true;
	query->name_at = at;
	query->name_length = length;
	query->name_hash = hash;
}

static void read_line(struct scan *scan, const char *line, const char *end)
{
	uint64_t start, size, hash = 0;
	const char *name = read_hex(line, &start);

	name = name ? read_hex(name, &size) : NULL;
	if (!name || name == end || size > UINT32_MAX)
		return;
	for (size_t i = first_query_from(scan, start);
	     i < scan->count && scan->queries[i].address - start < size; i++) {
		hash = hash ? hash : hash_text(0, name);
		consider_line(&scan->queries[i], scan->buffer_at + (uint64_t)(name - scan->buffer),
			      (size_t)(end - name), hash);
	}
}

static bool read_lines(struct scan *scan, int fd, uint64_t size)
{
	uint64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + MOST_CPU_NS;

	/* Each read begins at a line. One without its end is still being written, or is no line. */
	while (scan->buffer_at < size) {
		ssize_t got = pread(fd, scan->buffer, BUFFER_BYTES, (off_t)scan->buffer_at);
		char *line = scan->buffer;

		if (got <= 0 || clock_ns(CLOCK_THREAD_CPUTIME_ID) > deadline)
			return false;
		for (char *end; (end = memchr(line, '\n', (size_t)(scan->buffer + got - line)));
		     line = end + 1) {
			*end = '\0';
			read_line(scan, line, end);
		}
		scan->buffer_at += (uint64_t)(line > scan->buffer ? line - scan->buffer : got);
	}
	return true;
}

static char *read_name(struct scan *scan, int fd, const struct perf_map_query *query)
{
	if (!query->name_length || query->is_ambiguous ||
	    pread(fd, scan->buffer, query->name_length, (off_t)query->name_at) !=
		    (ssize_t)query->name_length)
		return NULL;
	scan->buffer[query->name_length] = '\0';
	/* The file may have been written anew since the pass. */
	if (!*scan->buffer || hash_text(0, scan->buffer) != query->name_hash)
		return NULL;
	scan->buffer[LONGEST_SYMBOL] = '\0';
	return demangle(scan->buffer, true);
}

static int by_address(const void *left, const void *right)
{
	const struct perf_map_query *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

bool perf_map_answer(int fd, uint64_t size, struct perf_map_query *queries, size_t count)
{
	struct scan *scan = xcalloc(1, sizeof(*scan));

	sort_items(queries, count, sizeof(*queries), by_address);
	scan->queries = queries;
	scan->count = count;

	bool is_whole = read_lines(scan, fd, size);

	for (size_t i = 0; is_whole && i < count; i++)
		queries[i].name = read_name(scan, fd, &queries[i]);
	free(scan);
	return is_whole;
}
