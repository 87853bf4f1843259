#include "cmd/report/scan_buffer.h"

#include <errno.h>
#include <string.h>

#define ESCAPE_SIZE sizeof("\\u0000")

static size_t read_some(struct scanner *scanner, char *bytes, size_t size)
{
	ssize_t got = scanner->stream.read(scanner->stream.context, bytes, size);

	if (got < 0)
		scanner->failure = errno;
	scanner->has_ended = got <= 0;
	return got > 0 ? (size_t)got : 0;
}

/* PowerShell's > writes UTF-16. JSON's own escapes spell its code units, surrogates included. */
static void decode_utf16(struct scanner *scanner)
{
	bool is_big = scanner->encoding == ENCODING_UTF16_BIG;
	unsigned char *bytes = scanner->undecoded.items;
	size_t used = 0;

	for (; used + 2 <= scanner->undecoded.count &&
	       scanner->end + ESCAPE_SIZE <= sizeof(scanner->buffer);
	     used += 2) {
		unsigned int unit = bytes[used + is_big] | (unsigned int)bytes[used + !is_big] << 8;

		if (unit < 0x80)
			scanner->buffer[scanner->end++] = (char)unit;
		else if (unit != 0xfeff)
			scanner->end += (size_t)snprintf(scanner->buffer + scanner->end,
							 ESCAPE_SIZE, "\\u%04x", unit);
	}
	scanner->undecoded.count -= used;
	memmove(bytes, bytes + used, scanner->undecoded.count);
}

bool scanner_fill(struct scanner *scanner)
{
	if (scanner->has_ended)
		return false;
	memmove(scanner->buffer, scanner->buffer + scanner->at, scanner->end - scanner->at);
	scanner->end -= scanner->at;
	scanner->at = 0;
	if (scanner->encoding <= ENCODING_UTF8) {
		scanner->end += read_some(scanner, scanner->buffer + scanner->end,
					  sizeof(scanner->buffer) - scanner->end);
		return true;
	}
	if (scanner->undecoded.count < 2)
		scanner->undecoded.count += read_some(
			scanner, (char *)scanner->undecoded.items + scanner->undecoded.count,
			scanner->undecoded.capacity - scanner->undecoded.count);
	decode_utf16(scanner);
	return true;
}

void scanner_choose_encoding(struct scanner *scanner)
{
	bool is_little = sees(scanner, 0, "\xff\xfe"), is_big = sees(scanner, 0, "\xfe\xff");

	scanner->encoding = is_little ? ENCODING_UTF16_LITTLE
			    : is_big  ? ENCODING_UTF16_BIG
				      : ENCODING_UTF8;
	if (scanner->encoding == ENCODING_UTF8)
		return;
	scanner->undecoded.items =
		vector_reserve(NULL, &scanner->undecoded.capacity, sizeof(scanner->buffer), 1);
	memcpy(scanner->undecoded.items, scanner->buffer, scanner->end);
	scanner->undecoded.count = scanner->end;
	scanner->end = 0;
}
