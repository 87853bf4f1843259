#include "run/program.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "run/messages.h"
#include "system/family.h"
#include "system/priority.h"
#include "system/process.h"
#include "system/shell_limits.h"
#include "system/worker.h"

#define TIME_TO_END_NS NS_PER_S

static _Noreturn void become(char **arguments, bool output_to_stderr, const struct signals *signals)
{
	struct error error;

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	signals_restore_in_child(signals);
	messages_restore_in_child();
	priority_restore_in_child();
	shell_limits_restore_in_child();
	if (output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(arguments[0], arguments);

	int cause = errno;

	fail(&error, STATUS_FAILED, "cannot run '%s': %s", arguments[0], strerror(cause));
	error_print(&error);
	_exit(cause == ENOENT ? 127 : 126);
}

int program_start(struct program *program, char **arguments, bool output_to_stderr,
		  const struct signals *signals, struct error *error)
{
	/* `exec rztool` and >(...) leave it children that are nothing to do with PROGRAM. */
	bool has_children = waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT) == 0;

	/* Without those, adopting orphans keeps all of PROGRAM's descendants in sight. */
	if (!has_children)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	program->pid = fork();
	if (program->pid < 0)
		return fail(error, STATUS_FAILED, "cannot start '%s': %s", arguments[0],
			    strerror(errno));
	if (!program->pid)
		become(arguments, output_to_stderr, signals);
	program->state = PROGRAM_RUNNING;
	family_set_root(has_children ? program->pid : getpid());
	return 0;
}

bool program_has_ended(struct program *program)
{
	while (program->state == PROGRAM_RUNNING) {
		siginfo_t child = { 0 };

		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) || !child.si_pid)
			break;
		if (child.si_pid != program->pid) {
			waitpid(child.si_pid, NULL, 0);
			continue;
		}
		program->state = PROGRAM_ENDED;
		program->status = child.si_status + (child.si_code == CLD_EXITED ? 0 : 128);
	}
	return program->state == PROGRAM_ENDED;
}

/* A shell does not pass SIGTERM on, and its children would hold our output open. */
static void terminate_family(pid_t program)
{
	struct pids all = { 0 };

	if (procfs_is_ours())
		family_list(&all);
	kill(program, SIGTERM);
	for (size_t i = 0; i < all.count; i++)
		if (all.items[i] != program)
			kill(all.items[i], SIGTERM);
	free(all.items);
}

void program_stop(struct program *program, struct signals *signals)
{
	if (program->state != PROGRAM_RUNNING || program_has_ended(program))
		return;
	program->stopped_by_us = true;
	terminate_family(program->pid);

	uint64_t deadline = monotonic_ns() + TIME_TO_END_NS;

	for (uint64_t now; !program_has_ended(program) && (now = monotonic_ns()) < deadline;) {
		struct timespec rest = ns_timespec(deadline - now);

		ppoll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, &rest, NULL);
		signals_poll(signals);
	}
}
