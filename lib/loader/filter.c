/* The target, as bpf/core/filter.h wants it. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loader/internal.h"
#include "system/file.h"
#include "system/named_cgroups.h"

#define MOST_DESCENDANTS_ALIVE 32768
#define IDS_PER_STEP 4 /* two from before the hooks, and the two latest */

static void add_comm(struct config *config, const char *pattern)
{
	struct comm_filter *filter = &config->comms[config->comm_count++];
	size_t length = comm_pattern_length(pattern);

	memcpy(filter->name, pattern, length);
	memset(filter->mask, 0xff, length);
}

static void choose_hook(const struct loader *loader, const char *name, bool is_needed)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(loader->object, name),
				  is_needed);
}

static size_t count_steps(const struct cgroups *cgroups)
{
	size_t steps = 0;

	for (size_t i = 0; i < cgroups->count; i++)
		for (const char *at = cgroups->items[i].inside; *at; at++)
			steps += *at == '/';
	return steps;
}

void filter_configure(struct loader *loader, struct config *config)
{
	static const char *const family_hooks[] = { "family_exec", "family_fork", "family_free" };
	const struct target *target = &loader->probe->settings->target;
	size_t steps = count_steps(&target->cgroups);
	size_t entries = target->pids.count + target->tids.count + 3 * target->cgroups.count +
			 IDS_PER_STEP * steps;

	/* The last to be found may take several entries. */
	if (cgroups_may_have_successors(&target->cgroups))
		entries += 2 * (size_t)MOST_SUCCESSORS;

	config->filters =
		(target->pids.count ? FILTER_PID : 0) | (target->tids.count ? FILTER_TID : 0) |
		(target->comms.count ? FILTER_COMM : 0) | (target->program ? FILTER_PROGRAM : 0);
	for (size_t i = 0; i < target->comms.count; i++)
		add_comm(config, target->comms.items[i]);
	for (size_t i = 0; i < target->cgroups.count; i++)
		config->filters |=
			target->cgroups.items[i].hierarchy ? FILTER_CGROUP_V1 : FILTER_CGROUP_V2;
	bpf_map__set_max_entries(loader_map(loader, "targets"), (uint32_t)entries + 1);
	if (target->program)
		bpf_map__set_max_entries(loader_map(loader, "family"), MOST_DESCENDANTS_ALIVE);
	for (size_t i = 0; i < COUNT_OF(family_hooks); i++)
		choose_hook(loader, family_hooks[i], target->program);
	choose_hook(loader, "target_id_reused", target->pids.count || target->tids.count);
	choose_hook(loader, "target_cgroup_made", steps);
	bpf_map__set_autocreate(loader_map(loader, "path_steps"), steps);
	bpf_map__set_max_entries(loader_map(loader, "path_steps"), (uint32_t)steps + 1);
}

static int put_target(int map, uint64_t kind, uint64_t id, uint64_t path)
{
	return bpf_map_update_elem(map, &(struct target_key){ kind, id }, &path, BPF_ANY);
}

static int add_target(int map, uint64_t kind, uint64_t id)
{
	return put_target(map, kind, id, 0);
}

int filter_fill(struct loader *loader, struct error *error)
{
	const struct target *target = &loader->probe->settings->target;
	int map = bpf_map__fd(loader_map(loader, "targets"));
	int result = 0;

	for (size_t i = 0; !result && i < target->pids.count; i++)
		result = add_target(map, TARGET_PID, (uint64_t)target->pids.items[i]);
	for (size_t i = 0; !result && i < target->tids.count; i++)
		result = add_target(map, TARGET_TID, (uint64_t)target->tids.items[i]);
	for (size_t i = 0; !result && i < target->cgroups.count; i++) {
		const struct cgroup *cgroup = &target->cgroups.items[i];

		result = add_target(map, TARGET_CGROUP + cgroup->hierarchy, cgroup->id);
		if (!result)
			result = add_target(map, TARGET_CGROUP + cgroup->hierarchy, 0);
	}
	return result ? fail_in_kernel(error, "store the target", result) : 0;
}

/* Tells the hooks what is at that path now, if anything is. */
static int add_folder(const struct loader *loader, const struct cgroup *cgroup, const char *path)
{
	bool is_target = strcmp(path, cgroup->directory) == 0;
	ino_t id = file_inode("%s", path);

	if (!id)
		return 0;
	return put_target(bpf_map__fd(loader_map(loader, "targets")),
			  (is_target ? TARGET_CGROUP : TARGET_ON_PATH) + cgroup->hierarchy, id,
			  hash_text(0, path));
}

/* From the top down, so that a folder that is made meanwhile is seen here or by the hook. */
static int follow_cgroup(const struct loader *loader, const struct cgroup *cgroup)
{
	int steps = bpf_map__fd(loader_map(loader, "path_steps"));
	char *path = xstrndup(cgroup->directory, (size_t)(cgroup->inside - cgroup->directory));
	int result = add_folder(loader, cgroup, path);

	for (const char *slash = cgroup->inside, *end; !result && *slash; slash = end) {
		struct path_step_key key = { .parent_path = hash_text(0, path) };

		end = strchrnul(slash + 1, '/');
		snprintf(key.name, sizeof(key.name), "%.*s", (int)(end - slash - 1), slash + 1);
		free(path);
		path = xstrndup(cgroup->directory, (size_t)(end - cgroup->directory));

		struct path_step step = { .path = hash_text(0, path), .is_target = !*end };

		/* A target holds all below it, so it takes the place of a mere ancestor. */
		result = bpf_map_update_elem(steps, &key, &step, *end ? BPF_NOEXIST : BPF_ANY);
		if (!result || result == -EEXIST)
			result = add_folder(loader, cgroup, path);
	}
	free(path);
	return result;
}

int filter_follow_cgroups(struct loader *loader, struct error *error)
{
	const struct cgroups *cgroups = &loader->probe->settings->target.cgroups;
	int result = 0;

	for (size_t i = 0; !result && i < cgroups->count; i++)
		result = follow_cgroup(loader, &cgroups->items[i]);
	return result ? fail_in_kernel(error, "store the target", result) : 0;
}

void loader_follow_cgroup(struct loader *loader, const struct cgroup *cgroup, bool exists)
{
	int map = bpf_map__fd(loader_map(loader, "targets"));
	uint64_t kind = TARGET_CGROUP + cgroup->hierarchy;

	if (exists)
		add_target(map, kind, cgroup->id);
	else
		bpf_map_delete_elem(map, &(struct target_key){ kind, cgroup->id });
}
