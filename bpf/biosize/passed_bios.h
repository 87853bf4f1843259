/*
 * biosize: bios that a driver passes on to the disk below, where others send a copy. NVMe multipath
 * does so, and in older kernels md's RAID 0 and linear arrays. The kernel traces the end of no bio
 * that is in a request, so these are looked for in each request that ends.
 */
#pragma once

#include "bpf/biosize/disk_filter.h"
#include "bpf/biosize/io_record.h"

/* Each layer of a stack can split a piece again. */
#define MOST_SPLITS 16

/* Enough for a request of 8 MiB in bios of one sector. Further ones count as unmatched. */
#define BIOS_PER_STEP 64
#define MOST_BIO_STEPS 256

#define ALL_SECTORS (~0ULL)

/* Device-mapper and zram never pass one on, so most hosts are spared the search. */
static __always_inline bool keeps_its_bios(const struct disk_name *disk)
{
	const char *name = (const char *)disk->words;

	return (name[0] == 'd' && name[1] == 'm' && name[2] == '-') ||
	       (name[0] == 'z' && name[1] == 'r' && name[2] == 'a' && name[3] == 'm');
}

/* The index of the slot of this bio, or of the one that it was split from; or NO_SLOT. */
__noinline int slot_of_whole(__u64 bio)
{
	for (int splits = 0; splits < MOST_SPLITS; splits++) {
		int index = io_find(bio);

		if (index != NO_SLOT)
			return index;
		bio = (__u64)BPF_CORE_READ((struct bio *)bio, bi_private);
		if (!bio || !bio_has_flag(bio, bio_chain_flag))
			break;
	}
	return NO_SLOT;
}

/* For a bio whose start was not seen. On a path to an NVMe namespace, it came from there. */
__noinline int adopt_passed_bio(__u64 bio_address, __u64 request_address, __u32 epoch)
{
	struct request *request = (struct request *)request_address;
	struct bio *bio = (struct bio *)bio_address;
	struct gendisk *path = bpf_core_field_exists(request->rq_disk)
				       ? BPF_CORE_READ(request, rq_disk)
				       : BPF_CORE_READ(request, q, disk);
	__u32 bytes = BPF_CORE_READ(bio, bi_iter.bi_size);
	enum op op = op_of(BPF_CORE_READ(request, cmd_flags), bytes);
	struct row_key key;

	bpf_core_read(&key.disk, sizeof(key.disk), &path->disk_name);

	const struct disk_rules *of_path = rules_of(&key.disk);

	if (!bytes || op == OP_OTHER || !of_path || !of_path->namespace.words[0] ||
	    !key_of(&key, &of_path->namespace, BPF_CORE_READ(bio, bi_iter.bi_sector), op))
		return NO_SLOT;

	__u64 since = BPF_CORE_READ(request, part) ? BPF_CORE_READ(request, start_time_ns) : 0;
	int index = spare_slot(SPARE_FOR_REQUEST);
	struct io_slot *slot = fill(index, &key, bytes, is_early(since));

	if (!slot)
		return NO_SLOT;
	owner_unknown(&slot->io.owner, since);
	slot->io.is_bio = true;
	if (!slot->io.early && epoch != EPOCH_BEFORE)
		lose(LOST_UNMATCHED);
	return index;
}

/*
 * Whether these were its last bytes. Pieces may end on two CPUs at once, and a second claim on the
 * slot lets only one of them end the whole. If neither gets it, the bio counts as unmatched.
 */
__noinline int ends_whole(__u32 index, __u64 bio, __u32 bytes)
{
	struct io_slot *slot = io_slot_at(index);

	if (!slot)
		return false;

	__u64 whole = slot->address;

	if (whole == bio && bytes == slot->io.bytes)
		return true;
	/* Copies point to their original too, but the end of that is traced. */
	if (whole == bio)
		ONCE(slot->io.passed_on) = true;
	order_memory();
	__sync_fetch_and_add(&slot->io.done, bytes);
	order_memory();
	if (!ONCE(slot->io.passed_on) || ONCE(slot->io.done) < slot->io.bytes)
		return false;
	__sync_fetch_and_add(&slot->claims, 1);

	bool is_only = ONCE(slot->claims) == 2;

	order_memory();
	if (is_only && ONCE(slot->address) == whole && ONCE(slot->io.passed_on))
		ONCE(slot->io.passed_on) = false;
	else
		is_only = false;
	give_up_claim(&slot->claims);
	return is_only;
}

/* Returns the index of the slot of a bio that ends with this one, or NO_SLOT. */
__noinline int find_ended_bio(__u64 bio, __u64 request, __u64 end_sector, __u32 epoch, __u32 failed)
{
	__u64 sector = BPF_CORE_READ((struct bio *)bio, bi_iter.bi_sector);
	__u64 bytes = BPF_CORE_READ((struct bio *)bio, bi_iter.bi_size);

	if (end_sector != ALL_SECTORS) {
		if (sector >= end_sector)
			return NO_SLOT;
		if (bytes > (end_sector - sector) << SECTOR_SHIFT)
			bytes = (end_sector - sector) << SECTOR_SHIFT;
	}

	int index = slot_of_whole(bio);
	bool is_adopted = index == NO_SLOT && has_namespaces && epoch != EPOCH_AFTER;

	if (is_adopted)
		index = adopt_passed_bio(bio, request, epoch);

	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (!slot || !slot->io.is_bio)
		return NO_SLOT;
	if (epoch == EPOCH_AFTER) {
		slot->io.ended_late = true;
		return NO_SLOT;
	}
	if (failed)
		slot->io.failed = true;
	return is_adopted || ends_whole(index, bio, bytes) ? index : NO_SLOT;
}

/* Returns the request's next bio. */
__noinline __u64 end_passed_bio(__u64 bio, __u64 request, __u64 end_sector, __u32 epoch,
				__u32 failed)
{
	int index = find_ended_bio(bio, request, end_sector, epoch, failed);
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);
	struct window window = { .epoch = epoch };

	if (slot) {
		record(&slot->io, index, &window, bpf_ktime_get_ns());
		io_release(slot);
	}
	return (__u64)BPF_CORE_READ((struct bio *)bio, bi_next);
}

__noinline __u64 end_some_passed_bios(__u64 bio, __u64 request, __u64 end_sector, __u32 epoch,
				      __u32 failed)
{
	for (int i = 0; i < BIOS_PER_STEP && bio; i++)
		bio = end_passed_bio(bio, request, end_sector, epoch, failed);
	return bio;
}

/* For the moment at which a request has done so many more bytes. */
static __always_inline void end_passed_bios(struct request *request, __u32 bytes, bool failed,
					    __u32 epoch)
{
	__u64 bio = address_of(request->bio), address = address_of(request);
	__u64 end_sector = bytes < request->__data_len ? request->__sector + (bytes >> SECTOR_SHIFT)
						       : ALL_SECTORS;

	for (int i = 0; i < MOST_BIO_STEPS && bio; i++)
		bio = end_some_passed_bios(bio, address, end_sector, epoch, failed);
}
