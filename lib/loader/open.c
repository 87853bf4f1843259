#include "loader/open.h"

#include <stdlib.h>

#include "loader/btf_query.h"
#include "loader/hook_timer.h"
#include "loader/loader.h"
#include "loader/overhead.h"
#include "system/descriptors.h"

/* A probe may open others as its parts, and they all share one reading of the kernel's BTF. */
static int open_command(struct probe *probe, struct error *error)
{
	static int depth;

	depth++;

	int result = probe->command->open(probe, error);

	if (!--depth)
		kernel_btf_release();
	return result;
}

int probe_open(struct probe *probe, struct error *error)
{
	loader_capture_log(probe->settings->verbose);
	if (probe->settings->times_hooks)
		hook_timers_enable();
	if (descriptors_need(0, error))
		return -1;
	if (probe->command->needs_bpf && !probe->listing && loader_check(error))
		return -1;
	if (probe->command->open && open_command(probe, error))
		return -1;
	if (probe->settings->overhead && overhead_open(probe, error))
		return -1;
	return descriptors_need(0, error);
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	if (probe->command->close)
		probe->command->close(probe);
	overhead_free(probe->overhead);
	loader_free(probe->loader);
	if (probe->settings->times_hooks)
		hook_timers_free();
	layout_free(probe->total_layout);
	for (size_t i = 0; i < probe->layout_count; i++)
		layout_free(probe->layouts[i]);
	free(probe->target_words);
	free(probe->parts.items);
	free(probe->state);
	free(probe);
}
