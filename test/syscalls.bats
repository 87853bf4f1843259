#!/usr/bin/env bats
# shellcheck disable=SC2016

load helpers

setup() {
	common_setup
	need_bpf syscalls
}

@test "syscalls: a stat storm is solved in one run, with its errors and paths" {
	measure syscalls --paths -- calls stat 100000 /no/such/file 300 /dev/null/below
	check '. as $report | row(.syscall == "newfstatat") | (.count | counted(100300; $report))
		and (.errnos.ENOENT | counted(100000; $report)) and (.errnos.ENOTDIR | counted(300; $report))
		and .errors == sum(.errnos[])'
	check '. as $report | .paths[:2] | map(del(.count)) == [
			{syscall: "newfstatat", errno: "ENOENT", path: "/no/such/file"},
			{syscall: "newfstatat", errno: "ENOTDIR", path: "/dev/null/below"}]
		and (.[0].count | counted(100000; $report)) and (.[1].count | counted(300; $report))'
	check 'any(.paths[]; .syscall == "execve" and .errno == null and (.path | endswith("/calls")))'
}

@test "syscalls: with no option, the hooks' plain form counts as exactly" {
	start_rztool syscalls --json
	calls numbered 5000 400 401
	calls sleep 120 >"$TRUTH"
	stop_rztool
	check '. as $report | row(.syscall == "syscall_400") | (.count | counted(5000; $report))
		and .errnos == {ENOSYS: .count} and (.latency_ns.count | counted(5000; $report))'
	check 'row(.syscall == "clock_nanosleep").latency_ns.max >= 120e6'
}

@test "syscalls: text names the storm, and awk can cut it" {
	rztool syscalls --paths --by process,syscall -- calls stat 1000 '/no/such file' 30 /dev/null/x >"$REPORT"
	check_fits_80_columns
	run awk '$3 == "newfstatat" && NF == 9 { print $2, $4, $5 }' "$REPORT"
	assert_output 'calls 1030 1030'
	run cat "$REPORT"
	assert_line --regexp '^newfstatat +ENOENT +1000 +/no/such file$'
	assert_line --regexp 'newfstatat +30 +3% +ENOTDIR$'
}

@test "syscalls: text keeps the errors of rows that it cuts" {
	run rztool syscalls --top 1 --sort count -- sh -c 'calls named 1000 one; calls stat 7 /dev/null/x'
	assert_line --regexp '^All errnos, of hidden rows too: .*ENOTDIR=7'
}

@test "syscalls: every count agrees with strace" {
	local program=(sh -c 'calls named 100 one; calls stat 7 /no/such/file')

	strace -f -c -U name,calls -o counts "${program[@]}"
	awk 'NF == 2 && $2 ~ /^[0-9]+$/ && $1 != "total" { print "{\"" $1 "\":" $2 "}" }' counts >"$TRUTH"
	measure syscalls -- "${program[@]}"
	# strace leaves out calls that never return, and being traced changes how signals arrive.
	check '.rows | map({(.syscall): .count}) | add | .exit_group >= 2 and .getppid >= 100
		and del(.exit_group, .rt_sigreturn, .wait4) == ($truth | del(.rt_sigreturn, .wait4))'
}

@test "syscalls: paths beyond --max-rows, and long ones, are still counted" {
	local long paths=()

	long=/no$(printf '/%0100d' {1..6})
	for n in {1..40}; do paths+=(5 "/no/such/$n"); done
	measure syscalls --paths --errors --syscall newfstatat --max-rows 16 -- calls stat 3 "$long" "${paths[@]}"
	check 'sum(.paths[].count) == 203 and (.paths | length) == 17 and .paths[-1].other'
	check '.paths | map(select(.truncated)) | only | .count == 3 and (.path | length) == 511'
}

@test "syscalls: --syscall, --errors and --count-only each narrow the report" {
	local program=(sh -c 'calls named 100 one; calls stat 7 /no/such/file')

	measure syscalls --syscall getppid,exit_group --comm one -- "${program[@]}"
	check '.rows | map({(.syscall): .count}) | add == {getppid: 100, exit_group: 1}'
	measure syscalls --errors --comm calls -- "${program[@]}"
	check '.total.count == 7 and .total.errnos == {ENOENT: 7}'
	measure syscalls --count-only --comm one -- "${program[@]}"
	check 'row(.syscall == "getppid").count == 100 and .total.latency_ns == null and .notes != []'
}

@test "syscalls: calls that never return are counted, and a sigreturn is no error" {
	measure syscalls -- calls signals 10
	check 'row(.syscall == "exit_group") | .count == 1 and .latency_ns.count == 0'
	check 'row(.syscall == "rt_sigreturn") | .count == 10 and .errors == 0'
	check 'row(.syscall == "rt_sigsuspend").errnos == {ERESTARTNOHAND: 10}'
}

@test "syscalls: a child's return from fork is not a second call" {
	measure syscalls --syscall clone,clone3,fork -- calls processes 20 1
	check '.total.count == 20 and .total.latency_ns.count == 20'
}

@test "syscalls: a call that seccomp refuses is counted without a latency" {
	measure syscalls --syscall getppid -- calls refused 50
	check '.total | .count == 50 and .errnos == {EPERM: 50} and .latency_ns.count == 0
		and .latency_ns.max == null'
	check '.in_flight == []'
}

@test "syscalls: numbers without a name are counted" {
	measure syscalls --errors -- calls numbered 3 400 5000 -1
	check '.rows | map({(.syscall): .errnos.ENOSYS}) | add
		== {syscall_400: 3, syscall_5000: 3, "syscall_-1": 3}'
	measure syscalls --syscall syscall_400 -- calls numbered 3 400 401
	check '.total.count == 3'
}

@test "syscalls: a 32-bit call gets the name of its own ABI" {
	need_i386 calls i386 1
	measure syscalls -- calls i386 25
	check 'row(.abi == "i386") | .syscall == "getppid" and .count == 25'
	check 'all(.rows[]; .syscall != "semget")'
	run rztool syscalls --syscall getppid -- calls i386 25
	assert_line --regexp '^i386:getppid +25 '
}

@test "syscalls: a 5 s sleep lands in its bucket" {
	measure syscalls --syscall clock_nanosleep -- calls sleep 5000
	check '.total.latency_ns | .sum >= 5e9 and .sum <= $truth.slept_ns and .max == .sum
		and (.sum as $sum | .buckets | only | .[0] <= $sum and $sum < .[1] and .[2] == 1)'
}

@test "syscalls: a hang that began before the window is in flight" {
	start_workload calls hang
	eventually is_asleep "$WORKLOAD_PID"
	measure syscalls --pid "$WORKLOAD_PID" --duration 200ms
	check '.duration_ns as $window | .rows == [] and (.in_flight | only
		| .syscall == "read" and .tid == $pid and .age_ns >= $window and .finished == false)' \
		--argjson pid "$WORKLOAD_PID"
	run rztool syscalls --pid "$WORKLOAD_PID" --duration 200ms
	assert_line --regexp "^ *$WORKLOAD_PID +$WORKLOAD_PID +calls +read +[0-9.]+m?s +no$"
}

@test "syscalls: calls that cross the window's edges are counted, and listed" {
	start_workload calls hang
	eventually is_asleep "$WORKLOAD_PID"
	start_rztool syscalls --json --pid "$WORKLOAD_PID" --syscall read
	step_workload
	eventually is_asleep "$WORKLOAD_PID"
	stop_rztool
	check '(.in_flight | map(.finished) | sort) == [false, true]
		and .total.count == 2 and .total.latency_ns.count == 0'
}

@test "syscalls: in_flight keeps a hang among hundreds of idle waits" {
	# A call whose entry the kernel skipped would be missing.
	start_rztool syscalls --json --strict --interval 1500ms -- sh -c '
		for n in $(seq 120); do sleep 120 & done
		sleep 120 | cat'
	eventually reported '(.in_flight | length) == 100 and .omitted.in_flight >= 20
		and (.in_flight[0] | .comm == "cat" and .syscall == "read") and .in_flight[-1].idle'
	# Full preemption can skip a hook even under --strict, and the status must then say so.
	local status=0
	kill -INT "$RZTOOL_PID"
	wait "$RZTOOL_PID" || status=$?
	check_all '[.[].lost | keys[]] | unique == {"0": [], "6": ["skipped"]}[$status]' --arg status "$status"
}

@test "syscalls: text sets idle waits aside and says so; JSON keeps them" {
	local program=(sh -c 'calls sleep 200 >/dev/null; calls stat 100 /no/such/file')

	run rztool syscalls -- "${program[@]}"
	assert_line --regexp '^Idle waits, left out of the above: [0-9]+ \(--all includes them\)$'
	refute_output --regexp 'clock_nanosleep.*Idle waits'
	assert_output --regexp 'Idle waits.*clock_nanosleep'
	run -0 rztool syscalls --all -- "${program[@]}"
	refute_output --partial 'Idle waits'
	measure syscalls -- "${program[@]}"
	check '.total.latency_ns.max >= 200e6 and .total.count == sum(.rows[].count)'
}

@test "syscalls: --over lists the slow calls alone" {
	measure syscalls --over 100ms --syscall clock_nanosleep -- calls sleep 1 150 1 120
	check '[.events[].latency_ns] as $seen | [$truths[].slept_ns | select(. >= 100e6)] as $slept
		| ($seen | length) == ($slept | length) and $seen[0] >= 100e6 and $seen[-1] <= $slept[-1]
		and $seen[-1] >= 120e6'
}

@test "syscalls: events listed plus events lost equal the truth, and --strict then exits 6" {
	start_workload calls named 100000 one
	start_rztool syscalls --json --strict --over 0 --syscall getppid --pid "$WORKLOAD_PID"
	kill -STOP "$RZTOOL_PID"
	finish_workload
	kill -CONT "$RZTOOL_PID"
	await_rztool 6
	check '. as $report | .lost.events_dropped > 0 and (.total.count | counted(100000; $report))
		and (.events | length) + .lost.events_dropped == .total.latency_ns.count'
	grep -q 'warning: lost (events_dropped)' "$ERRORS"
}
