#include "cmd/counters/own_io.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/file.h"
#include "system/process.h"

#define IO_FILE_SIZE 512
#define MOST_SCAN_TRIES 3

/* Beyond a few threads, scans that no child calls for are held to 0.1% of a CPU. */
#define FEW_THREADS 8
#define PAUSE_PER_COST 1000

struct scan {
	struct index threads;
	struct io_counts whole;
	struct io_counts growth; /* of the threads that it found, since the scan before */
	size_t known_threads;
	uint64_t children_faults_before, children_faults_after;
};

static bool are_equal(struct io_counts a, struct io_counts b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

static bool parse_counts(const struct parser *parser, const char *text, ssize_t size,
			 struct io_counts *counts)
{
	struct record record;

	if (size <= 0 || !procfs_parse(parser, text, (size_t)size, &record))
		return false;
	memcpy(counts->of, record.values, sizeof(counts->of));
	return true;
}

static void read_whole(const struct parser *parser, int fd, struct io_counts *whole)
{
	char text[IO_FILE_SIZE];

	parse_counts(parser, text, pread(fd, text, sizeof(text), 0), whole);
}

static uint64_t children_faults(const struct own_io *io)
{
	struct thread_stat stat;

	return thread_stat_read(io->pid, io->pid, &stat) ? UINT64_MAX : stat.children_faults;
}

static void scan_thread(const struct own_io *io, const struct parser *parser, pid_t tid,
			struct scan *scan)
{
	char text[IO_FILE_SIZE];
	uint64_t key = hash_word(0, (uint64_t)tid);
	const struct io_counts *before = index_get(&io->threads, key);
	struct io_counts *now = xcalloc(1, sizeof(*now));
	ssize_t size = file_read(text, sizeof(text), "/proc/%d/task/%d/io", io->pid, tid);

	if (index_get(&scan->threads, key) || !parse_counts(parser, text, size, now)) {
		free(now);
		return;
	}
	index_put(&scan->threads, key, now);
	scan->known_threads += before != NULL;
	for (size_t i = 0; i < IO_PICKS; i++)
		scan->growth.of[i] +=
			now->of[i] - (before && before->of[i] <= now->of[i] ? before->of[i] : 0);
}

/* Returns whether nothing moved meanwhile. */
static bool scan_once(const struct own_io *io, const struct parser *parser, int fd,
		      struct scan *scan)
{
	struct io_counts before = scan->whole;
	struct pids tids = { 0 };

	index_free(&scan->threads, free);
	*scan = (struct scan){ .whole = before, .children_faults_before = children_faults(io) };
	list_threads(io->pid, &tids);
	for (size_t i = 0; i < tids.count; i++)
		scan_thread(io, parser, tids.items[i], scan);
	free(tids.items);
	read_whole(parser, fd, &scan->whole);
	scan->children_faults_after = children_faults(io);
	return are_equal(before, scan->whole);
}

static void advance_by_whole(struct own_io *io, struct io_counts whole)
{
	for (size_t i = 0; i < IO_PICKS; i++)
		io->own.of[i] = io->scanned_own.of[i] + whole.of[i] - io->scanned_whole.of[i];
	io->whole = whole;
}

/* Returns false if threads that have exited did some of what was counted since the last scan. */
static bool advance_by_threads(struct own_io *io, const struct scan *scan)
{
	bool is_exact = scan->known_threads == io->threads.count;

	for (size_t i = 0; i < IO_PICKS; i++) {
		uint64_t own = io->scanned_own.of[i] + scan->growth.of[i];
		uint64_t most = io->own.of[i] + scan->whole.of[i] - io->whole.of[i];

		is_exact &= own >= io->own.of[i];
		if (own > io->own.of[i])
			io->own.of[i] = own < most ? own : most;
	}
	io->whole = scan->whole;
	return is_exact;
}

static bool rescan(struct own_io *io, const struct parser *parser, int fd, struct io_counts whole)
{
	uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct scan scan = { .whole = whole };

	for (int tries = 1; !scan_once(io, parser, fd, &scan) && tries < MOST_SCAN_TRIES; tries++)
		;

	bool is_exact = true;

	if (scan.children_faults_after != io->children_faults)
		is_exact = advance_by_threads(io, &scan);
	else
		advance_by_whole(io, scan.whole);
	index_free(&io->threads, free);
	io->threads = scan.threads;
	io->scanned_whole = io->whole;
	io->scanned_own = io->own;
	io->children_faults = scan.children_faults_before;
	io->next_scan_ns = monotonic_ns();
	if (io->threads.count > FEW_THREADS)
		io->next_scan_ns += (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) * PAUSE_PER_COST;
	return is_exact;
}

bool own_io_correct(struct own_io *io, const struct parser *parser, int fd, struct record *record)
{
	struct io_counts whole;
	bool is_exact = true;

	memcpy(whole.of, record->values, sizeof(whole.of));

	bool is_stale = !io->next_scan_ns || !are_equal(whole, io->scanned_whole);
	bool has_grown = !are_equal(whole, io->whole);

	if ((is_stale && monotonic_ns() >= io->next_scan_ns) ||
	    (has_grown && children_faults(io) != io->children_faults))
		is_exact = rescan(io, parser, fd, whole);
	else
		advance_by_whole(io, whole);
	memcpy(record->values, io->own.of, sizeof(io->own.of));
	return is_exact;
}

void own_io_free(struct own_io *io)
{
	if (io)
		index_free(&io->threads, free);
	free(io);
}
