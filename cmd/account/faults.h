/* Timing page faults. No tracepoint ends one, but perf counts it as it begins and as it ends. */
#pragma once

#include <bpf/libbpf.h>

/* Returns a descriptor that keeps the hooks attached, or a negative errno. */
int faults_attach(const struct bpf_program *on_begin, const struct bpf_program *on_end);
