/* What the page cache did for each file that a measured thread read, wrote or mapped. */
#pragma once

#include "bpf/kernel/mm.h"
#include "bpf/account/evictors.h"
#include "bpf/track/path.h"

EPOCH_MAP(files, struct file_pages, 1);

/* From an inode that holds pages to its file's id. They differ on overlayfs. */
MAP(known_files, LRU_HASH, __u64, __u64, 1, 0);

const volatile __u32 page_shift;
__u32 files_used[2];

static __always_inline __u32 file_magic(struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_sb, s_magic);
}

/* The files of these filesystems are made up as they are read. */
static __always_inline bool file_is_cached(struct file *file)
{
	__u32 magic = file_magic(file);

	return magic != PROC_SUPER_MAGIC && magic != SYSFS_MAGIC && magic != CGROUP_SUPER_MAGIC &&
	       magic != CGROUP2_SUPER_MAGIC && magic != DEBUGFS_MAGIC && magic != TRACEFS_MAGIC &&
	       !(BPF_CORE_READ(file, f_flags) & O_DIRECT);
}

static __noinline __u64 inode_id(struct inode *inode)
{
	__u64 id = mix(BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino) << 1);

	return mix(id, BPF_CORE_READ(inode, i_generation)) | 1;
}

static __noinline struct file_pages *file_pages_of(__u32 epoch, __u64 id)
{
	__u32 *used = &files_used[bounded(epoch, 2)];
	__u64 key = epoch_key(epoch, id);
	struct file_pages *file = bpf_map_lookup_elem(&files, &key);

	if (file)
		return file;
	if (*used >= config.max_rows) {
		id = FILE_OTHER;
		key = epoch_key(epoch, id);
	} else {
		__sync_fetch_and_add(used, 1);
	}
	file = lookup_or_add(&files, &key);
	if (file) {
		file->id = id;
		file->epoch = epoch;
	} else {
		lose(LOST_NO_MEMORY);
	}
	return file;
}

/* For the entry of a call. Returns the file's id. */
__noinline __u64 file_remember(__u64 file_address)
{
	struct file *file = (struct file *)file_address;
	WINDOW(window);

	if (!window_is_open(&window))
		return 0;

	__u64 id = inode_id((void *)BPF_CORE_READ(file, f_inode));
	struct file_pages *pages = file_pages_of(window.epoch, id);

	if (pages && !pages->path && pages->id != FILE_OTHER) {
		__u64 mount = (__u64)mount_of(BPF_CORE_READ(file, f_path.mnt));

		pages->path = path_remember(window.epoch, PATH_USER_HOOK, mount, mount,
					    (__u64)BPF_CORE_READ(file, f_path.dentry));
		bpf_map_update_elem(&known_files, &id, &id, BPF_ANY);
	}
	return id;
}

static __always_inline struct file_pages *file_count(const struct window *window, __u64 id,
						     enum page_event event, __u64 pages)
{
	struct file_pages *file = window_is_open(window) ? file_pages_of(window->epoch, id) : NULL;

	if (file)
		__sync_fetch_and_add(&file->pages[bounded(event, PAGE_EVENTS)], pages);
	return file;
}

static __always_inline __u64 pages_in(struct folio *folio)
{
	unsigned long flags = 0;

	if (!bpf_core_field_exists(folio->_flags_1))
		return 1;
	bpf_probe_read_kernel(&flags, sizeof(flags), folio);
	if (!(flags >> bpf_core_enum_value(enum pageflags, PG_head) & 1))
		return 1;
	if (bpf_core_field_exists(folio->_folio_order))
		return 1ULL << BPF_CORE_READ(folio, _folio_order);
	return 1ULL << (BPF_CORE_READ(folio, _flags_1) & 0xff);
}

/* Anyone may evict a file's pages; the other events count only in a measured thread. */
static __noinline int page_event(const struct window *window, __u64 page, enum page_event event)
{
	struct task_state *state = event == PAGES_EVICTED ? NULL : measured(current_task());

	if (!state && event != PAGES_EVICTED)
		return 0;

	struct inode *inode = BPF_CORE_READ((struct page *)page, mapping, host);

	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
		return 0;

	__u64 holder = inode_id(inode), *known = bpf_map_lookup_elem(&known_files, &holder);
	__u64 id = known ? *known : FILE_OTHER;

	if (state && state->file && !state->in_mm) {
		if (!known) {
			id = state->file;
			bpf_map_update_elem(&known_files, &holder, &id, BPF_ANY);
		}
		/* A write adds pages too, without having looked for them. */
		if (event == PAGES_MISSED && state->traits & CALL_WRITES && id == state->file)
			return 0;
	}
	if (!state && !known)
		return 0;

	__u64 pages = pages_in((struct folio *)page);
	struct file_pages *file = file_count(window, id, event, pages);

	if (event == PAGES_EVICTED)
		remember_evictor(holder, page_index(page), pages);
	else if (event == PAGES_MISSED && file)
		blame_evictors(holder, page_index(page), pages, window->epoch, file->path);
	return 0;
}

#define PAGE_HOOK(tracepoint, name, event)                                     \
	SEC("tp_btf/" tracepoint)                                              \
	int name(__u64 *ctx)                                                   \
	{                                                                      \
		WINDOW(window);                                                \
		return page_event(&window, address_of((void *)ctx[0]), event); \
	}

PAGE_HOOK("mm_filemap_add_to_page_cache", on_page_added, PAGES_MISSED)
PAGE_HOOK("mm_filemap_delete_from_page_cache", on_page_evicted, PAGES_EVICTED)
PAGE_HOOK("writeback_dirty_folio", on_folio_dirtied, PAGES_DIRTIED)
PAGE_HOOK("writeback_dirty_page", on_page_dirtied, PAGES_DIRTIED)
