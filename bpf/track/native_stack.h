/* The steps that follow the rules of user space up a stack, and that copy what they cannot follow.
 */
#pragma once

#include "bpf/kernel/vma.h"
#include "bpf/track/stack_scratch.h"

/* A leaf function may keep its registers this far below the stack pointer. */
#define RED_ZONE_BYTES 128

#define LARGEST_COPY (256 << 10)
#define BLIND_COPY (32 << 10) /* where the top of the stack is unknown, as for a goroutine */
#define SPARING_COPY (8 << 10)
#define MOST_CHUNKS (LARGEST_COPY / CHUNK_BYTES)

/* Generated code may be replaced, so a stack through it gets a new id about once a second. */
#define JIT_TIME_SHIFT 30

/* By rule_key(). Only user space writes it. */
CACHE_MAP(unwind_rules, struct unwind_rule);

static __always_inline int walk_ends(struct stack_scratch *scratch, enum walk_end end)
{
	scratch->record.end = end;
	return 0;
}

/* A 32-bit process gets no rules, and its stacks follow frame pointers to their end. */
static __always_inline int native_step_32(struct capture capture)
{
	struct stack_scratch *scratch = capture.scratch;
	__u64 *registers = scratch->record.registers;
	__u64 pair = user_word(capture, (__u32)registers[SAVED_FP]);

	if (HAS_LINK_REGISTER || !(pair >> 32))
		return walk_ends(scratch, HAS_LINK_REGISTER || (__u32)registers[SAVED_FP]
						  ? WALK_CUT
						  : WALK_WHOLE);
	registers[SAVED_FP] = (__u32)pair;
	scratch->address = (pair >> 32) - 1;
	return 1;
}

static __always_inline int native_step_over_signal(struct capture capture)
{
	struct stack_scratch *scratch = capture.scratch;
	__u64 *registers = scratch->record.registers, sp = registers[SAVED_SP];

	registers[SAVED_FP] = user_word(capture, sp + SIGNAL_FRAME_FP);
	registers[SAVED_LINK] = user_word(capture, sp + SIGNAL_FRAME_LINK);
	registers[SAVED_SP] = user_word(capture, sp + SIGNAL_FRAME_SP);
	scratch->address = registers[SAVED_PC] = user_word(capture, sp + SIGNAL_FRAME_PC);
	return scratch->address ? 1 : walk_ends(scratch, WALK_CUT);
}

static __always_inline int native_step_to_caller(struct capture capture,
						 const struct unwind_rule *rule)
{
	struct stack_scratch *scratch = capture.scratch;
	struct stack_record *record = &scratch->record;
	__u64 *registers = record->registers, cfa = registers[SAVED_FP] + rule->cfa_offset;

	if (rule->kind == RULE_REALIGNED) {
		cfa = user_word(capture, cfa);
		registers[SAVED_FP] = user_word(capture, registers[SAVED_FP]);
	} else if (rule->kind == RULE_SP && HAS_LINK_REGISTER &&
		   record->flags & STACK_SP_IS_GUESS) {
		cfa = rule->fp_offset ? registers[SAVED_FP] - rule->fp_offset : 0;
	} else if (rule->kind == RULE_SP) {
		cfa = registers[SAVED_SP] + rule->cfa_offset;
	}

	__u64 pc =
		rule->pc_offset ? user_word(capture, cfa + rule->pc_offset) : registers[SAVED_LINK];

	if (rule->fp_offset)
		registers[SAVED_FP] = user_word(capture, cfa + rule->fp_offset);
	if (HAS_LINK_REGISTER) {
		record->flags &= ~STACK_SP_IS_GUESS;
		record->flags |= rule->kind >= RULE_CHAIN ? STACK_SP_IS_GUESS : 0;
		registers[SAVED_LINK] = 0;
	}
	registers[SAVED_SP] = cfa;
	registers[SAVED_PC] = pc & CODE_ADDRESS_MASK;
	/* A call can be the last instruction of its function. */
	scratch->address = registers[SAVED_PC] - 1;
	return pc ? 1 : walk_ends(scratch, WALK_CUT);
}

/* Adds a frame and finds its caller. Returns 0 once it has set how the walk ends. */
static __always_inline int native_step(struct capture capture)
{
	struct stack_scratch *scratch = capture.scratch;
	struct stack_record *record = &scratch->record;
	__u64 key = rule_key(record->files_id, scratch->address);

	if (record->user_depth >= scratch->most_frames)
		return walk_ends(scratch, WALK_TOO_DEEP);
	stack_add_frame(scratch, scratch->address, record->registers[SAVED_SP]);
	record->user_depth++;
	if (record->process.is_32_bit)
		return native_step_32(capture);

	const struct unwind_rule *rule = bpf_map_lookup_elem(&unwind_rules, &key);

	if (!rule)
		return walk_ends(scratch, WALK_NEEDS_COPY);
	if (rule->kind == RULE_OUTERMOST ||
	    (rule->kind == RULE_GO_CHAIN && !record->registers[SAVED_FP]))
		return walk_ends(scratch, WALK_WHOLE);
	if (rule->kind == RULE_SIGNAL)
		return native_step_over_signal(capture);
	if (rule->kind == RULE_JIT_CHAIN)
		scratch->hash += record->time_ns >> JIT_TIME_SHIFT;
	return native_step_to_caller(capture, rule);
}

static __always_inline bool is_in_copy(const struct stack_scratch *scratch, __u64 address)
{
	return address >= scratch->record.registers[SAVED_SP] - RED_ZONE_BYTES &&
	       address < scratch->copy_end;
}

/*
 * The frame without a rule may need a register that the steps above do not restore. So user space
 * starts from the innermost frame again, unless that lies far away or on another stack.
 */
static __always_inline void copy_start_over(struct stack_scratch *scratch)
{
	struct stack_record *record = &scratch->record;
	__u64 first_sp = word_at(scratch->first_registers + SAVED_SP * sizeof(__u64));

	if (record->registers[SAVED_SP] - first_sp > BLIND_COPY / 2)
		return;
	bpf_probe_read_kernel(record->registers, sizeof(record->registers),
			      (void *)scratch->first_registers);
	record->flags = (record->flags & ~STACK_SP_IS_GUESS) | STACK_STARTS_OVER;
}

/* Chooses the part of the stack to copy: all that is in use, unless the ring is filling up. */
__noinline int copy_prepare(__u32 user)
{
	struct stack_scratch *scratch = stack_scratch_of(user);

	if (!scratch)
		return 0;

	__u64 quarter = bpf_ringbuf_query(&stack_records, BPF_RB_RING_SIZE) / 4;
	__u64 used = bpf_ringbuf_query(&stack_records, BPF_RB_AVAIL_DATA);

	if (used <= 2 * quarter)
		copy_start_over(scratch);

	struct task_struct *task = (void *)scratch->task;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 sp = scratch->record.registers[SAVED_SP], most = LARGEST_COPY - CHUNK_BYTES;
	struct vm_area_struct *vma = (void *)vma_at((__u64)mm, sp);
	__u64 end = vma ? BPF_CORE_READ(vma, vm_end) : sp + BLIND_COPY;
	__u64 top = BPF_CORE_READ(mm, start_stack);

	/* The C library keeps a thread's descriptor above its stack. */
	if (top < sp || top > end)
		top = thread_pointer_of(task, false);
	if (top < sp || top > end) {
		top = end;
		most = BLIND_COPY;
	}

	if (used > 2 * quarter && top - sp > SPARING_COPY) {
		most = SPARING_COPY;
		scratch->record.flags |= STACK_COPY_CUT;
	}
	scratch->copy_at = (sp - RED_ZONE_BYTES) & ~(CHUNK_BYTES - 1ULL);
	scratch->copy_end = top - sp > most ? sp + most : top;
	scratch->chain = scratch->record.registers[SAVED_FP];
	if (used > 2 * quarter || !is_in_copy(scratch, scratch->chain))
		scratch->chain = 0;
	if (used > 3 * quarter) {
		scratch->copy_end = 0;
		scratch->record.flags |= STACK_COPY_CUT;
	} else {
		/* Only user space can tell whether two copies are of the same stack. */
		scratch->hash =
			mix(scratch->hash + scratch->record.source, scratch->record.time_ns);
	}
	return 0;
}

/* Go runs some calls on a second stack. If frame pointers lead out of the copy, it goes on there.
 */
static __always_inline int copy_follow_chain(struct capture capture)
{
	struct stack_scratch *scratch = capture.scratch;
	__u64 next = scratch->chain ? user_word(capture, scratch->chain) : 0;

	if (is_in_copy(scratch, next)) {
		scratch->chain = next > scratch->chain ? next : 0;
		return 1;
	}
	if (!next || next % sizeof(__u64))
		return 0;
	scratch->chain = 0;
	scratch->copy_at = next & ~(CHUNK_BYTES - 1ULL);
	scratch->copy_end = next + SPARING_COPY;
	return 1;
}

/* Sends one chunk, unless its page was never touched. Returns 0 after the last. */
static __always_inline int copy_step(struct capture capture)
{
	struct stack_scratch *scratch = capture.scratch;

	if (scratch->copy_at >= scratch->copy_end)
		return copy_follow_chain(capture);

	struct stack_chunk *chunk = bpf_ringbuf_reserve(&stack_records, sizeof(*chunk), 0);

	if (!chunk) {
		scratch->record.flags |= STACK_COPY_CUT;
		return 0;
	}
	chunk->kind = RECORD_CHUNK;
	chunk->source = scratch->record.source;
	chunk->time_ns = scratch->record.time_ns;
	chunk->address = scratch->copy_at;
	scratch->copy_at += CHUNK_BYTES;
	if (user_read(capture, chunk->bytes, CHUNK_BYTES, chunk->address))
		bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
	return 1;
}
