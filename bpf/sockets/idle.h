/*
 * Most connections of a large server are idle, and a visit to each would take most of the sweep's
 * time. So the sweep parks them: they leave `active`, and one entry counts all that share a row.
 * tracked_wake() undoes that.
 */
#pragma once

#include "bpf/sockets/tracked.h"

static __always_inline bool can_park(const struct tracked *entry)
{
	return entry->is_calm && !entry->was_used && !entry->group;
}

/* In a pause no hook wakes a connection, so the sweep then visits all and asks the socket. */
static __always_inline bool is_still_idle(const struct tracked *entry)
{
	struct tcp_sock *tcp = (struct tcp_sock *)entry->sk;

	if (!entry->is_calm || entry->was_used)
		return false;
	return !hooks_have_paused() ||
	       (BPF_CORE_READ((struct sock_common *)tcp, skc_state) == TCP_ESTABLISHED &&
		BPF_CORE_READ(tcp, data_segs_in) == entry->progress.segments_in &&
		BPF_CORE_READ(tcp, data_segs_out) == entry->progress.segments_out);
}

/* Returns whether the report that ends has yet to count the connection through its group. */
__noinline int idle_park(__u64 key)
{
	struct tracked *entry = tracked_at(key);
	struct row_key row;

	if (!entry || config.by & BY_CLIENT)
		return false;
	key_of_row(&row, entry);

	/* --port and --addr may choose among the connections of one row. */
	__u64 id = row_id_of(&row, entry, key_is_chosen(&entry->key));
	struct tracked *group = tracked_at(id);

	if (!group) {
		group = tracked_new(id, 0, KIND_IDLE_GROUP, PROTO_TCP);
		if (!group)
			return false;
		group->key = entry->key;
		group->process = entry->process;
		group->is_server = entry->is_server;
		group->reported_in = control.sweep_ends_report ? control.sweep_epoch : 0;
	}
	__sync_fetch_and_add(&group->pending, 1);
	entry->group = id;
	bpf_map_delete_elem(&active, &key);
	/* A hook that ran meanwhile found the key still in `active`, and left the rest undone. */
	if (ONCE(entry->was_used))
		tracked_wake(key);
	return group->reported_in != control.sweep_epoch;
}

static __always_inline void sweep_idle_group(struct tracked *group, __u64 key)
{
	if (!group->pending) {
		bpf_map_delete_elem(&sockets, &key);
	} else if (control.sweep_ends_report && group->reported_in != control.sweep_epoch) {
		group->reported_in = control.sweep_epoch;
		tracked_count(key, control.sweep_epoch, COUNTER_CONNECTIONS, group->pending);
	}
}
