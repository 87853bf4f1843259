/* Loading the hooks of `account` for this kernel, and reading what they keep in maps. */
#pragma once

#include "cmd/account/uprobes.h"
#include "loader/paths.h"

struct account_bpf;

typedef void take_record(void *context, const struct record_head *record);

/* Set the first two, and zero the rest. */
struct account_hooks {
	take_record *take;
	void *context;

	struct account_bpf *skel;
	struct bpf_link *iterator;
	struct ring_buffer *ring;
	size_t budget;
	int faults; /* see faults_attach(); 0 before it */
	struct paths paths;
};

/* Also sets probe->unmeasured. `uprobes` is left without hooks unless `with_marks`. */
int account_hooks_open(struct account_hooks *hooks, struct probe *probe, struct uprobes *uprobes,
		       bool with_marks, struct error *error);

/* Passes on the records in the ring. */
void account_hooks_collect(struct account_hooks *hooks);

/* How many records have found the ring full. */
uint32_t account_hooks_drops(const struct account_hooks *hooks);

/* How often a process has started with a semaphore that did not rise. */
uint64_t account_hooks_low_semaphores(const struct account_hooks *hooks);

/* Visits a reading of every thread, and starts to measure those that are new. */
int account_hooks_scan(struct account_hooks *hooks, take_record *visit, struct error *error);

/* Fills in `files`, `evictors`, what the kernel lost, and the notes on what it cannot give. */
int account_hooks_report(struct account_hooks *hooks, struct probe *probe, struct report *report,
			 struct error *error);
void account_hooks_free(struct account_hooks *hooks);
