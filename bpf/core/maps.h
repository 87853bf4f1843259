/* Declarations of maps. Where the size is 1 or 0, user space sets it before loading. */
#pragma once

#include "bpf/kernel/types.h"

#define MAP(name, kind, key_type, value_type, size, flags) \
	struct {                                           \
		__uint(type, BPF_MAP_TYPE_##kind);         \
		__uint(map_flags, flags);                  \
		__uint(max_entries, size);                 \
		__type(key, key_type);                     \
		__type(value, value_type);                 \
	} name SEC(".maps")

#define HASH_MAP(name, key_type, value_type, size) MAP(name, HASH, key_type, value_type, size, 0)
#define ARRAY_MAP(name, value_type, size) MAP(name, ARRAY, __u32, value_type, size, 0)
#define PERCPU_ARRAY(name, value_type, size) MAP(name, PERCPU_ARRAY, __u32, value_type, size, 0)

/* User space can mmap() this one. Unlike other arrays, it also starts on a cache line. */
#define MMAP_ARRAY(name, value_type, size) MAP(name, ARRAY, __u32, value_type, size, BPF_F_MMAPABLE)

/* A map for loader_drain(). Its keys come from epoch_key(), and its values begin with the epoch. */
#define EPOCH_MAP(name, value_type, size) HASH_MAP(name, __u64, value_type, size)

#define RING_BUFFER(name)                           \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
	} name SEC(".maps")

/* NULL if the index lies outside the array. */
static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* Initial contents for new entries, which are too large for the stack. */
static const __u64 zeros[128];

/* Returns the entry of a hash map, zeroed if it is new, or NULL if there is no room. */
static __always_inline void *lookup_or_add(void *map, const __u64 *key)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, zeros, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}
