/*
 * The search walks all open descriptors. It finds the sockets that no hook has met, and the owners
 * of those that have not sent. Only one runs at a time.
 */
#pragma once

#include "bpf/sockets/idle.h"
#include "bpf/sockets/tcp.h"
#include "bpf/sockets/unix.h"

/* The process whose descriptors are being walked. */
static struct {
	__u64 task;
	__u64 search;
	struct process process;
} holder;

__noinline int holder_describe(__u64 task)
{
	process_describe(&holder.process, task, OWNER_HELD);
	holder.task = task;
	holder.search = control.search;
	return 0;
}

/* Of several holders: one in the target, or else the oldest. But init only lends its listeners. */
static __always_inline bool is_better_holder(const struct owner *other, const struct owner *owner)
{
	if (other->wanted != owner->wanted)
		return other->wanted;
	if (other->tgid == 1 || owner->tgid == 1)
		return owner->tgid == 1;
	return other->who.task.started_ns < owner->who.task.started_ns;
}

static __always_inline bool has_changed(const struct process *now, const struct process *before)
{
	const __u64 *name = (const __u64 *)now->owner.who.task.comm;
	const __u64 *old_name = (const __u64 *)before->owner.who.task.comm;

	return name[0] != old_name[0] || name[1] != old_name[1] || now->cgroup != before->cgroup ||
	       now->owner.wanted != before->owner.wanted;
}

/* An owner that a whole search did not find has passed the socket on. */
__noinline int holder_offer(__u64 key)
{
	struct tracked *entry = tracked_at(key);

	if (!entry)
		return 0;

	const struct owner *owner = &entry->process.owner;
	__u16 evidence = owner->evidence;

	if (owner->who.task.id == holder.process.owner.who.task.id) {
		if (has_changed(&holder.process, &entry->process)) {
			tracked_wake(key);
			tracked_set_process(entry, &holder.process);
			entry->process.owner.evidence = evidence;
		}
	} else if (!entry->held_in_search || entry->held_in_search + 1 < control.search ||
		   ((evidence == OWNER_HELD || entry->key.is_listener) &&
		    is_better_holder(&holder.process.owner, owner))) {
		tracked_wake(key);
		tracked_set_process(entry, &holder.process);
	} else {
		return 0;
	}
	entry->held_in_search = control.search;
	return 0;
}

__noinline int search_tcp(__u64 sk)
{
	const struct tracked *entry = tracked_at(sk);

	/* listen() on a socket that is not bound chooses the port after its tracepoint. */
	if (!entry || entry->key.proto != PROTO_TCP ||
	    (entry->key.is_listener && !entry->key.flow.lport) ||
	    (hooks_have_paused() && !tcp_is_current(entry, (struct sock_common *)sk, false)))
		tcp_track_old(sk, false);
	return 0;
}

SEC("iter/task_file")
int search(struct bpf_iter__task_file *ctx)
{
	__u64 task = address_of(ctx->task), file = address_of(ctx->file);
	struct sock *socket = task && file ? sock_of_file((struct file *)file) : NULL;
	__u32 epoch = control.sweep_epoch;
	__u64 sk = (__u64)socket;

	if (!socket)
		return 0;

	__u32 family = BPF_CORE_READ(socket, __sk_common.skc_family);
	__u32 type = BPF_CORE_READ(socket, sk_type), protocol = BPF_CORE_READ(socket, sk_protocol);

	/* Go's listeners are MPTCP by default, and their first subflow does the work. */
	if (protocol == IPPROTO_MPTCP && bpf_core_field_exists(((struct mptcp_sock *)0)->first)) {
		sk = (__u64)BPF_CORE_READ((struct mptcp_sock *)socket, first);
		protocol = sk ? IPPROTO_TCP : 0;
	}
	if (is_tcp(family, type, protocol))
		search_tcp(sk);
	else if (is_udp(family, type, protocol) ? !udp_track(sk, epoch, UDP_FOUND)
						: family != AF_UNIX || !unix_track(sk, epoch, 1))
		return 0;
	if (holder.task != task || holder.search != control.search)
		holder_describe(task);
	holder_offer(sk);

	const struct tracked *entry = tracked_at(sk);

	if (entry && can_park(entry))
		idle_park(sk);
	return 0;
}
