/* Finds the JSON objects in a stream, whatever people and their tools have put around them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/index.h"
#include "base/memory.h"

#define MOST_DEPTH 32
#define LEAD_SIZE 320 /* of what may stand before a report on its line */

/* Returns as read() does. */
typedef ssize_t read_bytes(void *context, char *bytes, size_t size);

/* Only what may never end needs a limit on the bytes that are passed over. */
enum stream_kind {
	STREAM_DEVICE,
	STREAM_PIPE,
	STREAM_FILE,
};

struct stream {
	read_bytes *read;
	void *context;
	enum stream_kind kind;
};

/* Set the first, and zero the rest. */
struct scanner {
	struct stream stream;

	/* The latest object. */
	VECTOR(char) text;
	uint64_t first_line;  /* from 1 */
	char host[LEAD_SIZE]; /* from pdsh's "host: " before it, or empty */

	uint64_t newlines;
	uint64_t stray_lines; /* that hold neither a report nor the punctuation of an array */
	uint64_t first_stray_line;
	char first_stray[LEAD_SIZE];
	bool is_in_note; /* of rztool's own, which may run over several lines */
	bool has_seen_object;
	bool has_given_report; /* the caller sets it */
	uint64_t fruitless;    /* bytes, roughly; the caller adds objects that are no reports */
	bool starts_binary;
	uint64_t damaged_bytes; /* zeros, and lines that are not text */
	uint64_t first_damaged_line;
	struct index hosts; /* the prefixes so far, by their hash */
	bool is_at_report;  /* which began within the latest object, and whose host is known */

	char buffer[1 << 16];
	size_t at, end;
	enum {
		ENCODING_UNKNOWN,
		ENCODING_UTF8,
		ENCODING_UTF16_LITTLE,
		ENCODING_UTF16_BIG
	} encoding;
	VECTOR(unsigned char) undecoded;
	bool has_ended;
	int failure; /* an errno */
};

enum scanned {
	SCANNED_OBJECT,
	SCANNED_CUT,      /* it began, and its line or the input ended first */
	SCANNED_HEADLESS, /* a line ends as a report does, and did not begin as one */
	SCANNED_END,
	SCANNED_REFUSED, /* `first_line` says where */
};

enum scanned scanner_next(struct scanner *scanner, struct error *error);

/* For a stream that has binary data and no report. */
int fail_binary(struct error *error);
void scanner_clear(struct scanner *scanner);
