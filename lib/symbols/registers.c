#include "symbols/registers.h"

#include <string.h>

bool stack_copy_read(const struct stack_copy *copy, uint64_t address, size_t size, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < copy->count; i++) {
		uint64_t offset = address - copy->items[i].address;

		if (offset <= CHUNK_BYTES - size) {
			memcpy(value, copy->items[i].bytes + offset, size);
			return true;
		}
	}
	return false;
}
