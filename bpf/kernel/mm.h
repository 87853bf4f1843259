/* The kernel's address spaces, pages and slab caches. */
#pragma once

#include "bpf/kernel/types.h"

#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80
#define PROT_EXEC 0x4
#define ZERO_SIZE_PTR 16

enum {
	MM_FILEPAGES = 0,
	MM_ANONPAGES = 1,
	MM_SWAPENTS = 2,
	MM_SHMEMPAGES = 3,
};

struct rb_node {
	unsigned long __rb_parent_color;
	struct rb_node *rb_right;
	struct rb_node *rb_left;
} KERNEL_TYPE;

struct rb_root {
	struct rb_node *rb_node;
} KERNEL_TYPE;

struct maple_tree {
	void *ma_root;
} KERNEL_TYPE;

enum maple_type {
	maple_leaf_64 = 1,
	maple_arange_64 = 3,
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
} KERNEL_TYPE;

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
} KERNEL_TYPE;

struct rw_semaphore {
	atomic_long_t count;
	atomic_long_t owner;
	struct {
		atomic_t readers;
	} rwbase; /* in its place with PREEMPT_RT */
} KERNEL_TYPE;

struct percpu_counter {
	__s64 count;
} KERNEL_TYPE;

struct mm_struct {
	struct vm_area_struct *mmap;
	struct rb_root mm_rb;
	struct maple_tree mm_mt; /* in their place since 6.1 */
	struct rw_semaphore mmap_lock;
	struct {
		unsigned int sequence;
	} KERNEL_TYPE mm_lock_seq; /* since 6.14 */
	int map_count;
	unsigned long exec_vm;
	unsigned long start_code;
	unsigned long start_stack;
	struct file *exe_file;
	struct {
		void *vdso;
	} context;
	struct percpu_counter rss_stat[4];
} KERNEL_TYPE;

struct mm_struct___6_4_to_6_13 {
	int mm_lock_seq;
} KERNEL_TYPE;

struct mm_rss_stat {
	atomic_long_t count[4];
} KERNEL_TYPE;

struct mm_struct___before_6_2 {
	struct mm_rss_stat rss_stat;
} KERNEL_TYPE;

struct page_counter {
	atomic_long_t usage;
	unsigned long max;
} KERNEL_TYPE;

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
} KERNEL_TYPE;

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct vm_area_struct *vm_next; /* until 6.1 */
	struct rb_node vm_rb;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
} KERNEL_TYPE;

enum pageflags {
	PG_head,
};

struct page {
	struct address_space *mapping;
	unsigned long index; /* until 6.16 */
} KERNEL_TYPE;

struct folio {
	unsigned long index;
	unsigned long _flags_1;
	unsigned char _folio_order; /* until 6.5 */
} KERNEL_TYPE;

struct kmem_cache {
	unsigned int size;
	unsigned int object_size;
	const char *name;
} KERNEL_TYPE;
