#include "cmd/threads/descriptors.h"

#include <stdio.h>
#include <string.h>

#include "system/syscall_names.h"

bool call_takes_descriptor(struct syscall_id call)
{
	/* A copy has two, and shows the first. */
	static const char calls[] =
		" read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek"
		" _llseek fsync fdatasync syncfs sync_file_range sync_file_range2 fallocate"
		" ftruncate ftruncate64 fadvise64 fadvise64_64 readahead flock fcntl fcntl64 ioctl"
		" fstat fstat64 fstatfs fstatfs64 fchmod fchown fchown32"
		" fchdir getdents getdents64 fgetxattr fsetxattr flistxattr fremovexattr sendfile"
		" sendfile64 splice tee vmsplice copy_file_range connect accept accept4 bind listen"
		" shutdown send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg"
		" recvmmsg_time64 getsockopt setsockopt epoll_wait epoll_pwait epoll_pwait2"
		" io_uring_enter io_uring_register mq_timedsend mq_timedsend_time64 mq_timedreceive"
		" mq_timedreceive_time64 finit_module ";
	const char *name = syscall_known_name(call);
	char word[64];

	if (!name)
		return false;
	snprintf(word, sizeof(word), " %s ", name);
	return strstr(calls, word);
}
