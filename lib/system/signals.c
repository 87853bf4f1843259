#include "system/signals.h"

#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool stop_was_read;

int signals_open(struct signals *signals, bool takes_controls, struct error *error)
{
	struct sigaction ignore = { .sa_handler = SIG_IGN }, standard = { .sa_handler = SIG_DFL };
	struct sigaction hangup;
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGINT);
	sigaddset(&wanted, SIGTERM);
	sigaddset(&wanted, SIGCHLD);
	for (int i = 0; takes_controls && i < CONTROL_SIGNALS; i++)
		sigaddset(&wanted, SIGRTMIN + i);
	memset(signals->controls, 0, sizeof(signals->controls));
	/* Under nohup, a lost terminal must not end the run. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&wanted, SIGHUP);
	sigprocmask(SIG_BLOCK, &wanted, &signals->old_mask);
	sigaction(SIGPIPE, &ignore, &signals->old_pipe);
	sigaction(SIGXFSZ, &ignore, &signals->old_file_size);
	sigaction(SIGCHLD, &standard, &signals->old_child);
	signals->stop_asked = signals->has_given_up = false;
	signals->fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return fail(error, STATUS_FAILED, "cannot watch for signals: %s", strerror(errno));
	return 0;
}

bool signals_poll(struct signals *signals)
{
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int control = (int)info.ssi_signo - SIGRTMIN;

		if (control >= 0 && control < CONTROL_SIGNALS)
			signals->controls[control]++;
		else
			signals->stop_asked |= info.ssi_signo != SIGCHLD;
	}
	__atomic_store_n(&stop_was_read, signals->stop_asked, __ATOMIC_RELAXED);
	return signals->stop_asked;
}

bool signals_ask_to_stop(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP) || __atomic_load_n(&stop_was_read, __ATOMIC_RELAXED);
}

void signals_restore_in_child(const struct signals *signals)
{
	sigaction(SIGPIPE, &signals->old_pipe, NULL);
	sigaction(SIGXFSZ, &signals->old_file_size, NULL);
	sigaction(SIGCHLD, &signals->old_child, NULL);
	sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}
