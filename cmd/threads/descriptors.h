#pragma once

#include <stdbool.h>

#include "syscall_abi.h"

/* Whether the call works on the descriptor in its first argument. */
bool call_takes_descriptor(struct syscall_id call);
