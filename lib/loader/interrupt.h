/* The user-space half of bpf/interrupt.h. */
#pragma once

#include <bpf/libbpf.h>

#include "interrupt_abi.h"
#include "kernel/btf_excerpt.h"

/* Before loading: chooses the method, and leaves out the hooks that it does not need. */
struct interrupt_config interrupt_configure(const struct btf_source *source,
					    struct bpf_object *object);
