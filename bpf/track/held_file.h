/*
 * The file that another task's system call works on, for a task iterator. Its descriptor may since
 * have been closed and given to another file. But a call keeps a pointer to its file on the
 * kernel's stack, to let go of it at the end, so the descriptor is believed only if that is there.
 */
#pragma once

#include "bpf/track/path.h"
#include "bpf/abi/stack.h"
#include "bpf/kernel/syscall_regs.h"

#define SEARCH_WORDS 64
#define COUNTED_DESCRIPTORS 256
#define POINTER_FLAGS 3UL /* the kernel's struct fd keeps these in the pointer */
/* A running task has no saved stack pointer. A call's outer frames lie within this of the top. */
#define OUTER_FRAMES_BYTES 4096

static __always_inline enum file_kind file_kind_of(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 magic = BPF_CORE_READ(inode, i_sb, s_magic);

	return magic == PIPEFS_MAGIC          ? FILE_PIPE
	       : magic == SOCKFS_MAGIC        ? FILE_SOCKET
	       : magic == ANON_INODE_FS_MAGIC ? FILE_ANONYMOUS
					      : FILE_PATH;
}

static __always_inline __u64 file_inode_number(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	return BPF_CORE_READ(inode, i_ino);
}

static __always_inline long file_references(struct file *file)
{
	if (bpf_core_field_exists(file->f_ref))
		return BPF_CORE_READ(file, f_ref.refcnt.counter) + 1;
	return BPF_CORE_READ(file, f_count.counter);
}

/* Kept here, because the stack is small and the verifier then does not follow each value. */
static struct {
	__u64 file;
	__u64 socket; /* before Linux 6.13, calls on a socket keep only this */
	__u64 at;
	__u64 top;
	__u64 frames_left; /* to pass before the search ends; 0 to search to the top */
	__u64 next_frame;
	__u64 descriptors;
	__u64 frames[STACK_FRAMES];
	__u64 words[SEARCH_WORDS];
} file_search;

enum search_result {
	SEARCH_GOES_ON,
	SEARCH_FOUND,
	SEARCH_FAILED,
};

__noinline int search_stack_word(__u32 index)
{
	__u64 word = file_search.words[bounded(index, SEARCH_WORDS)];

	if ((word & ~POINTER_FLAGS) == file_search.file || word == file_search.socket)
		return SEARCH_FOUND;
	if (!file_search.frames_left ||
	    word != file_search.frames[bounded(file_search.next_frame, STACK_FRAMES)])
		return SEARCH_GOES_ON;
	file_search.next_frame++;
	return --file_search.frames_left ? SEARCH_GOES_ON : SEARCH_FAILED;
}

__noinline int search_stack_block(void)
{
	__u64 size = file_search.top - file_search.at;

	if (file_search.at >= file_search.top)
		return SEARCH_FAILED;
	barrier_var(size);
	if (size > sizeof(file_search.words))
		size = sizeof(file_search.words);
	__builtin_memset(file_search.words, 0, sizeof(file_search.words));
	bpf_probe_read_kernel(file_search.words, size, (void *)file_search.at);
	file_search.at += sizeof(file_search.words);
	for (__u32 i = 0; i < SEARCH_WORDS; i++) {
		int result = search_stack_word(i);

		if (result != SEARCH_GOES_ON)
			return result;
	}
	return SEARCH_GOES_ON;
}

__noinline int search_stack(__u64 address)
{
	struct file *file = (struct file *)address;

	file_search.file = file_search.socket = address;
	if (file_kind_of(file) == FILE_SOCKET)
		file_search.socket = (__u64)BPF_CORE_READ(file, private_data);
	file_search.next_frame = 0;
	for (__u32 i = 0; i < KERNEL_STACK_SIZE / sizeof(file_search.words); i++) {
		int result = search_stack_block();

		if (result != SEARCH_GOES_ON)
			return result == SEARCH_FOUND;
	}
	return false;
}

/* A quick test: where threads share their descriptors, a call takes a reference of its own. */
static __always_inline bool descriptor_may_be_held(struct task_struct *task, __u64 file)
{
	return BPF_CORE_READ(task, files, count.counter) == 1 || file_references((void *)file) > 1;
}

__noinline int count_descriptor(__u32 index)
{
	file_search.descriptors +=
		file_search.words[bounded(index, SEARCH_WORDS)] == file_search.file;
	return 0;
}

__noinline int count_descriptor_block(__u64 address)
{
	bpf_probe_read_kernel(file_search.words, sizeof(file_search.words), (void *)address);
	for (__u32 i = 0; i < SEARCH_WORDS; i++)
		count_descriptor(i);
	return 0;
}

/*
 * An earlier call can leave a pointer in a part of a frame that the present one does not use. So a
 * file whose references are all explained by descriptors is not believed, whatever the stack has.
 */
static __always_inline bool has_only_descriptors(struct task_struct *task, __u64 file)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	__u64 slots = (__u64)BPF_CORE_READ(table, fd);
	__u32 size = BPF_CORE_READ(table, max_fds);

	if (BPF_CORE_READ(task, files, count.counter) == 1)
		return false;
	file_search.descriptors = 0;
	/* A table's size is a multiple of 64. */
	for (__u32 fd = 0; fd < COUNTED_DESCRIPTORS && fd < size; fd += SEARCH_WORDS)
		count_descriptor_block(slots + fd * sizeof(__u64));
	return (long)file_search.descriptors >= file_references((void *)file);
}

/* The address of the file, or 0 if the descriptor is not, or no longer, that of the call. */
static __noinline __u64 held_file(struct task_struct *task, __u32 fd)
{
	__u64 file = address_of(task_file(task, fd));

	if (!file || !descriptor_may_be_held(task, file))
		return 0;
	file_search.top = address_of(task_regs(task));
	file_search.at = file_search.top - OUTER_FRAMES_BYTES;
	file_search.frames_left = 0;
	if (!task_is_on_cpu(task)) {
		long size =
			bpf_get_task_stack(task, file_search.frames, sizeof(file_search.frames), 0);

		file_search.at = saved_stack_pointer(task);
		/*
		 * Under the two outermost frames the kernel leaves a gap of random size, which
		 * holds the remains of earlier calls.
		 */
		if (size > 2 * (long)sizeof(__u64) && size < (long)sizeof(file_search.frames))
			file_search.frames_left = (__u64)size / sizeof(__u64) - 1;
	}
	return search_stack(file) && !has_only_descriptors(task, file) ? file : 0;
}
