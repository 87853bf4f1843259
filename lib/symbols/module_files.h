/*
 * Finding the files behind a module, in any container and after its process has gone. Whoever owns
 * the process also controls these paths, so only regular files are opened, and each is checked.
 */
#pragma once

#include "bpf/abi/call_stack.h"

/* The places to look: the root of each witness, and then rztool's own. */
#define ROOTS (WITNESSES + 1)

/* Each returns a descriptor, or -1. */
int module_open_file(const struct module_record *record);
int module_open_debug_file(const struct module_record *record, int root, const char *build_id);
int module_open_perf_map(const struct module_record *record);
