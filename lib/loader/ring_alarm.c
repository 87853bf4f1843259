#include "loader/ring_alarm.h"

#include <errno.h>
#include <sys/epoll.h>

#include "loader/internal.h"

int ring_alarm_add(int *fd, struct probe *probe, struct error *error)
{
	struct epoll_event call = { .events = EPOLLIN, .data.ptr = probe };

	if (!probe->loader || !probe->loader->plan.wakes_on_full_ring)
		return 0;
	if (*fd < 0)
		*fd = epoll_create1(EPOLL_CLOEXEC);
	if (*fd < 0 ||
	    epoll_ctl(*fd, EPOLL_CTL_ADD, ring_buffer__epoll_fd(probe->loader->rings), &call))
		return fail_in_kernel(error, "watch a BPF ring buffer", -errno);
	return 0;
}

void ring_alarm_answer(int fd)
{
	struct epoll_event calls[8];
	int count = epoll_wait(fd, calls, COUNT_OF(calls), 0);

	for (int i = 0; i < count; i++) {
		struct probe *probe = calls[i].data.ptr;

		probe->command->tick(probe);
	}
}
