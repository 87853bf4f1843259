/*
 * An iterator that is first needed for a report need not delay the start. If its name begins with
 * late_, libbpf loads a stand-in, and the verifier gets the real one while the window is open. It
 * must not be attached automatically.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* For a command's `begin`. */
void late_programs_begin(const struct bpf_object *object);

/* Waits for the verifier. NULL on failure. */
struct bpf_link *late_program_attach(struct bpf_program *program, struct error *error);

/* For `doctor`, which opens no window: verifies all that are left. */
int late_programs_verify(struct error *error);
