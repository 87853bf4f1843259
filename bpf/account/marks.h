/* The probes of rztool.h. Each sends a reading of the thread's usage; user space pairs them. */
#pragma once

#include "bpf/account/totals.h"
#include "bpf/track/saved_arguments.h"

static __always_inline __u64 mark_address(__u64 regs_address)
{
	return BPF_CORE_READ((struct pt_regs *)regs_address, PROGRAM_COUNTER);
}

ARRAY_MAP(operand_sets, struct operands, MOST_OPERAND_SETS);

/* Global, so that it is verified once. */
__noinline __u64 mark_argument(__u64 regs, __u32 set, __u32 index)
{
	struct operands *operands = set ? bpf_map_lookup_elem(&operand_sets, &set) : NULL;

	if (!operands) {
#ifdef __TARGET_ARCH_arm64
		if (!index)
			return BPF_CORE_READ((struct pt_regs *)regs, regs[0]);
#endif
		return saved_argument((struct pt_regs *)regs, ABI_NATIVE, index);
	}

	struct operand *operand = &operands->of[index == 2 ? 2 : index == 1 ? 1 : 0];
	__u64 value = operand->number, unused_bits = 64 - 8 * operand->size;

	if (operand->kind != OPERAND_CONSTANT)
		bpf_probe_read_kernel(&value, sizeof(value), (void *)regs + operand->register_at);
	if (operand->kind == OPERAND_MEMORY)
		bpf_probe_read_user(&value, ((operand->size - 1) & 7) + 1,
				    (void *)value + operand->number);
	value <<= unused_bits;
	return operand->is_signed ? (__u64)((__s64)value >> unused_bits) : value >> unused_bits;
}

__noinline int send_mark(__u32 kind, __u64 action, __u64 name, __u64 value)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);

	if (!state)
		return 0;

	__u64 now = charge(state, state->in_kernel | state->in_mm ? ENTRY_UNKNOWN : ENTRY_USER);
	struct mark_record *mark = record_reserve(sizeof(*mark));
	bool is_totalled = keeps_totals && kind != MARK_VALUE;

	state->in_kernel = state->in_mm = 0;
	if (mark) {
		reading_fill(&mark->reading, state, task, kind, now);
		mark->reading.head.action = action;
		mark->value = value;
		mark->name[0] = 0;
		mark->has_name = name && bpf_probe_read_user_str(mark->name, MARK_NAME_SIZE,
								 (void *)name) > 0;
		__builtin_memcpy(mark->calls, state->calls, sizeof(mark->calls));
		if (is_totalled)
			totals_take_mark(state, &mark->reading, kind, action);
		bpf_ringbuf_submit(mark, BPF_RB_NO_WAKEUP);
	} else if (is_totalled) {
		totals_take_mark(state, NULL, kind, action);
	}
	__builtin_memset(state->calls, 0, sizeof(state->calls));
	if (kind == MARK_BEGIN || kind == MARK_SWITCH) {
		state->action = action;
		state->in_action = 1;
	} else if (kind == MARK_PAUSE || (kind == MARK_END && state->action == action)) {
		state->in_action = 0;
	}
	return 0;
}

/* Global, so that it is verified once. A thread may have taken a wanted name since it last ran. */
__noinline int measure_running_thread(bool in_kernel)
{
	struct task_state *state = prepare_to_measure(current_task());

	if (state) {
		state->in_kernel = in_kernel;
		state->run_state = ON_CPU;
	}
	return 0;
}

/*
 * Two overlays can show one file under two identities. It then gets two probes, which fire in turn
 * at one address, and only the first counts.
 */
static __always_inline bool is_duplicate_probe(struct task_state *state, __u64 address, __u64 file)
{
	if (state->mark_address == address && state->mark_file != file)
		return true;
	state->mark_address = address;
	state->mark_file = file;
	return false;
}

/* Global, so that it is verified once. */
__noinline int take_mark(__u64 regs, __u64 cookie)
{
	__u32 epoch = ONCE(gate.epoch), kind = (__u8)cookie, set = (__u32)cookie >> 8;

	if (epoch == EPOCH_BEFORE || epoch == EPOCH_AFTER)
		return 0;
	if (config.filters & FILTERS_THAT_CHANGE && !measured(current_task()))
		measure_running_thread(false);

	struct task_state *state = measured(current_task());

	if (!state || is_duplicate_probe(state, mark_address(regs), cookie >> 32))
		return 0;

	__u64 first = kind == MARK_PAUSE ? 0 : mark_argument(regs, set, 0);

	if (kind == MARK_BEGIN)
		return send_mark(kind, mark_argument(regs, set, 1), first, 0);
	if (kind == MARK_VALUE)
		return send_mark(kind, first, mark_argument(regs, set, 1),
				 mark_argument(regs, set, 2));
	return send_mark(kind, first, 0, 0);
}

SEC("uprobe")
int on_mark(void *ctx)
{
	take_mark(address_of(ctx), bpf_get_attach_cookie(ctx));
	return 0;
}

__u64 semaphores_found_low;

/* The signal goes before the record, so that user space's SIGCONT cannot overtake it. */
static __always_inline void stop_until_probed(__u64 file)
{
	struct record_head *head = record_reserve(sizeof(*head));

	if (!head)
		return;
	head_fill(head, current_task(), RECORD_FILE_LOADED, 0);
	head->action = file;
	if (head->process.pid)
		bpf_send_signal(SIGSTOP);
	bpf_ringbuf_submit(head, BPF_RB_NO_WAKEUP);
}

SEC("uprobe")
int on_file_start(void *ctx)
{
	__u64 cookie = bpf_get_attach_cookie(ctx);
	__u16 semaphore = 0;

	if (window_has_closed() || !measured(current_task()))
		return 0;
	if (!START_COOKIE_VALUE(cookie)) {
		stop_until_probed(START_COOKIE_NUMBER(cookie));
		return 0;
	}
	bpf_probe_read_user(&semaphore, sizeof(semaphore),
			    (void *)mark_address(address_of(ctx)) + START_COOKIE_NUMBER(cookie));
	if (!semaphore)
		__sync_fetch_and_add(&semaphores_found_low, 1);
	return 0;
}

/* For kernels without cookies. */
#define MARK_HOOK(name, kind)                     \
	SEC("uprobe")                             \
	int name(void *ctx)                       \
	{                                         \
		take_mark(address_of(ctx), kind); \
		return 0;                         \
	}

MARK_HOOK(mark_begin, MARK_BEGIN)
MARK_HOOK(mark_switch, MARK_SWITCH)
MARK_HOOK(mark_pause, MARK_PAUSE)
MARK_HOOK(mark_value, MARK_VALUE)
MARK_HOOK(mark_end, MARK_END)
