/* Saying why BPF would not load, and what to do about it. */
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "kernel/btf_excerpt.h"
#include "kernel/internal.h"
#include "system/descriptors.h"
#include "system/file.h"

#define INSTEAD "`rztool schedlat` works without BPF."

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_USER_NAMESPACE 0xeffffffdU
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* libbpf's logger takes no context, so this has to be global. */
static struct {
	bool verbose;
	char cause[400];
} libbpf_log;

/* The verifier's log ends with its reason, and then a line of statistics. */
static const char *verifier_reason(char *log)
{
	char *statistics = strstr(log, "\nprocessed ");

	if (!statistics)
		return "the kernel refused a program";
	*statistics = '\0';

	const char *line = strrchr(log, '\n');

	return line ? line + 1 : log;
}

static void set_cause(const char *text)
{
	snprintf(libbpf_log.cause, sizeof(libbpf_log.cause), "%.*s", (int)strcspn(text, "\n"),
		 text);
}

void log_verifier_refusal(char *log)
{
	set_cause(verifier_reason(log));
}

static int remember_cause(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN)
		return 0;

	char *line = xvasprintf(format, arguments);

	if (libbpf_log.verbose)
		fputs(line, stderr);
	if (strstr(line, "BEGIN PROG LOAD LOG"))
		log_verifier_refusal(line);
	else if (!libbpf_log.cause[0])
		set_cause(line);
	free(line);
	return 0;
}

void kernel_capture_log(bool verbose)
{
	libbpf_log.verbose = verbose;
	libbpf_log.cause[0] = '\0';
	libbpf_set_print(remember_cause);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool in_nested_pid_namespace(void)
{
	struct stat status;

	/* Without procfs assume so: that way is slower, and right either way. */
	return stat("/proc/self/ns/pid", &status) || status.st_ino != FIRST_PID_NAMESPACE;
}

int kernel_check(struct error *error)
{
	bool admin = has_capability(CAP_SYS_ADMIN);
	bool bpf = admin || has_capability(CAP_BPF), perfmon = admin || has_capability(CAP_PERFMON);
	struct stat status;

	if (!bpf || !perfmon) {
		fail(error, STATUS_DENIED, "not permitted: loading BPF needs %s",
		     bpf       ? "CAP_PERFMON as well as CAP_BPF"
		     : perfmon ? "CAP_BPF as well as CAP_PERFMON"
			       : "CAP_BPF and CAP_PERFMON");
		return error_advise(error,
				    "Run it with sudo, or give its container those capabilities. "
				    "`rztool schedlat` needs neither.");
	}
	if (stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE) {
		fail(error, STATUS_DENIED,
		     "not permitted: CAP_BPF and CAP_PERFMON do not count inside a user namespace");
		return error_advise(error, "Run it as the host's root, with sudo. " INSTEAD);
	}
	if (access(KERNEL_BTF_PATH, R_OK) == 0 && libbpf_num_possible_cpus() > 0)
		return 0;
	if (errno == EMFILE)
		return fail_in_kernel(error, "count the CPUs", -EMFILE);
	if (access("/sys/devices/system/cpu", F_OK)) {
		fail(error, STATUS_UNSUPPORTED,
		     "cannot read the kernel's BTF: /sys is not mounted");
		return error_advise(error, "Mount it: mount -t sysfs sysfs /sys. " INSTEAD);
	}
	fail(error, STATUS_UNSUPPORTED, "this kernel has no BTF: " KERNEL_BTF_PATH " is missing");
	return error_advise(error, "Boot a kernel built with CONFIG_DEBUG_INFO_BTF=y. " INSTEAD);
}

static int fail_denied(struct error *error, const char *action)
{
	char text[256];

	fail(error, STATUS_DENIED, "not permitted to %s, even with CAP_BPF and CAP_PERFMON",
	     action);
	file_read(text, sizeof(text), "/sys/kernel/security/lockdown");
	if (strstr(text, "[confidentiality]"))
		return error_advise(
			error, "The kernel is in lockdown; boot with lockdown=integrity. " INSTEAD);
	if (thread_status_number(getpid(), "Seccomp") > 0)
		return error_advise(error,
				    "A seccomp filter applies here; it must allow bpf(). " INSTEAD);
	return error_advise(error,
			    "A security module may forbid it; before Linux 5.11, so does a low "
			    "`ulimit -l`. " INSTEAD);
}

int fail_in_kernel(struct error *error, const char *action, int negative_errno)
{
	int cause = -negative_errno;

	switch (cause) {
	case EPERM:
		return fail_denied(error, action);
	case EMFILE:
	case ENFILE:
		fail(error, STATUS_FAILED, "cannot %s: %s", action, strerror(cause));
		return descriptors_advise(error);
	case ENOMEM:
		fail(error, STATUS_FAILED, "cannot %s: %s", action, strerror(cause));
		return error_advise(error, "A smaller --max-rows needs less kernel memory.");
	case ENOSYS:
		fail(error, STATUS_UNSUPPORTED,
		     "this kernel has no bpf() call (CONFIG_BPF_SYSCALL)");
		return error_advise(error, INSTEAD);
	default:
		fail(error, STATUS_UNSUPPORTED, "this kernel cannot %s: %s", action,
		     libbpf_log.cause[0] ? libbpf_log.cause : strerror(cause));
		return error_advise(error, "--verbose shows the kernel's whole answer. " INSTEAD);
	}
}

int kernel_fail_to_open(struct error *error)
{
	return fail_in_kernel(error, "open the BPF object", -errno);
}
