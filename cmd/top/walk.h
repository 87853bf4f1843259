/*
 * A quicker way to read all threads, for repeated reports. The task iterator finds each thread by
 * its pid and runs a program for it, one cache miss after another. Since Linux 6.7 one run of a
 * program can follow the kernel's own lists, in a quarter of the time.
 */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/top/abi.h"

/* Before the load. Returns false if it cannot be used here. */
bool walk_link(struct bpf_program *program);

/* Returns false if the kernel would not run it, or there are too many threads. */
bool walk_run(const struct bpf_program *program, const struct walk *walk);
