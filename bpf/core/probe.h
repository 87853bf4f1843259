/*
 * What every command's BPF file includes, after defining `struct row_key`. The build copies the
 * lines above that #include into the skeleton, so that cmd/NAME.c sees the same types.
 */
#pragma once

#include "bpf/core/events.h"
#include "bpf/core/filter.h"
#include "bpf/core/rows.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
