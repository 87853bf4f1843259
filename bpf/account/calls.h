/* System calls: which subsystem each works in, and the bytes that it moves. */
#pragma once

#include "bpf/kernel/socket.h"
#include "bpf/account/files.h"
#include "bpf/account/marks.h"
#include "bpf/track/saved_arguments.h"

#define MSG_PEEK 2
#define MOST_MESSAGES 1024 /* in one sendmmsg */

/* Who last sent on a socket. A timer retransmits, long after and in any task. */
struct sender {
	__u64 task;
	__u64 started;
	__u64 process;
	__u64 action;
	__u64 in_action;
};

HASH_MAP(senders, __u64, struct sender, 65536);

const volatile __u16 call_traits[SYSCALL_SLOTS];
const volatile bool retransmits_have_result;
bool saw_io_uring;
bool lacks_senders;

static __always_inline void call_begin(struct task_state *state, struct syscall_id call)
{
	__u64 number = (__u32)call.number < SYSCALL_NUMBERS ? call.number : SYSCALL_NUMBERS - 1;
	__u64 index = (__u64)call.abi * SYSCALL_NUMBERS + number;

	barrier_var(index);
	state->traits = index < SYSCALL_SLOTS ? call_traits[index] : 0;
	state->call = CALL_KEY(number, call.abi, 0);
	state->subsystem = state->traits & CALL_SUBSYSTEM;
	state->in_kernel = 1;
	state->call_ns = 0;
	if (state->traits & CALL_IO_URING && !saw_io_uring)
		saw_io_uring = true;
}

/* Some kernels give an eventfd and its kin the mode of a regular file. */
static __always_inline __u32 file_type(struct file *file)
{
	__u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;

	return type == S_IFREG && file_magic(file) == ANON_INODE_FS_MAGIC ? 0 : type;
}

static __always_inline __u32 subsystem_of_type(__u32 type)
{
	return type == S_IFREG || type == S_IFDIR ? SUBSYSTEM_FILESYSTEM
	       : type == S_IFSOCK                 ? SUBSYSTEM_NETWORK
	       : type == S_IFBLK                  ? SUBSYSTEM_BLOCK
						  : SUBSYSTEM_OTHER;
}

/* For the file of a socket. NULL if it is of another protocol. */
static __always_inline struct sock *tcp_socket_of(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);

	return BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP &&
			       BPF_CORE_READ(sock, sk_type) == SOCK_STREAM
		       ? sock
		       : NULL;
}

static __always_inline void use_socket(struct task_state *state, struct task_struct *task,
				       struct file *file)
{
	struct sock *sock = tcp_socket_of(file);

	if (!sock)
		return;
	state->on_tcp = 1;
	if (state->traits & CALL_READS)
		return;

	struct sender sender = { address_of(task), state->started, process_id(task), state->action,
				 state->in_action };
	struct sender *known = bpf_map_lookup_elem(&senders, &sock);

	if (known)
		*known = sender;
	else if (bpf_map_update_elem(&senders, &sock, &sender, BPF_ANY) && !lacks_senders)
		lacks_senders = true;
}

/* For a call of the current thread whose descriptor matters. Global, to be verified once. */
__noinline int call_uses_file(__u32 fd, __u32 third)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);

	if (!state)
		return 0;

	struct file *file = task_file(task, fd);
	__u32 type = file_type(file);

	/* One end of a splice is a pipe, and the other one counts. */
	if (state->traits & CALL_SPLICES && type == S_IFIFO) {
		state->traits ^= CALL_READS | CALL_WRITES;
		file = task_file(task, third);
		type = file_type(file);
	}
	if (state->traits & CALL_BY_FD || (state->traits & CALL_POLLS && type == S_IFSOCK))
		state->subsystem = subsystem_of_type(type);
	if (type == S_IFSOCK && state->traits & (CALL_READS | CALL_WRITES | CALL_CONNECTS))
		use_socket(state, task, file);
	else if (type == S_IFREG && state->traits & (CALL_READS | CALL_WRITES | CALL_MAPS) &&
		 file_is_cached(file))
		state->file = file_remember((__u64)file);
	return 0;
}

/* A thread that joins this one can end its action before the tracepoint of the exit fires. */
static __always_inline void pause_for_exit(struct task_state *state)
{
	state->in_kernel = 0;
	send_mark(MARK_PAUSE, 0, 0, 0);
	state->in_kernel = 1;
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);

	if (!state || window_has_closed())
		return 0;
	/* If the end of the last call or fault went unseen, nobody knows what the time was. */
	charge(state, state->in_kernel | state->in_mm ? ENTRY_UNKNOWN : ENTRY_USER);

	struct syscall_id call = syscall_id_of(task, (int)ctx[1]);

	call_begin(state, call);
	state->in_mm = state->on_tcp = 0;
	state->file = 0;
	state->usage.entries[ENTRY_SYSCALLS]++;

	__u32 traits = state->traits;

	if (with_marks && traits & CALL_EXITS && state->in_action)
		pause_for_exit(state);
	if (!(traits & (CALL_BY_FD | CALL_POLLS | CALL_MAPS)))
		return 0;

	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 first = regs_argument(regs, call.abi, 0), third = regs_argument(regs, call.abi, 2);
	int fd = (int)first;

	if (traits & CALL_MAPS) {
		fd = (int)regs_argument(regs, call.abi, 4);
		state->traits |= third & PROT_EXEC && fd >= 0 ? CALL_MAPS_CODE : 0;
	} else if (traits & CALL_POLLS) {
		/* A poll of one socket is how a client waits for its answer with a timeout. */
		if (regs_argument(regs, call.abi, 1) != 1 ||
		    bpf_probe_read_user(&fd, sizeof(fd), (void *)first))
			return 0;
	}
	return fd < 0 ? 0 : call_uses_file(fd, third);
}

static __always_inline void add_call_time(struct task_state *state)
{
	__u16 key = state->call | state->subsystem;
	__u64 time = state->call_ns << CALL_KEY_BITS;

	for (int i = 0; i < CALLS_PER_MARK; i++) {
		if ((__u16)state->calls[i] == key || !state->calls[i]) {
			state->calls[i] = (state->calls[i] | key) + time;
			return;
		}
	}

	/* Dropping the least would lose a storm of short calls that take turns. */
	struct calls_record *record = record_reserve(sizeof(*record));

	if (record) {
		record->head = (struct record_head){ .kind = RECORD_CALLS, .drops = drops };
		record->thread = measured_thread_id(state, current_task());
		__builtin_memcpy(record->calls, state->calls, sizeof(record->calls));
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	}
	__builtin_memset(state->calls, 0, sizeof(state->calls));
	state->calls[0] = key | time;
}

/* A struct mmsghdr is eight words, and the last has the length. Global, to be verified once. */
__noinline __u64 batch_bytes(__u64 messages, __u64 count, __u64 word)
{
	__u64 bytes = 0;

	for (__u64 i = 0; i < MOST_MESSAGES && i < count; i++) {
		__u32 length = 0;

		bpf_probe_read_user(&length, sizeof(length),
				    (void *)(messages + (8 * i + 7) * word));
		bytes += length;
		/* Keeps the two bounds apart: older verifiers need to see the constant one. */
		barrier_var(count);
	}
	return bytes;
}

/* At the end of a call, when its registers still hold all arguments but the first. */
static __always_inline void add_tcp_bytes(struct task_state *state, struct pt_regs *regs,
					  __u64 result)
{
	__u32 traits = state->traits, abi = CALL_KEY_ABI(state->call);

	if ((traits & CALL_FLAGS_THIRD && regs_argument(regs, abi, 2) & MSG_PEEK) ||
	    (traits & CALL_FLAGS_FOURTH && regs_argument(regs, abi, 3) & MSG_PEEK))
		return;
	if (traits & CALL_BATCHES)
		result =
			batch_bytes(regs_argument(regs, abi, 1), result, abi == ABI_NATIVE ? 8 : 4);
	*entry_of(&state->usage, traits & CALL_READS ? ENTRY_TCP_RECEIVED : ENTRY_TCP_SENT) +=
		result;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	struct task_state *state = measured(current_task());
	long result = (long)ctx[1];

	if (!state || window_has_closed())
		return 0;
	charge(state, state->in_kernel ? cpu_entry(state) : ENTRY_UNKNOWN);
	if (with_marks && state->in_action && state->in_kernel)
		add_call_time(state);
	if (state->on_tcp && result > 0 && state->traits & (CALL_READS | CALL_WRITES))
		add_tcp_bytes(state, (struct pt_regs *)ctx[0], result);
	if (state->file && result > 0 && state->traits & CALL_READS) {
		WINDOW(window);

		file_count(&window, state->file, PAGES_READ,
			   ((__u64)(result - 1) >> page_shift) + 1);
	}
	if (state->traits & CALL_MAPS_CODE)
		send_notice(RECORD_NEW_CODE);
	state->in_kernel = state->in_mm = 0;
	state->traits = 0;
	state->file = 0;
	return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int on_retransmit(__u64 *ctx)
{
	__u64 sock = address_of((void *)ctx[0]);
	struct sender *sender = bpf_map_lookup_elem(&senders, &sock);

	if (!sender || window_has_closed() || (retransmits_have_result && (int)ONCE(ctx[2])))
		return 0;

	struct task_state *state = task_state_at(sender->task);

	if (state && state->started == sender->started)
		__sync_fetch_and_add(&state->usage.entries[ENTRY_RETRANSMITS], 1);

	/* The thread may work for another action by now. */
	struct record_head *head = sender->in_action ? record_reserve(sizeof(*head)) : NULL;

	if (head) {
		*head = (struct record_head){ .kind = RECORD_RETRANSMIT,
					      .drops = drops,
					      .action = sender->action,
					      .process.id = sender->process };
		bpf_ringbuf_submit(head, BPF_RB_NO_WAKEUP);
	}
	return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int on_socket_freed(__u64 *ctx)
{
	__u64 sock = address_of((void *)ctx[0]);

	bpf_map_delete_elem(&senders, &sock);
	return 0;
}
