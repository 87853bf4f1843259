/* The system calls that are file operations, for the table of bpf/fslat/syscall_layer.h. */
#pragma once

#include <stdbool.h>

#include "bpf/fslat/abi.h"

/* Fills in the form of every call of every ABI, as far as its operations are wanted. */
void file_calls_fill(__u32 forms[SYSCALL_SLOTS], const bool wants[OPS], enum layer layer);
