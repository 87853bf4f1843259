#include "system/syscall_kinds.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "bpf/abi/syscall.h"

bool syscall_is_in(const char *list, const char *name)
{
	size_t length = strlen(name);

	for (const char *at = list; (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

enum syscall_kind syscall_kind(const char *name)
{
	/* A read or a receive is not here: one that blocks may be the hang that is sought. */
	static const char *const lists[] = {
		[SYSCALL_IDLE] =
			" poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 "
			"epoll_wait"
			" epoll_pwait epoll_pwait2 futex futex_time64 futex_wait futex_waitv "
			"nanosleep"
			" clock_nanosleep clock_nanosleep_time64 restart_syscall pause sigsuspend"
			" rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 wait4 waitid "
			"waitpid accept"
			" accept4 io_getevents io_pgetevents io_pgetevents_time64 msgrcv "
			"mq_timedreceive"
			" mq_timedreceive_time64 semop semtimedop semtimedop_time64 ",
		[SYSCALL_NO_RETURN] = " exit exit_group ",
		[SYSCALL_SIGRETURN] = " sigreturn rt_sigreturn ",
		[SYSCALL_FORK] = " fork vfork clone clone3 ",
		[SYSCALL_EXEC] = " execve execveat ",
	};

	for (size_t kind = SYSCALL_IDLE; kind < COUNT_OF(lists); kind++)
		if (syscall_is_in(lists[kind], name))
			return (enum syscall_kind)kind;
	return SYSCALL_ORDINARY;
}

bool errno_name_ends_idle_wait(const char *name)
{
	for (unsigned int error = 1; name && error <= ERESTART_RESTARTBLOCK; error++)
		if (error_ends_idle_wait(error) && strcmp(show_errno(error).text, name) == 0)
			return true;
	return false;
}

bool syscall_locks_file(const char *name)
{
	return syscall_is_in(" flock fcntl fcntl64 ", name);
}

unsigned int syscall_path_argument(const char *name)
{
	static const char *const lists[] = {
		[1] = " open creat stat lstat stat64 lstat64 oldstat oldlstat statfs statfs64 "
		      "access"
		      " execve chdir chroot mkdir rmdir unlink rename link readlink chmod chown "
		      "lchown"
		      " chown32 lchown32 truncate truncate64 utime utimes mknod setxattr lsetxattr"
		      " getxattr lgetxattr listxattr llistxattr removexattr lremovexattr umount "
		      "umount2"
		      " swapon swapoff pivot_root acct uselib ",
		[2] = " openat openat2 newfstatat fstatat64 statx faccessat faccessat2 execveat "
		      "mkdirat"
		      " mknodat unlinkat renameat renameat2 linkat symlink readlinkat fchmodat "
		      "fchmodat2"
		      " fchownat futimesat utimensat utimensat_time64 name_to_handle_at"
		      " inotify_add_watch mount open_tree open_tree_attr move_mount fspick "
		      "mount_setattr"
		      " setxattrat getxattrat listxattrat removexattrat file_getattr file_setattr ",
		[3] = " symlinkat ",
	};

	for (unsigned int position = 1; position < COUNT_OF(lists); position++)
		if (syscall_is_in(lists[position], name))
			return position;
	return 0;
}
