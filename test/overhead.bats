#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
	common_setup
	need_bpf syscalls
}

bpf_commands() {
	local command

	for command in $(rztool doctor --json | jq -r '.rows[] | select(.works).command'); do
		! rztool "$command" --help | grep -q -- --overhead || echo "$command"
	done
}

@test "overhead: a hook runs for each call, and the figures agree with each other" {
	measure syscalls --overhead -- calls stat 5000 /no/such/file
	check '. as $report | .overhead | map(select(.hook // "" | endswith("/sys_enter"))) | only
		| ([.runs, 5000] | min | counted(5000; $report)) and .cpu_ns > 0
		and (.mean_ns - .cpu_ns / .runs | fabs) <= 1
		and (.cpu_pct - 100 * .cpu_ns / $report.duration_ns | fabs) < 0.001'
	check '.overhead | map(select(.program == "rztool")) | only | .cpu_ns > 0 and .runs == null'
}

# The kernel's own count for the programs that rztool holds open.
kernel_runs() {
	cat "/proc/$RZTOOL_PID"/fdinfo/* 2>/dev/null |
		awk '$1 == "prog_id:" { id = $2 } $1 == "run_cnt:" && !seen[id]++ { sum += $2 } END { print sum }'
}

@test "overhead: intervals add up to the kernel's count, and the sysctl is left alone" {
	sysctl=$(cat /proc/sys/kernel/bpf_stats_enabled)
	start_rztool syscalls --overhead --json --interval 50ms --pid $$
	before=$(kernel_runs)
	calls stat 5000 /no/such/file >/dev/null
	after=$(kernel_runs)
	assert_equal "$(cat /proc/sys/kernel/bpf_stats_enabled)" "$sysctl"
	stop_rztool
	check_all 'sum(.[].overhead[].runs | values) >= $runs and $runs >= 9000' --argjson runs $((after - before))
}

@test "overhead: every command that loads BPF has it" {
	local commands

	commands=$(bpf_commands)
	[[ $commands == *runqlat* ]]
	for command in $commands; do
		measure "$command" --overhead-histogram -- true
		check '[.. | objects | .overhead? | arrays | .[]] | any(.hook and .runs >= 0) and any(.program == "rztool")'
	done
}

# bats test_tags=host
@test "overhead: its table does no harm to any command's memory" {
	for command in $(bpf_commands); do
		rztool-sanitized "$command" --overhead-histogram -- true >"$REPORT"
		assert grep -q rztool "$REPORT"
	done
}

@test "overhead: the histogram has the runs that the kernel counts, and leaves the results alone" {
	measure syscalls --overhead-histogram --interval 20ms -- calls stat 5000 /no/such/file
	check_all 'whole_run as $run | sum(.[].total.errnos.ENOENT) | counted(5000; $run)'
	# The two are read one after the other, and the kernel's clock runs around ours.
	check_all '[.[].overhead[] | select(.hook == "tp_btf/sys_enter")] | sum(.[].runs) as $runs
		| $runs >= 4500 and (sum(.[].run_ns.count) | near($runs; 0.1))
		and sum(.[].run_ns.sum) < sum(.[].cpu_ns) and sum(.[].run_ns.sum) > sum(.[].cpu_ns) / 10'
	mv "$REPORT" saved
	rztool report saved --json >"$REPORT"
	check 'any(.overhead[]; .run_ns.count >= 4500)'
	measure syscalls --overhead -- true
	check 'all(.overhead[]; has("run_ns") | not)'
}

# bats test_tags=host
@test "overhead: every format carries it, and only when asked" {
	rztool syscalls --overhead -- true >"$REPORT"
	check_fits_80_columns
	grep -qE '^PROGRAM +HOOK +RUNS +EACH +CPU +%CPU$' "$REPORT"
	run --separate-stderr rztool syscalls --overhead -f csv --table overhead -- true
	assert_line --index 0 --partial 'program,hook,runs,mean_ns,cpu_ns,cpu_pct'
	rztool syscalls --overhead-histogram -- true >"$REPORT"
	check_fits_80_columns
	grep -q '^Runs of on_enter$' "$REPORT"
	rztool syscalls --overhead-histogram -f prom -- true >"$REPORT"
	promtool check metrics <"$REPORT"
	grep -q '^rztool_syscalls_overhead_runs_total{' "$REPORT"
	measure syscalls -- true
	check 'has("overhead") | not'
	check_fails 2 '--table overhead needs --overhead' syscalls -f csv --table overhead
	check_fails 2 'loads no BPF' schedlat --overhead
	check_fails 2 'loads no BPF' counters --overhead
}

@test "overhead: without CAP_SYS_ADMIN it says so" {
	become_nobody --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon
	check_fails 3 '--overhead needs CAP_SYS_ADMIN' syscalls --overhead --duration 10ms
}
