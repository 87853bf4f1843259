#include "cmd/top/walk.h"

#include <bpf/bpf.h>

#include "loader/btf_query.h"
#include "loader/loader.h"

static const char *const names[WALK_CALLS] = {
	[WALK_RCU_LOCK] = "bpf_rcu_read_lock", [WALK_RCU_UNLOCK] = "bpf_rcu_read_unlock",
	[WALK_BEGIN] = "bpf_iter_task_new",    [WALK_NEXT] = "bpf_iter_task_next",
	[WALK_END] = "bpf_iter_task_destroy",
};

static bool find_functions(int ids[WALK_CALLS])
{
	for (int call = 0; call < WALK_CALLS; call++)
		if (!(ids[call] = (int)btf_function_id(names[call])))
			return false;
	return true;
}

/*
 * libbpf could do this. But for a function that is missing it would search every module, which
 * fails without CAP_SYS_ADMIN, and it would do so even with the program left out.
 */
bool walk_link(struct bpf_program *program)
{
	struct bpf_insn *code = (struct bpf_insn *)bpf_program__insns(program);
	int ids[WALK_CALLS] = { 0 };

	/* The lists hold the tasks of every pid namespace. */
	if (in_nested_pid_namespace() || !find_functions(ids))
		return false;
	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++) {
		uint32_t call = (uint32_t)code[i].imm - WALK_FIRST_CALL;

		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg && call < WALK_CALLS) {
			code[i].src_reg = BPF_PSEUDO_KFUNC_CALL;
			code[i].imm = ids[call];
		}
	}
	return true;
}

bool walk_run(const struct bpf_program *program, const struct walk *walk)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return !bpf_prog_test_run_opts(bpf_program__fd(program), &options) &&
	       walk->count <= MOST_WALKED;
}
