#include "probe/target.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/abi/abi.h"
#include "base/parse.h"
#include "base/text.h"
#include "system/named_cgroups.h"

static int check_task(pid_t id, bool as_process, struct error *error)
{
	if (kill(id, 0) && errno == ESRCH)
		return fail(error, STATUS_USAGE, "no such %s: %d",
			    as_process ? "process" : "thread", id);
	/* tgkill finds the pair only if the thread leads its process. */
	if (as_process && syscall(SYS_tgkill, id, id, 0) && errno == ESRCH) {
		fail(error, STATUS_USAGE, "%d is a thread, not a process", id);
		return error_advise(error, "Use -t %d for the thread, or -p %lld for its process.",
				    id, thread_status_number(id, "Tgid"));
	}
	return 0;
}

static int add_tasks(struct pids *ids, const char *list, bool as_process, struct error *error)
{
	struct strings words = { 0 };
	int result = parse_list(list, &words, error);

	if (result)
		error_advise(error, "If the list came from pgrep or pidof, nothing matched.");
	for (size_t i = 0; !result && i < words.count; i++) {
		uint64_t id;

		result = parse_integer(words.items[i], 1, INT_MAX, &id, error);
		if (result && !strchr("0123456789-", words.items[i][0]))
			error_advise(error, "To choose by name, use --comm %s.", words.items[i]);
		if (!result)
			result = check_task((pid_t)id, as_process, error);
		if (!result && !pids_have(ids, (pid_t)id))
			VECTOR_ADD(*ids, (pid_t)id);
	}
	strings_free(&words);
	return result;
}

int target_add_pids(struct target *target, const char *list, struct error *error)
{
	return add_tasks(&target->pids, list, true, error);
}

int target_add_tids(struct target *target, const char *list, struct error *error)
{
	return add_tasks(&target->tids, list, false, error);
}

int target_add_comm(struct target *target, const char *pattern, struct error *error)
{
	const char *star = strchr(pattern, '*');

	if (!*pattern)
		return fail(error, STATUS_USAGE, "the name is empty");
	if (star && star[1])
		return fail(error, STATUS_USAGE, "'%s': * can only end a name", pattern);
	if (target->comms.count == MAX_COMM_FILTERS)
		return fail(error, STATUS_USAGE, "at most %d names can be given", MAX_COMM_FILTERS);
	strings_add(&target->comms, pattern);
	return 0;
}

bool target_is_everything(const struct target *target)
{
	return !target->pids.count && !target->tids.count && !target->comms.count &&
	       !target->cgroups.count && !target->program;
}

size_t comm_pattern_length(const char *pattern)
{
	size_t length = text_ends_with(pattern, "*") ? strlen(pattern) - 1 : strlen(pattern) + 1;

	return length < COMM_SIZE ? length : COMM_SIZE - 1;
}

bool target_wants_comm(const struct target *target, const char *comm)
{
	for (size_t i = 0; i < target->comms.count; i++) {
		const char *pattern = target->comms.items[i];

		if (strncmp(comm, pattern, comm_pattern_length(pattern)) == 0)
			return true;
	}
	return !target->comms.count;
}

static void describe_ids(FILE *out, const char *kind, const struct pids *ids)
{
	if (ids->count > 3)
		fprintf(out, " %zu %ss", ids->count, kind);
	for (size_t i = 0; ids->count <= 3 && i < ids->count; i++)
		fprintf(out, "%s%s%s%d", i ? "," : " ", i ? "" : kind, i ? "" : " ", ids->items[i]);
}

char *target_describe(const struct target *target)
{
	const char *latest = NULL;
	char *words;
	size_t size;
	FILE *out = memory_stream(&words, &size);

	if (target_is_everything(target))
		fputs(" whole machine", out);
	if (target->program)
		fprintf(out, " program %s", basename(target->program[0]));
	describe_ids(out, "pid", &target->pids);
	describe_ids(out, "tid", &target->tids);
	for (size_t i = 0; i < target->comms.count; i++)
		fprintf(out, "%s%s", i ? "," : " comm ", target->comms.items[i]);
	for (size_t i = 0; i < target->cgroups.count; i++) {
		const struct cgroup *cgroup = &target->cgroups.items[i];

		if (cgroup->is_named || (latest && strcmp(cgroup->path, latest) == 0))
			continue;
		fprintf(out, "%s%s", latest ? "," : " cgroup ", cgroup->path);
		latest = cgroup->path;
	}
	cgroups_describe_names(&target->cgroups, out);
	memory_stream_close(out);

	char *clean = text_clean(words + 1);

	free(words);
	return clean;
}

void target_free(struct target *target)
{
	free(target->pids.items);
	free(target->tids.items);
	strings_free(&target->comms);
	cgroups_free(&target->cgroups);
}
