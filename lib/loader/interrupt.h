/* The user-space half of bpf/track/interrupt.h. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/abi/interrupt.h"
#include "loader/btf_excerpt.h"

/* Before loading: chooses the method, and leaves out the hooks that it does not need. */
struct interrupt_config interrupt_configure(const struct btf_source *source,
					    struct bpf_object *object);
