/*
 * What a mapping of code holds: a file, the vDSO or generated code. User space is told of each at
 * its first use, with all that it takes to find the file after the process has gone.
 */
#pragma once

#include "bpf/abi/call_stack.h"
#include "bpf/track/path.h"
#include "bpf/kernel/vma.h"
#include "bpf/core/task_identity.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* The stacks and modules that were sent in an epoch. */
EPOCH_MAP(announced, __u32, 1);

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PATH_USERS);
	__type(key, __u32);
	__type(value, struct module_record);
} module_scratch SEC(".maps");

/* Returns whether it was sent. If `announced` is full, it will only be sent again. */
static __always_inline bool announce(__u64 key, __u32 epoch, void *record, __u64 size)
{
	if (bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
		return false;
	bpf_map_update_elem(&announced, &key, &epoch, BPF_NOEXIST);
	return true;
}

/* Inode numbers are reused, and files are rewritten in place, so size and time count too. */
static __always_inline __u64 module_identify_file(struct module_record *record, struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	record->inode = BPF_CORE_READ(inode, i_ino);
	record->size = BPF_CORE_READ(inode, i_size);
	if (bpf_core_field_exists(inode->i_mtime_sec)) {
		record->modified_s = BPF_CORE_READ(inode, i_mtime_sec);
		record->modified_ns = BPF_CORE_READ(inode, i_mtime_nsec);
	} else if (bpf_core_field_exists(inode->__i_mtime)) {
		record->modified_s = BPF_CORE_READ(inode, __i_mtime.tv_sec);
		record->modified_ns = BPF_CORE_READ(inode, __i_mtime.tv_nsec);
	} else {
		record->modified_s = BPF_CORE_READ(inode, i_mtime.tv_sec);
		record->modified_ns = BPF_CORE_READ(inode, i_mtime.tv_nsec);
	}

	record->device = BPF_CORE_READ(inode, i_sb, s_dev);

	__u64 id = mix(record->device, record->size);

	return mix(mix(mix(id, record->inode), record->modified_s), record->modified_ns);
}

/* Since 6.7 a file of an overlay is mapped as that of its layer, with the known path beside it. */
static __always_inline struct path *path_as_opened(struct file *file)
{
	struct backing_file *backing = (void *)file;
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));

	/* A layer's mount is in no namespace: it has NULL there, or an error. */
	if (bpf_core_field_exists(backing->user_path) &&
	    (long)BPF_CORE_READ(mount, mnt_ns) > -PATH_BYTES) {
		struct dentry *dentry = BPF_CORE_READ(backing, user_path.dentry);

		if (BPF_CORE_READ(dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
			return __builtin_preserve_access_index(&backing->user_path);
	}
	return __builtin_preserve_access_index(&file->f_path);
}

/* Returns the path's length. */
static __always_inline __u64 module_copy_path(struct module_record *record, __u32 user,
					      struct file *file)
{
	struct path_scratch *walk = path_scratch_of(user);
	struct path *path = path_as_opened(file);

	if (!walk)
		return 0;
	path_walk(user, (__u64)mount_of(BPF_CORE_READ(path, mnt)),
		  (__u64)BPF_CORE_READ(path, dentry));

	__u64 length = bounded(walk->to - walk->from, PATH_BYTES);

	bpf_probe_read_kernel(record->path, length,
			      (void *)address_of(walk->text) + ONCE(walk->from));
	return length;
}

static __always_inline __u32 witness_pid(struct task_struct *task)
{
	return config.in_container
		       ? (__u32)pid_in_namespace((__u64)BPF_CORE_READ(task, group_leader))
		       : (__u32)BPF_CORE_READ(task, tgid);
}

static __always_inline void module_describe_process(struct module_record *record,
						    struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *own = (void *)pid + bpf_core_field_offset(pid->numbers) +
			   (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	record->witnesses[WITNESS_PROCESS] = witness_pid(task);
	record->witnesses[WITNESS_PARENT] = witness_pid(BPF_CORE_READ(task, real_parent));
	record->witnesses[WITNESS_INIT] = witness_pid(BPF_CORE_READ(own, ns, child_reaper));
	record->own_pid = BPF_CORE_READ(own, nr);
	record->uid = BPF_CORE_READ(task, cred, euid.val);
	record->mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
}

/* Returns the module's id, and leaves its kind and the mapping's bounds in `module_scratch`. */
__noinline __u64 module_of(__u32 user, __u32 epoch, __u64 task_address, __u64 vma_address)
{
	struct module_record *record = bpf_map_lookup_elem(&module_scratch, &user);
	struct task_struct *task = (struct task_struct *)task_address;
	struct vm_area_struct *vma = (struct vm_area_struct *)vma_address;
	struct file *file = BPF_CORE_READ(vma, vm_file);

	if (!record)
		return 0;
	record->start = BPF_CORE_READ(vma, vm_start);
	record->end = BPF_CORE_READ(vma, vm_end);
	/* Loaders map files privately. Compilers that keep code unwritable share it with a twin. */
	if (file && !(BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE)) {
		record->module_kind = MODULE_FILE;
		record->id = module_identify_file(record, file);
	} else if (record->start == (__u64)BPF_CORE_READ(vma, vm_mm, context.vdso)) {
		record->module_kind = record->start >> 32 ? MODULE_VDSO : MODULE_COMPAT_VDSO;
		record->id = record->module_kind;
	} else {
		record->module_kind = MODULE_GENERATED;
		record->started_ns = BPF_CORE_READ(task, group_leader, start_boottime);
		record->id = mix(task_id_from(record->started_ns, BPF_CORE_READ(task, tgid)),
				 BPF_CORE_READ(task, self_exec_id));
	}
	record->key = epoch_key(epoch, record->id);
	if (bpf_map_lookup_elem(&announced, &record->key))
		return record->id;

	__u64 length =
		record->module_kind == MODULE_FILE ? module_copy_path(record, user, file) : 0;

	record->kind = RECORD_MODULE;
	module_describe_process(record, task);
	announce(record->key, epoch, record,
		 offsetof(struct module_record, path) + bounded(length, PATH_BYTES));
	return record->id;
}
