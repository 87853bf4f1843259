/* biosize: from a bio or request to its row's key, if its device is measured. */
#pragma once

#include "bpf/kernel/block.h"
#include "bpf/biosize/abi.h"

const volatile bool only_chosen_devices;
bool is_following; /* every hook is attached, and the rules are stored */
bool has_rules;
bool has_namespaces; /* some rules name one */

MAP(rules, HASH, struct disk_name, struct disk_rules, 1, BPF_F_NO_PREALLOC);

/* As the stat file sorts them, but for flushes, which it takes for writes of no bytes. */
static __always_inline enum op op_of(__u32 flags, __u32 bytes)
{
	__u32 op = flags & REQ_OP_MASK;

	if (op == REQ_OP_READ)
		return OP_READ;
	if (op == REQ_OP_FLUSH || (op == REQ_OP_WRITE && !bytes))
		return OP_FLUSH;
	if (op == REQ_OP_DISCARD)
		return OP_DISCARD;
	return op & 1 && op < REQ_OP_FIRST_PRIVATE && bytes ? OP_WRITE : OP_OTHER;
}

enum {
	VERDICT_WANTED = 1 << 0,
	VERDICT_BENEATH = 1 << 1,
	VERDICT_PARTITION_SHIFT = 2,
};

/* Older NVMe drivers leave the remains of their stack after a name's NUL. */
static __always_inline const struct disk_rules *rules_of(struct disk_name *name)
{
	__u64 kept = ~0ULL;

#pragma unroll
	for (__u32 i = 0; i < sizeof(name->words) / sizeof(*name->words); i++) {
		__u64 word = name->words[i] & kept;
		/* Its lowest bit is in the word's first NUL. */
		__u64 nuls = (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL;

		name->words[i] = word & (nuls ^ (nuls - 1));
		kept = (__u64)((__s64)((nuls - 1) & ~nuls) >> 63);
	}
	return bpf_map_lookup_elem(&rules, name);
}

#define OP_BITS 3

/* Partitions go by sector, since not every kernel keeps them in the bio. */
__noinline int apply_rules(__u64 first, __u64 second, __u64 third, __u64 fourth,
			   __u64 sector_and_op)
{
	struct disk_name name = { { first, second, third, fourth } };
	__u64 sector = sector_and_op >> OP_BITS, op = sector_and_op % (1 << OP_BITS);
	const struct disk_rules *disk = rules_of(&name);

	if (!disk)
		return only_chosen_devices ? 0 : VERDICT_WANTED;

	const struct rule *rule = op == OP_FLUSH ? &disk->flushes : &disk->rest;

	for (__u64 i = 0; op != OP_FLUSH && i < MAX_PARTITION_RULES && i < disk->count; i++)
		if (sector - disk->partitions[i].start < disk->partitions[i].sectors) {
			rule = &disk->partitions[i];
			break;
		}
	return (int)(rule->partition << VERDICT_PARTITION_SHIFT | rule->beneath * VERDICT_BENEATH |
		     rule->wanted);
}

/* False if the device is not measured. */
static __always_inline bool key_of(struct row_key *key, const void *disk_name, __u64 sector,
				   enum op op)
{
	const __u64 *name = disk_name, *words = key->disk.words;

	*key = (struct row_key){ .disk = { { name[0], name[1], name[2], name[3] } }, .op = op };
	if (!is_following || !has_rules)
		return is_following;

	__u32 verdict = apply_rules(words[0], words[1], words[2], words[3], sector << OP_BITS | op);

	key->partition = verdict >> VERDICT_PARTITION_SHIFT;
	key->beneath = verdict / VERDICT_BENEATH & 1;
	return verdict & VERDICT_WANTED;
}

static __always_inline bool key_of_request(struct row_key *key, struct request *request)
{
	struct gendisk *disk = request_disk(request);

	return disk && key_of(key, disk->disk_name, request->__sector,
			      op_of(request->cmd_flags, request->__data_len));
}

static __always_inline bool key_of_bio(struct row_key *key, struct bio *bio)
{
	return key_of(key, bio_disk(bio)->disk_name, bio->bi_iter.bi_sector,
		      op_of(bio->bi_opf, bio->bi_iter.bi_size));
}
