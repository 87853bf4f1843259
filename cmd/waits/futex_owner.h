/* The owner of a mutex in user space, which the kernel does not record. */
#pragma once

#include "base/index.h"
#include "bpf/waits/abi.h"
#include "system/worker.h"

/* All zero is ready for use, and good for one report. */
struct futex_owners {
	struct index known;
	struct patience patience;
	bool has_begun;
	bool has_given_up;
};

/*
 * For the record of a thread that waits for a mutex: the owner's thread id in its own pid
 * namespace, or 0. This reads 12 bytes of the process, in a worker, since that can block.
 */
uint32_t futex_owner(struct futex_owners *owners, const struct wait_record *record);

void futex_owners_free(struct futex_owners *owners);
