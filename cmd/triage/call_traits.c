#include "cmd/triage/call_traits.h"

#include "base/memory.h"
#include "system/syscall_kinds.h"
#include "bpf/triage/abi.h"

uint16_t call_traits(const char *name)
{
	static const struct {
		uint16_t traits;
		const char *names;
	} lists[] = {
		{ CALL_USES_DESCRIPTOR | CALL_AWAITS_PEER,
		  " read readv preadv2 write writev pwritev2 " },
		{ CALL_USES_DESCRIPTOR,
		  " pread64 preadv pwrite64 pwritev copy_file_range fsync fdatasync syncfs"
		  " sync_file_range arm_sync_file_range fallocate ftruncate ftruncate64 getdents"
		  " getdents64 fstat fstat64 fstatfs fstatfs64 fchmod fchown fchown32"
		  " fchdir lseek _llseek readahead fgetxattr fsetxattr flistxattr fremovexattr " },
		{ CALL_OPENS, " open openat openat2 creat " },
		{ CALL_WORKS_ON_FILES, " sync msync execve execveat " },
		{ CALL_AWAITS_PEER,
		  " recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg connect"
		  " sendfile sendfile64 splice " },
		{ CALL_IS_FUTEX, " futex futex_time64 " },
	};

	if (!name)
		return 0;

	enum syscall_kind kind = syscall_kind(name);
	unsigned int traits = kind == SYSCALL_EXEC ? 0 : syscall_path_argument(name);

	if (kind != SYSCALL_ORDINARY)
		traits |= kind == SYSCALL_FORK   ? CALL_FORKS
			  : kind == SYSCALL_IDLE ? CALL_IS_IDLE
						 : CALL_OFTEN_FAILS;
	if (syscall_locks_file(name))
		traits |= CALL_LOCKS | CALL_AWAITS_PEER;
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		if (syscall_is_in(lists[i].names, name))
			traits |= lists[i].traits;
	return (uint16_t)traits;
}
