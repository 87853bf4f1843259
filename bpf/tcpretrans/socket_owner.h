/*
 * Which process owns a TCP socket. The kernel does not record that, and sends most packets from a
 * softirq, so these hooks note who connects, listens and sends. None of them runs per packet.
 */
#pragma once

#include "bpf/kernel/socket.h"
#include "bpf/track/owner.h"

/* By the socket's address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct owner);
} owners SEC(".maps");

static __always_inline struct owner *owner_at(__u64 socket)
{
	return bpf_map_lookup_elem(&owners, &socket);
}

static __always_inline void owner_store(__u64 socket, const struct owner *owner)
{
	if (bpf_map_update_elem(&owners, &socket, owner, BPF_ANY))
		lose(LOST_NO_MEMORY);
}

__noinline int owner_set(__u64 socket, __u64 task_address, __u32 evidence)
{
	struct owner owner = { 0 };

	owner_describe(&owner, (struct task_struct *)task_address, evidence);
	owner_store(socket, &owner);
	return 0;
}

/* Brings the name and the verdict up to date, unless the process has gone. */
__noinline int owner_refresh(__u64 socket)
{
	struct owner *owner = owner_at(socket);

	if (!owner || !owner->leader)
		return 0;

	struct task_struct *leader = (struct task_struct *)owner->leader;
	int wanted = process_is_wanted(owner->leader);
	__u64 comm[2];

	comm_read(comm, leader, false);
	/* Checked last, so that it vouches for what was read. */
	if (BPF_CORE_READ(leader, flags) & PF_EXITING ||
	    task_id_from(BPF_CORE_READ(leader, start_boottime), BPF_CORE_READ(leader, pid)) !=
		    owner->who.task.id) {
		owner->leader = 0;
		return 0;
	}
	__builtin_memcpy(owner->who.task.comm, comm, sizeof(comm));
	owner->wanted = wanted;
	return 0;
}

static __always_inline void owner_claim(const struct sock *sk, enum evidence evidence)
{
	const struct owner *owner = owner_at(address_of(sk));

	if (owner &&
	    (owner->evidence > evidence ||
	     (owner->evidence == evidence && owner->tgid == bpf_get_current_pid_tgid() >> 32)))
		return;

	struct task_struct *task = (struct task_struct *)bpf_get_current_task();

	/* Nothing would delete the entry of a closed socket. */
	if (sk->__sk_common.skc_state == TCP_CLOSE)
		return;
	/* Kernel workers take turns at a socket, and would split its flow among them. */
	if (owner && owner->evidence && BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return;
	owner_set(address_of(sk), address_of(task), evidence);
}

/* A new connection is still a copy of its listener, so its empty list points into that. */
static __always_inline void owner_inherit(__u64 socket)
{
	struct tcp_sock *copy = (struct tcp_sock *)socket;
	const struct owner *listener =
		owner_at((__u64)BPF_CORE_READ(copy, tsorted_sent_queue.next) -
			 bpf_core_field_offset(copy->tsorted_sent_queue));
	struct owner owner = { 0 };

	if (listener) {
		owner = *listener;
		owner.epoch = 0;
		owner.evidence = owner.who.known ? OWNER_LISTENED : OWNER_UNKNOWN;
	}
	owner_store(socket, &owner);
}

SEC("tp_btf/inet_sock_set_state")
int owner_on_state(__u64 *ctx)
{
	const struct sock *sk = (const struct sock *)ctx[0];
	int from = (int)ctx[1], to = (int)ctx[2];
	__u64 socket = address_of(sk);

	if (sk->sk_protocol != IPPROTO_TCP)
		return 0;
	if (to == TCP_CLOSE)
		bpf_map_delete_elem(&owners, &socket);
	else if (to == TCP_SYN_SENT || to == TCP_LISTEN)
		owner_set(socket, bpf_get_current_task(), OWNER_USED);
	else if (from == TCP_LISTEN && to == TCP_SYN_RECV)
		owner_inherit(socket);
	else if (to == TCP_FIN_WAIT1 || to == TCP_LAST_ACK)
		owner_claim(sk, OWNER_CLOSED);
	return 0;
}

/* Since 6.16. It alone comes before the data leaves, and makes the next two needless. */
SEC("tp_btf/tcp_sendmsg_locked")
int owner_on_send(__u64 *ctx)
{
	owner_claim((const struct sock *)ctx[0], OWNER_SENT);
	return 0;
}

/* Since 6.3, when a send on any kind of socket returns. */
SEC("tp_btf/sock_send_length")
int owner_on_sent(__u64 *ctx)
{
	const struct sock *sk = (const struct sock *)ctx[0];

	if (is_tcp(sk->__sk_common.skc_family, sk->sk_type, sk->sk_protocol))
		owner_claim(sk, OWNER_SENT);
	return 0;
}

SEC("tp_btf/tcp_rcv_space_adjust")
int owner_on_read(__u64 *ctx)
{
	const struct sock *sk = (const struct sock *)ctx[0];

	/* Readers inside the kernel set this, and may run in a softirq. */
	if (!sk->sk_user_data)
		owner_claim(sk, OWNER_USED);
	return 0;
}

/* Runs once, after the hooks are attached, for the sockets that are older than they are. */
SEC("iter/task_file")
int owner_search(struct bpf_iter__task_file *ctx)
{
	__u64 task = address_of(ctx->task), file = address_of(ctx->file);

	if (!task || !file)
		return 0;

	struct sock *sk = sock_of_file((struct file *)file);

	if (!sk ||
	    !is_tcp(BPF_CORE_READ(sk, __sk_common.skc_family), BPF_CORE_READ(sk, sk_type),
		    BPF_CORE_READ(sk, sk_protocol)) ||
	    BPF_CORE_READ(sk, __sk_common.skc_state) == TCP_CLOSE)
		return 0;

	const struct owner *owner = owner_at((__u64)sk);

	/* Of several holders, the first that the user asked about. */
	if (!owner || owner->evidence < OWNER_HELD ||
	    (owner->evidence == OWNER_HELD && !owner->wanted &&
	     process_is_wanted((__u64)BPF_CORE_READ((struct task_struct *)task, group_leader))))
		owner_set((__u64)sk, task, OWNER_HELD);
	return 0;
}
