#include "base/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash * UINT64_C(0xd6e8feb86659fd93) ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
	hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return hash ^ hash >> 32;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	size_t length = strlen(text);

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, text + at, length - at < sizeof(word) ? length - at : sizeof(word));
		hash = hash_word(hash, word);
	}
	return hash_word(hash, length);
}

static struct index_entry *slot_for(const struct index *index, uint64_t key)
{
	size_t at = hash_word(0, key) & (index->size - 1);

	while (index->slots[at].value && index->slots[at].key != key)
		at = (at + 1) & (index->size - 1);
	return &index->slots[at];
}

void *index_get(const struct index *index, uint64_t key)
{
	return index->size ? slot_for(index, key)->value : NULL;
}

static void grow(struct index *index)
{
	struct index old = *index;

	index->size = old.size ? 2 * old.size : 4;
	index->slots = xcalloc(index->size, sizeof(*index->slots));
	for (size_t i = 0; i < old.size; i++)
		if (old.slots[i].value)
			*slot_for(index, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void index_put(struct index *index, uint64_t key, void *value)
{
	if (4 * (index->count + 1) > 3 * index->size)
		grow(index);

	struct index_entry *slot = slot_for(index, key);

	index->count += !slot->value;
	*slot = (struct index_entry){ key, value };
}

void index_remove(struct index *index, uint64_t key)
{
	if (!index_get(index, key))
		return;

	struct index_entry *slot = slot_for(index, key);

	slot->value = NULL;
	index->count--;
	/* A search stops at a gap, so the entries behind this one are placed again. */
	for (size_t at = (size_t)(slot - index->slots);;) {
		at = (at + 1) & (index->size - 1);

		struct index_entry entry = index->slots[at];

		if (!entry.value)
			return;
		index->slots[at].value = NULL;
		*slot_for(index, entry.key) = entry;
	}
}

void index_free(struct index *index, void (*release)(void *))
{
	for (size_t i = 0; release && i < index->size; i++)
		if (index->slots[i].value)
			release(index->slots[i].value);
	free(index->slots);
	*index = (struct index){ 0 };
}
