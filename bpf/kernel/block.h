/* The block layer's types, and the ways to a disk that differ between kernels. */
#pragma once

#include "bpf/kernel/types.h"

#define SECTOR_SHIFT 9

#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define REQ_OP_DISCARD 3
#define REQ_OP_FIRST_PRIVATE 32

struct request_queue {
	const void *mq_ops;
	struct gendisk *disk; /* since 5.15 */
	struct throtl_data *td;
} KERNEL_TYPE;

struct gendisk {
	char disk_name[32];
	struct request_queue *queue;
} KERNEL_TYPE;

struct block_device {
	struct gendisk *bd_disk;
} KERNEL_TYPE;

struct blkcg {
	struct cgroup_subsys_state css;
	struct hlist_head blkg_list;
} KERNEL_TYPE;

struct blkcg_gq {
	struct blkcg *blkcg;
	struct request_queue *q;
	struct hlist_node blkcg_node;
	struct blkcg_gq *parent;
	struct blkg_policy_data *pd[1];
} KERNEL_TYPE;

#define BLKCG_POLICIES 6
#define THROTL_TG_PENDING 0x1

struct throtl_data {
	unsigned int nr_queued[2];
} KERNEL_TYPE;

struct throtl_grp {
	struct throtl_data *td;
	unsigned int flags;
} KERNEL_TYPE;

struct bvec_iter {
	__u64 bi_sector;
	unsigned int bi_size;
} KERNEL_TYPE;

struct bio {
	struct bio *bi_next;
	struct gendisk *bi_disk; /* until 5.11 */
	struct block_device *bi_bdev;
	unsigned int bi_opf;
	unsigned short bi_flags;
	__u8 bi_status;
	struct bvec_iter bi_iter;
	void *bi_private;
	struct blkcg_gq *bi_blkg;
} KERNEL_TYPE;

struct blk_mq_tags {
	struct request **static_rqs;
} KERNEL_TYPE;

struct blk_mq_hw_ctx {
	struct blk_mq_tags *tags;
	struct blk_mq_tags *sched_tags;
} KERNEL_TYPE;

struct request {
	struct request_queue *q;
	struct blk_mq_hw_ctx *mq_hctx;
	unsigned int cmd_flags;
	int tag;
	int internal_tag;
	unsigned int __data_len;
	__u64 __sector;
	struct bio *bio;
	struct bio *biotail;
	struct gendisk *rq_disk; /* until 5.16 */
	struct block_device *part;
	__u64 start_time_ns;
	struct {
		int counter;
	} ref;
	void *end_io;
} KERNEL_TYPE;

/* Masks for bi_flags; 0 if BTF does not have them. */
const volatile __u32 bio_traced_flag; /* BIO_TRACE_COMPLETION: its end is yet to be traced */
const volatile __u32 bio_chain_flag;  /* BIO_CHAIN: it waits for other bios, such as its pieces */

static __always_inline bool bio_has_flag(__u64 bio, __u32 flag)
{
	return (BPF_CORE_READ((struct bio *)bio, bi_flags) & flag) == flag;
}

static __always_inline struct gendisk *request_disk(struct request *request)
{
	if (bpf_core_field_exists(request->rq_disk))
		return request->rq_disk;
	return request->q->disk;
}

static __always_inline struct gendisk *bio_disk(struct bio *bio)
{
	if (bpf_core_field_exists(bio->bi_disk))
		return bio->bi_disk;
	return bio->bi_bdev->bd_disk;
}

static __always_inline bool disk_takes_requests(struct gendisk *disk)
{
	return disk->queue->mq_ops;
}

/* When the kernel made it; 0 if it keeps no statistics, since the field is then stale. */
static __always_inline __u64 request_created(struct request *request)
{
	return request->part ? request->start_time_ns : 0;
}

static __always_inline bool request_is_in_use(__u64 address)
{
	int references = 0;

	bpf_probe_read_kernel(&references, sizeof(references),
			      (void *)address + bpf_core_field_offset(struct request, ref));
	return references;
}

/* A flush borrows the tag of the first request that waits for it. The result is not typed. */
static __always_inline struct request *flush_first_waiter(struct request *flush)
{
	struct blk_mq_hw_ctx *context = flush->mq_hctx;
	struct request **requests, *waiter = NULL;
	int tag = flush->internal_tag;

	if (tag >= 0) {
		requests = BPF_CORE_READ(context, sched_tags, static_rqs);
	} else {
		requests = BPF_CORE_READ(context, tags, static_rqs);
		tag = flush->tag;
	}
	bpf_probe_read_kernel(&waiter, sizeof(void *), requests + tag);
	return waiter;
}

/* The cgroup that the bio is charged to, or NULL for the root. */
static __always_inline struct cgroup *bio_cgroup(struct bio *bio)
{
	if (!bpf_core_field_exists(bio->bi_blkg))
		return NULL;

	struct cgroup *cgroup = BPF_CORE_READ(bio, bi_blkg, blkcg, css.cgroup);

	return cgroup && BPF_CORE_READ(cgroup, level) ? cgroup : NULL;
}
