/* The scanner's buffer: it looks ahead in a stream, which may be UTF-16. */
#pragma once

#include "cmd/report/scan.h"

/* At the start of the stream, by its byte order mark. */
void scanner_choose_encoding(struct scanner *scanner);

/* False at the end of the input. */
bool scanner_fill(struct scanner *scanner);

/* It reads no more than it must, since the writer may be waiting out an interval. */
static inline int peek(struct scanner *scanner, size_t ahead)
{
	while (scanner->at + ahead >= scanner->end)
		if (!scanner_fill(scanner))
			return EOF;
	return (unsigned char)scanner->buffer[scanner->at + ahead];
}

static inline bool sees(struct scanner *scanner, size_t ahead, const char *text)
{
	for (; *text; text++)
		if (peek(scanner, ahead++) != (unsigned char)*text)
			return false;
	return true;
}
