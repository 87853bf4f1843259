/*
 * Reads little-endian numbers from bytes that cannot be trusted. A read past the end gives 0 and
 * marks the cursor as failed, so a parser checks once, after all its reads.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool has_failed;
};

/* Returns the next `size` bytes as a cursor of their own, and moves past them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = { cursor->at, size, false };

	if (cursor->has_failed || size > cursor->left)
		return *cursor = (struct cursor){ .has_failed = true };
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return part;
}

/* What follows the first `offset` bytes. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

/* The size is from 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	struct cursor part = cursor_take(cursor, size);
	uint64_t value = 0;

	if (part.at)
		memcpy(&value, part.at, size);
	return value;
}

/* Signed numbers are returned in two's complement, so that sums of them wrap and cannot overflow.
 */
static inline uint64_t sign_extend(uint64_t value, size_t bits)
{
	uint64_t sign = bits && bits < 64 ? UINT64_C(1) << (bits - 1) : 0;

	return (value ^ sign) - sign;
}

static inline uint64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return sign_extend(cursor_unsigned(cursor, size), size * 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (size_t bits = 0; bits < 64; bits += 7) {
		uint64_t byte = cursor_unsigned(cursor, 1);

		value |= (byte & 0x7f) << bits;
		if (!(byte & 0x80))
			return is_signed ? sign_extend(value, bits + 7) : value;
	}
	*cursor = (struct cursor){ .has_failed = true };
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline uint64_t cursor_sleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, true);
}

/* An empty string if no NUL follows. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	struct cursor part = cursor_take(cursor, length + 1);

	return part.at ? (const char *)part.at : "";
}
