#include "saved/packed.h"

#include <string.h>

#include "base/memory.h"
#include "format/json.h"
#include "bpf/abi/grid.h"

#define MEMBER "buckets"
#define OPENING "\"" MEMBER "\":[["
#define MOST_DIGITS 18

/* A number is written five bits at a time, low ones first, in letters that need no escape. */
#define BITS 5
#define DIGITS (1 << BITS)
#define LAST_DIGIT '0'
#define INNER_DIGIT ']'
#define MARK '#'

struct cursor {
	const char *at;
	const char *end;
};

static bool take_byte(struct cursor *cursor, char byte)
{
	return cursor->at < cursor->end && *cursor->at++ == byte;
}

static bool take_number(struct cursor *cursor, uint64_t *number, char after)
{
	const char *first = cursor->at;

	for (*number = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9' &&
			  cursor->at - first < MOST_DIGITS;
	     cursor->at++)
		*number = *number * 10 + (uint64_t)(*cursor->at - '0');
	return cursor->at > first && (*first != '0' || cursor->at == first + 1) &&
	       take_byte(cursor, after);
}

static char *put_number(char *out, uint64_t number)
{
	for (; number >= DIGITS; number >>= BITS)
		*out++ = (char)(INNER_DIGIT + number % DIGITS);
	*out = (char)(LAST_DIGIT + number);
	return out + 1;
}

/* From within the outer bracket. Returns the end of the string, which is the shorter, or NULL. */
static char *pack_array(struct cursor *cursor, char *out)
{
	*out++ = '"';
	*out++ = MARK;
	do {
		uint64_t low, high, count;

		if (!take_byte(cursor, '[') || !take_number(cursor, &low, ',') ||
		    !take_number(cursor, &high, ',') || !take_number(cursor, &count, ']'))
			return NULL;

		uint32_t index = grid_index(low);

		if (index == GRID_LAST || grid_low(index) != low || grid_low(index + 1) != high)
			return NULL;
		out = put_number(put_number(out, index), count);
	} while (cursor->at < cursor->end && *cursor->at == ',' && take_byte(cursor, ','));
	*out = '"';
	return take_byte(cursor, ']') ? out + 1 : NULL;
}

char *buckets_pack(const char *text, size_t *size)
{
	const char *end = text + *size;
	char *copy = xcalloc(*size + 1, 1), *out = copy;

	for (const char *found;
	     (found = memmem(text, (size_t)(end - text), OPENING, strlen(OPENING)));) {
		const char *array = found + strlen(OPENING) - strlen("[[");
		struct cursor cursor = { array + 1, end };
		bool is_member = found > text && (found[-1] == ',' || found[-1] == '{');

		out = mempcpy(out, text, (size_t)(array - text));

		char *packed = is_member ? pack_array(&cursor, out) : NULL;

		text = packed ? cursor.at : array;
		out = packed ? packed : out;
	}
	*size = (size_t)((char *)mempcpy(out, text, (size_t)(end - text)) - copy);
	return copy;
}

static bool get_number(const char **packed, uint64_t *number)
{
	*number = 0;
	for (unsigned int shift = 0; shift < 64; shift += BITS) {
		int byte = (unsigned char)*(*packed)++;
		bool is_last = byte < INNER_DIGIT;
		int digit = byte - (is_last ? LAST_DIGIT : INNER_DIGIT);

		if (digit < 0 || digit >= DIGITS)
			return false;
		*number |= (uint64_t)digit << shift;
		if (is_last)
			return true;
	}
	return false;
}

bool buckets_unpack(const char *packed, struct hist *hist)
{
	if (!packed || *packed++ != MARK)
		return false;
	while (*packed) {
		uint64_t index, count;

		if (!get_number(&packed, &index) || index >= GRID_LAST ||
		    !get_number(&packed, &count) || count > ~hist->count)
			return false;
		hist_add_bucket(hist, (uint32_t)index, count);
	}
	return true;
}

void buckets_restore(json_t *value)
{
	struct hist hist = { 0 };

	if (buckets_unpack(json_string_value(json_object_get(value, MEMBER)), &hist))
		json_object_set_new(value, MEMBER, json_of_buckets(&hist));
	hist_free(&hist);
	for (size_t i = 0; i < json_array_size(value); i++)
		buckets_restore(json_array_get(value, i));
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		buckets_restore(json_object_iter_value(at));
}
