#include "cmd/top/tables.h"

#include <string.h>

#include "report/table.h"

#define COLUMN(name_, role_, unit_, help_)                                 \
	{                                                                  \
		.name = name_, .role = role_, .unit = unit_, .help = help_ \
	}
/* A label that changes from report to report would split a series of Prometheus. */
#define LABEL(name_, unit_, help_)                                                      \
	{                                                                               \
		.name = name_, .role = ROLE_LABEL, .unit = unit_, .flags = NOT_IN_PROM, \
		.help = help_                                                           \
	}
#define GAUGE(name_, rule_, unit_, help_)                                                      \
	{                                                                                      \
		.name = name_, .role = ROLE_GAUGE, .rule = rule_, .unit = unit_, .help = help_ \
	}

static const struct column exit_columns[EXIT_COLUMNS + 1] = {
	[EXIT_PID] = LABEL("pid", UNIT_ID, "The latest of these processes."),
	[EXIT_COMM] = COLUMN("comm", ROLE_KEY, UNIT_TEXT, "Their name when they ended."),
	[EXIT_STATUS] = COLUMN("status", ROLE_KEY, UNIT_ID,
			       "The exit status; null if a signal ended them."),
	[EXIT_SIGNAL] = COLUMN("signal", ROLE_KEY, UNIT_TEXT,
			       "The signal that ended them, such as SIGSEGV, or null."),
	[EXIT_OOM] = COLUMN("oom", ROLE_KEY, UNIT_BOOL,
			    "Whether the kernel killed them for lack of memory."),
	[EXIT_COUNT] = COLUMN("count", ROLE_SUM, UNIT_COUNT, "How many processes ended so."),
	[EXIT_LIFETIME] = COLUMN("lifetime_ns", ROLE_DIST, UNIT_NS, "The time from fork to exit."),
	[EXIT_PEAK_RSS] = GAUGE("peak_rss_bytes", GAUGE_MAX, UNIT_BYTES,
				"The most resident memory that one of them ever had."),
	[EXIT_PARENT_PID] = LABEL("parent_pid", UNIT_ID, "The parent of the latest."),
	[EXIT_PARENT_COMM] = LABEL("parent_comm", UNIT_TEXT, "That parent's name."),
	[EXIT_CGROUP] = COLUMN("cgroup", ROLE_KEY, UNIT_TEXT, "Their cgroup, as in rows."),
	[EXIT_OOM_CGROUP] = COLUMN(
		"oom_cgroup", ROLE_KEY, UNIT_TEXT,
		"The cgroup whose memory limit caused the OOM kill; null if the machine ran out."),
	[EXIT_OOM_NAME] =
		LABEL("oom_cgroup_name", UNIT_TEXT, "That cgroup as a pod, container or unit."),
	[EXIT_OOM_LIMIT] = GAUGE("oom_limit_bytes", GAUGE_MAX, UNIT_BYTES, "That cgroup's limit."),
	[EXIT_OUTPUT] = COLUMN("output_bytes", ROLE_SUM, UNIT_BYTES,
			       "What they passed to write() and its like, without their children. "
			       "Threads that exited before rztool began are left out."),
	[EXIT_OTHER] = { .name = "other",
			 .role = ROLE_KEY,
			 .unit = UNIT_BOOL,
			 .flags = ONLY_IF_SET,
			 .help = "Present, and true, on the one row for all that did not fit in "
				 "--max-rows." },
};

const struct shape exits_shape = {
	.name = "exits",
	.help = "The processes that ended, those that failed first. With a target it also has the "
		"target's children that failed, and OOM kills under a memory limit that the target "
		"shares.",
	.columns = exit_columns,
};

static const struct column open_file_columns[OPEN_FILE_COLUMNS + 1] = {
	[OPEN_FILE_PATH] = COLUMN("path", ROLE_KEY, UNIT_TEXT, "The file, as its holder sees it."),
	[OPEN_FILE_DELETED] =
		COLUMN("deleted", ROLE_KEY, UNIT_BOOL, "Whether it has no name left."),
	[OPEN_FILE_PID] = LABEL("pid", UNIT_ID, "A process that has it open."),
	[OPEN_FILE_COMM] = LABEL("comm", UNIT_TEXT, "That process's name."),
	[OPEN_FILE_SIZE] = GAUGE("size_bytes", GAUGE_MAX, UNIT_BYTES, "The space that it takes."),
};

static const struct shape open_files_shape = { .name = "files",
					       .columns = open_file_columns,
					       .sort = "size_bytes" };

static enum unit unit_of_limit(const struct row *row)
{
	const char *unit = row_text(row, LIMIT_UNIT);

	return unit && strstr(unit, "bytes") ? UNIT_BYTES : UNIT_COUNT;
}

#define AMOUNT(name_, help_)                                                                   \
	{                                                                                      \
		.name = name_, .role = ROLE_GAUGE, .rule = GAUGE_WITH_MAX, .unit = UNIT_COUNT, \
		.unit_in = unit_of_limit, .help = help_                                        \
	}

static const struct column limit_columns[LIMIT_COLUMNS + 1] = {
	[LIMIT_RESOURCE] =
		COLUMN("resource", ROLE_KEY, UNIT_TEXT,
		       "files, tasks, memory, space, inodes, ports, conntrack, io or dirty."),
	[LIMIT_OBJECT] =
		COLUMN("object", ROLE_KEY, UNIT_TEXT,
		       "What the limit applies to: machine, pid N, uid N, a cgroup, a mount point, "
		       "or the endpoint that the ports connect to. Ports that bind() took are lost "
		       "to any endpoint."),
	[LIMIT_SETTING] =
		COLUMN("setting", ROLE_KEY, UNIT_TEXT,
		       "Where the limit is set, such as RLIMIT_NOFILE, pids.max or fs.file-max; "
		       "null for the size of a filesystem or of the machine's memory."),
	[LIMIT_CGROUP] =
		COLUMN("cgroup", ROLE_KEY, UNIT_TEXT, "The cgroup that has that setting, or null."),
	[LIMIT_NAME] = LABEL("cgroup_name", UNIT_TEXT, "That cgroup as a pod, container or unit."),
	[LIMIT_DEVICE] = COLUMN("device", ROLE_KEY, UNIT_TEXT,
				"The device of a limit on space, inodes or io, or null."),
	[LIMIT_NAMESPACE] =
		COLUMN("ns", ROLE_KEY, UNIT_ID,
		       "The mount or network namespace of the object; null for rztool's own."),
	[LIMIT_UNIT] = COLUMN("unit", ROLE_LABEL, UNIT_TEXT,
			      "What used and limit are in: count, bytes, bytes/s or iops."),
	[LIMIT_PID] = LABEL("pid", UNIT_ID,
			    "The process that uses most of it, or null. For space it holds the "
			    "largest of files."),
	[LIMIT_COMM] = LABEL("comm", UNIT_TEXT, "That process's name."),
	[LIMIT_USED_PCT] =
		GAUGE("used_pct", GAUGE_MAX, UNIT_PERCENT,
		      "used as a share of limit. Merged reports keep the fullest moment."),
	[LIMIT_USED] =
		AMOUNT("used", "The use at the end of the report. For io it is the mean rate."),
	[LIMIT_LIMIT] =
		AMOUNT("limit", "The limit. For space it leaves out what is reserved for root."),
	[LIMIT_HOLDER_USED] =
		AMOUNT("holder_used", "How much of it that process uses, if that is known."),
	[LIMIT_CACHE] = GAUGE("cache_bytes", GAUGE_WITH_MAX, UNIT_BYTES,
			      "The part of a cgroup's memory that is page cache, which the kernel "
			      "can take back."),
	[LIMIT_DELETED] =
		GAUGE("deleted_bytes", GAUGE_WITH_MAX, UNIT_BYTES,
		      "The part of the space that deleted files take because they are still open."),
	[LIMIT_REFUSALS] =
		COLUMN("refusals", ROLE_SUM, UNIT_COUNT,
		       "Forks that were refused, packets that conntrack dropped, or times "
		       "that a cgroup had to reclaim memory. It "
		       "is null where the kernel counts none."),
	[LIMIT_REFAULTED] =
		COLUMN("refault_bytes", ROLE_SUM, UNIT_BYTES,
		       "Page cache that a cgroup read again soon after it was evicted."),
	[LIMIT_FILES] = { .name = "files",
			  .role = ROLE_LIST,
			  .items = &open_files_shape,
			  .flags = NOT_IN_PROM,
			  .help = "For space that is half used, the largest files that are deleted "
				  "and still open, "
				  "or open for writing." },
};

const struct shape limits_shape = {
	.name = "limits",
	.help = "The limits that are half used or have refused something, and the fullest of each "
		"resource. With a target it has those that constrain the target, whoever uses them "
		"up.",
	.columns = limit_columns,
	.sort = "used_pct",
};

static const struct column per_cpu_columns[PER_CPU_COLUMNS + 1] = {
	[PER_CPU_CPU] = COLUMN("cpu", ROLE_KEY, UNIT_ID, "The CPU."),
	[PER_CPU_BUSY] = GAUGE("busy_pct", GAUGE_MEAN, UNIT_PERCENT,
			       "The share of its time in user or kernel code, with interrupts."),
	[PER_CPU_STEAL] =
		GAUGE("steal_pct", GAUGE_MEAN, UNIT_PERCENT, "The share that a hypervisor took."),
	[PER_CPU_IRQ] = GAUGE("irq_pct", GAUGE_MEAN, UNIT_PERCENT, "The share in hard interrupts."),
	[PER_CPU_SOFTIRQ] =
		GAUGE("softirq_pct", GAUGE_MEAN, UNIT_PERCENT, "The share in soft interrupts."),
	[PER_CPU_IRQ_SOURCE] =
		LABEL("irq_source", UNIT_TEXT,
		      "Its most frequent hard interrupt, as /proc/interrupts names it."),
	[PER_CPU_IRQ_RATE] = GAUGE("irq_source_rate", GAUGE_MEAN, UNIT_REAL,
				   "How many of those came in a second."),
	[PER_CPU_SOFTIRQ_SOURCE] = LABEL("softirq_source", UNIT_TEXT,
					 "Its most frequent soft interrupt, such as NET_RX."),
	[PER_CPU_SOFTIRQ_RATE] = GAUGE("softirq_source_rate", GAUGE_MEAN, UNIT_REAL,
				       "How many of those ran in a second."),
};

const struct shape per_cpu_shape = {
	.name = "per_cpu",
	.help = "Each CPU of the machine, whatever the target is.",
	.columns = per_cpu_columns,
	.sort = "busy_pct",
};
