#pragma once

#include <stdbool.h>

#include "bpf/abi/syscall.h"

/* Whether the call works on the descriptor in its first argument. */
bool call_takes_descriptor(struct syscall_id call);
