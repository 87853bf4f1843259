/* A hash index from 64-bit keys to pointers. All zero is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct index_entry {
	uint64_t key;
	void *value; /* NULL in an empty slot */
};

struct index {
	struct index_entry *slots;
	size_t size;
	size_t count;
};

void *index_get(const struct index *index, uint64_t key);
void index_put(struct index *index, uint64_t key, void *value);
void index_remove(struct index *index, uint64_t key);

/* Calls `release`, unless NULL, on each value, and leaves the index empty. */
void index_free(struct index *index, void (*release)(void *));

/* `hash` is an earlier result, or a plain value. */
uint64_t hash_word(uint64_t hash, uint64_t word);
uint64_t hash_text(uint64_t hash, const char *text);
