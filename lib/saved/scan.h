/* Finds the JSON objects in a stream, whatever people and their tools have put around them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

#define MOST_REPORT_BYTES (64U << 20)
#define MOST_STRAY_BYTES (16U << 20) /* between two reports */
#define MOST_DEPTH 32
#define LEAD_SIZE 320 /* of what may stand before a report on its line */

/* Returns as read() does. */
typedef ssize_t read_bytes(void *context, char *bytes, size_t size);

/* Set the first two, and zero the rest. */
struct scanner {
	read_bytes *read;
	void *context;

	/* The latest object. */
	VECTOR(char) text;
	uint64_t first_line;  /* from 1 */
	char host[LEAD_SIZE]; /* from pdsh's "host: " before it, or empty */

	uint64_t newlines;
	uint64_t stray_lines; /* that hold neither a report nor the punctuation of an array */
	uint64_t first_stray_line;
	char first_stray[LEAD_SIZE];
	bool is_in_note; /* of rztool's own, which may run over several lines */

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
void scanner_clear(struct scanner *scanner);
