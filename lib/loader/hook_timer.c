/*
 * A timed program is: a prologue that notes the time, the main function with each exit turned into
 * a jump, an epilogue that counts the run, and then the subprograms as they were. A hook stays on
 * its CPU and is not entered twice there, so the start can be kept in a per-CPU map, without locks.
 */
#include "loader/hook_timer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "bpf/abi/grid.h"

/* Enough for any time of 32 bits, and a power of two. */
#define BUCKETS 512

/* Of 64 bits, in two instructions. Its mode, BPF_IMM, is 0. */
#define LOAD_CONSTANT (BPF_LD | BPF_DW)

struct timings {
	uint64_t began_at;
	uint64_t sum;
	uint64_t max;
	uint64_t buckets[BUCKETS];
};

struct timer {
	const struct bpf_program *program;
	int map;
	void *func_info; /* the verifier may read it later, on another thread */
	struct timings taken;
};

static struct {
	bool are_enabled;
	VECTOR(struct timer *) all;
} timers;

struct code {
	struct bpf_insn *items;
	size_t count;
	size_t capacity;
};

enum {
	R0,
	R1,
	R2,
	KEPT = 6, /* the context, or the time; this and the next survive a call */
	TIMINGS,
	FRAME = 10,
};

static void emit(struct code *code, int operation, int to, int from, int offset, int value)
{
	VECTOR_ADD(*code, (struct bpf_insn){ .code = (uint8_t)operation,
					     .dst_reg = to & 15,
					     .src_reg = from & 15,
					     .off = (int16_t)offset,
					     .imm = value });
}

#define WITH_REGISTER(operation, to, from) \
	emit(code, BPF_ALU64 | (operation) | BPF_X, to, from, 0, 0)
#define WITH_NUMBER(operation, to, value) \
	emit(code, BPF_ALU64 | (operation) | BPF_K, to, 0, 0, value)
#define CALL(helper) emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define LOAD(to, field) \
	emit(code, BPF_LDX | BPF_MEM | BPF_DW, to, TIMINGS, offsetof(struct timings, field), 0)
#define STORE(field, from) \
	emit(code, BPF_STX | BPF_MEM | BPF_DW, TIMINGS, from, offsetof(struct timings, field), 0)

/* Sets TIMINGS. The lookup cannot fail, but the verifier wants a way out. */
static void emit_lookup(struct code *code, int map)
{
	/* The program's stack holds nothing yet, or nothing any more. */
	emit(code, BPF_ST | BPF_MEM | BPF_DW, FRAME, 0, -8, 0);
	WITH_REGISTER(BPF_MOV, R2, FRAME);
	WITH_NUMBER(BPF_ADD, R2, -8);
	emit(code, LOAD_CONSTANT, R1, BPF_PSEUDO_MAP_FD, 0, map);
	emit(code, 0, 0, 0, 0, 0);
	CALL(map_lookup_elem);
	WITH_REGISTER(BPF_MOV, TIMINGS, R0);
	emit(code, BPF_JMP | BPF_JNE | BPF_K, TIMINGS, 0, 2, 0);
	WITH_NUMBER(BPF_MOV, R0, 0);
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void emit_prologue(struct code *code, int map)
{
	WITH_REGISTER(BPF_MOV, KEPT, R1);
	emit_lookup(code, map);
	CALL(ktime_get_ns);
	STORE(began_at, R0);
	WITH_REGISTER(BPF_MOV, R1, KEPT);
}

/* Turns R0 into its grid_index(), without branches for the verifier to follow. */
static void emit_grid_index(struct code *code)
{
	WITH_NUMBER(BPF_MOV, R1, 0);
	for (int bits = 16; bits; bits /= 2) {
		/* R2 becomes `bits` if that shift leaves at least GRID_STEPS, and otherwise 0. */
		WITH_NUMBER(BPF_MOV, R2, (GRID_STEPS << bits) - 1);
		WITH_REGISTER(BPF_SUB, R2, R0);
		WITH_NUMBER(BPF_RSH, R2, 63);
		WITH_NUMBER(BPF_MUL, R2, bits);
		WITH_REGISTER(BPF_RSH, R0, R2);
		WITH_REGISTER(BPF_ADD, R1, R2);
	}
	WITH_NUMBER(BPF_MUL, R1, GRID_STEPS);
	WITH_REGISTER(BPF_ADD, R0, R1);
}

static void emit_epilogue(struct code *code, int map)
{
	CALL(ktime_get_ns);
	WITH_REGISTER(BPF_MOV, KEPT, R0);
	emit_lookup(code, map);
	LOAD(R1, began_at);
	WITH_REGISTER(BPF_SUB, KEPT, R1);
	emit(code, BPF_ALU | BPF_MOV | BPF_X, R0, KEPT, 0, 0); /* the lower half */
	LOAD(R1, sum);
	WITH_REGISTER(BPF_ADD, R1, R0);
	STORE(sum, R1);
	LOAD(R1, max);
	emit(code, BPF_JMP | BPF_JGE | BPF_X, R1, R0, 1, 0);
	STORE(max, R0);
	emit_grid_index(code);
	WITH_NUMBER(BPF_AND, R0, BUCKETS - 1);
	WITH_NUMBER(BPF_MUL, R0, sizeof(uint64_t));
	WITH_REGISTER(BPF_ADD, TIMINGS, R0);
	LOAD(R1, buckets);
	WITH_NUMBER(BPF_ADD, R1, 1);
	STORE(buckets, R1);
	/* The kernel makes no use of what a tracepoint's hook returns. */
	WITH_NUMBER(BPF_MOV, R0, 0);
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static bool names_subprogram(const struct bpf_insn *instruction)
{
	if (instruction->code == (BPF_JMP | BPF_CALL))
		return instruction->src_reg == BPF_PSEUDO_CALL;
	return instruction->code == LOAD_CONSTANT && instruction->src_reg == BPF_PSEUDO_FUNC;
}

static struct code timed_code(const struct bpf_program *program, size_t main_length, int map)
{
	const struct bpf_insn *plain = bpf_program__insns(program);
	struct code code = { 0 };

	emit_prologue(&code, map);

	size_t main_at = code.count;

	for (size_t i = 0; i < main_length; i++)
		VECTOR_ADD(code, plain[i]);
	emit_epilogue(&code, map);
	for (size_t i = 0; i < main_length; i++) {
		struct bpf_insn *instruction = &code.items[main_at + i];

		if (instruction->code == (BPF_JMP | BPF_EXIT))
			*instruction = (struct bpf_insn){ .code = BPF_JMP | BPF_JA,
							  .off = (int16_t)(main_length - i - 1) };
		else if (names_subprogram(instruction))
			instruction->imm += (int)(code.count - main_at - main_length);
	}
	for (size_t i = main_length; i < bpf_program__insn_cnt(program); i++)
		VECTOR_ADD(code, plain[i]);
	return code;
}

static struct bpf_func_info *function_at(void *func_info, const struct bpf_prog_load_opts *options,
					 size_t number)
{
	return (void *)((char *)func_info + number * options->func_info_rec_size);
}

void hook_timers_enable(void)
{
	timers.are_enabled = true;
}

int hook_timer_add(struct bpf_program *program, struct bpf_prog_load_opts *options)
{
	if (!timers.are_enabled || !options->func_info_cnt)
		return 0;

	struct timer *timer = xcalloc(1, sizeof(*timer));
	size_t length = bpf_program__insn_cnt(program);
	size_t info_size = (size_t)options->func_info_cnt * options->func_info_rec_size;

	VECTOR_ADD(timers.all, timer);
	timer->program = program;
	timer->func_info = memcpy(xcalloc(1, info_size), options->func_info, info_size);
	timer->map = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, "hook_timings", sizeof(uint32_t),
				    sizeof(struct timings), 1, NULL);
	if (timer->map < 0)
		return timer->map;

	size_t main_length = options->func_info_cnt > 1
				     ? function_at(timer->func_info, options, 1)->insn_off
				     : length;

	/* A jump reaches no further. */
	if (main_length > INT16_MAX)
		return -E2BIG;

	struct code code = timed_code(program, main_length, timer->map);
	int result = bpf_program__set_insns(program, code.items, code.count);

	for (size_t i = 1; i < options->func_info_cnt; i++)
		function_at(timer->func_info, options, i)->insn_off +=
			(uint32_t)(code.count - length);
	options->func_info = timer->func_info;
	options->line_info = NULL;
	options->line_info_cnt = 0;
	free(code.items);
	return result;
}

static bool read_timings(const struct timer *timer, struct timings *all)
{
	size_t cpus = (size_t)libbpf_num_possible_cpus();
	struct timings *each = xcalloc(cpus, sizeof(*each));
	bool was_read = bpf_map_lookup_elem(timer->map, &(uint32_t){ 0 }, each) == 0;

	for (size_t cpu = 0; cpu < cpus; cpu++) {
		all->sum += each[cpu].sum;
		all->max = each[cpu].max > all->max ? each[cpu].max : all->max;
		for (size_t i = 0; i < BUCKETS; i++)
			all->buckets[i] += each[cpu].buckets[i];
	}
	free(each);
	return was_read;
}

bool hook_timer_take(const struct bpf_program *program, struct hist *runs)
{
	struct timer *timer = NULL;
	struct timings now = { 0 };

	/* The latest, since a command may have closed a first attempt at the same address. */
	for (size_t i = 0; i < timers.all.count; i++)
		if (timers.all.items[i]->program == program)
			timer = timers.all.items[i];
	if (!timer || !read_timings(timer, &now))
		return false;

	uint64_t least_sum = 0, most_sum = 0, sum = now.sum - timer->taken.sum;

	for (uint32_t i = 0; i < BUCKETS; i++) {
		uint64_t count = now.buckets[i] - timer->taken.buckets[i],
			 top = grid_low(i + 1) - 1;

		if (!count)
			continue;
		hist_add_bucket(runs, i, count);
		least_sum += count * grid_low(i);
		most_sum += count * top;
		/* The hooks keep the maximum of the whole run, so this is right to its bucket. */
		runs->max = now.max >= grid_low(i) && now.max < top ? now.max : top;
	}
	/* A run that ends during the reading may be in the sum and not yet in its bucket. */
	runs->sum = sum < least_sum ? least_sum : sum > most_sum ? most_sum : sum;
	runs->max = runs->max < runs->sum ? runs->max : runs->sum;
	timer->taken = now;
	return true;
}

void hook_timers_free(void)
{
	for (size_t i = 0; i < timers.all.count; i++) {
		if (timers.all.items[i]->map >= 0)
			close(timers.all.items[i]->map);
		free(timers.all.items[i]->func_info);
		free(timers.all.items[i]);
	}
	free(timers.all.items);
	memset(&timers, 0, sizeof(timers));
}
