#include "base/text.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* The length of the valid UTF-8 character here, or 0. A static binary has no locales to ask. */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;

	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static size_t clean_into(char *out, const char *text)
{
	size_t size = 0;

	while (*text) {
		uint32_t code;
		size_t length = decode(text, &code);

		if (length && !is_control(code)) {
			if (out)
				memcpy(out + size, text, length);
			size += length;
			text += length;
		} else {
			if (out)
				snprintf(out + size, 5, "\\x%02x", (unsigned char)*text);
			size += 4;
			text++;
		}
	}
	return size;
}

char *text_clean(const char *text)
{
	char *clean = xcalloc(clean_into(NULL, text) + 1, 1);

	clean_into(clean, text);
	return clean;
}

static size_t code_width(uint32_t code)
{
	static const struct {
		uint32_t first, last, width;
	} ranges[] = {
		{ 0x300, 0x36f, 0 },     { 0x1100, 0x115f, 2 }, { 0x200b, 0x200d, 0 },
		{ 0x2e80, 0xa4cf, 2 },   { 0xac00, 0xd7a3, 2 }, { 0xf900, 0xfaff, 2 },
		{ 0xfe00, 0xfe0f, 0 },   { 0xff00, 0xff60, 2 }, { 0x1f300, 0x1faff, 2 },
		{ 0x20000, 0x3fffd, 2 },
	};

	for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i].first; i++)
		if (code <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

/* Moves past one character and returns its width. */
static size_t advance(const char **text)
{
	uint32_t code;
	size_t length = decode(*text, &code);

	*text += length ? length : 1;
	return length ? code_width(code) : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += advance(&text);
	return width;
}

char *text_shorten(const char *text, size_t width)
{
	size_t rest = text_width(text);

	if (rest <= width || width < 4)
		return xstrdup(text);

	const char *head_end = text;
	size_t head = 0;

	for (const char *next = text;;) {
		size_t step = advance(&next);

		if (head + step > (width - 2) / 2)
			break;
		head += step;
		head_end = next;
	}

	const char *tail = text;

	while (rest > width - 2 - head)
		rest -= advance(&tail);
	return xasprintf("%.*s..%s", (int)(head_end - text), text, tail);
}

void text_wrap(FILE *out, const char *lead, const char *indent, const char *text)
{
	size_t column = text_width(lead);
	bool first = true;

	fputs(lead, out);
	for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
		const char *word = text;
		size_t width = 0;

		while (*text && *text != ' ')
			width += advance(&text);
		if (!first && column + 1 + width > TEXT_COLUMNS) {
			fprintf(out, "\n%s", indent);
			column = text_width(indent);
		} else if (!first) {
			fputc(' ', out);
			column++;
		}
		fwrite(word, 1, (size_t)(text - word), out);
		column += width;
		first = false;
	}
	fputc('\n', out);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_has_word(const char *list, const char *word)
{
	static const char separators[] = ", \n";

	while (*(list += strspn(list, separators))) {
		size_t length = strcspn(list, separators);

		if (length == strlen(word) && strncmp(list, word, length) == 0)
			return true;
		list += length;
	}
	return false;
}
