/* The resource limits of processes and users, and the limits of the whole machine. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/top/limits.h"
#include "system/file.h"
#include "system/process.h"
#include "system/procfs.h"

#define NO_RLIMIT UINT32_MAX

struct user {
	uint64_t tasks;
	const struct process *largest;
	const struct process *limited; /* the largest that concerns the target */
};

/* Of equal ones, the one with the higher limit stands for the user: a sandbox lowers its own. */
static bool has_more_threads(const struct process *process, const struct process *than)
{
	if (!than || process->threads != than->threads)
		return !than || process->threads > than->threads;
	return process->facts.tasks_limit > than->facts.tasks_limit;
}

static void add_user(struct limits *limits, const struct user *user)
{
	/* A limit of 0 or 1 only says that the process may never fork. */
	if (!user->limited || user->limited->facts.tasks_limit <= 1 ||
	    user->limited->facts.tasks_limit == NO_RLIMIT)
		return;

	struct word object;

	snprintf(object.text, sizeof(object.text), "uid %u", user->limited->facts.uid);
	limits_add(limits, &(struct limit){ .resource = RESOURCE_TASKS,
					    .object = object.text,
					    .setting = "RLIMIT_NPROC",
					    .used = user->tasks,
					    .limit = user->limited->facts.tasks_limit,
					    .holder = user->largest,
					    .holder_used = KNOWN(user->largest->threads) });
}

/* The limit on tasks is a process's own, but counts all tasks of its user. Root is exempt. */
static void read_users(struct limits *limits)
{
	struct index users = { 0 };

	for (size_t i = 0; i < limits->processes->living.count; i++) {
		const struct process *process = limits->processes->living.items[i];
		uint64_t key = hash_word(0, process->facts.uid);
		struct user *user = index_get(&users, key);

		if (!process->facts.uid)
			continue;
		if (!user)
			index_put(&users, key, user = xcalloc(1, sizeof(*user)));
		user->tasks += process->threads;
		if (has_more_threads(process, user->largest))
			user->largest = process;
		if (limits_concern(limits, process) && has_more_threads(process, user->limited))
			user->limited = process;
	}
	for (size_t i = 0; i < users.size; i++)
		if (users.slots[i].value)
			add_user(limits, users.slots[i].value);
	index_free(&users, free);
}

void process_limits_read(struct limits *limits)
{
	for (size_t i = 0; i < limits->processes->living.count; i++) {
		const struct process *process = limits->processes->living.items[i];
		const struct top_process *facts = &process->facts;
		struct word object;

		/* A sandbox sets a limit below what it has open, so that it can open no more. */
		if (!process->is_wanted || facts->files_limit == NO_RLIMIT ||
		    facts->files_limit <= STDERR_FILENO)
			continue;
		snprintf(object.text, sizeof(object.text), "pid %u", process->pid);
		limits_add(limits, &(struct limit){ .resource = RESOURCE_FILES,
						    .object = object.text,
						    .setting = "RLIMIT_NOFILE",
						    .used = facts->files,
						    .limit = facts->files_limit,
						    .holder = process,
						    .holder_used = KNOWN(facts->files) });
	}
	read_users(limits);
}

static uint64_t use_of(const struct process *process, enum resource resource)
{
	switch (resource) {
	case RESOURCE_FILES:
		return process->facts.files;
	case RESOURCE_TASKS:
		return process->threads;
	case RESOURCE_MEMORY:
		return (uint64_t)process->now.rss_pages * (uint64_t)getpagesize();
	default:
		return 0;
	}
}

static void add_machine_limit(struct limits *limits, enum resource resource, const char *setting,
			      uint64_t used, uint64_t most)
{
	bool is_bytes = resource == RESOURCE_MEMORY || resource == RESOURCE_DIRTY;
	struct limit limit = { .resource = resource,
			       .object = "machine",
			       .setting = setting,
			       .unit = is_bytes ? "bytes" : NULL,
			       .used = used,
			       .limit = most };

	for (size_t i = 0; i < limits->processes->living.count; i++) {
		const struct process *process = limits->processes->living.items[i];

		if (use_of(process, resource) > limit.holder_used.value) {
			limit.holder = process;
			limit.holder_used = KNOWN(use_of(process, resource));
		}
	}
	limits_add(limits, &limit);
}

/* Returns false unless all that the parser picks is there. */
static bool read_all(const char *path, const struct parser *parser, struct record *record)
{
	char text[16384];

	file_read(text, sizeof(text), "%s", path);
	procfs_parse(parser, text, strlen(text), record);
	return record->present == AT(parser->pick_count) - 1;
}

void machine_limits_read(struct limits *limits)
{
	static const struct parser files = { .syntax = SYNTAX_NUMBERS,
					     .picks = { { NULL, AT(0) }, { NULL, AT(2) } },
					     .pick_count = 2 };
	static const struct parser memory = {
		.syntax = SYNTAX_NAMED,
		.picks = { { "MemTotal", AT(0) }, { "MemAvailable", AT(0) } },
		.pick_count = 2,
	};
	static const struct parser dirty = { .syntax = SYNTAX_NAMED,
					     .picks = { { "nr_dirty", AT(0) },
							{ "nr_writeback", AT(0) },
							{ "nr_dirty_threshold", AT(0) } },
					     .pick_count = 3 };
	uint64_t tasks = (uint64_t)machine_threads().all, page = (uint64_t)getpagesize();
	struct record record;
	const uint64_t *values = record.values;

	if (read_all("/proc/sys/fs/file-nr", &files, &record))
		add_machine_limit(limits, RESOURCE_FILES, "fs.file-max", values[0], values[1]);
	if (read_all("/proc/meminfo", &memory, &record) && values[0] >= values[1])
		add_machine_limit(limits, RESOURCE_MEMORY, NULL, (values[0] - values[1]) * 1024,
				  values[0] * 1024);
	if (read_all("/proc/vmstat", &dirty, &record))
		add_machine_limit(limits, RESOURCE_DIRTY,
				  file_number(0, "/proc/sys/vm/dirty_bytes") ? "vm.dirty_bytes"
									     : "vm.dirty_ratio",
				  (values[0] + values[1]) * page, values[2] * page);
	add_machine_limit(limits, RESOURCE_TASKS, "kernel.pid_max", tasks,
			  (uint64_t)file_number(0, "/proc/sys/kernel/pid_max"));
	add_machine_limit(limits, RESOURCE_TASKS, "kernel.threads-max", tasks,
			  (uint64_t)file_number(0, "/proc/sys/kernel/threads-max"));
}
