/*
 * The kernel raises a USDT semaphore in the first writable mapping of its page of the file. lld and
 * mold can put two segments on that page, and until a file is loaded the first is writable too. So
 * a process that starts after the probes were placed never sees such a shadowed semaphore rise.
 *
 * A uprobe where the file starts to run therefore raises it. Where the kernel lets no BPF program
 * write to a process, PROGRAM is stopped there instead, and the probes are placed only then. That
 * serves one process, and later ones are reported. Either way the kernel lowers it again.
 */
#pragma once

#include "cmd/account/usdt.h"

struct bpf_program;
struct report;

/* A file whose probes wait until PROGRAM has loaded it. */
struct awaited_file {
	int fd;
	struct elf_marks marks;
	struct bpf_link *link; /* NULL once it has come */
};

/* All zero is empty. */
struct semaphores {
	struct bpf_program *on_start; /* NULL on a kernel without cookies */
	bool may_wait;                /* PROGRAM has yet to start */

	struct semaphores_bpf *writer; /* loaded only for a file that needs it */
	bool writer_is_refused;
	VECTOR(struct bpf_link *) links;
	VECTOR(struct awaited_file) awaited;

	bool has_shadowed;
	bool has_unwatched; /* nothing tells whether those of some file rise */
	bool has_seen_marks;
	uint64_t failures_reported;
};

/* Returns true if the file's probes are to wait for a RECORD_FILE_LOADED. */
bool semaphores_await(struct semaphores *semaphores, int fd, const struct elf_marks *marks);

/* For that record's number. NULL if the file has come before. */
const struct awaited_file *semaphores_take_awaited(struct semaphores *semaphores, uint64_t number);

/* After this no process is stopped any more. */
void semaphores_stop_waiting(struct semaphores *semaphores);

/* Once a file's probes are placed: sees to the processes that start later. */
void semaphores_watch(struct semaphores *semaphores, int fd, const struct elf_marks *marks);

/* `found_low` is how often `on_start` has found one that did not rise. */
void semaphores_report(struct semaphores *semaphores, uint64_t found_low, struct report *report);
void semaphores_free(struct semaphores *semaphores);
