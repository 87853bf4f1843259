#include "loader/sleepers.h"

#include <errno.h>

/* The ring holds this many of the largest copies, and the iterator writes a byte for each. */
#define STACKS_PER_READ 32

/* Passes during the run take at most about a twentieth of its time. */
#define REST_PER_COST 20

static void collect(void *context)
{
	struct sleepers *sleepers = context;

	call_stacks_collect(sleepers->stacks, loader_now(sleepers->loader), false);
}

static int run_pass(struct sleepers *sleepers, enum sleeper_pass pass, struct error *error)
{
	*sleepers->pass = pass;
	return iterator_read_pieces(sleepers->link, NULL,
				    (struct iterator_pause){ STACKS_PER_READ, collect, sleepers },
				    error);
}

int sleepers_open(struct sleepers *sleepers, struct bpf_program *program, struct error *error)
{
	sleepers->link = bpf_program__attach(program);
	if (!sleepers->link)
		return fail_in_kernel(error, "attach a task iterator", -errno);
	if (run_pass(sleepers, PASS_FIND_ROOT, error) || run_pass(sleepers, PASS_ALL, error))
		return -1;
	sleepers_follow(sleepers);
	return 0;
}

void sleepers_follow(struct sleepers *sleepers)
{
	uint64_t start = monotonic_ns();
	struct error error;

	if (!sleepers->link || !sleepers->stacks->caches.has_found_python ||
	    start < sleepers->next_pass_at)
		return;
	/* If the pass fails, those threads keep their native frames until the next. */
	sleepers->stacks->caches.has_found_python = false;
	if (run_pass(sleepers, PASS_PYTHON, &error))
		sleepers->stacks->caches.has_found_python = true;
	sleepers->next_pass_at = start + (monotonic_ns() - start) * REST_PER_COST;
}

void sleepers_close(struct sleepers *sleepers)
{
	bpf_link__destroy(sleepers->link);
}
