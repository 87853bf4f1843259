/* What a thread waits on, in words. Equal descriptions are shared. */
#pragma once

#include <stdint.h>

#include "base/index.h"
#include "bpf/waits/abi.h"
#include "report/table.h"
#include "cmd/waits/clues.h"

enum wait_kind {
	KIND_FUTEX,
	KIND_PIPE,
	KIND_SOCKET,
	KIND_FILE_LOCK,
	KIND_KERNEL_LOCK,
	KIND_DISK,
	KIND_FILESYSTEM,
	KIND_MEMORY,
	KIND_TIMER,
	KIND_CHILD,
	KIND_SIGNAL,
	KIND_OTHER,
};

extern const char *const kind_names[];

/* What the wait says by itself about whether work is held up. judge.c adds what its chain says. */
enum need {
	NEED_BLOCKED, /* it is: by a disk, memory, a lock, a full buffer or a stop signal */
	NEED_REPLY,   /* a client waits for an answer, which may be a long poll */
	NEED_INPUT,   /* it waits for another thread, a child or the time, as any consumer does */
	NEED_REQUEST, /* a server waits for its next client */
};

struct wait {
	enum wait_kind kind;
	enum need need;
	const char *reason; /* a constant, or NULL */
	enum direction direction;
	enum sleep_state state;
	struct syscall_id call;
	bool is_loop; /* in epoll, poll or select */
	bool is_dns;
	bool is_parked; /* on a futex, in the manner of the idle threads of Go */
	bool is_client; /* on a socket that connected to a server */
	uint64_t id;
	uint64_t group; /* equal for the waits that make one chain, such as all files of one disk */
	char *object;
	char *mount;
	char *fstype;
	char *device;
	bool is_kept; /* for catalog_prune() */
};

/* The parts of a record. Those that it lacks are NULL. */
struct record_parts {
	const struct wait_record *head;
	const __u64 *frames;
	const struct mount_text *mount;
	const struct file_record *file;
	bool follows_request; /* the data that ended it is a reply, though the hooks could not tell
			       */
};

struct record_parts record_parts(const struct wait_record *record);

/* All zero is empty. */
struct catalog {
	struct index waits;
	struct known_clues clues;
	size_t most_waits; /* further ones lose their object */
	bool overflowed;
};

const struct wait *catalog_describe(struct catalog *catalog, const struct wait_record *record,
				    bool follows_request);

/* The same wait, for when it has run into its timeout and the thread has gone on to other work. */
const struct wait *catalog_timed_out(struct catalog *catalog, const struct wait *wait);

/* For waits of which none could be described. */
const struct wait *catalog_unknown(struct catalog *catalog);

/* Frees the waits that are not marked with is_kept, and clears that mark. */
void catalog_prune(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* The object with both ends of a connection. The caller frees it. */
char *wait_full_object(const struct wait *wait, const struct wait_record *record);

/* Whether the wait for the record's call ends by itself. */
bool record_has_timeout(const struct wait_record *record);

/* Whether the futex's value names its owner, as for a robust or priority-inheriting mutex. */
bool futex_names_owner(const struct wait_record *record);
bool futex_is_private(const struct wait_record *record);

/* Whether the task that ends such a wait is its cause, and whether a chain goes on to that task. */
bool wait_has_waker(const struct wait *wait);
bool wait_leads_on(const struct wait *wait);

/* A futex that nobody wakes, and that the thread leaves at its timeout, is how some runtimes sleep.
 */
bool wait_is_for_time(const struct wait *wait);

/* Whether a server sleeps where it takes requests. It may still hold some, as with a long poll. */
bool wait_is_in_own_loop(const struct wait *wait);

/* Sets the WHAT_* columns of columns.h, which begin at `first`. */
void wait_fill(const struct wait *wait, struct row *row, int first);
