/*
 * What every command's BPF file includes, after defining `struct row_key`. The build copies the
 * lines above that #include into the skeleton, so that cmd/NAME.c sees the same types.
 */
#pragma once

#include "events.h"
#include "filter.h"
#include "rows.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
