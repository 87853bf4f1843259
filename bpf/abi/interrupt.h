/* How bpf/track/interrupt.h tells an interrupt on this kernel. lib/loader/interrupt.c works it out.
 */
#pragma once

#include <linux/types.h>

enum interrupt_method {
	INTERRUPTS_BY_HOOKS,
	INTERRUPTS_BY_TASK,      /* the preemption count lies at `offset` from the task */
	INTERRUPTS_BY_RUN_QUEUE, /* or from this CPU's run queue */
};

struct interrupt_config {
	__s64 offset;
	__u32 method;
	__u32 mask; /* the bits of the count that mean an interrupt */
};
