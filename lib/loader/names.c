/* The names of tasks and the paths of cgroups, as bpf/core/task_identity.h recorded them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/internal.h"
#include "report/cgroup_columns.h"

static void keep_name(void *context, uint64_t key, const void *value)
{
	struct loader *loader = context;
	const struct name_record *record = value;

	(void)key;
	if (record->renamed && !index_get(&loader->names, record->task))
		index_put(&loader->names, record->task, xstrndup(record->comm, COMM_SIZE - 1));
}

static void keep_cgroup(void *context, uint64_t key, const void *value)
{
	struct loader *loader = context;
	const struct cgroup_record *record = value;
	size_t end = record->size < sizeof(record->names) ? record->size : sizeof(record->names);
	char *path;
	size_t size;

	(void)key;
	if (index_get(&loader->cgroups, record->id))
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
	index_put(&loader->cgroups, record->id, path);
}

void names_free(struct loader *loader)
{
	index_free(&loader->names, free);
	index_free(&loader->cgroups, free);
}

int loader_read_names(struct loader *loader, struct error *error)
{
	names_free(loader);
	if (loader_drain(loader, loader_map(loader, "names"), keep_name, loader, error))
		return -1;
	return loader_drain(loader, loader_map(loader, "cgroups"), keep_cgroup, loader, error);
}

const char *loader_cgroup_path(struct loader *loader, uint64_t id)
{
	if (!index_get(&loader->cgroups, id))
		index_put(&loader->cgroups, id, xasprintf("cgroup_%" PRIu64, id << 8 >> 8));
	return index_get(&loader->cgroups, id);
}

static void set_comm(struct row *row, int column, const char *latest, const struct task_info *task)
{
	char comm[COMM_SIZE] = "";

	memcpy(comm, task->comm, COMM_SIZE - 1);
	row_set_text(row, column, latest ? latest : comm);
}

void loader_set_process(const struct loader *loader, struct row *row, const struct task_info *task,
			int pid_column, int comm_column, int started_column)
{
	if (task->pid)
		row_set(row, pid_column, task->pid);
	set_comm(row, comm_column, index_get(&loader->names, task->id), task);
	row_set(row, started_column, task->started_ns);
}

void row_set_who(struct loader *loader, struct row *row, const struct who *who, bool latest_name)
{
	if (who->known) {
		loader_set_process(loader, row, &who->task, COL_PID, COL_COMM, COL_STARTED);
		row_set(row, COL_CPU, who->cpu);
		if (!latest_name)
			set_comm(row, COL_COMM, NULL, &who->task);
	}
	if (who->task.tid)
		row_set(row, COL_TID, who->task.tid);
	if (who->cgroup)
		row_set_cgroup(row, loader_cgroup_path(loader, who->cgroup));
}
