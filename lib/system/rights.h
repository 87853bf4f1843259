/* What this process may do, and what else can refuse it. */
#pragma once

#include <stdbool.h>

#define POLICY_REMEDY                                                                         \
	"The policy must allow bpf() and perf_event_open(); `ausearch -m avc,seccomp` shows " \
	"what was denied."

bool has_capability(int capability);

/* Capabilities held there do not count for BPF or perf events. */
bool in_user_namespace(void);

/* The host's root with CAP_SYS_ADMIN, to whom the advice to use sudo is of no help. */
bool is_full_root(void);

/* Whether securityfs shows lockdown=confidentiality. Containers seldom mount it. */
bool is_locked_down(void);
bool is_locked_down_at(int folder, const char *path);

/*
 * Who refused a call that this process has the rights for, from its EACCES or EPERM. The text is a
 * clause, and lasts until the next call.
 */
const char *policy_that_refused(int cause);

/* The same for perf_event_open(), or NULL where a lack of rights can explain the refusal. */
const char *policy_that_refused_perf(int cause);
