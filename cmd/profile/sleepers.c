#include "cmd/profile/sleepers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "bpf/profile/abi.h"

/* The ring holds this many of the largest copies, and the iterator writes a byte for each. */
#define STACKS_PER_READ 32

/* Passes during the run take at most about a twentieth of its time. */
#define REST_PER_COST 20

static int run_pass(struct sleepers *sleepers, enum sleeper_pass pass, struct call_stacks *stacks,
		    struct probe *probe)
{
	char marks[STACKS_PER_READ];
	int fd = bpf_iter_create(bpf_link__fd(sleepers->link));
	ssize_t got;

	if (fd < 0)
		return fd;
	*sleepers->pass = pass;
	while ((got = read(fd, marks, sizeof(marks))) > 0 || (got < 0 && errno == EAGAIN))
		call_stacks_collect(stacks, loader_now(probe->loader), false);

	int result = got < 0 ? -errno : 0;

	close(fd);
	return result;
}

int sleepers_open(struct sleepers *sleepers, struct bpf_program *program, __u32 *pass,
		  struct call_stacks *stacks, struct probe *probe, struct error *error)
{
	sleepers->pass = pass;
	sleepers->link = bpf_program__attach(program);
	if (!sleepers->link)
		return fail_in_kernel(error, "attach a task iterator", -errno);

	int result = run_pass(sleepers, PASS_FIND_ROOT, stacks, probe);

	result = result ? result : run_pass(sleepers, PASS_ALL, stacks, probe);
	if (result)
		return fail_in_kernel(error, "iterate over tasks", result);
	sleepers_follow(sleepers, stacks, probe);
	return 0;
}

void sleepers_follow(struct sleepers *sleepers, struct call_stacks *stacks, struct probe *probe)
{
	uint64_t start = monotonic_ns();

	if (!sleepers->link || !stacks->caches.has_found_python || start < sleepers->next_pass_at)
		return;
	/* If the pass fails, those threads keep their native frames until the next. */
	stacks->caches.has_found_python = false;
	if (run_pass(sleepers, PASS_PYTHON, stacks, probe))
		stacks->caches.has_found_python = true;
	sleepers->next_pass_at = start + (monotonic_ns() - start) * REST_PER_COST;
}

void sleepers_close(struct sleepers *sleepers)
{
	bpf_link__destroy(sleepers->link);
}
