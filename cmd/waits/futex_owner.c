#include "cmd/waits/futex_owner.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "cmd/waits/wait.h"

#define MOST_MUTEXES 256
#define PATIENCE_NS (100 * NS_PER_MS)

/* The beginning of glibc's pthread_mutex_t, which is part of its ABI. */
struct mutex_head {
	uint32_t lock;
	uint32_t count;
	uint32_t owner;
};

struct mutex_job {
	struct io_job job;
	pid_t tid;
	uint64_t address;
	struct mutex_head head; /* all zero if it cannot be read */
};

static void read_mutex(struct io_job *job)
{
	struct mutex_job *mutex = (struct mutex_job *)job;
	struct iovec here = { &mutex->head, sizeof(mutex->head) };
	struct iovec there = { (void *)(uintptr_t)mutex->address, sizeof(mutex->head) };

	process_vm_readv(mutex->tid, &here, 1, &there, 1, 0);
}

uint32_t futex_owner(struct futex_owners *owners, const struct wait_record *record)
{
	uint64_t id = hash_word(record->waiter.global_pid, record->arguments[0]);
	struct mutex_job *mutex = index_get(&owners->known, id);

	if (!owners->has_begun)
		owners->patience = (struct patience){ PATIENCE_NS, PATIENCE_NS };
	owners->has_begun = true;
	if (!mutex) {
		if (owners->has_given_up || owners->known.count >= MOST_MUTEXES ||
		    !record->waiter.who.task.tid)
			return 0;
		mutex = xcalloc(1, sizeof(*mutex));
		mutex->tid = (pid_t)record->waiter.who.task.tid;
		mutex->address = record->arguments[0];
		io_job_start(&mutex->job, read_mutex);
		/* A job that is still running belongs to its worker, and is left to it. */
		owners->has_given_up = !io_job_await(&mutex->job, &owners->patience);
		if (owners->has_given_up)
			return 0;
		index_put(&owners->known, id, mutex);
	}
	if (futex_names_owner(record))
		return mutex->head.lock & FUTEX_TID_MASK;
	return mutex->head.lock ? mutex->head.owner : 0;
}

void futex_owners_free(struct futex_owners *owners)
{
	index_free(&owners->known, free);
}
