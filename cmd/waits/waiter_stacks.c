#include "cmd/waits/waiter_stacks.h"

#include "loader/btf_query.h"
#include "waits/waits.skel.h"

#define RING_BYTES (16 << 20)

static struct bpf_program *reader_of_sleepers(const struct waits_bpf *skel)
{
	return btf_can_read_other_tasks() ? skel->progs.read_sleepers
					  : skel->progs.glance_at_sleepers;
}

void waiter_stacks_configure(const struct waiter_stacks *stacks, struct waits_bpf *skel)
{
	bpf_program__set_autoload(skel->progs.keep_stack, stacks->are_wanted);
	bpf_program__set_autoload(skel->progs.read_sleepers, false);
	bpf_program__set_autoload(skel->progs.glance_at_sleepers, false);
	if (stacks->are_wanted) {
		bpf_program__set_autoload(reader_of_sleepers(skel), true);
		bpf_program__set_autoattach(reader_of_sleepers(skel), false);
	}
	call_stacks_configure(skel->obj, stacks->are_wanted ? RING_BYTES : 0);
}

int waiter_stacks_open(struct waiter_stacks *stacks, struct waits_bpf *skel, struct loader *loader,
		       struct error *error)
{
	if (!stacks->are_wanted)
		return 0;
	stacks->stacks.ends_in_scheduler = true;
	stacks->sleepers = (struct sleepers){ .pass = &skel->bss->sleeper_pass,
					      .stacks = &stacks->stacks,
					      .loader = loader };
	if (call_stacks_open(&stacks->stacks, skel->obj, error))
		return -1;
	return sleepers_open(&stacks->sleepers, reader_of_sleepers(skel), error);
}

void waiter_stacks_collect(struct waiter_stacks *stacks, bool is_for_report)
{
	if (!stacks->are_wanted)
		return;
	call_stacks_collect(&stacks->stacks, loader_now(stacks->sleepers.loader), is_for_report);
	if (!is_for_report)
		sleepers_follow(&stacks->sleepers);
}

char *waiter_stacks_name(struct waiter_stacks *stacks, uint64_t id, uint64_t ns)
{
	if (!stacks->are_wanted)
		return NULL;
	call_stacks_name(&stacks->stacks, id, &stacks->named);
	gaps_add(&stacks->gaps, &stacks->named, ns);
	return named_stack_text(&stacks->named);
}

void waiter_stacks_finish_report(struct waiter_stacks *stacks, struct report *report)
{
	if (!stacks->are_wanted)
		return;
	gaps_explain(&stacks->gaps, &stacks->stacks, report);
	call_stacks_retire(&stacks->stacks, loader_epoch(stacks->sleepers.loader));
}

void waiter_stacks_close(struct waiter_stacks *stacks)
{
	if (!stacks->are_wanted)
		return;
	sleepers_close(&stacks->sleepers);
	call_stacks_close(&stacks->stacks);
}
