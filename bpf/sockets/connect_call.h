/*
 * What only the result of connect() tells: all about a Unix socket, and the errors of TCP that come
 * before the socket changes its state.
 */
#pragma once

#include "bpf/kernel/syscall_regs.h"
#include "bpf/sockets/unix.h"

/* By the ABI; -1 where it has no such call. */
const volatile int connect_numbers[ABI_COUNT];

/* The caller's struct sockaddr_in or sockaddr_in6. */
struct inet_sockaddr {
	__u16 family;
	__u16 port;
	__u32 ipv4;
	__u64 ipv6[2];
};

static __always_inline bool read_destination(struct flow *flow, __u64 sockaddr, __u64 size)
{
	struct inet_sockaddr to = { 0 };

	if (bpf_probe_read_user(&to, size < sizeof(to) ? 8 : sizeof(to), (void *)sockaddr))
		return false;
	flow->rport = __builtin_bswap16(to.port);
	flow->raddr[0] = to.family == AF_INET6 ? to.ipv6[0] : 0;
	flow->raddr[1] = to.family == AF_INET6 ? to.ipv6[1] : MAPPED_IPV4(to.ipv4);
	return to.family == AF_INET || to.family == AF_INET6;
}

/* The entry only finds the row, and lives no longer than this function. */
__noinline int connect_count_error(__u64 sk, __u32 epoch, __u32 error, __u64 sockaddr, __u64 size)
{
	bool is_unix = BPF_CORE_READ((struct sock_common *)sk, skc_family) == AF_UNIX;
	__u32 weight = weight_of(HOOKS_OF_CALLS);
	__u64 key = sk + 1;
	struct tracked *entry = tracked_new(key, sk, KIND_UNIX, is_unix ? PROTO_UNIX : PROTO_TCP);

	if (!entry)
		return 0;
	entry->connecting_since = 1;
	entry->key.flow.netns = netns_of((struct sock_common *)sk, false);
	if (is_unix)
		entry->key.flow.raddr[0] = unix_name_save(sockaddr, size, true);
	if (is_unix || read_destination(&entry->key.flow, sockaddr, size)) {
		tracked_claim(key);
		if (weight > 1 && is_first_failure(key, epoch))
			weight = 1;
		tracked_count(key, epoch, COUNTER_CONNECTS, weight);
		tracked_count_error(key, epoch, error, weight);
	}
	bpf_map_delete_elem(&sockets, &key);
	return 0;
}

/* Whether a TCP connect failed before its state changed. A first SYN would have set write_seq. */
static __always_inline bool failed_before_syn(struct sock *sk, __u32 error)
{
	return (error == ENETUNREACH || error == EHOSTUNREACH || error == EACCES ||
		error == EPERM) &&
	       is_tcp(BPF_CORE_READ(sk, __sk_common.skc_family), BPF_CORE_READ(sk, sk_type),
		      BPF_CORE_READ(sk, sk_protocol)) &&
	       !BPF_CORE_READ((struct tcp_sock *)sk, write_seq);
}

__noinline int connect_on_return(__u32 fd, __u64 sockaddr, __u64 size, __u32 error)
{
	struct sock *socket = sock_of_file(task_file(current_task(), fd));
	/* The hooks of packets would meet a new connection too, so theirs is the weight. */
	__u32 weight = weight_of(HOOKS_OF_PACKETS);
	__u64 sk = (__u64)socket;
	WINDOW(window);

	if (!socket || !window_is_open(&window))
		return 0;
	if (BPF_CORE_READ(socket, __sk_common.skc_family) != AF_UNIX) {
		if (failed_before_syn(socket, error))
			connect_count_error(sk, window.epoch, error, sockaddr, size);
	} else if (!error) {
		if (unix_track(sk, window.epoch, weight)) {
			tracked_claim(sk);
			unix_track(unix_peer(sk), window.epoch, weight);
		}
	} else if (error != EINTR && error < ERESTARTSYS && error != EISCONN && error != EINVAL &&
		   error != EFAULT) {
		connect_count_error(sk, window.epoch, error, sockaddr, size);
	}
	return 0;
}
