#include "loader/interrupt.h"

#include "base/text.h"
#include "loader/btf_query.h"

/* Serving a softirq, a hard interrupt or an NMI. Merely having disabled them does not count. */
#define INTERRUPT_BITS 0x00ff0100U
/* The same where bits 16 to 23 count how often interrupts were disabled. */
#define MOVED_INTERRUPT_BITS 0x7f000100U

static long per_cpu_count_offset(void)
{
	long own = btf_per_cpu_offset("__preempt_count");

	if (own >= 0)
		return own;

	/* Linux 6.2 to 6.14. */
	long group = btf_per_cpu_offset("pcpu_hot");
	long within = btf_field_offset("pcpu_hot", "preempt_count");

	return group >= 0 && within >= 0 ? group + within : -1;
}

static struct interrupt_config choose_method(void)
{
	long run_queue = btf_per_cpu_offset("runqueues");
	uint32_t mask = btf_per_cpu_offset("local_interrupt_disable_state") >= 0
				? MOVED_INTERRUPT_BITS
				: INTERRUPT_BITS;

	/* Without per-CPU variables, the meaning of the bits is unknown too. */
	if (run_queue < 0)
		return (struct interrupt_config){ .method = INTERRUPTS_BY_HOOKS };

	long per_cpu = per_cpu_count_offset();

	if (per_cpu >= 0 && btf_field_offset("cfs_rq", "rq") >= 0)
		return (struct interrupt_config){ per_cpu - run_queue, INTERRUPTS_BY_RUN_QUEUE,
						  mask };

	long in_task = btf_field_offset("thread_info", "preempt_count");

	if (in_task >= 0 && btf_field_offset("task_struct", "thread_info") == 0)
		return (struct interrupt_config){ in_task, INTERRUPTS_BY_TASK, mask };
	return (struct interrupt_config){ .method = INTERRUPTS_BY_HOOKS };
}

struct interrupt_config interrupt_configure(struct bpf_object *object)
{
	struct interrupt_config config = choose_method();
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
		if (text_starts_with(bpf_program__name(program), "serving_"))
			bpf_program__set_autoload(program, config.method == INTERRUPTS_BY_HOOKS);
	return config;
}
