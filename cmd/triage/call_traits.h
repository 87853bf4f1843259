#pragma once

#include <stdint.h>

/* The CALL_* bits of a system call, by its name, which may be NULL. */
uint16_t call_traits(const char *name);
