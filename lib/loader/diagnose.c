/* Saying why BPF would not load, and what to do about it. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "loader/btf_query.h"
#include "loader/internal.h"
#include "system/descriptors.h"
#include "system/file.h"
#include "system/rights.h"

#define INSTEAD "`rztool schedlat` works without BPF."

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* libbpf's logger takes no context, so this has to be global. */
static struct {
	bool verbose;
	pid_t printer;
	bool verifier_refused;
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
	/* A refusal that comes before the verifier leaves the log empty. */
	if (!log[0])
		return;
	libbpf_log.verifier_refused = true;
	set_cause(verifier_reason(log));
}

static int remember_cause(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN)
		return 0;

	char *line = xvasprintf(format, arguments);

	/* A worker may load programs too. It must not print, or it and the run wait for each other.
	 */
	if (libbpf_log.verbose && getpid() == libbpf_log.printer)
		fputs(line, stderr);
	if (strstr(line, "BEGIN PROG LOAD LOG"))
		log_verifier_refusal(line);
	else if (!libbpf_log.cause[0])
		set_cause(line);
	free(line);
	return 0;
}

void loader_capture_log(bool verbose)
{
	libbpf_log.verbose = verbose;
	libbpf_log.printer = getpid();
	libbpf_log.verifier_refused = false;
	libbpf_log.cause[0] = '\0';
	libbpf_set_print(remember_cause);
}

bool in_nested_pid_namespace(void)
{
	/* Without procfs assume so: that way is slower, and right either way. */
	return file_inode("/proc/self/ns/pid") != FIRST_PID_NAMESPACE;
}

/* Returns 0 or a negative errno. The program is valid, so no refusal is about its code. */
static int try_program(bool reads_kernel_memory)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	size_t first = reads_kernel_memory ? 0 : COUNT_OF(code) - 2;
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", code + first,
			       COUNT_OF(code) - first, NULL);

	return fd < 0 ? fd : close(fd);
}

/* Lockdown takes away the helper that reads the kernel, and the verifier then answers EINVAL. */
static int check_policy(struct error *error)
{
	int result = try_program(true);

	if (is_locked_down() || (result == -EINVAL && try_program(false) == 0)) {
		fail(error, STATUS_DENIED,
		     "not permitted: the kernel is in lockdown (confidentiality), where BPF may "
		     "not "
		     "read its memory");
		return error_advise(error, "Boot with lockdown=integrity. " INSTEAD);
	}
	if (result == -EACCES || result == -EPERM)
		return fail_in_kernel(error, "load BPF programs", result);
	return 0;
}

int loader_check(struct error *error)
{
	bool admin = has_capability(CAP_SYS_ADMIN);
	bool bpf = admin || has_capability(CAP_BPF), perfmon = admin || has_capability(CAP_PERFMON);

	if (!bpf || !perfmon) {
		fail(error, STATUS_DENIED, "not permitted: loading BPF needs %s",
		     bpf       ? "CAP_PERFMON as well as CAP_BPF"
		     : perfmon ? "CAP_BPF as well as CAP_PERFMON"
			       : "CAP_BPF and CAP_PERFMON");
		return error_advise(error,
				    "Run it with sudo, or give its container those capabilities. "
				    "`rztool schedlat` needs neither.");
	}
	if (in_user_namespace()) {
		fail(error, STATUS_DENIED,
		     "not permitted: CAP_BPF and CAP_PERFMON do not count inside a user namespace");
		return error_advise(error, "Run it as the host's root, with sudo. " INSTEAD);
	}
	if (access(KERNEL_BTF_PATH, R_OK) == 0 && libbpf_num_possible_cpus() > 0)
		return check_policy(error);
	if (errno == EACCES)
		return fail_in_kernel(error, "read /sys", -EACCES);
	if (errno == EMFILE)
		return fail_in_kernel(error, "count the CPUs", -EMFILE);
	if (!file_inode("/sys/devices/system/cpu")) {
		fail(error, STATUS_UNSUPPORTED,
		     "cannot read the kernel's BTF: /sys is not mounted");
		return error_advise(error, "Mount it: mount -t sysfs sysfs /sys. " INSTEAD);
	}
	fail(error, STATUS_UNSUPPORTED, "this kernel has no BTF: " KERNEL_BTF_PATH " is missing");
	return error_advise(error, "Boot a kernel built with CONFIG_DEBUG_INFO_BTF=y. " INSTEAD);
}

static bool charges_locked_memory(void)
{
	struct utsname system;

	return uname(&system) == 0 && strverscmp(system.release, "5.11") < 0;
}

static int fail_denied(struct error *error, const char *action, int cause)
{
	struct rlimit locked;

	/* libbpf raises the limit where it applies, if it may. */
	if (cause == EPERM && charges_locked_memory() && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
	    locked.rlim_cur != RLIM_INFINITY) {
		fail(error, STATUS_DENIED, "not permitted to %s, even with CAP_BPF and CAP_PERFMON",
		     action);
		return error_advise(error, "Before Linux 5.11 a low `ulimit -l` forbids it; so can "
					   "seccomp or a security module. " INSTEAD);
	}
	fail(error, STATUS_DENIED, "not permitted to %s: %s", action, policy_that_refused(cause));
	return error_advise(error, POLICY_REMEDY " " INSTEAD);
}

int fail_in_kernel(struct error *error, const char *action, int negative_errno)
{
	int cause = -negative_errno;

	/* The verifier answers EACCES too, but it says why. */
	if (cause == EPERM || (cause == EACCES && !libbpf_log.verifier_refused))
		return fail_denied(error, action, cause);
	switch (cause) {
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

int loader_fail_to_open(struct error *error)
{
	return fail_in_kernel(error, "open the BPF object", -errno);
}
