/*
 * What a thread in epoll, poll or select waits for. The search sorts the loop's files into the one
 * that is ready, the latest one with something outstanding, and the one that best stands for the
 * loop otherwise. An epoll set can be huge, so a hook looks at a few more items at each wait and
 * keeps what it found, while the scan looks at thousands.
 */
#pragma once

#include "bpf/waits/status.h"

#define TREE_DEPTH 40
#define ITEMS_PER_STEP 16
#define STEPS_PER_SCAN 256
#define SMALL_SET 4
#define SEARCH_EVERY_NS 5000000
#define POLL_SEARCH_WORDS 256
#define POLL_ENTRIES_PER_PAGE 64

__noinline int consider_file(__u32 user, __u64 file, __u32 events, __u64 item, __u32 is_ready)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch || !file)
		return 0;

	struct file_status *status = &scratch->status;
	struct loop_search *loop = &scratch->loop;

	examine_file(user, file, events);
	status->item = item;
	/* Readiness of its own does not count in epoll, which may be edge-triggered. */
	if (item ? is_ready : status->is_ready)
		loop->ready = *status;
	else if (status->is_awaited &&
		 (!loop->awaited.file || status->asked_at > loop->awaited.asked_at))
		loop->awaited = *status;
	if (status->rank > loop->typical.rank)
		loop->typical = *status;
	if (status->is_serving)
		loop->serving_item = item | 1;
	if (status->side == SIDE_SERVER)
		loop->has_server_side = true;
	return 0;
}

__noinline int consider_item(__u32 user, __u64 address, __u32 is_ready)
{
	struct epitem *item = (struct epitem *)address;

	return consider_file(user, (__u64)BPF_CORE_READ(item, ffd.file),
			     BPF_CORE_READ(item, event.events), address, is_ready);
}

/* An item that was freed keeps its contents, so the thread's descriptor must still agree. */
__noinline int item_is_in_set(__u64 task, __u64 address, __u64 set)
{
	struct epitem *item = (struct epitem *)address;

	return item && (__u64)BPF_CORE_READ(item, ep) == set &&
	       descriptor_file(task, BPF_CORE_READ(item, ffd.fd)) ==
		       (__u64)BPF_CORE_READ(item, ffd.file);
}

/* As the kernel's rb_next(). */
__noinline __u64 tree_next(__u64 address)
{
	struct rb_node *node = (struct rb_node *)address, *next = BPF_CORE_READ(node, rb_right);

	for (int depth = 0; next && depth < TREE_DEPTH / 2; depth++) {
		node = next;
		next = BPF_CORE_READ(node, rb_left);
		if (!next)
			return (__u64)node;
	}
	for (int depth = 0; !next && depth < TREE_DEPTH / 2; depth++) {
		struct rb_node *parent = (void *)(BPF_CORE_READ(node, __rb_parent_color) & ~3UL);

		if (!parent || BPF_CORE_READ(parent, rb_right) != node)
			return (__u64)parent;
		node = parent;
	}
	return 0;
}

/* Returns the item to go on from, or 0 at the end of the set. */
__noinline __u64 consider_items(__u32 user, __u64 item, __u32 count)
{
	for (__u32 i = 0; item && i < ITEMS_PER_STEP && i < count; i++) {
		consider_item(user, item, false);
		item = tree_next(item);
	}
	return item;
}

/* The wake-up comes after the item has joined the list of those that are ready. */
static __always_inline __u64 latest_ready_item(struct eventpoll *set)
{
	__u64 head = (__u64)set + bpf_core_field_offset(set->rdllist);
	__u64 last = (__u64)BPF_CORE_READ(set, rdllist.prev);

	return last == head ? 0 : last - bpf_core_field_offset(struct epitem, rdllink);
}

/* Returns whether it saw the whole set. */
static __always_inline bool search_more_items(struct scratch *scratch, struct task_state *state,
					      __u64 set, __u64 first)
{
	/* A small set is cheap to search each time, and needs nothing kept. */
	if (!state->next_item) {
		state->next_item = consider_items(PATH_USER_HOOK, first, SMALL_SET);
		return !state->next_item;
	}
	if (item_is_in_set(scratch->task, state->awaited_item, set))
		consider_item(PATH_USER_HOOK, state->awaited_item, false);
	if (scratch->record.until - state->searched_at >= SEARCH_EVERY_NS) {
		__u64 from = state->next_item;
		bool goes_on = from != first && item_is_in_set(scratch->task, from, set);
		__u64 next = consider_items(PATH_USER_HOOK, goes_on ? from : first, ITEMS_PER_STEP);

		state->searched_at = scratch->record.until;
		state->next_item = next ? next : goes_on ? first : 0;
	}
	if (scratch->loop.awaited.file && item_is_in_set(scratch->task, state->serving_item, set))
		consider_item(PATH_USER_HOOK, state->serving_item, false);
	return false;
}

/* Returns whether it saw the whole set. */
static __always_inline bool search_epoll(__u32 user, struct scratch *scratch,
					 struct task_state *state, __u64 file)
{
	struct eventpoll *set = BPF_CORE_READ((struct file *)file, private_data);
	__u64 item = (__u64)BPF_CORE_READ(set, rbr.rb_leftmost);

	if (user == PATH_USER_SCAN) {
		for (int step = 0; item && step < STEPS_PER_SCAN; step++)
			item = consider_items(user, item, ITEMS_PER_STEP);
		if (item && state && item_is_in_set(scratch->task, state->awaited_item, (__u64)set))
			consider_item(user, state->awaited_item, false);
		return !item;
	}
	if (!state)
		return false;

	bool saw_all = search_more_items(scratch, state, (__u64)set, item);

	item = latest_ready_item(set);
	if (item)
		consider_item(user, item, true);
	if (scratch->loop.serving_item)
		state->serving_item = scratch->loop.serving_item & ~1ULL;
	return saw_all;
}

/* The distance of the table from the end of the stack is the same for each poll, or each select. */
static __u64 poll_table_offsets[2];

/* The table names its task, and its first entry names the table. */
__noinline int is_poll_table(__u64 task, __u64 address)
{
	struct poll_wqueues *table = (struct poll_wqueues *)address;

	return (__u64)BPF_CORE_READ(table, polling_task) == task &&
	       BPF_CORE_READ(table, inline_entries[0].wait.private) == table &&
	       BPF_CORE_READ(table, inline_index) > 0;
}

/* Reading the kernel's own table needs no user memory, and is right about reused descriptors. */
__noinline __u64 find_poll_table(__u64 task, __u64 stack_end, __u32 is_select)
{
	__u64 *known = &poll_table_offsets[bounded(is_select, 2)];

	if (*known)
		return is_poll_table(task, stack_end + *known) ? stack_end + *known : 0;
	for (__u64 at = 0; at < POLL_SEARCH_WORDS * sizeof(__u64); at += sizeof(__u64))
		if (is_poll_table(task, stack_end + at)) {
			*known = at;
			return stack_end + at;
		}
	return 0;
}

__noinline int consider_poll_entries(__u32 user, __u64 from, __u64 to)
{
	for (int i = 0; i < POLL_ENTRIES_PER_PAGE && from < to; i++) {
		struct poll_table_entry *entry = (struct poll_table_entry *)from;

		consider_file(user, (__u64)BPF_CORE_READ(entry, filp), BPF_CORE_READ(entry, key), 0,
			      false);
		from += bpf_core_type_size(struct poll_table_entry);
	}
	return 0;
}

/* Returns whether it saw the whole set. */
__noinline int search_poll_table(__u32 user, __u64 address)
{
	struct poll_wqueues *table = (struct poll_wqueues *)address;
	struct poll_table_page *page = BPF_CORE_READ(table, table);
	__u64 first = address + bpf_core_field_offset(table->inline_entries);
	__u64 count = BPF_CORE_READ(table, inline_index);

	consider_poll_entries(user, first,
			      first + count * bpf_core_type_size(struct poll_table_entry));
	for (int i = 0; page && i < (user == PATH_USER_SCAN ? 16 : 1); i++) {
		consider_poll_entries(user, (__u64)page + bpf_core_field_offset(page->entries),
				      (__u64)BPF_CORE_READ(page, entry));
		page = BPF_CORE_READ(page, next);
	}
	return !page;
}

/* Leaves the file that the wait is charged to in the scratch's status, which may be none. */
__noinline int choose_loop_file(__u32 user, __u32 was_awaited, __u32 was_triggered)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;

	struct loop_search *loop = &scratch->loop;
	bool is_answer = was_awaited || (loop->ready.side == SIDE_CLIENT &&
					 loop->ready.remote_port == loop->awaited.remote_port);

	if (loop->ready.file && (is_answer || !loop->awaited.file)) {
		scratch->status = loop->ready;
		scratch->status.is_awaited = was_awaited || loop->awaited.file;
	} else if (loop->awaited.file) {
		scratch->status = loop->awaited;
		scratch->record.flags |= WAIT_UNANSWERED;
	} else {
		scratch->status = loop->typical;
		if (!was_triggered)
			scratch->record.flags |= WAIT_UNANSWERED;
	}
	if (scratch->status.is_awaited && loop->serving_item)
		scratch->record.flags |= WAIT_SERVING;
	return 0;
}
