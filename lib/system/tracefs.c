#include "system/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "system/rights.h"

static int open_mounted(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;

	if (fd < 0 || (fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TRACEFS_MAGIC))
		return fd;
	close(fd);
	return -1;
}

/* glibc wraps these calls only since 2.36. */
static int mount_detached(const char *type)
{
	int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC), fd = -1;

	if (context < 0)
		return -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	int cause = errno;

	close(context);
	errno = cause;
	return fd;
}

bool tracefs_is_locked_down(void)
{
	if (is_locked_down())
		return true;

	/* Whoever may mount tracefs may mount this too. */
	int securityfs = mount_detached("securityfs");
	bool is_locked = securityfs >= 0 && is_locked_down_at(securityfs, "lockdown");

	if (securityfs >= 0)
		close(securityfs);
	return is_locked;
}

int tracefs_open(void)
{
	int fd = open_mounted("/sys/kernel/tracing");

	if (fd < 0)
		fd = open_mounted("/sys/kernel/debug/tracing");
	if (fd >= 0)
		return fd;
	/* Booted in lockdown, Linux 6.12 crashes when its only mount of tracefs goes away. */
	if (tracefs_is_locked_down()) {
		errno = EPERM;
		return -1;
	}
	return mount_detached("tracefs");
}

FILE *tracefs_event_file(int tracefs, const char *event, const char *name)
{
	char *path = xasprintf("events/%s/%s", event, name);
	int fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);

	free(path);
	return fd < 0 ? NULL : fdopen(fd, "r");
}
