#include "cmd/waits/clues.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "bpf/abi/wchan.h"
#include "report/column.h"
#include "system/priority.h"

/* The beginnings of function names, without leading underscores. */
static const char *const *const clues[CLUE_NONE] = {
	[CLUE_MEMORY_HIGH] = NAMES("mem_cgroup_handle_over_high"),
	[CLUE_CGROUP_RECLAIM] = NAMES("try_to_free_mem_cgroup_pages", "mem_cgroup_oom"),
	[CLUE_COMPACTION] = NAMES("try_to_compact_pages", "migration_entry_wait"),
	[CLUE_RECLAIM] = NAMES("try_to_free_pages", "throttle_direct_reclaim", "reclaim_throttle",
			       "alloc_pages_slowpath", "shrink_node"),
	[CLUE_SWAP_IN] = NAMES("do_swap_page", "swapin_readahead", "shmem_swapin"),
	[CLUE_DIRTY_THROTTLE] = NAMES("balance_dirty_pages"),
	[CLUE_IO_THROTTLE] = NAMES("blkcg_maybe_throttle", "ioc_rqos_throttle", "blkcg_iolatency"),
	[CLUE_FROZEN] = NAMES("percpu_rwsem_wait", "sb_start_write"),
	[CLUE_RWSEM] = NAMES("rwsem_down_"),
	[CLUE_MUTEX] = NAMES("mutex_lock", "rt_mutex_slowlock", "fdget_pos"),
	[CLUE_JOURNAL] = NAMES("jbd2_", "wait_transaction_", "start_this_handle", "xlog_",
			       "xfs_log_force", "xfs_log_reserve", "btrfs_commit_transaction",
			       "btrfs_sync_log", "wait_current_trans", "f2fs_issue_checkpoint"),
	[CLUE_WRITEBACK] =
		NAMES("wb_wait_for_completion", "folio_wait_writeback", "wait_on_page_writeback",
		      "inode_wait_for_writeback", "btrfs_start_ordered_extent", "blkdev_issue_"),
	[CLUE_BLOCK] = NAMES("submit_bio", "blk_", "bio_await", "iomap_dio_rw", "xfs_buf_iowait",
			     "md_write_start", "wait_on_buffer"),
};

/* These take the one per-CPU semaphore that is common besides that of a filesystem's writers. */
static const char *const *const thread_group_lockers =
	NAMES("cgroup_", "exit_signals", "copy_process", "begin_new_exec", "cpus_read_lock");

static bool is_among(const char *function, const char *const *prefixes)
{
	function += strspn(function, "_");
	for (; prefixes && *prefixes; prefixes++)
		if (text_starts_with(function, *prefixes))
			return true;
	return false;
}

static struct stack_clues name_frames(const struct kernel_symbols *symbols, const __u64 *frames,
				      size_t count)
{
	struct stack_clues name = { .clue = CLUE_NONE };
	bool locks_thread_group = false;

	for (size_t i = 0; i < count; i++) {
		/* A return address may lie just past the end of its function. */
		const char *function = kernel_function_at(symbols, frames[i] - 1);

		if (!function)
			continue;
		if (!i)
			name.wchan = function;
		if (!i && wchan_is_in_filesystem(function))
			name.clue = CLUE_SERVER;
		for (enum stack_clue clue = 0; clue < name.clue; clue++)
			if (is_among(function, clues[clue]))
				name.clue = clue;
		locks_thread_group |= is_among(function, thread_group_lockers);
	}
	if (name.clue == CLUE_FROZEN && locks_thread_group)
		name.clue = CLUE_THREAD_GROUP_LOCK;
	return name;
}

static void *read_symbols(void *symbols)
{
	kernel_symbols_update(symbols);
	return NULL;
}

void known_clues_prefetch(struct known_clues *names)
{
	names->is_reading = thread_start(&names->reader, read_symbols, &names->symbols) == 0;
	if (!names->is_reading)
		read_symbols(&names->symbols);
}

static void await_symbols(struct known_clues *names)
{
	if (names->is_reading)
		pthread_join(names->reader, NULL);
	names->is_reading = false;
}

struct stack_clues clues_of(struct known_clues *names, const __u64 *frames, size_t count)
{
	uint64_t id = count;

	if (!count)
		return (struct stack_clues){ .clue = CLUE_NONE };
	for (size_t i = 0; i < count; i++)
		id = hash_word(id, frames[i]);

	struct stack_clues *name = index_get(&names->known, id);

	if (!name) {
		await_symbols(names);
		name = xcalloc(1, sizeof(*name));
		*name = name_frames(&names->symbols, frames, count);
		index_put(&names->known, id, name);
	}
	return *name;
}

void known_clues_forget(struct known_clues *names)
{
	await_symbols(names);
	index_free(&names->known, free);
	kernel_symbols_update(&names->symbols);
}

void known_clues_free(struct known_clues *names)
{
	await_symbols(names);
	index_free(&names->known, free);
	kernel_symbols_free(&names->symbols);
}

const char *known_clues_missing(struct known_clues *names)
{
	await_symbols(names);
	return names->symbols.why_none;
}
