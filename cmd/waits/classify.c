#include "cmd/waits/classify.h"

#include <linux/futex.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "bpf/abi/flow.h"
#include "system/syscall_table.h"

#define MUTEX_IS_CONTENDED 2

enum {
	FUTEX_ADDRESS,
	FUTEX_OPERATION,
	FUTEX_VALUE,
};

static struct wait verdict(enum wait_kind kind, enum need need, const char *reason)
{
	return (struct wait){ .kind = kind, .need = need, .reason = reason };
}

/* The newer calls, futex_wait and futex_waitv, take other arguments. */
static int futex_operation(const struct wait_record *record)
{
	return syscall_info(record->call).timeout == 4 &&
			       !(syscall_info(record->call).flags & SYSCALL_BATCHES)
		       ? (int)record->arguments[FUTEX_OPERATION]
		       : -1;
}

bool futex_names_owner(const struct wait_record *record)
{
	int command = futex_operation(record) & FUTEX_CMD_MASK;
	uint32_t value = (uint32_t)record->arguments[FUTEX_VALUE];

	/* A thread id has 22 bits at most. */
	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
	       ((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
		value >> 22 == FUTEX_WAITERS >> 22 && value != FUTEX_WAITERS);
}

bool futex_is_private(const struct wait_record *record)
{
	return futex_operation(record) >= 0 && futex_operation(record) & FUTEX_PRIVATE_FLAG;
}

/*
 * The usual futex mutex sleeps while its word is 2, "locked, with waiters". Condition variables and
 * semaphores use FUTEX_WAIT_BITSET or other values.
 */
static struct wait classify_futex(const struct wait_record *record)
{
	bool is_plain = (futex_operation(record) & FUTEX_CMD_MASK) == FUTEX_WAIT;
	uint32_t value = (uint32_t)record->arguments[FUTEX_VALUE];
	struct wait wait = verdict(KIND_FUTEX, NEED_INPUT, NULL);

	if ((is_plain && value == MUTEX_IS_CONTENDED) || futex_names_owner(record))
		return verdict(KIND_FUTEX, NEED_BLOCKED, "lock");
	wait.is_parked = is_plain && !value;
	return wait;
}

static bool is_anonymous(const struct file_record *file, const char *name)
{
	return file && file->kind == FILE_ANONYMOUS && file->length == strlen(name) &&
	       memcmp(file->text, name, file->length) == 0;
}

static struct wait classify_socket(const struct record_parts *record, bool is_loop)
{
	const struct wait_record *head = record->head;
	const struct file_record *file = record->file;
	struct wait wait = verdict(KIND_SOCKET, NEED_INPUT, NULL);
	/* An event loop's typical file is one with nothing outstanding, so it is not full. */
	bool is_outstanding = !is_loop || head->flags & WAIT_OUTSTANDING;

	if (head->direction == DIRECTION_WRITING && is_outstanding)
		return verdict(KIND_SOCKET, NEED_BLOCKED, "full");
	if (head->direction == DIRECTION_CONNECTING)
		return verdict(KIND_SOCKET, NEED_BLOCKED, "connect");
	if (head->side == SIDE_SERVER || head->direction == DIRECTION_ACCEPTING)
		return verdict(KIND_SOCKET, NEED_REQUEST, "request");
	if (head->flags & WAIT_FOR_REPLY || record->follows_request) {
		wait = verdict(KIND_SOCKET, NEED_REPLY, "reply");
		wait.is_dns =
			file && file->family != AF_UNIX && ntohs(file->remote_port) == DNS_PORT;
	}
	return wait;
}

/* For an interruptible wait on a descriptor, directly or through an event loop. */
static struct wait classify_file(const struct record_parts *record, bool is_loop)
{
	const struct wait_record *head = record->head;

	if (head->file_type == S_IFSOCK)
		return classify_socket(record, is_loop);
	if (head->file_type == S_IFIFO)
		return head->direction == DIRECTION_WRITING &&
				       (!is_loop || head->flags & WAIT_OUTSTANDING)
			       ? verdict(KIND_PIPE, NEED_BLOCKED, "full")
			       : verdict(KIND_PIPE, NEED_INPUT, NULL);
	if (head->flags & WAIT_FOR_NO_FILE || is_anonymous(record->file, "[timerfd]"))
		return verdict(KIND_TIMER, NEED_INPUT, NULL);
	if (is_anonymous(record->file, "[signalfd]"))
		return verdict(KIND_SIGNAL, NEED_INPUT, NULL);
	if (is_anonymous(record->file, "[pidfd]"))
		return verdict(KIND_CHILD, NEED_INPUT, NULL);
	/* A set that was too large to search, with nothing found so far. */
	if (is_loop && !record->file)
		return verdict(KIND_SOCKET, NEED_REQUEST, "request");
	if (syscall_info(head->call).flags & SYSCALL_SOCKET)
		return classify_socket(record, is_loop);
	return verdict(KIND_OTHER, NEED_INPUT, NULL);
}

static bool is_on_regular_file(const struct wait_record *record)
{
	return record->file_type == S_IFREG || record->file_type == S_IFDIR ||
	       record->file_type == S_IFBLK;
}

static const char *lock_name(const struct wait_record *record, enum stack_clue clue)
{
	return record->flags & WAIT_ON_MMAP_LOCK                     ? "mmap_lock"
	       : record->flags & WAIT_ON_INODE_LOCK                  ? "inode_lock"
	       : record->flags & WAIT_ON_MUTEX || clue == CLUE_MUTEX ? "mutex"
	       : record->flags & WAIT_ON_RWSEM || clue == CLUE_RWSEM ||
			       clue == CLUE_THREAD_GROUP_LOCK
		       ? "rwsem"
		       : NULL;
}

static struct wait classify_uninterruptible(const struct wait_record *record, enum stack_clue clue)
{
	struct syscall_info info = syscall_info(record->call);

	if (lock_name(record, clue))
		return verdict(KIND_KERNEL_LOCK, NEED_BLOCKED, lock_name(record, clue));
	if (record->flags & WAIT_MEMSTALL)
		return verdict(KIND_MEMORY, NEED_BLOCKED, "refault");
	if (record->flags & WAIT_IOWAIT || info.flags & SYSCALL_SYNCS || clue != CLUE_NONE) {
		bool writes = record->direction == DIRECTION_WRITING || clue == CLUE_WRITEBACK;

		return verdict(KIND_DISK, NEED_BLOCKED,
			       record->flags & WAIT_IO_THROTTLED ? "io_throttle"
			       : info.flags & SYSCALL_SYNCS      ? "fsync"
			       : clue == CLUE_JOURNAL            ? "journal"
			       : writes                          ? "write"
								 : "read");
	}
	/* vfork sleeps for as long as the child likes. */
	if (info.flags & SYSCALL_FORKS)
		return verdict(KIND_CHILD, NEED_INPUT, NULL);
	return verdict(is_on_regular_file(record) || info.wait == SYSWAIT_FILE ? KIND_FILESYSTEM
									       : KIND_OTHER,
		       NEED_BLOCKED, NULL);
}

static struct wait classify_interruptible(const struct record_parts *record)
{
	const struct wait_record *head = record->head;
	struct syscall_info info = syscall_info(head->call);

	/* Outside a call a thread sleeps for a page or to close its files, never for work. */
	if (head->call.number < 0)
		return verdict(KIND_OTHER, head->flags & WAIT_WORKER ? NEED_INPUT : NEED_BLOCKED,
			       NULL);
	switch (info.wait) {
	case SYSWAIT_FUTEX:
		return classify_futex(head);
	case SYSWAIT_FILE_LOCK:
		return verdict(KIND_FILE_LOCK, NEED_BLOCKED, NULL);
	case SYSWAIT_TIMER:
		return verdict(KIND_TIMER, NEED_INPUT, NULL);
	case SYSWAIT_CHILD:
		return verdict(KIND_CHILD, NEED_INPUT, NULL);
	case SYSWAIT_SIGNAL:
		return verdict(KIND_SIGNAL, NEED_INPUT, NULL);
	case SYSWAIT_POLL:
	case SYSWAIT_SELECT:
	case SYSWAIT_EPOLL:
		return classify_file(record, true);
	case SYSWAIT_FILE:
		/* Opening a FIFO or a terminal waits for a peer. */
		if (head->file_type != S_IFIFO && head->file_type != S_IFCHR &&
		    (info.path || info.flags & SYSCALL_SYNCS))
			return verdict(KIND_FILESYSTEM, NEED_BLOCKED, NULL);
		return classify_file(record, false);
	default:
		return classify_file(record, false);
	}
}

static bool has_file_server(const struct mount_text *mount)
{
	for (const char *const *type =
		     NAMES("fuse", "nfs", "cifs", "smb", "ceph", "9p", "virtiofs");
	     mount && *type; type++)
		if (text_starts_with(mount->fstype.type, *type))
			return true;
	return false;
}

/* A wait for a page looks the same on every filesystem, so the type must tell. */
static bool awaits_file_server(const struct record_parts *record, enum stack_clue clue)
{
	const struct wait_record *head = record->head;
	enum syscall_wait wait = syscall_info(head->call).wait;

	/* FUSE also passes on the waits for a lock, and those of a device that a daemon provides.
	 */
	if (wait == SYSWAIT_FILE_LOCK || head->file_type == S_IFCHR)
		return false;
	return clue == CLUE_SERVER || (has_file_server(record->mount) && !lock_name(head, clue) &&
				       (wait == SYSWAIT_FILE || wait == SYSWAIT_DESCRIPTOR));
}

static struct wait classify_sleep(const struct record_parts *record, enum stack_clue clue)
{
	static const struct {
		enum wait_kind kind;
		const char *reason;
	} decisive[CLUE_NONE + 1] = {
		[CLUE_MEMORY_HIGH] = { KIND_MEMORY, "memory_high" },
		[CLUE_CGROUP_RECLAIM] = { KIND_MEMORY, "cgroup_reclaim" },
		[CLUE_COMPACTION] = { KIND_MEMORY, "compaction" },
		[CLUE_RECLAIM] = { KIND_MEMORY, "reclaim" },
		[CLUE_SWAP_IN] = { KIND_MEMORY, "swap_in" },
		[CLUE_DIRTY_THROTTLE] = { KIND_DISK, "dirty_throttle" },
		[CLUE_IO_THROTTLE] = { KIND_DISK, "io_throttle" },
		[CLUE_FROZEN] = { KIND_FILESYSTEM, "frozen" },
	};

	if (record->head->state >= SLEEP_STOPPED)
		return verdict(KIND_SIGNAL, NEED_BLOCKED, "stopped");
	if (decisive[clue].reason)
		return verdict(decisive[clue].kind, NEED_BLOCKED, decisive[clue].reason);
	if (awaits_file_server(record, clue))
		return verdict(KIND_FILESYSTEM, NEED_BLOCKED, "server");
	if (record->head->state == SLEEP_UNINTERRUPTIBLE && clue != CLUE_SERVER)
		return classify_uninterruptible(record->head, clue);
	return classify_interruptible(record);
}

struct wait classify(const struct record_parts *record, enum stack_clue clue)
{
	const struct wait_record *head = record->head;
	struct wait wait = classify_sleep(record, clue);
	enum syscall_wait call = syscall_info(head->call).wait;

	wait.direction = head->direction;
	wait.state = head->state;
	wait.call = head->call;
	wait.is_client = head->side == SIDE_CLIENT;
	wait.is_loop = call == SYSWAIT_POLL || call == SYSWAIT_SELECT || call == SYSWAIT_EPOLL;
	return wait;
}

bool record_has_timeout(const struct wait_record *record)
{
	struct syscall_info info = syscall_info(record->call);

	if (record->state != SLEEP_INTERRUPTIBLE)
		return false;
	if (info.timeout)
		return info.timeout <= CALL_ARGUMENTS && record->arguments[info.timeout - 1];
	/* These two take milliseconds, and a negative number for none. */
	if (info.wait == SYSWAIT_POLL || info.wait == SYSWAIT_EPOLL)
		return (int)record->arguments[info.wait == SYSWAIT_POLL ? 2 : 3] >= 0;
	return info.wait == SYSWAIT_TIMER || record->flags & WAIT_SOCKET_TIMEOUT;
}
