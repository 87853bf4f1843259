/* The one table that says in which subsystem a system call works. */
#pragma once

#include <stdint.h>

#include "bpf/account/abi.h"

extern const char *const subsystem_names[SUBSYSTEMS];

/* Its subsystem and CALL_* flags. The name may be NULL. */
uint16_t call_traits_of(const char *name);
