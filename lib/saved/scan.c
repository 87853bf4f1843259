#include "saved/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define FILLER " \t[],\x1e" /* of an array, or of a JSON text sequence */
#define NOTE_INDENT "        "
#define UTF8_MARK "\xef\xbb\xbf"
#define ESCAPE_SIZE sizeof("\\u0000")

static size_t read_some(struct scanner *scanner, char *bytes, size_t size)
{
	ssize_t got = scanner->read(scanner->context, bytes, size);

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

/* False at the end of the input. */
static bool fill(struct scanner *scanner)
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

/* It reads no more than it must, since the writer may be waiting out an interval. */
static inline int peek(struct scanner *scanner, size_t ahead)
{
	while (scanner->at + ahead >= scanner->end)
		if (!fill(scanner))
			return EOF;
	return (unsigned char)scanner->buffer[scanner->at + ahead];
}

static bool sees(struct scanner *scanner, size_t ahead, const char *text)
{
	for (; *text; text++)
		if (peek(scanner, ahead++) != (unsigned char)*text)
			return false;
	return true;
}

static void choose_encoding(struct scanner *scanner)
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

/* The second is how one starts after `jq --sort-keys`. */
static bool sees_report(struct scanner *scanner, size_t ahead)
{
	return sees(scanner, ahead, "{\"schema\":") || sees(scanner, ahead, "{\"command\":");
}

static bool line_has_report(struct scanner *scanner)
{
	int byte = 0;

	for (size_t ahead = 0; ahead < LEAD_SIZE && byte != '\n' && byte != EOF; ahead++) {
		byte = peek(scanner, ahead);
		if (byte == '{' && sees(scanner, ahead, "{\"schema\":1,\"command\":"))
			return true;
	}
	return false;
}

/* The length of the host in "host: ", if that and filler are all there is; otherwise 0. */
static size_t host_length(const char *lead)
{
	size_t word = strcspn(lead, " \t");
	const char *rest = lead + word;

	return word > 1 && rest[-1] == ':' && *rest && !rest[strspn(rest, FILLER)] ? word - 1 : 0;
}

static bool is_stray(const char *lead)
{
	return lead[strspn(lead, FILLER)] && !host_length(lead);
}

/* The reports themselves hold what such a line says. */
static bool is_own_note(struct scanner *scanner, const char *lead)
{
	const char *word_end = lead + strcspn(lead, " ");
	bool has_host = word_end > lead && word_end[-1] == ':' && *word_end;

	scanner->is_in_note = strstr(lead, "rztool: note: ") ||
			      strstr(lead, "rztool: warning: lost") ||
			      (scanner->is_in_note &&
			       text_starts_with(has_host ? word_end + 1 : lead, NOTE_INDENT));
	return scanner->is_in_note;
}

static void count_stray(struct scanner *scanner, const char *lead)
{
	if (!is_stray(lead) || is_own_note(scanner, lead) || scanner->stray_lines++)
		return;
	scanner->first_stray_line = scanner->newlines + 1;
	snprintf(scanner->first_stray, sizeof(scanner->first_stray), "%s", lead);
}

/* A brace within a warning opens nothing, but a report may follow a log's time stamp. */
static bool opens_object(struct scanner *scanner, const char *lead)
{
	size_t host = host_length(lead);
	int next = peek(scanner, 1);

	if (is_stray(lead))
		return sees_report(scanner, 0) && !strchr(lead, '"');
	if (host && next != '"' && next != '\n' && next != '\r' && next != EOF)
		return false;
	if (host)
		snprintf(scanner->host, sizeof(scanner->host), "%.*s", (int)host, lead);
	return true;
}

static enum scanned refuse_binary(struct error *error)
{
	fail(error, STATUS_USAGE, "this is not text, so it is no report");
	error_advise(error, "Unpack a compressed file first: zcat FILE | rztool report");
	return SCANNED_REFUSED;
}

static enum scanned find_object(struct scanner *scanner, struct error *error)
{
	char lead[LEAD_SIZE] = "";
	size_t length = 0;
	int previous[2] = { 0 };

	for (size_t skipped = 0; skipped < MOST_STRAY_BYTES; skipped++, scanner->at++) {
		/* `cat` leaves one at the start of each file. */
		if (!length && sees(scanner, 0, UTF8_MARK))
			scanner->at += strlen(UTF8_MARK);

		int byte = peek(scanner, 0);

		scanner->first_line = scanner->newlines + 1;
		if (byte == '{' && opens_object(scanner, lead))
			return SCANNED_OBJECT;
		if (!byte)
			return refuse_binary(error);
		if (byte == '\n' || byte == '\r' || byte == EOF) {
			if (previous[0] == ']' && previous[1] == '}' && strchr(lead, '"'))
				return SCANNED_HEADLESS;
			count_stray(scanner, lead);
			scanner->newlines += byte == '\n';
			scanner->host[0] = '\0';
			length = 0;
		} else if (length + 1 < sizeof(lead)) {
			lead[length++] = (char)byte;
		}
		lead[length] = '\0';
		previous[0] = previous[1];
		previous[1] = byte;
		if (byte == EOF)
			return SCANNED_END;
	}
	fail(error, STATUS_USAGE, "no report in %u MiB of text", MOST_STRAY_BYTES >> 20);
	return SCANNED_REFUSED;
}

static void keep(struct scanner *scanner, const char *bytes, size_t size)
{
	scanner->text.items = vector_reserve(scanner->text.items, &scanner->text.capacity,
					     scanner->text.count + size, 1);
	memcpy(scanner->text.items + scanner->text.count, bytes, size);
	scanner->text.count += size;
}

/* Within an object of several lines: passes over pdsh's prefix, and over rztool's own warnings. */
static void begin_inner_line(struct scanner *scanner)
{
	size_t host = strlen(scanner->host);
	int byte = 0;

	if (host && sees(scanner, 0, scanner->host) && sees(scanner, host, ": "))
		scanner->at += host + 2;
	if (!sees(scanner, 0, "rztool: "))
		return;
	for (size_t i = 0; i < LEAD_SIZE && (byte = peek(scanner, 0)) != '\n' && byte != EOF; i++)
		scanner->at++;
}

struct nesting {
	int depth;
	bool in_string;
	bool is_escaped;
};

/* Takes what the buffer has, up to the object's end, a newline, or a cause to refuse it. */
static char take_bytes(struct scanner *scanner, struct nesting *nesting)
{
	const char *first = scanner->buffer + scanner->at, *at = first;
	const char *end = scanner->buffer + scanner->end;
	struct nesting now = *nesting;
	char byte;

	do {
		byte = *at++;
		if (now.is_escaped)
			now.is_escaped = false;
		else if (byte == '"')
			now.in_string = !now.in_string;
		else if (now.in_string)
			now.is_escaped = byte == '\\';
		else
			now.depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
	} while (at < end && byte && byte != '\n' && now.depth && now.depth <= MOST_DEPTH);
	keep(scanner, first, (size_t)(at - first));
	scanner->at += (size_t)(at - first);
	*nesting = now;
	return byte;
}

static enum scanned take_object(struct scanner *scanner, struct error *error)
{
	struct nesting nesting = { 0 };

	scanner->text.count = 0;
	while (peek(scanner, 0) != EOF) {
		char last = take_bytes(scanner, &nesting);

		/* After a crash, a file may end in blocks of zeros. */
		if (!last) {
			for (size_t i = 0; i < MOST_STRAY_BYTES && !peek(scanner, 0); i++)
				scanner->at++;
			return SCANNED_CUT;
		}
		if (nesting.depth > MOST_DEPTH) {
			fail(error, STATUS_USAGE, "nested deeper than %d levels", MOST_DEPTH);
			return SCANNED_REFUSED;
		}
		if (scanner->text.count > MOST_REPORT_BYTES) {
			fail(error, STATUS_USAGE, "a report may have %u MiB at most",
			     MOST_REPORT_BYTES >> 20);
			return SCANNED_REFUSED;
		}
		if (!nesting.depth)
			return SCANNED_OBJECT;
		if (last != '\n')
			continue;
		scanner->newlines++;
		if (nesting.in_string || line_has_report(scanner))
			break;
		begin_inner_line(scanner);
	}
	scanner->host[0] = '\0';
	return SCANNED_CUT;
}

enum scanned scanner_next(struct scanner *scanner, struct error *error)
{
	if (scanner->encoding == ENCODING_UNKNOWN)
		choose_encoding(scanner);

	enum scanned found = find_object(scanner, error);

	if (found == SCANNED_OBJECT)
		found = take_object(scanner, error);
	if (!scanner->failure)
		return found;
	fail(error, scanner->failure == EISDIR ? STATUS_USAGE : STATUS_FAILED, "cannot read: %s",
	     strerror(scanner->failure));
	return SCANNED_REFUSED;
}

void scanner_clear(struct scanner *scanner)
{
	free(scanner->text.items);
	free(scanner->undecoded.items);
}
