#include "cmd/threads/waits.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/syscall_table.h"
#include "bpf/abi/wchan.h"

#define MEMORY_DEVICES_MAJOR 1 /* /dev/null and its kin */

/* FUSE passes on the waits for a lock too, which are the holder's doing. */
bool waits_for_filesystem(const char *wchan, struct syscall_id call)
{
	return wchan && wchan_is_in_filesystem(wchan) &&
	       syscall_info(call).wait != SYSWAIT_FILE_LOCK;
}

/* The waits that only one kind of file has, with the beginning of that file's name. */
static const char *kind_awaited_in(const char *wchan)
{
	static const char *const kinds[][2] = {
		{ "pipe_", "pipe:" },
		{ "unix_", "socket:" },
		{ "sk_", "socket:" },
		{ "sock_", "socket:" },
		{ "inet_", "socket:" },
		{ "skb_", "socket:" },
		{ "ep_poll", "anon_inode:[eventpoll]" },
		{ "epoll_", "anon_inode:[eventpoll]" },
		{ "eventfd_", "anon_inode:[eventfd]" },
		{ "timerfd_", "anon_inode:[timerfd]" },
		{ "signalfd_", "anon_inode:[signalfd]" },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		for (const char *at = wchan; (at = strstr(at, kinds[i][0])); at++)
			if (at == wchan || at[-1] == '_')
				return kinds[i][1];
	return NULL;
}

static bool is_open_for(const char *link, struct syscall_info call)
{
	mode_t needed = call.read_fd == 1 ? S_IRUSR : call.write_fd == 1 ? S_IWUSR : 0;
	struct stat status;

	return !needed || (lstat(link, &status) == 0 && status.st_mode & needed);
}

/* The wchan is empty where procfs has none, as on x86-64 before Linux 5.16. */
static bool can_sleep_on(const struct statx *file, const char *name, const char *wchan)
{
	/* A sleep on a pipe has a wchan of its own. */
	if (S_ISFIFO(file->stx_mode))
		return !*wchan;
	if (S_ISCHR(file->stx_mode))
		return file->stx_rdev_major != MEMORY_DEVICES_MAJOR || strstr(wchan, "kmsg") ||
		       strstr(wchan, "random");
	if (*name == '/' && (S_ISREG(file->stx_mode) || S_ISDIR(file->stx_mode)))
		return wchan_is_in_filesystem(wchan) || text_starts_with(name, "/proc/") ||
		       text_starts_with(name, "/sys/");
	return !wchan_is_in_filesystem(wchan);
}

bool file_fits_wait(const struct thread_snapshot *thread, const char *link, const char *name)
{
	struct syscall_info call = syscall_info(thread->call);
	struct statx file;

	/* Without asking the filesystem, which may be the one that hangs. */
	if (!is_open_for(link, call) ||
	    statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file))
		return false;
	if (call.flags & SYSCALL_SOCKET)
		return S_ISSOCK(file.stx_mode);
	/* A copy may wait on its other file, and an ioctl or a lock on anything. */
	if ((call.read_fd && call.write_fd) || call.wait == SYSWAIT_UNKNOWN ||
	    call.wait == SYSWAIT_FILE_LOCK)
		return true;
	if (thread->state != STATE_SLEEPING)
		return true;
	if (!thread->wchan)
		return can_sleep_on(&file, name, "");

	const char *kind = kind_awaited_in(thread->wchan);

	if (!kind)
		return can_sleep_on(&file, name, thread->wchan);
	return text_starts_with(name, kind) ||
	       (strcmp(kind, "pipe:") == 0 && S_ISFIFO(file.stx_mode));
}
