#include "loader/unpack.h"

#include <endian.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"

#define GZIP_FORMAT (16 + MAX_WBITS)

const void *object_unpack(void **object, size_t *size, const char *packed, size_t packed_size)
{
	uint32_t trailer_size;

	memcpy(&trailer_size, packed + packed_size - sizeof(trailer_size), sizeof(trailer_size));
	*size = le32toh(trailer_size);
	if (*object)
		return *object;
	*object = xcalloc(1, *size);

	z_stream stream = {
		.next_in = (const Bytef *)packed,
		.avail_in = packed_size,
		.next_out = *object,
		.avail_out = *size,
	};
	int result = inflateInit2(&stream, GZIP_FORMAT);

	if (result == Z_OK)
		result = inflate(&stream, Z_FINISH);
	if (result != Z_STREAM_END) {
		fprintf(stderr, "rztool: cannot unpack its BPF programs: %s\n", zError(result));
		exit(STATUS_FAILED);
	}
	inflateEnd(&stream);
	return *object;
}
