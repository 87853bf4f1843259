#include "system/syscall_table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "system/syscall_names.h"

#define WAIT(kind, part) .wait = SYSWAIT_##kind, .subsystem = SUBSYSTEM_##part
#define ON_FD(more) .flags = (SYSCALL_TAKES_FD | (more))
#define ON_SOCKET(more) ON_FD(SYSCALL_SOCKET | (more))
#define IDLE .flags = SYSCALL_IDLE

/* Calls go by name, so that a row holds in every ABI. A name stands in one row only. */
static const struct {
	struct syscall_info info;
	const char *names;
} rows[] = {
	/* Moving data */
	{ { WAIT(DESCRIPTOR, BY_FD), ON_FD(0), .read_fd = 1 }, "read readv preadv2" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_FD(0), .write_fd = 1 }, "write writev pwritev2" },
	{ { WAIT(FILE, BY_FD), ON_FD(0), .read_fd = 1 }, "pread64 preadv" },
	{ { WAIT(FILE, BY_FD), ON_FD(0), .write_fd = 1 }, "pwrite64 pwritev" },
	{ { WAIT(FILE, BY_FD), ON_FD(0), .read_fd = 1, .write_fd = 3 }, "copy_file_range" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_FD(0), .read_fd = 2, .write_fd = 1 },
	  "sendfile sendfile64" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_FD(0), .read_fd = 1, .write_fd = 3 }, "splice" },
	{ { WAIT(DESCRIPTOR, OTHER), ON_FD(0), .read_fd = 1, .write_fd = 2 }, "tee" },
	{ { WAIT(DESCRIPTOR, OTHER), ON_FD(0) }, "vmsplice" },
	{ { WAIT(UNKNOWN, BY_FD), ON_FD(0) }, "ioctl" },
	{ { WAIT(UNKNOWN, BY_FD) }, "close" },
	{ { WAIT(UNKNOWN, OTHER), ON_FD(0) }, "finit_module" },

	/* Sockets */
	{ { WAIT(DESCRIPTOR, BY_FD), ON_SOCKET(0), .read_fd = 1, .msg_flags = 4 },
	  "recv recvfrom" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_SOCKET(0), .read_fd = 1, .msg_flags = 3 }, "recvmsg" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_SOCKET(SYSCALL_BATCHES), .read_fd = 1, .msg_flags = 4 },
	  "recvmmsg recvmmsg_time64" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_SOCKET(0), .write_fd = 1 }, "send sendto sendmsg" },
	{ { WAIT(DESCRIPTOR, BY_FD), ON_SOCKET(SYSCALL_BATCHES), .write_fd = 1 }, "sendmmsg" },
	{ { WAIT(CONNECT, BY_FD), ON_SOCKET(0) }, "connect" },
	{ { WAIT(ACCEPT, NETWORK), ON_SOCKET(SYSCALL_IDLE) }, "accept accept4" },
	{ { WAIT(UNKNOWN, NETWORK), ON_SOCKET(0) },
	  "bind listen shutdown getsockopt setsockopt getsockname getpeername" },
	{ { WAIT(UNKNOWN, NETWORK) }, "socket socketpair socketcall" },

	/* Files, by descriptor */
	{ { WAIT(FILE, BY_FD), ON_FD(SYSCALL_SYNCS) }, "fsync fdatasync" },
	{ { WAIT(FILE, BY_FD), ON_FD(0) }, "fallocate" },
	{ { WAIT(FILE, FILESYSTEM), ON_FD(SYSCALL_SYNCS) },
	  "syncfs sync_file_range sync_file_range2 arm_sync_file_range" },
	{ { WAIT(FILE, FILESYSTEM), ON_FD(0) },
	  "ftruncate ftruncate64 getdents getdents64 readdir fstat fstat64 oldfstat fstatfs "
	  "fstatfs64 fchmod fchown fchown32 fchdir lseek _llseek readahead fadvise64 fadvise64_64 "
	  "arm_fadvise64_64 fgetxattr fsetxattr flistxattr fremovexattr" },
	{ { WAIT(FILE_LOCK, LOCKS), ON_FD(0) }, "flock fcntl fcntl64" },

	/* Files, by path */
	{ { WAIT(FILE, FILESYSTEM), .flags = SYSCALL_OPENS, .path = 1 }, "open creat" },
	{ { WAIT(FILE, FILESYSTEM), .flags = SYSCALL_OPENS, .path = 2 }, "openat openat2" },
	{ { WAIT(FILE, FILESYSTEM), .flags = SYSCALL_OPENS }, "open_by_handle_at" },
	{ { WAIT(FILE, FILESYSTEM), .path = 1 },
	  "stat lstat stat64 lstat64 oldstat oldlstat statfs statfs64 access chdir chroot mkdir "
	  "rmdir unlink rename link readlink chmod chown lchown chown32 lchown32 truncate "
	  "truncate64 utime utimes mknod setxattr lsetxattr getxattr lgetxattr listxattr "
	  "llistxattr removexattr lremovexattr umount umount2 pivot_root" },
	{ { WAIT(FILE, FILESYSTEM), .path = 2 },
	  "newfstatat fstatat64 statx faccessat faccessat2 mkdirat mknodat unlinkat renameat "
	  "renameat2 linkat symlink readlinkat fchmodat fchmodat2 fchownat futimesat utimensat "
	  "utimensat_time64 name_to_handle_at inotify_add_watch mount open_tree open_tree_attr "
	  "move_mount fspick mount_setattr setxattrat getxattrat listxattrat removexattrat "
	  "file_getattr file_setattr" },
	{ { WAIT(FILE, FILESYSTEM), .path = 3 }, "symlinkat" },
	{ { WAIT(FILE, MEMORY), .path = 1 }, "swapon swapoff" },
	{ { WAIT(FILE, OTHER), .path = 1 }, "acct uselib" },
	{ { WAIT(FILE, FILESYSTEM) }, "sync msync" },
	{ { WAIT(UNKNOWN, FILESYSTEM) },
	  "getcwd fchroot cachestat ustat statmount listmount fsopen fsconfig fsmount quotactl "
	  "quotactl_fd inotify_init inotify_init1 inotify_rm_watch fanotify_init fanotify_mark" },

	/* Asynchronous I/O */
	{ { WAIT(IO_URING, OTHER), ON_FD(0) }, "io_uring_enter io_uring_register" },
	{ { WAIT(IO_URING, OTHER) }, "io_uring_setup" },
	{ { WAIT(AIO, BLOCK), .flags = SYSCALL_BATCHES }, "io_submit" },
	{ { WAIT(AIO, BLOCK) }, "io_cancel" },
	{ { WAIT(AIO, BLOCK), IDLE, .timeout = 5 },
	  "io_getevents io_pgetevents io_pgetevents_time64" },

	/* Waiting */
	{ { WAIT(POLL, SLEEP), IDLE }, "poll" },
	{ { WAIT(POLL, SLEEP), IDLE, .timeout = 3 }, "ppoll ppoll_time64" },
	{ { WAIT(SELECT, SLEEP), IDLE, .timeout = 5 },
	  "select _newselect pselect6 pselect6_time64" },
	{ { WAIT(EPOLL, SLEEP), ON_FD(SYSCALL_IDLE) }, "epoll_wait epoll_pwait" },
	{ { WAIT(EPOLL, SLEEP), ON_FD(SYSCALL_IDLE), .timeout = 4 }, "epoll_pwait2" },
	{ { WAIT(FUTEX, LOCKS), IDLE, .timeout = 4 }, "futex futex_time64" },
	{ { WAIT(FUTEX, LOCKS), IDLE, .timeout = 5 }, "futex_wait" },
	{ { WAIT(FUTEX, LOCKS), .flags = SYSCALL_IDLE | SYSCALL_BATCHES, .timeout = 4 },
	  "futex_waitv" },
	{ { WAIT(UNKNOWN, LOCKS) }, "futex_wake futex_requeue" },
	{ { WAIT(IPC, LOCKS), IDLE }, "semop" },
	{ { WAIT(IPC, LOCKS), IDLE, .timeout = 4 }, "semtimedop semtimedop_time64" },
	{ { WAIT(IPC, OTHER), IDLE }, "msgrcv" },
	{ { WAIT(IPC, OTHER) }, "msgsnd ipc" },
	{ { WAIT(IPC, OTHER), ON_FD(SYSCALL_IDLE), .timeout = 5 },
	  "mq_timedreceive mq_timedreceive_time64" },
	{ { WAIT(IPC, OTHER), ON_FD(0), .timeout = 5 }, "mq_timedsend mq_timedsend_time64" },
	/* restart_syscall resumes a sleep, poll or futex wait that had a timeout. */
	{ { WAIT(TIMER, SLEEP), IDLE },
	  "nanosleep clock_nanosleep clock_nanosleep_time64 restart_syscall" },
	{ { WAIT(SIGNAL, SLEEP), IDLE }, "pause sigsuspend rt_sigsuspend" },
	{ { WAIT(SIGNAL, SLEEP), IDLE, .timeout = 3 }, "rt_sigtimedwait rt_sigtimedwait_time64" },
	{ { WAIT(CHILD, SLEEP), IDLE }, "wait4 waitid waitpid" },
	{ { WAIT(UNKNOWN, SLEEP) }, "sched_yield" },

	/* Processes; vfork, and a clone that acts like it, wait for the child. */
	{ { WAIT(CHILD, OTHER), .flags = SYSCALL_FORKS }, "fork vfork clone clone3" },
	{ { WAIT(FILE, OTHER), .flags = SYSCALL_EXECS | SYSCALL_OFTEN_FAILS, .path = 1 },
	  "execve" },
	{ { WAIT(FILE, OTHER), .flags = SYSCALL_EXECS | SYSCALL_OFTEN_FAILS, .path = 2 },
	  "execveat" },
	{ { .flags = SYSCALL_NO_RETURN }, "exit exit_group" },
	{ { .flags = SYSCALL_NO_RESULT | SYSCALL_OFTEN_FAILS }, "sigreturn rt_sigreturn" },

	/* Memory */
	{ { WAIT(UNKNOWN, MEMORY), .flags = SYSCALL_MAPS }, "mmap mmap2" },
	{ { WAIT(UNKNOWN, MEMORY) },
	  "brk munmap mremap mprotect pkey_mprotect madvise process_madvise mlock mlock2 mlockall "
	  "munlock munlockall mincore mseal mbind get_mempolicy set_mempolicy "
	  "set_mempolicy_home_node migrate_pages move_pages remap_file_pages memfd_create "
	  "memfd_secret shmat shmctl shmdt shmget process_vm_readv process_vm_writev "
	  "process_mrelease" },
};

static struct index rows_by_name;

static void index_rows(void)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		char *names = xstrdup(rows[i].names), *rest = names;

		for (const char *name; (name = strsep(&rest, " "));)
			index_put(&rows_by_name, hash_text(0, name), (void *)&rows[i].info);
		free(names);
	}
}

struct syscall_info syscall_info_by_name(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, index_rows);

	const struct syscall_info *info =
		name ? index_get(&rows_by_name, hash_text(0, name)) : NULL;

	return info ? *info : (struct syscall_info){ 0 };
}

struct syscall_info syscall_info(struct syscall_id call)
{
	return syscall_info_by_name(syscall_known_name(call));
}

void syscall_table_fill(struct syscall_info table[SYSCALL_SLOTS])
{
	for (uint32_t slot = 0; slot < SYSCALL_SLOTS; slot++)
		table[slot] = syscall_info(syscall_in_slot(slot));
}

bool errno_name_ends_idle_wait(const char *name)
{
	for (unsigned int error = 1; name && error <= ERESTART_RESTARTBLOCK; error++)
		if (error_ends_idle_wait(error) && strcmp(show_errno(error).text, name) == 0)
			return true;
	return false;
}
