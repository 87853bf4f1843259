#include "system/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system/file.h"

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

/* Above this, Debian's kernels open perf events for CAP_SYS_ADMIN alone. */
#define MOST_UPSTREAM_PARANOIA 2

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool in_user_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE;
}

bool is_full_root(void)
{
	return geteuid() == 0 && has_capability(CAP_SYS_ADMIN) && !in_user_namespace();
}

bool is_locked_down_at(int folder, const char *path)
{
	char text[128] = "";
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool is_read = read(fd, text, sizeof(text) - 1) > 0;

	close(fd);
	return is_read && strstr(text, "[confidentiality]");
}

bool is_locked_down(void)
{
	return is_locked_down_at(AT_FDCWD, "/sys/kernel/security/lockdown");
}

/* A context of SELinux's is user:role:type, where AppArmor's label ends with its mode in brackets.
 */
static bool read_selinux_context(char *context, size_t size)
{
	char enforces[8];

	if (file_read(enforces, sizeof(enforces), "/sys/fs/selinux/enforce") > 0 &&
	    enforces[0] == '0')
		return false;
	if (file_read(context, size, "/proc/self/attr/current") <= 0)
		return false;
	context[strcspn(context, "\n")] = '\0';
	return strchr(context, ':') != strrchr(context, ':') && !strchr(context, '(');
}

const char *policy_that_refused(int cause)
{
	static char text[384];
	char context[256];
	bool is_filtered = prctl(PR_GET_SECCOMP) > 0;

	/* Seccomp profiles answer EPERM, and so does SELinux when it denies a capability. */
	if (cause == EPERM && is_filtered)
		return "the seccomp filter of this process forbids it, or a security module does";

	const char *or_filter = is_filtered ? ", or the seccomp filter of this process does" : "";

	if (read_selinux_context(context, sizeof(context)))
		snprintf(text, sizeof(text), "SELinux denies it to %s%s", context, or_filter);
	else
		snprintf(text, sizeof(text), "a security module such as SELinux denies it%s",
			 or_filter);
	return text;
}

/* Up to the upstream paranoia, every user may open this event. */
static bool may_count_own_user_time(void)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_DUMMY,
					      .exclude_kernel = true,
					      .exclude_hv = true };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno != EACCES && errno != EPERM;
	close(fd);
	return true;
}

static bool lacks_rights_for_perf(void)
{
	bool capabilities_count = !in_user_namespace();

	if (capabilities_count && has_capability(CAP_SYS_ADMIN))
		return false;
	if (file_number(INT_MAX, "/proc/sys/kernel/perf_event_paranoid") > MOST_UPSTREAM_PARANOIA)
		return true;
	return !(capabilities_count && has_capability(CAP_PERFMON)) && may_count_own_user_time();
}

const char *policy_that_refused_perf(int cause)
{
	if ((cause != EACCES && cause != EPERM) || lacks_rights_for_perf())
		return NULL;
	return policy_that_refused(cause);
}
