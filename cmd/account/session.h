/* The callbacks of `account`: they route the kernel's records to threads and actions. */
#pragma once

#include "cmd/account/actions.h"
#include "cmd/account/hooks.h"
#include "cmd/account/marked_files.h"
#include "cmd/account/threads.h"
#include "cmd/account/work.h"

struct account {
	struct strings named_files; /* by --marks */

	struct probe *probe;
	bool with_marks;
	bool has_begun;
	struct account_hooks hooks;
	struct marked_files files;
	struct pids unsearched; /* processes with code that may have marks */
	struct thread_usages threads;
	struct actions actions;
	struct groups groups;
	struct work_names work_names;
	uint32_t drops;
	uint32_t drops_reported;
	struct error failure; /* of `begin`, if its status is set */
};

int account_configure(struct probe *probe, struct error *error);
int account_open(struct probe *probe, struct error *error);
void account_begin(struct probe *probe);
void account_tick(struct probe *probe);
int account_read(struct probe *probe, struct report *report, struct error *error);
void account_close(struct probe *probe);
