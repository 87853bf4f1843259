#include "cmd/threads/columns.h"

#include "system/syscall_names.h"
#include "report/cgroup_columns.h"

#define USER_HELP "The effective user: a name from /etc/passwd, or else the number."
#define EXE_HELP "The program's file; null for a kernel thread."
#define CMDLINE_HELP "The arguments, joined by spaces, up to 4 KiB."
#define STATE_HELP                                                                                 \
	"running, runnable (waiting for a CPU), disk (in uninterruptible sleep, for any reason), " \
	"sleeping, stopped or zombie."
#define SYSCALL_HELP "The system call that the thread is in; null outside one."
#define WCHAN_HELP "The kernel function in which it sleeps."
#define FILE_HELP                                                                      \
	"What the call works on: a path, pipe:[INODE], tcp:LOCAL->REMOTE, udp:LOCAL, " \
	"socket:[INODE] "                                                              \
	"or anon_inode:NAME. A path that is being looked up stands as the program gave it."
#define KSTACK_HELP "The kernel stack, root first; null for a running thread."

const char *const thread_state_names[THREAD_STATES + 1] = {
	"running", "runnable", "disk", "sleeping", "stopped", "zombie",
};

const struct column threads_columns[THREADS_END + 1] = {
	[THREADS_USER] = { KEY_COLUMN("user", "USER", UNIT_TEXT), .by = BY_USER, .in = IN_ROWS,
			   .help = USER_HELP },
	[THREADS_EXE] = { KEY_COLUMN("exe", "EXE", UNIT_TEXT), .by = BY_EXE, .in = IN_ROWS,
			  .help = EXE_HELP },
	[THREADS_STATE] = { KEY_COLUMN("state", "STATE", UNIT_TEXT), .by = BY_STATE,
			    .help = STATE_HELP },
	[THREADS_SYSCALL] = { KEY_COLUMN("syscall", "SYSCALL", UNIT_TEXT), .by = BY_SYSCALL,
			      .help = SYSCALL_HELP },
	[THREADS_WCHAN] = { KEY_COLUMN("wchan", "WCHAN", UNIT_TEXT), .by = BY_WCHAN,
			    .help = WCHAN_HELP },
	[THREADS_FILE] = { KEY_COLUMN("file", "FILE", UNIT_TEXT), .by = BY_FILE,
			   .help = FILE_HELP },
	[THREADS_CMDLINE] = { KEY_COLUMN("cmdline", "CMDLINE", UNIT_TEXT), .by = BY_CMDLINE,
			      .in = IN_ROWS, .help = CMDLINE_HELP },
	[THREADS_KSTACK] = { KEY_COLUMN("kstack", NULL, UNIT_TEXT), .by = BY_KSTACK, .in = IN_ROWS,
			     .flags = IS_STACK, .help = KSTACK_HELP },
	[THREADS_USTACK] = { KEY_COLUMN("ustack", NULL, UNIT_TEXT), .by = BY_USTACK, .in = IN_ROWS,
			     .flags = IS_STACK | IS_USER_STACK,
			     .help = "The user stack, root first, with frames as in "
				     "rztool-profile(1); null for a running thread and a kernel "
				     "thread." },
	[THREADS_SAMPLES] = { SUM_COLUMN("samples", "SAMPLES", UNIT_COUNT),
			      .help = "How often a thread was seen so." },
	[THREADS_AVERAGE] = { GAUGE_COLUMN("avg_threads", "THREADS", UNIT_REAL),
			      .help = "How many threads were so, on average: 1 is one thread for "
				      "the whole report." },
	[THREADS_TIME] = { SUM_COLUMN("time_ns", NULL, UNIT_NS), .flags = NOT_IN_PROM,
			   .help = "The time that the samples stand for, added over threads." },
};

static const struct column sample_columns[SAMPLE_END + 1] = {
	[SAMPLE_TIME] = { KEY_COLUMN("time", NULL, UNIT_TIME),
			  .help = "When it was taken, in UTC." },
	[SAMPLE_WEIGHT] = { SUM_COLUMN("weight_ns", NULL, UNIT_NS),
			    .help = "The time that it stands for: one period of --rate, and those "
				    "missed just before it. One that the end of the run brings "
				    "forward stands only for the time until then." },
	[SAMPLE_PID] = { KEY_COLUMN("pid", NULL, UNIT_ID), .help = "The process." },
	[SAMPLE_TID] = { KEY_COLUMN("tid", NULL, UNIT_ID), .help = "The thread." },
	[SAMPLE_PROCESS] = { .name = "process", .help = "The name of the process." },
	[SAMPLE_COMM] = { .name = "comm", .help = "The name of the thread, with its numbers." },
	[SAMPLE_USER] = { .name = "user", .help = USER_HELP },
	[SAMPLE_CGROUP] = { .name = "cgroup", .help = "The cgroup, as in rows." },
	[SAMPLE_EXE] = { .name = "exe", .help = EXE_HELP },
	[SAMPLE_CMDLINE] = { .name = "cmdline",
			     .help = "Null unless --by names it, since arguments can hold "
				     "secrets." },
	[SAMPLE_STATE] = { .name = "state", .help = STATE_HELP },
	[SAMPLE_SYSCALL] = { .name = "syscall", .help = SYSCALL_HELP },
	[SAMPLE_WCHAN] = { .name = "wchan", .help = WCHAN_HELP },
	[SAMPLE_FILE] = { .name = "file", .help = FILE_HELP },
	[SAMPLE_KSTACK] = { .name = "kstack", .flags = IS_STACK, .help = KSTACK_HELP },
	[SAMPLE_USTACK] = { .name = "ustack",
			    .flags = IS_STACK | IS_USER_STACK | ONLY_IF_SET,
			    .help = "As in rows. It is read only if --by names it, and "
				    "--output-dir does not keep it." },
};

const struct shape samples_shape = {
	.name = "samples",
	.title = "Samples",
	.help = "With --samples: each thread of each sample, in the order taken.",
	.columns = sample_columns,
};

static void set_call(struct row *row, int column, struct syscall_id call)
{
	if (call.number >= 0)
		row_set_text(row, column, syscall_name(call).text);
}

void row_set_snapshot(struct row *row, const struct thread_snapshot *thread, const char *comm)
{
	row_set(row, COL_PID, (uint64_t)thread->pid);
	row_set(row, COL_TID, (uint64_t)thread->tid);
	row_set(row, COL_STARTED, thread->started_ns);
	row_set_text(row, COL_COMM, comm);
	row_set_cgroup(row, thread->cgroup);
	row_set_text(row, THREADS_USER, thread->user);
	row_set_text(row, THREADS_EXE, thread->exe);
	row_set_text(row, THREADS_STATE, thread_state_names[thread->state]);
	set_call(row, THREADS_SYSCALL, thread->call);
	row_set_text(row, THREADS_WCHAN, thread->wchan);
	row_set_text(row, THREADS_FILE, thread->file);
	row_set_text(row, THREADS_CMDLINE, thread->cmdline);
	row_set_text(row, THREADS_KSTACK, thread->kstack);
	row_set_text(row, THREADS_USTACK, thread->ustack);
}

struct row *sample_row(const struct layout *layout, const struct thread_snapshot *thread,
		       uint64_t time_ns, uint64_t weight_ns)
{
	struct row *row = row_new(layout);

	row_set(row, SAMPLE_TIME, time_ns);
	row_set(row, SAMPLE_WEIGHT, weight_ns);
	row_set(row, SAMPLE_PID, (uint64_t)thread->pid);
	row_set(row, SAMPLE_TID, (uint64_t)thread->tid);
	row_set_text(row, SAMPLE_PROCESS, thread->process);
	row_set_text(row, SAMPLE_COMM, thread->comm);
	row_set_text(row, SAMPLE_USER, thread->user);
	row_set_text(row, SAMPLE_CGROUP, thread->cgroup);
	row_set_text(row, SAMPLE_EXE, thread->exe);
	row_set_text(row, SAMPLE_CMDLINE, thread->cmdline);
	row_set_text(row, SAMPLE_STATE, thread_state_names[thread->state]);
	set_call(row, SAMPLE_SYSCALL, thread->call);
	row_set_text(row, SAMPLE_WCHAN, thread->wchan);
	row_set_text(row, SAMPLE_FILE, thread->file);
	row_set_text(row, SAMPLE_KSTACK, thread->kstack);
	row_set_text(row, SAMPLE_USTACK, thread->ustack);
	return row;
}
