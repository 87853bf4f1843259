#include "run/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system/descriptors.h"

#define PIDFD_OF_THREAD O_EXCL /* since 6.9 */

/* Past this many, descriptors are left for the probes and the rest are polled. */
#define MOST_PIDFDS 256

static void watch_add(struct watch *watch, pid_t id, bool is_thread)
{
	struct watched task = { .id = id, .is_thread = is_thread, .fd = -1 };
	struct thread_stat stat;

	if (watch->fd >= 0 && watch->living.count < MOST_PIDFDS && descriptors_are_free(1))
		task.fd = (int)syscall(SYS_pidfd_open, id, is_thread ? PIDFD_OF_THREAD : 0);
	if (task.fd >= 0 && epoll_ctl(watch->fd, EPOLL_CTL_ADD, task.fd,
				      &(struct epoll_event){ .events = EPOLLIN })) {
		close(task.fd);
		task.fd = -1;
	}
	if (task.fd < 0 && procfs_is_ours() && thread_stat_read(id, id, &stat) == 0)
		task.started_ns = stat.started_ns;
	watch->needs_polling |= task.fd < 0;
	VECTOR_ADD(watch->living, task);
}

void watch_open(struct watch *watch, const struct target *target)
{
	*watch = (struct watch){ .fd = -1 };
	if (target->pids.count || target->tids.count)
		watch->fd = epoll_create1(EPOLL_CLOEXEC);
	for (size_t i = 0; i < target->pids.count; i++)
		watch_add(watch, target->pids.items[i], false);
	for (size_t i = 0; i < target->tids.count; i++)
		watch_add(watch, target->tids.items[i], true);
}

static bool has_exited(const struct watched *task)
{
	struct thread_stat stat;

	if (task->fd >= 0)
		return poll(&(struct pollfd){ .fd = task->fd, .events = POLLIN }, 1, 0) > 0;
	if (kill(task->id, 0) && errno == ESRCH)
		return true;
	if (!task->started_ns || thread_stat_read(task->id, task->id, &stat))
		return false;
	/* A leader is a zombie for as long as another thread lives. */
	return stat.started_ns != task->started_ns ||
	       (thread_has_exited(&stat) &&
		(task->is_thread || thread_status_number(task->id, "Threads") <= 1));
}

void watch_drop_exited(struct watch *watch)
{
	for (size_t i = watch->living.count; i--;) {
		struct watched *task = &watch->living.items[i];

		if (!has_exited(task))
			continue;
		if (task->fd >= 0)
			close(task->fd);
		*task = watch->living.items[--watch->living.count];
	}
}

void watch_close(struct watch *watch)
{
	for (size_t i = 0; i < watch->living.count; i++)
		if (watch->living.items[i].fd >= 0)
			close(watch->living.items[i].fd);
	if (watch->fd >= 0)
		close(watch->fd);
	free(watch->living.items);
}
