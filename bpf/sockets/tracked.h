/*
 * The table of tracked sockets, and how an entry finds the row that it counts into.
 *
 * Most functions here and in the files beside it are global, so that each program verifies them
 * once. Linux 5.10 lets those take only numbers, so they take an entry's key and look it up again.
 * It also allows a chain of calls only 8 frames and 512 bytes of stack, which the longest chains
 * here nearly use up.
 */
#pragma once

#include "bpf/sockets/entry.h"
#include "bpf/track/flow.h"
#include "bpf/track/owner.h"

#define NS_PER_MS 1000000ULL
#define NO_ROW 2 /* the ids of rows are odd, and ROW_OTHER is 0 */

/* By the socket's address or, for an exchange, by a hash. */
HASH_MAP(sockets, __u64, struct tracked, 1);

/* The keys that the sweep visits. It removes those whose entry has gone. */
HASH_MAP(active, __u64, __u8, 1);

/* TCP listeners and UDP sockets, by port_key(). */
HASH_MAP(ports, __u64, __u64, 32768);

const volatile bool is_light;
struct control control;

static __always_inline __u32 weight_of(enum hook_set set)
{
	return is_light ? control.weights[set] : 1;
}

static __always_inline struct tracked *tracked_at(__u64 key)
{
	return bpf_map_lookup_elem(&sockets, &key);
}

static __always_inline bool epoch_is_open(__u32 epoch)
{
	return epoch != EPOCH_BEFORE && epoch != EPOCH_AFTER;
}

static __always_inline __u64 later_of(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __always_inline __u64 time_between(__u64 from, __u64 to)
{
	return to > from ? to - from : 0;
}

static __always_inline bool hooks_have_paused(void)
{
	return is_light && control.resumed_at | control.paused_at;
}

/* Takes a connection out of its idle group. Of several that race, only one can add the key. */
__noinline int tracked_wake(__u64 key)
{
	struct tracked *entry = tracked_at(key);
	__u64 id = entry ? entry->group : 0;

	if (!entry || !id || bpf_map_update_elem(&active, &key, zeros, BPF_NOEXIST))
		return 0;
	entry->group = 0;

	struct tracked *group = tracked_at(id);

	if (group)
		__sync_fetch_and_add(&group->pending, -1);
	return 0;
}

static __always_inline void tracked_touch(struct tracked *entry, __u64 key)
{
	entry->is_calm = 0;
	ONCE(entry->was_used) = 1;
	if (UNLIKELY(ONCE(entry->group)))
		tracked_wake(key);
}

/* The entry comes first, or a sweep could remove its key in between. */
__noinline int tracked_reset(__u64 key)
{
	if (hooks_have_paused())
		tracked_wake(key);
	if (!bpf_map_update_elem(&sockets, &key, zeros, BPF_ANY) &&
	    (bpf_map_lookup_elem(&active, &key) ||
	     !bpf_map_update_elem(&active, &key, zeros, BPF_ANY)))
		return true;
	bpf_map_delete_elem(&sockets, &key);
	lose(LOST_NO_MEMORY);
	return false;
}

/* Replaces any entry with that key. */
static __always_inline struct tracked *tracked_new(__u64 key, __u64 sk, enum socket_kind kind,
						   enum proto proto)
{
	struct tracked *entry = tracked_reset(key) ? tracked_at(key) : NULL;

	if (!entry)
		return NULL;
	entry->sk = sk;
	entry->kind = kind;
	entry->key.proto = proto;
	entry->was_used = 1;
	return entry;
}

/* After a change of the owner or the flow. */
static __always_inline void tracked_forget_rows(struct tracked *entry)
{
	entry->row_epochs[0] = entry->row_epochs[1] = 0;
}

static __always_inline void tracked_set_process(struct tracked *entry,
						const struct process *process)
{
	entry->process = *process;
	tracked_forget_rows(entry);
}

static __always_inline void process_describe(struct process *process, __u64 task_address,
					     enum evidence evidence)
{
	struct task_struct *task = (struct task_struct *)task_address;

	owner_describe(&process->owner, task, evidence);
	if (config.by & BY_CGROUP) {
		struct cgroup *cgroup = cgroup_of(task, false);

		process->cgroup = (__u64)cgroup;
		process->owner.who.cgroup = cgroup_id(cgroup, false);
	}
}

/* Makes the current process the owner. */
__noinline int tracked_claim(__u64 key)
{
	struct tracked *entry = tracked_at(key);
	__u64 task = bpf_get_current_task();

	if (!entry || !(__u32)bpf_get_current_pid_tgid())
		return 0;
	/* Kernel workers take turns at a socket, and would split its row among them. */
	if (entry->process.owner.who.known &&
	    BPF_CORE_READ((struct task_struct *)task, flags) & PF_KTHREAD)
		return 0;
	process_describe(&entry->process, task, OWNER_SENT);
	entry->held_in_search = control.search;
	tracked_forget_rows(entry);
	return 0;
}

static __always_inline bool is_owned_by_current(const struct tracked *entry)
{
	return entry->process.owner.tgid == bpf_get_current_pid_tgid() >> 32;
}

/* The inode of a socket that has a descriptor, and else 0. */
static __always_inline __u64 socket_inode(__u64 sk)
{
	struct socket_alloc *socket = (void *)BPF_CORE_READ((struct sock *)sk, sk_socket);

	return socket ? BPF_CORE_READ(socket, vfs_inode.i_ino) : 0;
}

static __always_inline bool socket_is_closed(__u64 sk)
{
	return BPF_CORE_READ((struct sock_common *)sk, skc_flags) & 1 << SOCK_DEAD;
}

static __always_inline __u32 socket_drops(__u64 address)
{
	struct sock *sk = (struct sock *)address;

	if (bpf_core_field_exists(sk->sk_drop_counters)) {
		struct numa_drop_counters *counters = BPF_CORE_READ(sk, sk_drop_counters);

		if (counters)
			return BPF_CORE_READ(counters, drops0.counter) +
			       BPF_CORE_READ(counters, drops1.counter);
	}
	return BPF_CORE_READ(sk, sk_drops.counter);
}

/* `place` is from port_place(). Both wildcard addresses give the same key. */
static __always_inline __u64 port_key(__u64 place, __u64 first_half, __u64 second_half)
{
	return mix(mix(place, first_half), second_half == MAPPED_IPV4(0) ? 0 : second_half);
}

static __always_inline __u64 port_place(enum proto proto, __u32 netns, __u16 port)
{
	return mix(proto, (__u64)netns << 16 | port);
}

static __always_inline __u64 port_key_of(const struct row_key *key)
{
	return port_key(port_place(key->proto, key->flow.netns, key->flow.lport),
			key->flow.laddr[0], key->flow.laddr[1]);
}

static __always_inline void port_register(const struct tracked *entry)
{
	__u64 key = port_key_of(&entry->key);

	bpf_map_update_elem(&ports, &key, &entry->sk, BPF_ANY);
}

static __always_inline void port_forget(const struct tracked *entry)
{
	__u64 key = port_key_of(&entry->key);
	const __u64 *sk = bpf_map_lookup_elem(&ports, &key);

	if (sk && *sk == entry->sk)
		bpf_map_delete_elem(&ports, &key);
}

/* The socket that is bound to this address or to the wildcard, or 0. */
__noinline __u64 port_find(__u64 place, __u64 first_half, __u64 second_half)
{
	__u64 key = port_key(place, first_half, second_half);
	const __u64 *sk = bpf_map_lookup_elem(&ports, &key);

	if (!sk) {
		key = port_key(place, 0, 0);
		sk = bpf_map_lookup_elem(&ports, &key);
	}
	return sk ? *sk : 0;
}

static __always_inline bool key_is_chosen(const struct row_key *key)
{
	if (choice.netns_count && !netns_is_chosen(key->flow.netns))
		return false;
	if (key->proto == PROTO_UNIX)
		return !choice.port_count && !choice.network_count;
	return flow_is_chosen(&key->flow);
}

/* Keeps of the socket's key what --by asks for. The role always stays. */
static __always_inline void key_of_row(struct row_key *key, const struct tracked *entry)
{
	const struct flow *flow = &entry->key.flow;
	bool is_outside =
		entry->process.owner.who.known ? !entry->process.owner.wanted : config.filters != 0;
	__u64 server = config.by & BY_ENDPOINT ? ~0ULL : 0;
	__u64 client = config.by & BY_CLIENT ? ~0ULL : 0;
	__u64 local = entry->is_server ? server : client;
	__u64 remote = entry->is_server ? client : server;

	*key = (struct row_key){
		.flow = { .laddr = { flow->laddr[0] & local, flow->laddr[1] & local },
			  .raddr = { flow->raddr[0] & remote, flow->raddr[1] & remote },
			  .netns = config.by & (BY_NETNS | BY_ENDPOINT) ? flow->netns : 0,
			  .lport = flow->lport & local,
			  .rport = flow->rport & remote },
		.proto = entry->key.proto & server,
		.is_server = entry->is_server,
		.is_listener = entry->key.is_listener,
		.is_outside = is_outside,
	};
}

static __always_inline __u64 row_id_of(const struct row_key *key, const struct tracked *entry,
				       __u32 epoch)
{
	const struct who *who = &entry->process.owner.who;
	const __u64 *words = (const __u64 *)key;
	__u64 hash = epoch_key(epoch, 0);

	/* A server's connections share one row, whichever worker has them. */
	if (config.by & BY_PROCESS)
		hash = mix(hash, config.by & BY_WORKER || !key->is_server || key->is_listener
					 ? who->task.id
					 : 0);
	if (config.by & BY_CGROUP)
		hash = mix(hash, who->cgroup);
#pragma unroll
	for (int i = 0; i < (int)sizeof(*key) / 8; i++)
		hash = mix(hash, words[i]);
	return hash | 1;
}

/*
 * Sockets outside the target get rows too, because they name the peers of those inside. They may
 * take half of the table, and never count into the row "other".
 */
__noinline __u64 tracked_open_row(__u64 entry_key, __u32 epoch)
{
	struct tracked *entry = tracked_at(entry_key);
	struct row_key key;

	if (!entry || !key_is_chosen(&entry->key))
		return NO_ROW;
	key_of_row(&key, entry);

	const struct who *who = &entry->process.owner.who;
	__u64 id = row_id_of(&key, entry, epoch);
	struct row_record *record = bpf_map_lookup_elem(&rows, &id);

	if (!record) {
		if (key.is_outside && epoch_usage(epoch)->rows >= config.max_rows / 2)
			return NO_ROW;
		row_create(id, epoch, 0, who->task.id);
		record = bpf_map_lookup_elem(&rows, &id);
		if (!record)
			return key.is_outside ? NO_ROW : ROW_OTHER;
		record->key = key;
	}
	if (!record->head.who.known)
		record->head.who = *who;
	return id;
}

static __always_inline __u64 tracked_row(struct tracked *entry, __u64 key, __u32 epoch)
{
	__u64 side = epoch;

	barrier_var(side);
	side &= 1;
	if (UNLIKELY(entry->row_epochs[side] != epoch)) {
		entry->rows[side] = tracked_open_row(key, epoch);
		entry->row_epochs[side] = epoch;
		if (config.by & BY_CGROUP && entry->process.cgroup)
			cgroup_remember(epoch, entry->process.cgroup);
	}
	return entry->rows[side];
}

#define PLACE(series, slot) ((series)*SERIES_CELLS * CELL_SLOTS + (slot))

static __always_inline void row_add_at(__u64 row, __u32 epoch, __u32 cpu, __u32 place, __u64 amount,
				       __u64 value)
{
	__u64 key = cell_key(row, place / CELL_SLOTS);
	struct cpu_cell *own = cpu_cell_of(key, epoch, cpu);

	if (LIKELY(own) && LIKELY(own->key == key))
		cell_add(&own->cell, place, amount, value, true, true);
	else if (row != NO_ROW)
		row_add_slowly(row, epoch, place, amount, value);
}

/* Adds to a slot of the socket's row, unless the window is closed. */
__noinline int tracked_add(__u64 key, __u32 epoch, __u32 place, __u64 amount, __u64 value)
{
	struct tracked *entry = tracked_at(key);

	if (entry && epoch_is_open(epoch))
		row_add_at(tracked_row(entry, key, epoch), epoch, bpf_get_smp_processor_id(), place,
			   amount, value);
	return 0;
}

static __always_inline int tracked_measure(__u64 key, __u32 epoch, __u32 series, __u64 value,
					   __u64 weight)
{
	return tracked_add(key, epoch, PLACE(series, grid_index(value)), weight, value);
}

static __always_inline int tracked_count(__u64 key, __u32 epoch, __u32 counter, __u64 amount)
{
	return amount ? tracked_add(key, epoch, PLACE(SERIES_COUNTERS, counter), amount, 0) : 0;
}

static __always_inline void tracked_count_error(__u64 key, __u32 epoch, __u32 error, __u32 weight)
{
	tracked_add(key, epoch, PLACE(SERIES_ERRORS, error % (SERIES_CELLS * CELL_SLOTS)), weight,
		    0);
}

/*
 * Moves into the row what the entry has gathered. That waits for a sweep or the close, because the
 * owner of a new socket is often not yet known. `is_last` is for a close or the end of a report.
 */
__noinline int tracked_flush(__u64 key, __u32 epoch, __u32 is_last)
{
	struct tracked *entry = tracked_at(key);

	if (!entry)
		return 0;

	__u32 datagrams = entry->datagrams, drops = entry->drops;

	tracked_count(key, epoch, COUNTER_DATAGRAMS, datagrams - entry->counted_datagrams);
	tracked_count(key, epoch,
		      entry->kind == KIND_TCP_LISTENER ? COUNTER_OVERFLOWS : COUNTER_DROPS,
		      drops - entry->counted_drops);
	entry->counted_datagrams = datagrams;
	entry->counted_drops = drops;
	if (!is_last || entry->reported_in == epoch)
		return 0;
	entry->reported_in = epoch;
	tracked_count(key, epoch, COUNTER_CONNECTS, entry->is_new);
	entry->is_new = 0;
	/* A listener adds nothing, but has a row that way. */
	if (entry->key.is_listener)
		tracked_add(key, epoch, PLACE(SERIES_COUNTERS, COUNTER_CONNECTIONS), 0, 0);
	else if (entry->kind != KIND_UDP && !entry->connecting_since &&
		 !(entry->kind == KIND_UDP_EXCHANGE && entry->is_server))
		tracked_count(key, epoch, COUNTER_CONNECTIONS, 1);
	return 0;
}
