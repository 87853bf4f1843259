/* The tables of `threads`, and how a snapshot becomes a row of each. */
#pragma once

#include "report/table.h"
#include "cmd/threads/snapshot.h"

enum {
	THREADS_USER = COL_OWN,
	THREADS_EXE,
	THREADS_STATE,
	THREADS_SYSCALL,
	THREADS_WCHAN,
	THREADS_FILE,
	THREADS_CMDLINE,
	THREADS_KSTACK,
	THREADS_USTACK,
	THREADS_SAMPLES,
	THREADS_AVERAGE,
	THREADS_TIME,
	THREADS_END,
};

enum {
	SAMPLE_TIME,
	SAMPLE_WEIGHT,
	SAMPLE_PID,
	SAMPLE_TID,
	SAMPLE_PROCESS,
	SAMPLE_COMM,
	SAMPLE_USER,
	SAMPLE_CGROUP,
	SAMPLE_EXE,
	SAMPLE_CMDLINE,
	SAMPLE_STATE,
	SAMPLE_SYSCALL,
	SAMPLE_WCHAN,
	SAMPLE_FILE,
	SAMPLE_KSTACK,
	SAMPLE_USTACK,
	SAMPLE_END,
};

extern const struct column threads_columns[THREADS_END + 1];
extern const struct shape samples_shape;
extern const char *const thread_state_names[THREAD_STATES + 1];

/* For `rows` and `in_flight`. `comm` is the name that suits the row. */
void row_set_snapshot(struct row *row, const struct thread_snapshot *thread, const char *comm);

struct row *sample_row(const struct layout *layout, const struct thread_snapshot *thread,
		       uint64_t time_ns, uint64_t weight_ns);
