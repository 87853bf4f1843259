/* Unix sockets that have a name at one end; a socketpair is no service. */
#pragma once

#include "bpf/sockets/udp.h"

/* By the hash that stands for the name in a key. */
MAP(unix_names, LRU_HASH, __u64, struct unix_name, 8192, 0);

static __always_inline __u64 unix_peer(__u64 sk)
{
	return (__u64)BPF_CORE_READ((struct unix_sock *)sk, peer);
}

static __always_inline bool unix_has_unread(__u64 sk)
{
	return BPF_CORE_READ((struct sock *)sk, sk_receive_queue.qlen);
}

static __always_inline struct unix_address *unix_address_of(__u64 sk)
{
	return BPF_CORE_READ((struct unix_sock *)sk, addr);
}

/* Saves the name in a struct sockaddr_un of that size, and returns its hash. */
__noinline __u64 unix_name_save(__u64 sockaddr, __u64 size, __u32 is_in_user_space)
{
	struct unix_name name __attribute__((aligned(8))) = { 0 };
	const char *path = (const char *)sockaddr + sizeof(__u16);
	__u64 hash = 0, length = size - sizeof(__u16);

	barrier_var(length);
	if (length > UNIX_NAME_SIZE)
		length = UNIX_NAME_SIZE;
	if (!is_in_user_space) {
		bpf_probe_read_kernel(name.text, length, path);
	} else {
		bpf_probe_read_user_str(name.text, length + 1, path);
		/* Only an abstract name goes on after a zero. */
		if (!name.text[0])
			bpf_probe_read_user(name.text, length, path);
	}
#pragma unroll
	for (int i = 0; i < (int)sizeof(name) / 8; i++)
		hash = mix(hash, ((__u64 *)name.text)[i]);
	if (!bpf_map_lookup_elem(&unix_names, &hash))
		bpf_map_update_elem(&unix_names, &hash, &name, BPF_ANY);
	return hash;
}

static __always_inline __u64 unix_address_save(struct unix_address *address)
{
	return unix_name_save((__u64)address + bpf_core_field_offset(address->name),
			      BPF_CORE_READ(address, len), false);
}

/* Of the two ends of a connection. A client may have a name too, but shares it with no listener. */
static __always_inline bool unix_is_server(__u64 sk, __u64 peer, bool is_datagram)
{
	struct unix_address *own = unix_address_of(sk), *other = unix_address_of(peer);

	if (!own || !other || is_datagram)
		return own && !other;

	int own_users = BPF_CORE_READ(own, refcnt.refs.counter);
	int other_users = BPF_CORE_READ(other, refcnt.refs.counter);

	return own_users == other_users ? sk < peer : own_users > other_users;
}

/*
 * Whether the entry is still of the socket at its address. Both ends of a connection go by the
 * client's inode, because the server's end has none before it is accepted.
 */
__noinline int unix_is_current(__u64 sk)
{
	const struct tracked *entry = tracked_at(sk);

	if (!entry || entry->key.proto != PROTO_UNIX)
		return false;
	if (entry->key.is_listener)
		return socket_inode(sk) == entry->inode;

	__u64 inode = socket_inode(entry->is_server ? entry->peer : sk);

	/* The same two addresses often return in swapped roles, and then the name differs. */
	if (entry->is_server && (__u64)unix_address_of(sk) != entry->key.flow.laddr[1])
		return false;
	return unix_peer(sk) == entry->peer &&
	       (inode == entry->inode || (entry->is_server && !inode));
}

/* The peer that the entry remembers for a closed socket, which itself forgets it; else 0. */
__noinline __u64 unix_peer_after_close(__u64 sk)
{
	const struct tracked *entry = tracked_at(sk);

	if (!entry || entry->kind != KIND_UNIX || unix_peer(entry->peer) != sk)
		return 0;
	return socket_is_closed(sk) ? entry->peer : 0;
}

/* Returns whether the socket has an entry. `weight` is for one that turns out to be new. */
__noinline int unix_track(__u64 sk, __u32 epoch, __u32 weight)
{
	if (unix_is_current(sk))
		return true;

	__u64 peer = unix_peer(sk);

	if (!unix_address_of(sk) && !(peer && unix_address_of(peer)))
		return false;

	bool is_datagram = BPF_CORE_READ((struct sock *)sk, sk_type) == SOCK_DGRAM;
	bool is_listening = BPF_CORE_READ((struct sock_common *)sk, skc_state) == TCP_LISTEN;
	bool is_server = !peer || unix_is_server(sk, peer, is_datagram);
	__u64 inode = socket_inode(is_server && peer ? peer : sk);

	if (!peer && !is_datagram && !is_listening)
		return false;
	tracked_retire(sk, epoch);

	struct unix_address *address = unix_address_of(is_server ? sk : peer);
	struct tracked *entry = tracked_new(sk, sk,
					    is_datagram    ? KIND_UNIX_DATAGRAM
					    : is_listening ? KIND_UNIX_LISTENER
							   : KIND_UNIX,
					    PROTO_UNIX);

	if (!entry)
		return false;
	entry->peer = peer;
	entry->inode = inode;
	entry->is_server = is_server;
	entry->key.is_listener = !peer;
	entry->is_new = peer && !is_datagram && epoch_is_open(epoch) ? weight : 0;
	entry->key.flow.netns = netns_of((struct sock_common *)sk, false);
	entry->key.flow.laddr[0] = entry->key.flow.raddr[0] = unix_address_save(address);
	entry->key.flow.laddr[1] = entry->key.flow.raddr[1] = (__u64)address;
	return true;
}
