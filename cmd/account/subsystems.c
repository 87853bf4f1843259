#include "cmd/account/subsystems.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

const char *const subsystem_names[SUBSYSTEMS] = {
	[SUBSYSTEM_OTHER] = "other",   [SUBSYSTEM_FILESYSTEM] = "filesystem",
	[SUBSYSTEM_BLOCK] = "block",   [SUBSYSTEM_NETWORK] = "network",
	[SUBSYSTEM_MEMORY] = "memory", [SUBSYSTEM_LOCKS] = "locks",
	[SUBSYSTEM_SLEEP] = "sleep",
};

/* By name, so that it holds in every ABI. The first match counts, and the rest is "other". */
static const struct {
	uint16_t traits;
	const char *patterns;
} mapping[] = {
	{ CALL_BY_FD | CALL_READS, "read readv pread* copy_file_range" },
	{ CALL_BY_FD | CALL_READS | CALL_SPLICES, "splice" },
	{ CALL_BY_FD | CALL_READS | CALL_FLAGS_THIRD, "recvmsg" },
	{ CALL_BY_FD | CALL_READS | CALL_FLAGS_FOURTH, "recv recvfrom" },
	{ CALL_BY_FD | CALL_WRITES, "write writev pwrite* send sendto sendmsg sendfile*" },
	{ CALL_BY_FD | CALL_READS | CALL_FLAGS_FOURTH | CALL_BATCHES, "recvmmsg*" },
	{ CALL_BY_FD | CALL_WRITES | CALL_BATCHES, "sendmmsg" },
	{ CALL_BY_FD | CALL_CONNECTS, "connect" },
	{ SUBSYSTEM_OTHER | CALL_IO_URING, "io_uring_*" },
	{ CALL_BY_FD, "close ioctl fsync fdatasync fallocate" },
	{ SUBSYSTEM_SLEEP | CALL_POLLS, "poll ppoll*" },
	{ SUBSYSTEM_MEMORY | CALL_MAPS, "mmap mmap2" },
	{ SUBSYSTEM_NETWORK,
	  "socket* bind listen accept* shutdown getsock* setsockopt getpeername" },
	{ SUBSYSTEM_FILESYSTEM,
	  "*stat *stat64 *statat* stat* fstatfs* open* creat access faccessat* *chdir *chroot "
	  "getcwd "
	  "mkdir* rmdir mknod* link* unlink* symlink* readlink* rename* *chmod* *chown* *truncate* "
	  "*utime* *xattr* "
	  "getdents* readdir *lseek *sync sync* *fadvise* readahead *mount* fsopen fsconfig fspick "
	  "pivot_root file_?etattr name_to_handle_at quotactl* ?*notify_*" },
	{ SUBSYSTEM_BLOCK, "io_submit io_getevents io_pgetevents* io_cancel" },
	{ SUBSYSTEM_MEMORY,
	  "brk munmap mremap *mprotect *madvise mlock* munlock* mincore mseal mbind "
	  "*mempolicy* *_pages memfd_* shm* swapo* process_vm_* process_mrelease" },
	{ SUBSYSTEM_LOCKS, "futex* flock fcntl* semop semtimedop*" },
	{ SUBSYSTEM_SLEEP, "*nanosleep* restart_syscall pause *select* epoll_*wait* *sigsuspend "
			   "rt_sigtimedwait* wait* sched_yield" },
};

static bool matches(const char *patterns, const char *name)
{
	for (size_t length; *patterns; patterns += length + (patterns[length] == ' ')) {
		char pattern[32];

		length = strcspn(patterns, " ");
		/* Nearly all differ at once, and there are thousands of names. */
		if (*patterns != *name && *patterns != '*' && *patterns != '?')
			continue;
		memcpy(pattern, patterns, length);
		pattern[length] = '\0';
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

uint16_t call_traits_of(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(mapping); i++)
		if (matches(mapping[i].patterns, name))
			return mapping[i].traits;
	return SUBSYSTEM_OTHER;
}
