/*
 * Describes one wait of a sleeping thread from its saved registers and its kernel stack, so that
 * no hook on system calls is needed. The record holds facts; cmd/waits/classify.c names them.
 */
#pragma once

#include "bpf/core/filter.h"
#include "bpf/core/syscall_table.h"
#include "bpf/kernel/run_state.h"
#include "bpf/track/saved_arguments.h"
#include "bpf/waits/event_loop.h"
#include "bpf/waits/holders.h"

#define MAX_SCHEDULE_TIMEOUT 0x7fffffffffffffffL

__noinline int read_thread(__u32 user, __u64 address, __u32 is_waker)
{
	struct scratch *scratch = scratch_of(user);
	struct task_struct *task = (struct task_struct *)address;

	if (!scratch)
		return 0;

	struct thread_facts *facts = is_waker ? &scratch->record.waker : &scratch->record.waiter;

	who_read_as(&facts->who, task, true,
		    user == PATH_USER_SCAN ? gate.scan_epoch : ONCE(gate.epoch), false);
	comm_read((__u64 *)facts->process_comm, BPF_CORE_READ(task, group_leader), false);
	facts->cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	if (bpf_core_field_exists(task->sched_info.run_delay))
		facts->runq_ns = BPF_CORE_READ(task, sched_info.run_delay);
	facts->global_pid = BPF_CORE_READ(task, tgid);
	facts->global_tid = BPF_CORE_READ(task, pid);
	facts->process_threads = BPF_CORE_READ(task, signal, nr_threads);
	facts->is_kernel_thread = !!(BPF_CORE_READ(task, flags) & PF_KTHREAD);
	return 0;
}

__noinline int record_clear(__u32 user, __u64 task, __u32 type)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;
	__builtin_memset(&scratch->record, 0, sizeof(scratch->record));
	__builtin_memset(&scratch->loop, 0, sizeof(scratch->loop));
	scratch->status = (struct file_status){ 0 };
	scratch->task = task;
	scratch->record.size = sizeof(scratch->record);
	scratch->record.type = type;
	scratch->record.call.number = -1;
	return read_thread(user, task, false);
}

static __always_inline void record_begin(__u32 user, struct scratch *scratch,
					 struct task_struct *task, const struct task_state *state,
					 enum record_type type)
{
	record_clear(user, address_of(task), type);
	if (type != RECORD_OPENING && (!config.filters || task_is_targeted(task)))
		scratch->record.flags = WAIT_WANTED;
	if (state) {
		scratch->record.brief_ns = state->brief_ns;
		scratch->record.brief_count = state->brief_count;
	}
}

static __always_inline void record_append(struct scratch *scratch, const void *bytes, __u32 size)
{
	__u64 at = bounded(scratch->record.size - sizeof(scratch->record), TAIL_BYTES);

	bpf_probe_read_kernel((char *)scratch->tail + at, bounded(size, TAIL_BYTES), bytes);
	scratch->record.size += size;
}

__noinline int append_mount(__u32 user, __u64 address)
{
	struct scratch *scratch = scratch_of(user);
	struct path_scratch *walk = path_scratch_of(user);
	struct mount *mount = mount_of((struct vfsmount *)address);

	if (!scratch || !walk || !address)
		return 0;

	struct mount_text *text = &scratch->mount;
	struct super_block *super = BPF_CORE_READ(mount, mnt.mnt_sb);

	text->device = BPF_CORE_READ(super, s_dev);
	bpf_probe_read_kernel_str(text->fstype.type, sizeof(text->fstype.type),
				  BPF_CORE_READ(super, s_type, name));
	bpf_probe_read_kernel_str(text->fstype.subtype, sizeof(text->fstype.subtype),
				  BPF_CORE_READ(super, s_subtype));
	path_walk(user, (__u64)mount, (__u64)BPF_CORE_READ(mount, mnt.mnt_root));
	text->length = walk->to - walk->from;
	bpf_probe_read_kernel(text->point, sizeof(text->point),
			      &walk->text[bounded(walk->from, PATH_BYTES)]);
	scratch->record.has_mount = true;
	record_append(scratch, text, sizeof(*text));
	return 0;
}

/* Appends the file of the scratch's status or, without one, the path that the task looks up. */
__noinline int append_file(__u32 user)
{
	struct scratch *scratch = scratch_of(user);
	struct file_record *text = call_file(user);

	if (!scratch || !text)
		return 0;

	struct wait_record *record = &scratch->record;
	struct file *file = chosen_file(scratch);
	struct nameidata *lookup = BPF_CORE_READ(waiter_of(scratch), nameidata);
	struct path *path = file ? &file->f_path : &lookup->path;

	if (!file && !lookup)
		return 0;

	struct inode *inode =
		file ? BPF_CORE_READ(file, f_inode) : BPF_CORE_READ(path, dentry, d_inode);

	record->file_type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	record->file_size =
		file ? describe_open_file(user, (__u64)file) : describe_lookup(user, scratch->task);
	if (record->file_size && text->kind == FILE_PATH &&
	    (record->file_type == S_IFREG || record->file_type == S_IFDIR ||
	     record->file_type == S_IFBLK))
		append_mount(user, (__u64)BPF_CORE_READ(path, mnt));
	if (!record->peer_keys[0] && BPF_CORE_READ(inode, i_sb, s_magic) == FUSE_SUPER_MAGIC)
		record->peer_keys[0] = fuse_mount_key(BPF_CORE_READ(inode, i_sb));
	if (record->has_mount && record->file_type == S_IFBLK)
		record->block_device = BPF_CORE_READ(inode, i_rdev);
	record_append(scratch, text, record->file_size);
	if (file)
		name_peer(user, record->file_type);
	return 0;
}

__noinline int read_arguments(__u32 user, __u64 address, __u64 thread_pointer)
{
	struct scratch *scratch = scratch_of(user);
	struct pt_regs *regs = (struct pt_regs *)address;

	if (!scratch)
		return 0;

	struct wait_record *record = &scratch->record;

#pragma unroll
	for (int i = 0; i < CALL_ARGUMENTS; i++)
		record->arguments[i] = saved_argument(regs, record->call.abi, i);
	/* Thread libraries keep a thread's own data at the top of its stack. */
	record->site =
		mix(BPF_CORE_READ(regs, PROGRAM_COUNTER), thread_pointer - BPF_CORE_READ(regs, sp));
	return 0;
}

static __always_inline __u64 argument_at(const struct wait_record *record, __u32 position)
{
	__u64 index = position - 1;

	barrier_var(index);
	return index < CALL_ARGUMENTS ? record->arguments[index] : 0;
}

/* Searching the stack for the file is too slow for a hook, which makes only the quick test. */
static __always_inline __u64 file_of_argument(__u32 user, struct scratch *scratch,
					      struct task_struct *task, __u32 position)
{
	__u32 fd = argument_at(&scratch->record, position);

	if (user == PATH_USER_SCAN)
		return held_file(task, fd);

	__u64 file = descriptor_file(scratch->task, fd);

	return file && descriptor_may_be_held(task, file) ? file : 0;
}

/* A copy sleeps on its output if that is a pipe or socket with data in it, and else on its input.
 */
__noinline int copy_waits_for_output(__u32 user, __u32 read_fd, __u32 write_fd)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return false;

	__u64 input = descriptor_file(scratch->task, argument_at(&scratch->record, read_fd));
	__u64 output = descriptor_file(scratch->task, argument_at(&scratch->record, write_fd));
	__u32 input_type = file_type_of(input), output_type = file_type_of(output);
	bool reads_stream = input_type == S_IFIFO || input_type == S_IFSOCK;

	if (scratch->record.state == SLEEP_UNINTERRUPTIBLE)
		return output_type == S_IFREG;
	if (!reads_stream)
		return true;
	if (output_type == S_IFSOCK)
		return BPF_CORE_READ(file_sock((struct file *)output), sk_wmem_queued) > 0;

	struct pipe_inode_info *pipe = BPF_CORE_READ((struct file *)output, private_data);

	return output_type == S_IFIFO && BPF_CORE_READ(pipe, head) != BPF_CORE_READ(pipe, tail);
}

static __always_inline void describe_descriptor(__u32 user, struct scratch *scratch,
						struct task_struct *task, struct syscall_info info)
{
	bool writes = info.write_fd &&
		      (!info.read_fd || copy_waits_for_output(user, info.read_fd, info.write_fd));
	__u32 position = writes ? info.write_fd : info.read_fd ? info.read_fd : 1;
	__u64 file = file_of_argument(user, scratch, task, position);
	struct file_status *status = &scratch->status;

	if (file)
		examine_file(user, file, writes ? POLLOUT : info.read_fd ? POLLIN : 0);
	if (info.wait == SYSWAIT_CONNECT)
		status->direction = DIRECTION_CONNECTING;
	else if (info.wait == SYSWAIT_ACCEPT)
		status->direction = DIRECTION_ACCEPTING;
	else if (writes)
		status->direction = DIRECTION_WRITING;
}

/* Returns whether the loop may be waiting for its next request. */
static __always_inline bool describe_loop(__u32 user, struct scratch *scratch,
					  struct task_struct *task, struct task_state *state,
					  enum syscall_wait wait)
{
	struct loop_search *loop = &scratch->loop;
	bool saw_all = false, was_triggered = false, was_awaited = false;

	if (wait == SYSWAIT_EPOLL) {
		__u64 file = file_of_argument(user, scratch, task, 1);

		saw_all = file && search_epoll(user, scratch, state, file);
	} else {
		__u64 table = find_poll_table(scratch->task, saved_stack_pointer(task),
					      wait == SYSWAIT_SELECT);

		saw_all = !table || search_poll_table(user, table);
		was_triggered = BPF_CORE_READ((struct poll_wqueues *)table, triggered);
	}
	if (saw_all && !loop->typical.file)
		scratch->record.flags |= WAIT_FOR_NO_FILE;
	if (user == PATH_USER_SCAN) {
		loop->ready.file = 0;
	} else if (state) {
		was_awaited = loop->ready.file &&
			      ((loop->ready.item && loop->ready.item == state->awaited_item) ||
			       loop->ready.asked_at > state->woken_at);
		state->awaited_item = loop->awaited.item;
	}
	choose_loop_file(user, was_awaited, was_triggered);
	return !saw_all || loop->has_server_side;
}

/* Turns the status of the chosen file into the record's facts. */
__noinline int note_status(__u32 user, __u64 woken_at, __u32 is_epoll)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;

	struct wait_record *record = &scratch->record;
	const struct file_status *status = &scratch->status;

	record->direction = status->direction;
	record->side = status->side;
	record->asked_at = status->asked_at;
	if (status->is_awaited)
		record->flags |= WAIT_OUTSTANDING;
	if (!status->file || file_type_of(status->file) != S_IFSOCK)
		return 0;

	struct sock *sock = file_sock((struct file *)status->file);
	long timeout = status->direction == DIRECTION_WRITING ? BPF_CORE_READ(sock, sk_sndtimeo)
							      : BPF_CORE_READ(sock, sk_rcvtimeo);

	if (timeout != MAX_SCHEDULE_TIMEOUT)
		record->flags |= WAIT_SOCKET_TIMEOUT;
	if (status->is_ready)
		record->flags |= WAIT_READY;
	if (status->side != SIDE_CLIENT || status->direction != DIRECTION_READING)
		return 0;
	/*
	 * Data that has arrived is a reply if the request went out since the previous wait. UDP
	 * keeps no times, but nobody sleeps on a connected socket without having asked, except in
	 * epoll.
	 */
	if (status->is_awaited ||
	    (status->is_ready && (status->asked_at > woken_at || status->peer_is_busy)) ||
	    (!is_epoll && BPF_CORE_READ(sock, sk_protocol) == IPPROTO_UDP))
		record->flags |= WAIT_FOR_REPLY;
	return 0;
}

static __always_inline enum sleep_state sleep_state_of(struct task_struct *task)
{
	__u32 state = task_run_state(task);

	return is_frozen(task, state) ? SLEEP_FROZEN
	       : state & TASK_TRACED  ? SLEEP_TRACED
	       : state & TASK_STOPPED ? SLEEP_STOPPED
	       : is_disk_sleep(state) ? SLEEP_UNINTERRUPTIBLE
				      : SLEEP_INTERRUPTIBLE;
}

/* NOLINTBEGIN(clang-analyzer-core.*): libbpf's macro covers every size that a field can have. */
__noinline int stall_flags(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	int flags = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_IOWAIT : 0;

	if (bpf_core_field_exists(task->in_memstall) &&
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall))
		return flags | WAIT_MEMSTALL;
	if (bpf_core_field_exists(task->in_thrashing) &&
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_thrashing))
		return flags | WAIT_MEMSTALL;
	return flags;
}
/* NOLINTEND(clang-analyzer-core.*) */

static __always_inline void describe_stall(__u32 user, struct scratch *scratch,
					   struct task_struct *task, const struct task_state *state)
{
	__u64 lock = state ? state->lock : 0;
	__u32 lock_flags = state ? state->lock_flags : 0;

	if (!lock && bpf_core_field_exists(task->blocked_on)) {
		lock = (__u64)BPF_CORE_READ(task, blocked_on);
		lock_flags = LCB_F_MUTEX;
	}
	if (lock)
		name_kernel_lock(user, lock, lock_flags);
	scratch->record.flags |= stall_flags(scratch->task);
	if ((state && state->is_io_throttled) ||
	    (user == PATH_USER_SCAN && is_io_throttled(scratch->task)))
		scratch->record.flags |= WAIT_IO_THROTTLED;
}

/* Unwinding costs more than all the rest, so a hook does it only where the call does not tell. */
static __always_inline bool needs_stack(const struct scratch *scratch, enum syscall_wait wait)
{
	if (scratch->record.state != SLEEP_INTERRUPTIBLE)
		return scratch->record.state == SLEEP_UNINTERRUPTIBLE;
	if (wait != SYSWAIT_DESCRIPTOR)
		return wait == SYSWAIT_UNKNOWN || wait == SYSWAIT_FILE;

	__u32 type = file_type_of(scratch->status.file);

	return type != S_IFSOCK && type != S_IFIFO;
}

static __always_inline struct syscall_info read_call(__u32 user, struct scratch *scratch,
						     struct task_struct *task)
{
	struct pt_regs *regs = task_regs(task);

	if (task->flags & (PF_IO_WORKER | PF_USER_WORKER)) {
		scratch->record.flags |= WAIT_WORKER;
	} else if (!(task->flags & PF_EXITING) && scratch->record.state <= SLEEP_UNINTERRUPTIBLE &&
		   regs_are_in_call(regs, task)) {
		scratch->record.call = syscall_id_of(task, regs_number(regs, false));
		read_arguments(user, address_of(regs), thread_pointer(task));
	}
	return *syscall_info(scratch->record.call);
}

/* Completes a record that record_begin() began. `state` may be NULL only in the scan. */
static __always_inline void describe_wait(__u32 user, struct scratch *scratch,
					  struct task_struct *task, struct task_state *state)
{
	struct wait_record *record = &scratch->record;

	record->state = sleep_state_of(task);
	record->stack = state ? state->stack : 0;

	struct syscall_info info = read_call(user, scratch, task);
	bool may_await_request = false;

	if (info.wait >= SYSWAIT_POLL && info.wait <= SYSWAIT_EPOLL) {
		if (record->state == SLEEP_INTERRUPTIBLE)
			may_await_request = describe_loop(user, scratch, task, state, info.wait);
	} else if (info.flags & SYSCALL_TAKES_FD) {
		describe_descriptor(user, scratch, task, info);
		may_await_request = scratch->status.side == SIDE_SERVER;
	}
	note_status(user, state ? state->woken_at : record->since, info.wait == SYSWAIT_EPOLL);
	if (record->state == SLEEP_UNINTERRUPTIBLE)
		describe_stall(user, scratch, task, state);
	if (user == PATH_USER_SCAN && info.wait == SYSWAIT_FILE_LOCK)
		name_file_lock_holder(scratch->status.file);
	if (!may_await_request && state && state->client &&
	    ports_of(state->client) == state->client_ports && tcp_owes_reply(state->client))
		record->flags |= state->client_flags;
	if (user == PATH_USER_SCAN || needs_stack(scratch, info.wait)) {
		long size = bpf_get_task_stack(task, scratch->tail, WAIT_FRAMES * sizeof(__u64), 0);

		if (size > 0) {
			record->frame_count = (__u64)size / sizeof(__u64);
			record->size += size;
		}
	}
	append_file(user);
}
