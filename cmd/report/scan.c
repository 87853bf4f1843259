#include "cmd/report/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/report/scan_buffer.h"

#define FILLER " \t[],\x1e" /* of an array, or of a JSON text sequence */
#define NOTE_INDENT "        "
#define UTF8_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"
#define NAME_SIZE 32 /* of a command */

#define MOST_STRAY_BYTES (UINT64_C(16) << 20)   /* before the first report */
#define MOST_PIPED_ZEROS (UINT64_C(4) << 30)    /* in a row */
#define MOST_FOREIGN_BYTES (UINT64_C(64) << 20) /* of a string, or of JSON that is no report */

/* Passes over blanks and then the text. */
static bool sees_token(struct scanner *scanner, size_t *ahead, const char *text)
{
	for (int byte;
	     *ahead < LEAD_SIZE && (byte = peek(scanner, *ahead)) > 0 && strchr(BLANKS, byte);)
		++*ahead;
	if (!sees(scanner, *ahead, text))
		return false;
	*ahead += strlen(text);
	return true;
}

static bool drop_suffix(const char *text, size_t *length, const char *suffix)
{
	size_t size = strlen(suffix);

	if (*length < size || memcmp(text + *length - size, suffix, size) != 0)
		return false;
	*length -= size;
	return true;
}

/*
 * Whether a report begins at this brace, after that text. One within a report of triage does not
 * count, and is known by having its command as its key.
 */
static bool sees_report(struct scanner *scanner, const char *before, size_t length)
{
	char key[NAME_SIZE + sizeof("\"\":")] = "\"";
	size_t ahead = 1, used = 1;
	int byte;

	if (!sees_token(scanner, &ahead, "\"schema\":") || !sees_token(scanner, &ahead, "1,") ||
	    !sees_token(scanner, &ahead, "\"command\":") || !sees_token(scanner, &ahead, "\""))
		return false;
	while (used < NAME_SIZE && (byte = peek(scanner, ahead++)) >= 'a')
		key[used++] = (char)byte;
	memcpy(key + used, "\":", sizeof("\":"));
	drop_suffix(before, &length, " ");

	/* A line that has lost its start may have only the end of the key. */
	size_t size = strlen(key);

	return !length || !drop_suffix(before, &length, key + (length < size ? size - length : 0));
}

/* Passes over "host: ", if that is next. */
static void pass_prefix(struct scanner *scanner, size_t *ahead)
{
	size_t at = *ahead;

	for (int byte; at < LEAD_SIZE && (byte = peek(scanner, at)) > ' ' && !strchr("\"{", byte);)
		at++;
	if (at > *ahead + 1 && sees(scanner, at - 1, ": "))
		*ahead = at;
}

/* A report within another stands after its key, and no row starts with these members. */
static bool line_opens_report(struct scanner *scanner)
{
	size_t ahead = 0;

	pass_prefix(scanner, &ahead);
	if (!sees_token(scanner, &ahead, "{"))
		return false;
	ahead += sees(scanner, ahead, "\r");
	ahead += sees(scanner, ahead, "\n");
	pass_prefix(scanner, &ahead);
	return sees_token(scanner, &ahead, "\"schema\":") ||
	       sees_token(scanner, &ahead, "\"command\":");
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

static void set_host(struct scanner *scanner, const char *name, size_t length)
{
	snprintf(scanner->host, sizeof(scanner->host), "%.*s", (int)length, name);
	index_put(&scanner->hosts, hash_text(0, scanner->host), scanner);
}

/* After damage nothing marks where "host: " begins, so only a host of an earlier line is taken. */
static void recover_host(struct scanner *scanner, const char *before, size_t length)
{
	bool has_prefix = drop_suffix(before, &length, ": ");

	for (size_t size = length < LEAD_SIZE ? length : LEAD_SIZE - 1; has_prefix && size;
	     size--) {
		snprintf(scanner->host, sizeof(scanner->host), "%.*s", (int)size,
			 before + length - size);
		if (index_get(&scanner->hosts, hash_text(0, scanner->host)))
			return;
	}
	scanner->host[0] = '\0';
}

/* What stands before an object on its line. All zero is empty. */
struct line {
	char lead[LEAD_SIZE];     /* its start */
	char tail[2 * LEAD_SIZE]; /* its end */
	size_t tail_length;
	uint64_t length;
	bool is_binary;
};

/* Logs have the escapes of colours, and the others are JSON's own blanks and separators. */
static bool is_binary(int byte)
{
	return byte >= 0xfe || (byte < ' ' && (!byte || !strchr("\t\n\r\f\x1b\x1e", byte)));
}

static void line_add(struct line *line, int byte)
{
	if (line->length + 1 < sizeof(line->lead)) {
		line->lead[line->length] = (char)byte;
		line->lead[line->length + 1] = '\0';
	}
	if (line->tail_length == sizeof(line->tail)) {
		memcpy(line->tail, line->tail + LEAD_SIZE, LEAD_SIZE);
		line->tail_length = LEAD_SIZE;
	}
	line->tail[line->tail_length++] = (char)byte;
	line->length++;
	line->is_binary |= is_binary(byte);
}

static void count_damage(struct scanner *scanner, uint64_t bytes)
{
	if (!scanner->damaged_bytes)
		scanner->first_damaged_line = scanner->newlines + 1;
	scanner->damaged_bytes += bytes;
}

/* Returns whether the line ended as a report does. */
static bool end_line(struct scanner *scanner, struct line *line)
{
	bool is_headless = !line->is_binary && strchr(line->lead, '"') &&
			   drop_suffix(line->tail, &line->tail_length, "]}");

	if (line->is_binary) {
		scanner->starts_binary |= !scanner->newlines && !scanner->has_seen_object;
		count_damage(scanner, line->length);
	} else if (!is_headless) {
		count_stray(scanner, line->lead);
	}
	line->lead[0] = '\0';
	line->length = line->tail_length = 0;
	line->is_binary = false;
	return is_headless;
}

/* A brace within a warning opens nothing, but a report may follow a log's time stamp, or damage. */
static bool opens_object(struct scanner *scanner, const struct line *line)
{
	size_t host = host_length(line->lead);
	int next = peek(scanner, 1);

	if (line->is_binary || line->length >= LEAD_SIZE || strchr(line->lead, '"')) {
		if (!sees_report(scanner, line->tail, line->tail_length))
			return false;
		recover_host(scanner, line->tail, line->tail_length);
		return true;
	}
	/* The second is how one starts after `jq --sort-keys`. */
	if (is_stray(line->lead))
		return sees(scanner, 0, "{\"schema\":") || sees(scanner, 0, "{\"command\":");
	if (next != EOF && (!next || !strchr(host ? "\"\r\n" : "\"}" BLANKS, next)))
		return false;
	if (host)
		set_host(scanner, line->lead, host);
	return true;
}

int fail_binary(struct error *error)
{
	fail(error, STATUS_USAGE, "this is not text, so it is no report");
	return error_advise(error, "Unpack a compressed file first: zcat FILE | rztool report");
}

/* A crash leaves zeros at the end of a file, and truncating one that is open at its start. */
static bool skip_zeros(struct scanner *scanner)
{
	static const char zeros[256];
	enum stream_kind kind = scanner->stream.kind;
	uint64_t most = kind == STREAM_FILE   ? UINT64_MAX
			: kind == STREAM_PIPE ? MOST_PIPED_ZEROS
					      : MOST_STRAY_BYTES;
	uint64_t count = 0;

	while (count < most && !peek(scanner, 0)) {
		bool is_block = scanner->end - scanner->at >= sizeof(zeros) &&
				memcmp(scanner->buffer + scanner->at, zeros, sizeof(zeros)) == 0;
		size_t step = is_block ? sizeof(zeros) : 1;

		scanner->at += step;
		count += step;
	}
	count_damage(scanner, count);
	return count < most;
}

static enum scanned refuse_endless(const struct scanner *scanner, struct error *error)
{
	if (scanner->damaged_bytes)
		fail_binary(error);
	else
		fail(error, STATUS_USAGE, "no report in %" PRIu64 " MiB of text",
		     MOST_STRAY_BYTES >> 20);
	error_advise(error, "If reports follow, save the input: a file is read to its end.");
	return SCANNED_REFUSED;
}

static enum scanned find_object(struct scanner *scanner, struct error *error)
{
	bool may_be_endless = scanner->stream.kind != STREAM_FILE && !scanner->has_given_report;
	struct line line = { 0 };

	scanner->host[0] = '\0';
	for (; !may_be_endless || scanner->fruitless < MOST_STRAY_BYTES; scanner->fruitless++) {
		/* `cat` leaves one at the start of each file. */
		if (!line.length && sees(scanner, 0, UTF8_MARK))
			scanner->at += strlen(UTF8_MARK);

		int byte = peek(scanner, 0);

		scanner->first_line = scanner->newlines + 1;
		if (byte == '{' && opens_object(scanner, &line)) {
			bool is_damaged = line.is_binary || strchr(line.lead, '"');

			scanner->is_at_report = is_damaged && end_line(scanner, &line);
			return scanner->is_at_report ? SCANNED_HEADLESS : SCANNED_OBJECT;
		}
		if (byte > 0 && byte != '\n' && byte != '\r')
			line_add(&line, byte);
		else if (end_line(scanner, &line))
			return SCANNED_HEADLESS;
		if (byte == EOF)
			return SCANNED_END;
		if (!byte && !skip_zeros(scanner))
			break;
		scanner->newlines += byte == '\n';
		scanner->at += byte != 0;
	}
	return refuse_endless(scanner, error);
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
	size_t string_start; /* in the text */
};

/* Takes a byte, and then those of the buffer up to the next that take_object() must look at. */
static void take_bytes(struct scanner *scanner, struct nesting *nesting)
{
	const char *first = scanner->buffer + scanner->at, *at = first;
	const char *end = scanner->buffer + scanner->end;
	struct nesting now = *nesting;
	char byte;

	do {
		byte = *at++;
		if (now.is_escaped) {
			now.is_escaped = false;
		} else if (byte == '"') {
			now.in_string = !now.in_string;
			now.string_start = scanner->text.count + (size_t)(at - first);
		} else if (now.in_string) {
			now.is_escaped = byte == '\\';
		} else {
			now.depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
		}
	} while (at < end && (signed char)*at >= ' ' && *at != '{' && byte != '\n' && now.depth &&
		 now.depth <= MOST_DEPTH);
	keep(scanner, first, (size_t)(at - first));
	scanner->at += (size_t)(at - first);
	*nesting = now;
}

/* A merged report can have any size. Parsing takes several times as much memory. */
static uint64_t most_report_bytes(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / 4;
}

/* `most` grows once the object has shown itself to be a report. */
static int check_size(const struct scanner *scanner, const struct nesting *nesting, uint64_t *most,
		      struct error *error)
{
	size_t size = scanner->text.count;

	if (nesting->depth > MOST_DEPTH)
		return fail(error, STATUS_USAGE, "nested deeper than %d levels", MOST_DEPTH);
	if (nesting->in_string && size - nesting->string_start > MOST_FOREIGN_BYTES)
		return fail(error, STATUS_USAGE,
			    "a report may have %" PRIu64 " MiB at most in one string",
			    MOST_FOREIGN_BYTES >> 20);
	if (size <= *most || (nesting->in_string && size <= 2 * MOST_FOREIGN_BYTES))
		return 0;
	if (!memmem(scanner->text.items, size, "\"command\"", strlen("\"command\"")))
		return fail(error, STATUS_USAGE, "no report in %" PRIu64 " MiB of JSON",
			    MOST_FOREIGN_BYTES >> 20);
	*most = most_report_bytes();
	if (size <= *most)
		return 0;
	fail(error, STATUS_USAGE,
	     "this report has over %" PRIu64 " MiB, a quarter of the machine's memory",
	     *most >> 20);
	return error_advise(error, "Read it on a larger machine, or save fewer rows with --top.");
}

static enum scanned take_object(struct scanner *scanner, struct error *error)
{
	struct nesting nesting = { 0 };
	uint64_t most = MOST_FOREIGN_BYTES;

	scanner->text.count = 0;
	scanner->has_seen_object = true;
	scanner->fruitless += LEAD_SIZE;
	scanner->is_at_report = false;
	for (int byte; (byte = peek(scanner, 0)) != EOF && !is_binary(byte);) {
		if (byte == '{' && nesting.depth &&
		    sees_report(scanner, scanner->text.items, scanner->text.count)) {
			recover_host(scanner, scanner->text.items, scanner->text.count);
			scanner->is_at_report = true;
			break;
		}
		take_bytes(scanner, &nesting);
		if (check_size(scanner, &nesting, &most, error))
			return SCANNED_REFUSED;
		if (!nesting.depth)
			return SCANNED_OBJECT;
		if (byte != '\n')
			continue;
		scanner->newlines++;
		if (nesting.in_string || line_has_report(scanner) || line_opens_report(scanner))
			break;
		begin_inner_line(scanner);
	}
	return SCANNED_CUT;
}

enum scanned scanner_next(struct scanner *scanner, struct error *error)
{
	if (scanner->encoding == ENCODING_UNKNOWN)
		scanner_choose_encoding(scanner);
	scanner->first_line = scanner->newlines + 1;

	enum scanned found = scanner->is_at_report ? SCANNED_OBJECT : find_object(scanner, error);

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
	index_free(&scanner->hosts, NULL);
}
