#include "cmd/syscalls/classic_hooks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loader/btf_query.h"
#include "system/tracefs.h"
#include "system/rights.h"

static const char *const event_names[CLASSIC_HOOKS] = {
	[CLASSIC_ENTER] = "raw_syscalls/sys_enter",
	[CLASSIC_EXIT] = "raw_syscalls/sys_exit",
};

/*
 * The first function marks the kernels whose hooks on system calls may sleep, and the second those
 * that can preempt. Whether they do can be switched at any time, so the mode is not asked.
 */
bool kernel_preempts_syscall_hooks(void)
{
	return btf_function_id("trace_call_bpf_faultable") && btf_function_id("preempt_schedule");
}

static int fail_to(const char *action, const char *remedy, struct error *error)
{
	int cause = errno;
	bool is_denied = cause == EPERM || cause == EACCES;
	bool is_missing = cause == ENODEV || cause == ENOENT || cause == ENOSYS;

	fail(error,
	     is_denied    ? STATUS_DENIED
	     : is_missing ? STATUS_UNSUPPORTED
			  : STATUS_FAILED,
	     "--strict needs the classic tracepoints on this kernel, and cannot %s: %s", action,
	     is_denied && is_full_root() ? policy_that_refused(cause) : strerror(cause));
	return error_advise(error, "%sWithout --strict, hooks that were skipped count in `lost`.",
			    !is_denied       ? ""
			    : is_full_root() ? POLICY_REMEDY " "
					     : remedy);
}

static int open_event(int tracefs, const char *name, int *event, struct error *error)
{
	FILE *file = tracefs_event_file(tracefs, name, "id");
	char id[24] = "";

	if (!file)
		return fail_to("read tracefs", "Run it with sudo, or with CAP_DAC_READ_SEARCH. ",
			       error);
	if (!fgets(id, sizeof(id), file))
		id[0] = '\0';
	fclose(file);

	/* A program runs for every task and CPU, whatever its event counts. This one never does. */
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attributes),
					      .config = strtoull(id, NULL, 10),
					      .disabled = 1 };

	*event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (*event < 0)
		return fail_to(
			"open a perf event",
			"Run it with sudo, or with CAP_SYS_ADMIN, and let any seccomp filter "
			"allow perf_event_open(). ",
			error);
	return 0;
}

int classic_hooks_open(struct classic_hooks *hooks, struct error *error)
{
	int tracefs = tracefs_open();

	if (tracefs < 0)
		return fail_to("mount tracefs",
			       "Run it with sudo or CAP_SYS_ADMIN, or mount tracefs on "
			       "/sys/kernel/tracing and let this user read it. ",
			       error);
	while (hooks->count < CLASSIC_HOOKS &&
	       !open_event(tracefs, event_names[hooks->count], &hooks->events[hooks->count], error))
		hooks->count++;
	close(tracefs);
	return hooks->count == CLASSIC_HOOKS ? 0 : -1;
}

int classic_hooks_attach(const struct classic_hooks *hooks, enum classic_hook hook,
			 const struct bpf_program *program, struct error *error)
{
	if (ioctl(hooks->events[hook], PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)))
		return fail_to("attach to them", "A security module may forbid it. ", error);
	return 0;
}

void classic_hooks_close(struct classic_hooks *hooks)
{
	while (hooks->count)
		close(hooks->events[--hooks->count]);
}
