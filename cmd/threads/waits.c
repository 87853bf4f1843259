#include "cmd/threads/waits.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/syscall_kinds.h"
#include "system/syscall_names.h"
#include "bpf/abi/wchan.h"

#define MEMORY_DEVICES_MAJOR 1 /* /dev/null and its kin */

/* FUSE passes on the waits for a lock too, which are the holder's doing. */
bool waits_for_filesystem(const char *wchan, struct syscall_id call)
{
	return wchan && wchan_is_in_filesystem(wchan) &&
	       !syscall_locks_file(syscall_name(call).text);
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

static bool is_open_for(const char *link, const char *call)
{
	mode_t needed = syscall_is_in(" read readv pread64 preadv preadv2 ", call)        ? S_IRUSR
			: syscall_is_in(" write writev pwrite64 pwritev pwritev2 ", call) ? S_IWUSR
											  : 0;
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

bool file_fits_wait(const struct sighting *thread, const char *link, const char *name)
{
	struct word call = syscall_name(thread->call);
	struct statx file;

	/* Without asking the filesystem, which may be the one that hangs. */
	if (!is_open_for(link, call.text) ||
	    statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file))
		return false;
	if (text_starts_with(call.text, "recv") || text_starts_with(call.text, "accept") ||
	    syscall_is_in(" send sendto sendmsg sendmmsg connect ", call.text))
		return S_ISSOCK(file.stx_mode);
	/* These may wait on their other file, or for a lock. */
	if (syscall_is_in(" sendfile sendfile64 splice tee copy_file_range ioctl ", call.text) ||
	    syscall_locks_file(call.text))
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
