#include "cmd/top/exits.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/top/tables.h"
#include "system/cgroup_name.h"

/* The repeat of an exit follows within moments, so only this many need to be remembered. */
#define MOST_REMEMBERED 4096

struct exit_group {
	uint64_t key;
	uint32_t epoch;
	bool is_other;
	bool is_wanted; /* else it is an OOM kill, which counts if the target shares the limit */
	bool has_output;
	uint32_t pid;
	char comm[COMM_SIZE];
	struct top_exit latest;
	uint64_t peak_rss_pages;
	uint64_t output_bytes;
	struct hist lifetimes;
};

static uint64_t number_at(const struct index *index, uint64_t key)
{
	return (uintptr_t)index_get(index, key);
}

static void put_number(struct index *index, uint64_t key, uint64_t number)
{
	index_put(index, key, (void *)(uintptr_t)number);
}

static struct exit_group *group_of(struct exits *exits, const struct event_head *event,
				   bool is_wanted)
{
	const struct top_thread *thread = (const void *)(event + 1);
	const struct top_exit *exit = &thread->exit;
	struct exit_group like = { .epoch = event->epoch, .is_wanted = is_wanted };
	uint64_t other_key = hash_word(hash_word(0, event->epoch), is_wanted);
	/* Whether it dumped core makes no difference. */
	uint64_t cause = (exit->wait_status & ~(uint64_t)WCOREFLAG) << 1 | exit->is_oom;

	memcpy(like.comm, thread->process_comm, COMM_SIZE - 1);
	like.key = hash_word(hash_word(hash_text(other_key, like.comm), cause), exit->cgroup);
	like.key = hash_word(like.key, exit->oom_cgroup);

	struct exit_group *group = index_get(&exits->groups, like.key);

	/* Failures have room of their own, so that a storm of successes cannot hide them. */
	if (!group && exits->groups.count >= exits->max_rows * (exit->wait_status ? 2 : 1)) {
		like.key = other_key;
		like.is_other = true;
		group = index_get(&exits->groups, like.key);
	}
	if (!group) {
		group = xcalloc(1, sizeof(*group));
		*group = like;
		index_put(&exits->groups, like.key, group);
	}
	return group;
}

static void remember_ended(struct exits *exits, uint64_t process, uint64_t group_key)
{
	if (exits->ended[0].count >= MOST_REMEMBERED) {
		index_free(&exits->ended[1], NULL);
		exits->ended[1] = exits->ended[0];
		exits->ended[0] = (struct index){ 0 };
	}
	put_number(&exits->ended[0], process, group_key);
}

static void add_use(struct exit_group *group, const struct top_exit *exit, uint64_t output_bytes)
{
	group->output_bytes += output_bytes;
	if (exit->peak_rss_pages > group->peak_rss_pages)
		group->peak_rss_pages = exit->peak_rss_pages;
}

void exits_enter(struct exits *exits, const struct event_head *event)
{
	const struct top_thread *thread = (const void *)(event + 1);
	const struct top_exit *exit = &thread->exit;
	uint64_t output_bytes = number_at(&exits->output, thread->process) + exit->output_bytes;

	for (size_t i = 0; i < COUNT_OF(exits->ended); i++) {
		uint64_t key = number_at(&exits->ended[i], thread->process);
		struct exit_group *counted = key ? index_get(&exits->groups, key) : NULL;

		if (counted)
			add_use(counted, exit, output_bytes);
		if (key)
			return;
	}
	if (!thread->tells_of_process) {
		if (output_bytes)
			put_number(&exits->output, thread->process, output_bytes);
		return;
	}
	if (event->epoch != EPOCH_BEFORE)
		exits->latest_epoch = event->epoch;
	if (index_get(&exits->output, thread->process))
		index_remove(&exits->output, thread->process);

	bool is_wanted = thread->is_wanted || (exit->parent_is_wanted && exit->wait_status);

	if (event->epoch == EPOCH_BEFORE || thread->is_kernel || (!is_wanted && !exit->is_oom))
		return;

	struct exit_group *group = group_of(exits, event, is_wanted);

	group->pid = event->who.task.pid;
	group->latest = *exit;
	group->has_output = thread->has & TOP_HAS_OUTPUT;
	hist_add(&group->lifetimes, exit->lifetime_ns);
	add_use(group, exit, output_bytes);
	remember_ended(exits, thread->process, group->key);
}

static char *signal_name(int number)
{
	const char *name = sigabbrev_np(number);

	return name ? xasprintf("SIG%s", name) : xasprintf("SIG%d", number);
}

static void set_cause(struct row *row, struct loader *loader, const struct exit_group *group)
{
	const struct top_exit *exit = &group->latest;
	char parent[COMM_SIZE] = "";

	row_set(row, EXIT_PID, group->pid);
	row_set_text(row, EXIT_COMM, group->comm);
	if (WIFEXITED(exit->wait_status))
		row_set(row, EXIT_STATUS, WEXITSTATUS(exit->wait_status));
	else
		row_take_text(row, EXIT_SIGNAL, signal_name(WTERMSIG(exit->wait_status)));
	row_set(row, EXIT_OOM, exit->is_oom);
	if (exit->parent_pid)
		row_set(row, EXIT_PARENT_PID, exit->parent_pid);
	memcpy(parent, exit->parent_comm, COMM_SIZE - 1);
	row_set_text(row, EXIT_PARENT_COMM, parent);
	row_set_text(row, EXIT_CGROUP, loader_cgroup_path(loader, exit->cgroup));
	if (!exit->oom_cgroup)
		return;
	row_set_text(row, EXIT_OOM_CGROUP, loader_cgroup_path(loader, exit->oom_cgroup));
	row_take_text(row, EXIT_OOM_NAME,
		      cgroup_title(loader_cgroup_path(loader, exit->oom_cgroup)));
	row_set(row, EXIT_OOM_LIMIT, exit->oom_limit_pages * (uint64_t)getpagesize());
}

static void add_row(struct table *table, struct loader *loader, const struct exit_group *group)
{
	struct row *row = row_new(table->layout);

	row_set(row, EXIT_COUNT, group->lifetimes.count);
	row_set_hist(row, EXIT_LIFETIME, &group->lifetimes);
	if (group->has_output)
		row_set(row, EXIT_OUTPUT, group->output_bytes);
	if (group->is_other)
		row_set(row, EXIT_OTHER, true);
	else
		set_cause(row, loader, group);
	row_set(row, EXIT_PEAK_RSS, group->peak_rss_pages * (uint64_t)getpagesize());
	table_add(table, row);
}

static int severity(const struct exit_group *group)
{
	int status = group->latest.wait_status;

	if (group->is_other || !status)
		return group->is_other ? 0 : 1;
	return group->latest.is_oom ? 4 : WIFSIGNALED(status) && status != SIGPIPE ? 3 : 2;
}

static int worst_first(const void *left, const void *right)
{
	const struct exit_group *a = *(struct exit_group *const *)left,
				*b = *(struct exit_group *const *)right;
	int order = COMPARE(severity(b), severity(a));

	if (!order)
		order = COMPARE(b->lifetimes.count, a->lifetimes.count);
	return order ? order : COMPARE(a->pid, b->pid);
}

static void group_free(void *group)
{
	hist_free(&((struct exit_group *)group)->lifetimes);
	free(group);
}

static bool concerns_target(const struct exit_group *group, const struct cgroup_tree *cgroups)
{
	const struct cgroup_node *limited =
		cgroup_tree_find(cgroups, TOP_MEMORY, (uint32_t)group->latest.oom_cgroup);

	return group->is_wanted || (limited && limited->holds_target);
}

void exits_read(struct exits *exits, struct loader *loader, const struct cgroup_tree *cgroups,
		struct table *table)
{
	VECTOR(struct exit_group *) ended = { 0 };

	for (size_t i = 0; i < exits->groups.size; i++) {
		struct exit_group *group = exits->groups.slots[i].value;

		if (group && (int32_t)(group->epoch - loader_epoch(loader)) <= 0)
			VECTOR_ADD(ended, group);
	}
	sort_items(ended.items, ended.count, sizeof(struct exit_group *), worst_first);
	for (size_t i = 0; i < ended.count; i++) {
		if (concerns_target(ended.items[i], cgroups))
			add_row(table, loader, ended.items[i]);
		index_remove(&exits->groups, ended.items[i]->key);
		group_free(ended.items[i]);
	}
	free(ended.items);
}

void exits_free(struct exits *exits)
{
	index_free(&exits->groups, group_free);
	index_free(&exits->output, NULL);
	index_free(&exits->ended[0], NULL);
	index_free(&exits->ended[1], NULL);
}
