/* The limits that cgroups set on tasks, memory and I/O. */
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/top/limits.h"
#include "cmd/top/tables.h"
#include "system/file.h"
#include "system/procfs.h"

#define TEXT_BYTES 16384

/* v1 spells "no limit" as the largest number of pages. */
#define NO_MEMORY_LIMIT (1LL << 62)

static bool is_within(const struct cgroup_node *node, const struct cgroup_node *top)
{
	while (node && node != top)
		node = node->parent;
	return node;
}

static uint64_t use_of(const struct process *process, enum top_controller controller, bool writes)
{
	return controller == TOP_PIDS ? process->threads
	       : controller == TOP_IO ? process->io_bytes[writes]
				      : (uint64_t)process->now.rss_pages * (uint64_t)getpagesize();
}

/* The holder is looked for only once the limit is known to be listed. */
static struct row *add(struct limits *limits, const struct cgroup_node *node, struct limit *limit,
		       bool writes)
{
	limit->object = limit->cgroup = node->path;

	struct row *row =
		!limits->has_target || node->holds_target ? limits_add(limits, limit) : NULL;
	const struct process *holder = NULL;
	uint64_t most = 0;

	for (size_t i = 0; row && i < limits->processes->living.count; i++) {
		const struct process *process = limits->processes->living.items[i];
		uint64_t used = use_of(process, node->controller, writes);

		/* Of equal ones, the oldest is likeliest to have started the others. */
		if ((used > most ||
		     (holder && used == most && process->facts.age_ns > holder->facts.age_ns)) &&
		    is_within(cgroup_tree_find(&limits->cgroups, node->controller,
					       process->cgroups[node->controller]),
			      node)) {
			holder = process;
			most = used;
		}
	}
	if (!holder)
		return row;
	row_set(row, LIMIT_PID, holder->pid);
	row_set_text(row, LIMIT_COMM, holder->comm);
	if (node->controller != TOP_IO)
		row_set(row, LIMIT_HOLDER_USED, most);
	return row;
}

static uint64_t counter_key(const struct cgroup_node *node, const char *name)
{
	return hash_text(hash_word(0, node->id), name);
}

static struct amount growth(struct limits *limits, const struct cgroup_node *node, const char *name,
			    uint64_t count)
{
	return limits_growth(limits, counter_key(node, name), count, node->is_new);
}

/* Picks the values of these "NAME VALUE" lines, in their order. */
static struct record read_named(const struct cgroup_node *node, const char *file,
				const char *const *names)
{
	struct parser parser = { .syntax = SYNTAX_NAMED };
	struct record record;
	char text[TEXT_BYTES];

	for (; *names; names++)
		parser.picks[parser.pick_count++] = (struct pick){ *names, AT(0) };
	file_read(text, sizeof(text), "%s/%s", node->folder, file);
	procfs_parse(&parser, text, strlen(text), &record);
	return record;
}

struct task_limit {
	const struct cgroup_node *node;
	struct limit limit;
};

/* The limit at or above the cgroup that has least room. */
static struct task_limit *tightest_above(const struct index *by_id, const struct cgroup_node *node)
{
	struct task_limit *tightest = NULL;

	for (; node; node = node->parent) {
		struct task_limit *own = index_get(by_id, hash_word(0, node->id));

		if (own &&
		    (!tightest || (int64_t)(own->limit.limit - own->limit.used) <
					  (int64_t)(tightest->limit.limit - tightest->limit.used)))
			tightest = own;
	}
	return tightest;
}

/*
 * Since Linux 6.11, v2 counts a refused fork in the cgroup whose limit refused it. Otherwise it is
 * counted where the fork was made, and the tightest limit above that is taken to be the cause.
 */
static void count_refused_forks(struct limits *limits, const struct index *by_id,
				const struct cgroup_node *node)
{
	struct task_limit *cause = tightest_above(by_id, node);
	struct record events = { 0 };

	if (!cause)
		return;
	if (node->is_v2)
		events = read_named(node, "pids.events.local", NAMES("max"));
	if (events.present && !limits->cgroups.counts_refusals_at_forker)
		cause = index_get(by_id, hash_word(0, node->id));
	if (!events.present)
		events = read_named(node, "pids.events", NAMES("max"));
	if (!events.present || !cause)
		return;

	struct amount refused = growth(limits, node, "pids.events", events.values[0]);

	cause->limit.refusals.is_known |= refused.is_known;
	cause->limit.refusals.value += refused.value;
}

static void read_task_limits(struct limits *limits)
{
	struct index by_id = { 0 };

	for (size_t i = 0; i < limits->cgroups.nodes.count; i++) {
		const struct cgroup_node *node = limits->cgroups.nodes.items[i];

		if (node->controller != TOP_PIDS)
			continue;

		long long most = file_number(-1, "%s/pids.max", node->folder);

		if (most >= 0) {
			struct task_limit *own = xcalloc(1, sizeof(*own));

			own->node = node;
			own->limit = (struct limit){
				.resource = RESOURCE_TASKS,
				.setting = "pids.max",
				.used = (uint64_t)file_number(0, "%s/pids.current", node->folder),
				.limit = (uint64_t)most,
			};
			index_put(&by_id, hash_word(0, node->id), own);
		}
		count_refused_forks(limits, &by_id, node);
	}
	for (size_t i = 0; i < by_id.size; i++) {
		struct task_limit *own = by_id.slots[i].value;

		if (own)
			add(limits, own->node, &own->limit, false);
	}
	index_free(&by_id, free);
}

static uint64_t memory_setting(const struct cgroup_node *node, const char *name)
{
	long long bytes = file_number(0, "%s/%s", node->folder, name);

	return bytes > 0 && bytes < NO_MEMORY_LIMIT ? (uint64_t)bytes : 0;
}

/* How often the cgroup has reached its limit, and then its memory.high. */
static struct record read_memory_events(const struct cgroup_node *node)
{
	if (node->is_v2)
		return read_named(node, "memory.events.local", NAMES("max", "high"));

	long long alone = file_number(-1, "%s/memory.failcnt", node->folder);
	/* Where swap is accounted, an equal limit on both is met first. */
	long long with_swap = file_number(0, "%s/memory.memsw.failcnt", node->folder);

	return (struct record){ .present = alone >= 0,
				.values = { (uint64_t)(alone + with_swap) } };
}

static void read_memory_limits(struct limits *limits, struct cgroup_node *node)
{
	const char *settings[] = { node->is_v2 ? "memory.max" : "memory.limit_in_bytes",
				   "memory.high" };
	uint64_t most[] = { memory_setting(node, settings[0]),
			    node->is_v2 ? memory_setting(node, settings[1]) : 0 };

	node->memory_limit = most[0];
	if (!most[0] && !most[1])
		return;

	uint64_t used = (uint64_t)file_number(0, "%s/memory.%s", node->folder,
					      node->is_v2 ? "current" : "usage_in_bytes");
	struct record events = read_memory_events(node);
	struct record stat = read_named(
		node, "memory.stat",
		node->is_v2 ? NAMES("active_file", "inactive_file", "workingset_refault_file")
			    : NAMES("total_active_file", "total_inactive_file",
				    "total_workingset_refault_file"));
	uint64_t cache = stat.values[0] + stat.values[1];
	struct amount refaults = growth(limits, node, "refaults", stat.values[2]);

	cache = cache < used ? cache : used;
	node->memory_used = used - cache;
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		struct limit limit = { .resource = RESOURCE_MEMORY,
				       .setting = settings[i],
				       .unit = "bytes",
				       .used = used,
				       .limit = most[i] };

		if (events.present >> i & 1)
			limit.refusals = growth(limits, node, settings[i], events.values[i]);

		struct row *row = most[i] ? add(limits, node, &limit, false) : NULL;

		if (row)
			row_set(row, LIMIT_CACHE, cache);
		if (row && refaults.is_known && stat.present & AT(2))
			row_set(row, LIMIT_REFAULTED, refaults.value * (uint64_t)getpagesize());
	}
}

static const struct io_kind {
	bool writes;
	const char *unit;
	const char *v1_setting;
	const char *v1_counts;
	const char *v2_setting;
	const char *v2_key;
	const char *v2_count;
} io_kinds[] = {
	{ false, "bytes/s", "blkio.throttle.read_bps_device", "blkio.throttle.io_service_bytes",
	  "io.max rbps", " rbps=", " rbytes=" },
	{ true, "bytes/s", "blkio.throttle.write_bps_device", "blkio.throttle.io_service_bytes",
	  "io.max wbps", " wbps=", " wbytes=" },
	{ false, "iops", "blkio.throttle.read_iops_device", "blkio.throttle.io_serviced",
	  "io.max riops", " riops=", " rios=" },
	{ true, "iops", "blkio.throttle.write_iops_device", "blkio.throttle.io_serviced",
	  "io.max wiops", " wiops=", " wios=" },
};

/* The device with which a line begins, or 0. */
static dev_t device_of_line(const char *line)
{
	char *end;
	unsigned long major = strtoul(line, &end, 10);

	return *end == ':' ? makedev(major, strtoul(end + 1, NULL, 10)) : 0;
}

/* The number after `key` in one line, or 0. */
static uint64_t number_after(const char *line, const char *key)
{
	const char *found = memmem(line, strcspn(line, "\n"), key, strlen(key));

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + (*line == '\n');
}

static uint64_t io_count(const struct cgroup_node *node, const struct io_kind *kind, dev_t device)
{
	const char *key = node->is_v2 ? kind->v2_count : kind->writes ? " Write " : " Read ";
	char text[TEXT_BYTES];
	uint64_t count = 0;

	file_read(text, sizeof(text), "%s/%s", node->folder,
		  node->is_v2 ? "io.stat" : kind->v1_counts);
	for (const char *line = text; *line; line = next_line(line))
		if (device_of_line(line) == device)
			count += number_after(line, key);
	return count;
}

static void add_io_limit(struct limits *limits, const struct cgroup_node *node,
			 const struct io_kind *kind, dev_t device, uint64_t most)
{
	struct amount done =
		limits_growth(limits, hash_word(counter_key(node, kind->v2_setting), device),
			      io_count(node, kind, device), node->is_new);
	struct word name = device_name(major(device), minor(device));
	struct limit limit = {
		.resource = RESOURCE_IO,
		.setting = node->is_v2 ? kind->v2_setting : kind->v1_setting,
		.unit = kind->unit,
		.device = name.text,
		.used = (uint64_t)((double)done.value * NS_PER_S / (double)limits->span_ns + 0.5),
		.limit = most,
	};

	if (done.is_known)
		add(limits, node, &limit, kind->writes);
}

static void read_io_limits(struct limits *limits, const struct cgroup_node *node)
{
	char text[TEXT_BYTES];

	for (const struct io_kind *kind = io_kinds; kind < io_kinds + COUNT_OF(io_kinds); kind++) {
		if (kind == io_kinds || !node->is_v2)
			file_read(text, sizeof(text), "%s/%s", node->folder,
				  node->is_v2 ? "io.max" : kind->v1_setting);
		for (const char *line = text; *line; line = next_line(line)) {
			uint64_t most = number_after(line, node->is_v2 ? kind->v2_key : " ");

			if (most)
				add_io_limit(limits, node, kind, device_of_line(line), most);
		}
	}
}

void cgroup_limits_read(struct limits *limits)
{
	read_task_limits(limits);
	for (size_t i = 0; i < limits->cgroups.nodes.count; i++) {
		struct cgroup_node *node = limits->cgroups.nodes.items[i];

		if (node->controller == TOP_MEMORY)
			read_memory_limits(limits, node);
		else if (node->controller == TOP_IO)
			read_io_limits(limits, node);
	}
	if (!limits->cgroups.nodes.count)
		limits_note(limits, "the limits and quotas of cgroups are unknown: none of their "
				    "controllers is mounted");
}
