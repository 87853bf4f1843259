/* The steps of a chain in words. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/waits/views.h"

struct phrase {
	const char *name;
	const char *words;
};

/* By the reason, or else by the kind of wait. The object follows. */
static const struct phrase waits[] = {
	{ "request", "for a request on" },
	{ "full", "to write to" },
	{ "connect", "to connect to" },
	{ "lock", "on the mutex at" },
	{ "convoy", "in a convoy on the futex at" },
	{ "futex", "on the futex at" },
	{ "file_lock", "on the lock of" },
	{ "pipe", "on" },
	{ "socket", "on" },
	{ 0 },
};

static const struct phrase waits_without_object[] = {
	{ "stopped", "while stopped or frozen" },
	{ "timer", "on a timer" },
	{ "child", "on a child" },
	{ "signal", "on a signal" },
	{ 0 },
};

static const struct phrase reasons[] = {
	{ "journal", "the journal" },
	{ "dirty_throttle", "the limit on dirty pages" },
	{ "io_throttle", "its cgroup's I/O limit" },
	{ "frozen", "a frozen filesystem" },
	{ "server", "the filesystem's server" },
	{ "swap_in", "pages coming back from swap" },
	{ "refault", "pages being read again" },
	{ "reclaim", "memory reclaim" },
	{ "cgroup_reclaim", "its cgroup's memory limit" },
	{ "memory_high", "its cgroup's memory.high" },
	{ "compaction", "memory compaction" },
	{ "mmap_lock", "its process's mmap_lock" },
	{ "inode_lock", "the inode's lock" },
	{ "mutex", "a mutex in the kernel" },
	{ "rwsem", "a semaphore in the kernel" },
	{ 0 },
};

static const char *look_up(const struct phrase *phrases, const char *name)
{
	for (; name && phrases->name; phrases++)
		if (strcmp(phrases->name, name) == 0)
			return phrases->words;
	return NULL;
}

static const char *kind_of(const struct row *step)
{
	return row_text_of(step, row_has_named(step, "activity") ? "activity" : "wait");
}

static const char *look_up_step(const struct phrase *phrases, const struct row *step)
{
	const char *words = look_up(phrases, row_text_of(step, "reason"));

	return words ? words : look_up(phrases, kind_of(step));
}

static int most_telling_first(const void *left, const void *right)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;
	int order = 0;

	for (const char *const *name = NAMES("deadlock", "certain", "lost_ns", "pid");
	     *name && !order; name++)
		order = COMPARE(row_number_of(b, *name), row_number_of(a, *name));
	return order;
}

struct chain_list chains_of(const struct report *report, bool idle)
{
	const struct table *table = report_table(report, "chains");
	struct chain_list chains = { 0 };

	for (size_t i = 0; table && i < table->rows.count; i++)
		if (row_number_of(table->rows.items[i], "idle") == idle)
			VECTOR_ADD(chains, table->rows.items[i]);
	sort_items(chains.items, chains.count, sizeof(const struct row *), most_telling_first);
	return chains;
}

char *words_for_process(const struct row *step)
{
	const char *comm = row_text_of(step, "comm");

	if (!comm)
		return xstrdup("a peer");
	if (!row_has_named(step, "pid"))
		return xstrdup(comm);
	return xasprintf("%s (%" PRIu64 ")", comm, row_number_of(step, "pid"));
}

/* "in fsync on /var/dump (loop3), held up by the journal" */
static char *words_for_call(const struct row *step)
{
	const char *call = row_text_of(step, "syscall"), *object = row_text_of(step, "object");
	const char *device = row_text_of(step, row_has_named(step, "device") ? "device" : "fstype");
	const char *reason = look_up(reasons, row_text_of(step, "reason"));
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	fprintf(out, "in %s", call ? call : "a page fault or an exit");
	if (object)
		fprintf(out, " on %s", object);
	if (device)
		fprintf(out, " (%s)", device);
	if (reason)
		fprintf(out, ", held up by %s", reason);
	memory_stream_close(out);
	return text;
}

static bool is_told_by_call(const struct row *step)
{
	return !look_up_step(waits_without_object, step) &&
	       (!row_has_named(step, "object") || !look_up_step(waits, step));
}

char *words_for_wait(const struct row *hop)
{
	if (is_told_by_call(hop))
		return words_for_call(hop);
	if (look_up_step(waits_without_object, hop))
		return xstrdup(look_up_step(waits_without_object, hop));
	return xasprintf("%s %s", look_up_step(waits, hop), row_text_of(hop, "object"));
}

char *words_for_activity(const struct row *root)
{
	if (chain_activity_words(kind_of(root)))
		return xstrdup(chain_activity_words(kind_of(root)));

	char *wait = words_for_wait(root);
	char *words = xasprintf("was %s%s", is_told_by_call(root) ? "" : "waiting ", wait);

	free(wait);
	return words;
}
