/*
 * Whether a hook runs in an interrupt, hard or soft, where the current task is a bystander. The
 * kernel's preemption count says so. On x86 that is a per-CPU variable, which BPF can name only
 * with CONFIG_KALLSYMS_ALL; but it lies at a fixed distance from the run queue, which is another.
 */
#pragma once

#include "bpf/abi/interrupt.h"
#include "bpf/core/maps.h"

#define SERVING_SOFTIRQ 0x100

const volatile struct interrupt_config interrupts;

enum interrupt_level {
	LEVEL_SOFT,
	LEVEL_HARD,
	INTERRUPT_LEVELS,
};

struct serving {
	__u8 levels[INTERRUPT_LEVELS];
};

PERCPU_ARRAY(serving, struct serving, 1);

/* Takes the current task. */
static __always_inline bool in_interrupt(struct task_struct *task)
{
	__u64 base = address_of(task);
	__u32 count = 0;

	if (bpf_core_field_exists(task->softirq_disable_cnt) &&
	    BPF_CORE_READ(task, softirq_disable_cnt) & SERVING_SOFTIRQ)
		return true;
	if (interrupts.method == INTERRUPTS_BY_HOOKS) {
		struct serving *now = array_at(&serving, 0);

		return now && (now->levels[LEVEL_HARD] ||
			       (now->levels[LEVEL_SOFT] &&
				!bpf_core_field_exists(task->softirq_disable_cnt)));
	}
	if (interrupts.method == INTERRUPTS_BY_RUN_QUEUE) {
		struct cfs_rq *queue = READ(task, se.cfs_rq);

		base = address_of(READ(queue, rq));
	}
	bpf_probe_read_kernel(&count, sizeof(count), (void *)(base + interrupts.offset));
	return count & interrupts.mask;
}

static __always_inline int set_serving(enum interrupt_level level, bool is_serving)
{
	struct serving *now = array_at(&serving, 0);

	if (now)
		now->levels[level] = is_serving;
	return 0;
}

/* For kernels whose BTF has no per-CPU variables. Exits attach first, so no entry lacks one. */
SEC("tp_btf/softirq_exit")
int serving_soft_exit(void *ctx)
{
	return set_serving(LEVEL_SOFT, false);
}

SEC("tp_btf/irq_handler_exit")
int serving_hard_exit(void *ctx)
{
	return set_serving(LEVEL_HARD, false);
}

/* The local timer's interrupt has no handler of the kind that irq_handler_entry reports. */
SEC("tp_btf/hrtimer_expire_exit")
int serving_timer_exit(void *ctx)
{
	return set_serving(LEVEL_HARD, false);
}

SEC("tp_btf/hrtimer_expire_entry")
int serving_timer_entry(void *ctx)
{
	return set_serving(LEVEL_HARD, true);
}

SEC("tp_btf/softirq_entry")
int serving_soft_entry(void *ctx)
{
	return set_serving(LEVEL_SOFT, true);
}

SEC("tp_btf/irq_handler_entry")
int serving_hard_entry(void *ctx)
{
	return set_serving(LEVEL_HARD, true);
}
