/* Writing the two kinds of field that a pprof profile has, in the wire format of protocol buffers.
 */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "base/memory.h"

static inline void protobuf_varint(struct bytes *out, uint64_t number)
{
	do {
		char byte = (char)((number & 0x7f) | (number > 0x7f ? 0x80 : 0));

		bytes_add(out, &byte, 1);
	} while (number >>= 7);
}

static inline void protobuf_number(struct bytes *out, unsigned int field, uint64_t number)
{
	protobuf_varint(out, field << 3);
	protobuf_varint(out, number);
}

static inline void protobuf_bytes(struct bytes *out, unsigned int field, const char *bytes,
				  size_t size)
{
	protobuf_varint(out, field << 3 | 2);
	protobuf_varint(out, size);
	if (size)
		bytes_add(out, bytes, size);
}

/* Adds a message or a packed list as a field, and leaves it empty. */
static inline void protobuf_nest(struct bytes *out, unsigned int field, struct bytes *inner)
{
	protobuf_bytes(out, field, inner->items, inner->count);
	free(inner->items);
	*inner = (struct bytes){ 0 };
}
