/* The user-space half of bpf/track/interrupt.h. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/abi/interrupt.h"
#include "loader/btf_query.h"

/* Before loading: chooses the method, and leaves out the hooks that it does not need. */
struct interrupt_config interrupt_configure(struct bpf_object *object);
