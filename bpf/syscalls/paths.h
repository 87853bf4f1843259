/* The table of `syscalls --paths`: how often each path was given to each call, by result. */
#pragma once

#include "bpf/core/window.h"

const volatile bool with_paths;

EPOCH_MAP(paths, struct path_count, 1);

/* Counted by epoch, like the rows. */
__u32 paths_used[2];
__u64 paths_left_out[2];

enum scratch_user {
	SCRATCH_EXIT,
	SCRATCH_EXEC,
};

PERCPU_ARRAY(scratch, struct path_count, 2);

/* Counts the path in the scratch entry, which is `length` bytes with its NUL. */
__noinline int path_tally(__u32 epoch, __u32 user, long length)
{
	if (!with_paths)
		return 0;

	struct path_count *seen = bpf_map_lookup_elem(&scratch, &user);

	if (!seen)
		return 0;

	__u64 key =
		mix(epoch_key(epoch, (__u64)seen->call.number << 32 | seen->call.abi), seen->error);
	const __u64 *words = (const __u64 *)seen->path;

	__u64 end = length > 0 ? length : 0;

	/* Past the NUL lie the remains of longer paths. */
	barrier_var(end);
	if (end < PATH_SIZE)
		for (int i = 0; i < 8; i++)
			seen->path[end + i] = 0;
	for (__u64 i = 0; i < PATH_SIZE / 8; i++) {
		/* Whole words, up to the first that ends in a NUL. */
		key = mix(key, words[i]);
		if (!(words[i] >> 56))
			break;
	}

	struct path_count *entry = bpf_map_lookup_elem(&paths, &key);
	__u32 *used = epoch & 1 ? &paths_used[1] : &paths_used[0];

	if (!entry && *used < config.max_rows) {
		seen->epoch = epoch;
		seen->readable = length > 0;
		if (!bpf_map_update_elem(&paths, &key, seen, BPF_NOEXIST))
			__sync_fetch_and_add(used, 1);
		entry = bpf_map_lookup_elem(&paths, &key);
	}
	if (entry)
		__sync_fetch_and_add(&entry->count, 1);
	else
		__sync_fetch_and_add(epoch & 1 ? &paths_left_out[1] : &paths_left_out[0], 1);
	return 0;
}

static __always_inline void path_count(__u32 epoch, __u32 user, struct syscall_id call, __u32 error,
				       const void *path)
{
	struct path_count *seen = array_at(&scratch, user);

	if (!seen || !path)
		return;

	long length = user == SCRATCH_EXEC ? bpf_probe_read_kernel_str(seen->path, PATH_SIZE, path)
					   : bpf_probe_read_user_str(seen->path, PATH_SIZE, path);

	/* An empty path stands for a descriptor: glibc's fstat is such a call. */
	if (length == 1 && !error)
		return;
	seen->call = call;
	seen->error = error;
	path_tally(epoch, user, length);
}
