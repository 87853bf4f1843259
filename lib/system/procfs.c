#include "system/procfs.h"

#include <string.h>

#define MOST_COLUMNS 32

struct span {
	const char *at;
	const char *end;
};

static size_t length_of(struct span span)
{
	return (size_t)(span.end - span.at);
}

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t';
}

static struct span next_word(struct span *line)
{
	while (line->at < line->end && is_blank(*line->at))
		line->at++;

	const char *start = line->at;

	while (line->at < line->end && !is_blank(*line->at))
		line->at++;
	return (struct span){ start, line->at };
}

/* A line without its newline may have lost digits, so it is no line. */
static bool next_line(struct span *text, struct span *line)
{
	const char *end = memchr(text->at, '\n', length_of(*text));

	if (!end)
		return false;
	*line = (struct span){ text->at, end };
	text->at = end + 1;
	return true;
}

/* What follows the span in a key that begins with it, or NULL. */
static const char *key_after(const char *key, struct span span)
{
	for (; key && span.at < span.end; span.at++, key++)
		if (!*key || *key != *span.at)
			return NULL;
	return key;
}

static bool is_key(const char *key, struct span span)
{
	const char *rest = key_after(key, span);

	return rest && !*rest;
}

static bool skip_prefix(struct span *span, const char *prefix)
{
	size_t length = strlen(prefix);

	if (length_of(*span) < length || memcmp(span->at, prefix, length) != 0)
		return false;
	span->at += length;
	return true;
}

static bool to_number(struct span word, uint64_t *number)
{
	*number = 0;
	for (const char *at = word.at; at < word.end; at++)
		if (*at < '0' || *at > '9' || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *at - '0', number))
			return false;
	return word.at < word.end;
}

static void store(struct record *record, size_t pick, uint64_t value)
{
	record->values[pick] = value;
	record->present |= 1U << pick;
}

/* Fills the picks that are given as bits. */
static void pick_columns(const struct parser *parser, uint32_t picks, struct span line,
			 struct record *record)
{
	uint64_t numbers[MOST_COLUMNS];
	uint32_t wanted = 0, valid = 0;

	for (uint32_t rest = picks; rest; rest &= rest - 1)
		wanted |= parser->picks[__builtin_ctz(rest)].columns;
	for (int column = 0; column < MOST_COLUMNS && wanted >> column; column++)
		valid |= (uint32_t)to_number(next_word(&line), &numbers[column]) << column;
	for (; picks; picks &= picks - 1) {
		size_t pick = (size_t)__builtin_ctz(picks);
		uint32_t columns = parser->picks[pick].columns;
		bool is_sound = !(columns & ~valid);
		uint64_t sum = 0;

		for (; is_sound && columns; columns &= columns - 1)
			is_sound =
				!__builtin_add_overflow(sum, numbers[__builtin_ctz(columns)], &sum);
		if (is_sound)
			store(record, pick, sum);
	}
}

static uint32_t picks_named(const struct parser *parser, struct span name)
{
	uint32_t picks = 0;

	for (size_t i = 0; i < parser->pick_count; i++)
		picks |= (uint32_t)is_key(parser->picks[i].key, name) << i;
	return picks;
}

static uint32_t picks_unnamed(const struct parser *parser)
{
	uint32_t picks = 0;

	for (size_t i = 0; i < parser->pick_count; i++)
		picks |= (uint32_t)!parser->picks[i].key << i;
	return picks;
}

static bool parse_device(const struct parser *parser, struct span name, struct span line)
{
	size_t length = length_of(name);
	uint32_t picks = picks_unnamed(parser);
	struct record record;

	if (!length || length >= sizeof(record.device) || memchr(name.at, '\0', length))
		return false;
	memcpy(record.device, name.at, length);
	record.device[length] = '\0';
	record.present = 0;
	pick_columns(parser, picks, line, &record);
	if (record.present)
		parser->on_device(parser->context, &record);
	return record.present == picks;
}

static void parse_named(const struct parser *parser, struct span line, struct record *whole)
{
	struct span name = next_word(&line);

	if (length_of(name) && name.end[-1] == ':')
		name.end--;
	pick_columns(parser, picks_named(parser, name), line, whole);
}

static bool parse_stat(const struct parser *parser, struct span line, struct record *whole)
{
	struct span rest = line, name = next_word(&rest), number = name;
	uint64_t cpu;

	if (!skip_prefix(&number, "cpu"))
		parse_named(parser, line, whole);
	else if (!length_of(number))
		pick_columns(parser, picks_unnamed(parser), rest, whole);
	else
		return to_number(number, &cpu) && parse_device(parser, name, rest);
	return true;
}

static void parse_pressure(const struct parser *parser, struct span line, struct record *whole)
{
	uint32_t picks = picks_named(parser, next_word(&line));
	uint64_t total;

	for (struct span word; picks && length_of(word = next_word(&line));)
		if (skip_prefix(&word, "total=") && to_number(word, &total))
			store(whole, (size_t)__builtin_ctz(picks), total);
}

static bool parse_disk(const struct parser *parser, struct span line)
{
	uint64_t major, minor;

	if (!to_number(next_word(&line), &major) || !to_number(next_word(&line), &minor))
		return false;

	struct span name = next_word(&line);

	return parse_device(parser, name, line);
}

/* A long number may touch the colon. */
static bool parse_link(const struct parser *parser, struct span line)
{
	const char *colon = memchr(line.at, ':', length_of(line));

	if (!colon)
		return memchr(line.at, '|', length_of(line));
	return parse_device(parser, next_word(&(struct span){ line.at, colon }),
			    (struct span){ colon + 1, line.end });
}

/* Returns whether the two lines were a pair. */
static bool parse_headed(const struct parser *parser, struct span names, struct span numbers,
			 struct record *whole)
{
	struct span group = next_word(&names), again = next_word(&numbers);
	struct record found = *whole;
	uint32_t picks = 0;
	uint64_t value;

	if (!length_of(group) || length_of(group) != length_of(again) ||
	    memcmp(group.at, again.at, length_of(group)) != 0)
		return false;
	for (size_t i = 0; i < parser->pick_count; i++)
		picks |= (uint32_t)(key_after(parser->picks[i].key, group) != NULL) << i;
	while (picks) {
		struct span name = next_word(&names), number = next_word(&numbers);

		/* With a word too few on either line, any number may be under the wrong name. */
		if (!length_of(name) != !length_of(number))
			return true;
		if (!length_of(name))
			break;
		for (uint32_t rest = picks; rest; rest &= rest - 1) {
			size_t pick = (size_t)__builtin_ctz(rest);

			if (is_key(parser->picks[pick].key + length_of(group), name) &&
			    to_number(number, &value))
				store(&found, pick, value);
		}
	}
	*whole = found;
	return true;
}

/* The name may hold anything, newlines too, but nothing after it holds a bracket. */
static bool parse_task(const struct parser *parser, struct span text, struct record *whole)
{
	const char *bracket = memrchr(text.at, ')', length_of(text));
	struct span line;

	if (!bracket || !next_line(&(struct span){ bracket + 1, text.end }, &line))
		return false;
	next_word(&line);
	pick_columns(parser, picks_unnamed(parser), line, whole);
	return true;
}

bool procfs_parse(const struct parser *parser, const char *text, size_t size, struct record *whole)
{
	struct span rest = { text, text + size }, line, above = { text, text };
	bool is_sound = true;

	*whole = (struct record){ 0 };
	if (parser->syntax == SYNTAX_TASK)
		return parse_task(parser, rest, whole);
	while (next_line(&rest, &line))
		switch (parser->syntax) {
		case SYNTAX_NAMED:
			parse_named(parser, line, whole);
			if ((size_t)__builtin_popcount(whole->present) == parser->pick_count)
				return true;
			break;
		case SYNTAX_STAT:
			is_sound &= parse_stat(parser, line, whole);
			break;
		case SYNTAX_PRESSURE:
			parse_pressure(parser, line, whole);
			break;
		case SYNTAX_DISKS:
			is_sound &= parse_disk(parser, line);
			break;
		case SYNTAX_LINKS:
			is_sound &= parse_link(parser, line);
			break;
		case SYNTAX_HEADED:
			above = parse_headed(parser, above, line, whole)
					? (struct span){ text, text }
					: line;
			break;
		default:
			pick_columns(parser, picks_unnamed(parser), line, whole);
		}
	return is_sound && !length_of(rest);
}
