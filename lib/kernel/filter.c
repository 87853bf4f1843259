/* The target, as bpf/filter.h wants it. */
#include <bpf/bpf.h>
#include <string.h>

#include "kernel/internal.h"

#define MOST_DESCENDANTS_ALIVE 32768

static void add_comm(struct config *config, const char *pattern)
{
	struct comm_filter *filter = &config->comms[config->comm_count++];
	size_t length = comm_pattern_length(pattern);

	memcpy(filter->name, pattern, length);
	memset(filter->mask, 0xff, length);
}

void filter_configure(struct kernel *kernel, struct config *config)
{
	static const char *const family_hooks[] = { "family_exec", "family_fork", "family_free" };
	const struct target *target = &kernel->probe->settings->target;
	size_t entries = target->pids.count + target->tids.count + 2 * target->cgroups.count;

	config->filters =
		(target->pids.count ? FILTER_PID : 0) | (target->tids.count ? FILTER_TID : 0) |
		(target->comms.count ? FILTER_COMM : 0) | (target->program ? FILTER_PROGRAM : 0);
	for (size_t i = 0; i < target->comms.count; i++)
		add_comm(config, target->comms.items[i]);
	for (size_t i = 0; i < target->cgroups.count; i++)
		config->filters |=
			target->cgroups.items[i].hierarchy ? FILTER_CGROUP_V1 : FILTER_CGROUP_V2;
	bpf_map__set_max_entries(kernel_map(kernel, "targets"), (uint32_t)entries + 1);
	if (target->program)
		bpf_map__set_max_entries(kernel_map(kernel, "family"), MOST_DESCENDANTS_ALIVE);
	for (size_t i = 0; i < COUNT_OF(family_hooks); i++)
		bpf_program__set_autoload(
			bpf_object__find_program_by_name(kernel->object, family_hooks[i]),
			target->program);
}

static int add_target(int map, uint64_t kind, uint64_t id)
{
	return bpf_map_update_elem(map, &(struct target_key){ kind, id }, &(uint8_t){ 1 }, BPF_ANY);
}

int filter_fill(struct kernel *kernel, struct error *error)
{
	const struct target *target = &kernel->probe->settings->target;
	int map = bpf_map__fd(kernel_map(kernel, "targets"));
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

void kernel_forget_task(struct kernel *kernel, pid_t id, bool is_thread)
{
	bpf_map_delete_elem(
		bpf_map__fd(kernel_map(kernel, "targets")),
		&(struct target_key){ is_thread ? TARGET_TID : TARGET_PID, (uint64_t)id });
}
