/* The names of tasks and the paths of cgroups, as bpf/core/task_identity.h recorded them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/internal.h"

static void keep_name(void *context, uint64_t key, const void *value)
{
	struct kernel *kernel = context;
	const struct name_record *record = value;

	(void)key;
	if (record->renamed && !index_get(&kernel->names, record->task))
		index_put(&kernel->names, record->task, xstrndup(record->comm, COMM_SIZE - 1));
}

static void keep_cgroup(void *context, uint64_t key, const void *value)
{
	struct kernel *kernel = context;
	const struct cgroup_record *record = value;
	size_t end = record->size < sizeof(record->names) ? record->size : sizeof(record->names);
	char *path;
	size_t size;

	(void)key;
	if (index_get(&kernel->cgroups, record->id))
		return;

	FILE *out = memory_stream(&path, &size);

	fputs(!record->whole ? "..." : end ? "" : "/", out);
	while (end) {
		const char *before = memrchr(record->names, '\0', end - 1);
		size_t start = before ? (size_t)(before - record->names) + 1 : 0;

		fprintf(out, "/%.*s", (int)(end - start), record->names + start);
		end = start;
	}
	memory_stream_close(out);
	index_put(&kernel->cgroups, record->id, path);
}

void names_free(struct kernel *kernel)
{
	index_free(&kernel->names, free);
	index_free(&kernel->cgroups, free);
}

int names_read(struct kernel *kernel, struct error *error)
{
	names_free(kernel);
	if (kernel_drain(kernel, kernel_map(kernel, "names"), keep_name, kernel, error))
		return -1;
	return kernel_drain(kernel, kernel_map(kernel, "cgroups"), keep_cgroup, kernel, error);
}

const char *kernel_cgroup_path(struct kernel *kernel, uint64_t id)
{
	if (!index_get(&kernel->cgroups, id))
		index_put(&kernel->cgroups, id, xasprintf("cgroup_%" PRIu64, id << 8 >> 8));
	return index_get(&kernel->cgroups, id);
}

static void set_comm(struct row *row, int column, const char *latest, const struct task_info *task)
{
	char comm[COMM_SIZE] = "";

	memcpy(comm, task->comm, COMM_SIZE - 1);
	row_set_text(row, column, latest ? latest : comm);
}

void kernel_set_process(const struct kernel *kernel, struct row *row, const struct task_info *task,
			int pid_column, int comm_column, int started_column)
{
	if (task->pid)
		row_set(row, pid_column, task->pid);
	set_comm(row, comm_column, index_get(&kernel->names, task->id), task);
	row_set(row, started_column, task->started_ns);
}

void row_set_who(struct kernel *kernel, struct row *row, const struct who *who, bool latest_name)
{
	if (who->known) {
		kernel_set_process(kernel, row, &who->task, COL_PID, COL_COMM, COL_STARTED);
		row_set(row, COL_CPU, who->cpu);
		if (!latest_name)
			set_comm(row, COL_COMM, NULL, &who->task);
	}
	if (who->task.tid)
		row_set(row, COL_TID, who->task.tid);
	if (who->cgroup)
		row_set_cgroup(row, kernel_cgroup_path(kernel, who->cgroup));
}
