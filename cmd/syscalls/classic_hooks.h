/*
 * Newer kernels let a task be preempted inside a BTF hook on system calls, and until it runs again
 * they skip that hook on its CPU. The classic tracepoints cost more, but cannot be preempted.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

enum classic_hook {
	CLASSIC_ENTER,
	CLASSIC_EXIT,
	CLASSIC_HOOKS,
};

/* All zero is closed. */
struct classic_hooks {
	int events[CLASSIC_HOOKS];
	int count;
};

bool kernel_preempts_syscall_hooks(void);

int classic_hooks_open(struct classic_hooks *hooks, struct error *error);
int classic_hooks_attach(const struct classic_hooks *hooks, enum classic_hook hook,
			 const struct bpf_program *program, struct error *error);
void classic_hooks_close(struct classic_hooks *hooks);
