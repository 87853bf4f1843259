#!/usr/bin/env bats
# Each command in turn watches the whole of a machine in trouble. It must find the witness's known
# work in it, and end on time.
#
# A command runs with no options for 300 ms, and then with -i 500ms while the witness acts; in that
# second run schedlat and counters watch the witness alone. A run fails if it ends more than 2 s
# late, plus 0.25 s for each megabyte of its reports. fslat --layer fs has its own storms, in
# test/fslat_fs.bats.
# shellcheck disable=SC2034,SC2153,SC2154

load stress

MOST_LATE_MS=2000
MOST_MS_PER_MB=250 # and this for a large report: 10,000 threads can make 60,000 rows
DURATION_MS=300

declare -gA TIMES

# Sets READY_MS and LATE_MS, for a run with no options that ends by itself.
time_plain_run() {
	local started

	now_ms && started=$NOW_MS
	start_rztool "$COMMAND" --json --duration "${DURATION_MS}ms"
	now_ms && READY_MS=$((NOW_MS - started)) started=$NOW_MS
	await_rztool
	now_ms && LATE_MS=$((NOW_MS - started - DURATION_MS))
}

# The same LATE_MS, or more, for a run that a signal ends.
time_witnessed_run() {
	local signalled

	start_run "$COMMAND" --interval 500ms "$@"
	step_workload
	now_ms && signalled=$NOW_MS
	stop_rztool
	now_ms && LATE_MS=$((NOW_MS - signalled > LATE_MS ? NOW_MS - signalled : LATE_MS))
}

# run_each [KEY]: with a row for each KEY, where the command has it.
run_each() {
	local command options

	for command in "${COMMANDS[@]}"; do
		options=()
		[[ -z ${1:-} ]] || ! has_key "$command" "$1" || options=(--by "$1" --max-rows 100000)
		use_run "$command"
		time_plain_run
		time_witnessed_run "${options[@]}"
		TIMES[$command]="$READY_MS $LATE_MS"
		echo "$(<"$TRUTH")" >"$command.truth"
	done
}

check_each() {
	local command judgement allowed_ms failed=()

	figures command measured expected lost 'ready, ms' 'late, ms'
	for command in "${COMMANDS[@]}"; do
		use_run "$command"
		judgement=$(TRUTH=$command.truth judge_run)
		# shellcheck disable=SC2046,SC2086
		figures "$command" $(jq '.measured, .expected, .lost | round' <<<"$judgement") ${TIMES[$command]}
		allowed_ms=$((MOST_LATE_MS + MOST_MS_PER_MB * $(stat -c %s "$REPORT") / 1000000))
		[[ $judgement == *'"verdict":true'* ]] && ((${TIMES[$command]#* } <= allowed_ms)) ||
			failed+=("$command")
	done
	((${#failed[@]} == 0)) || fail "wrong or late: ${failed[*]}"
}

check_storm() {
	start_witness 2 100
	start_storm "$@"
	run_each
	eventually storm_rages
	end_job "$STORM_PID"
	check_each
}

@test "storm: fork" {
	check_storm --fork 4
}

@test "storm: switch" {
	check_storm --switch 4
}

@test "storm: syscall" {
	check_storm --get 2 --null 2
}

@test "storm: I/O" {
	check_storm --hdd 4 --hdd-bytes 32M --hdd-write-size 4K --hdd-opts direct,wr-rnd,rd-rnd
}

@test "storm: socket" {
	check_storm --sock 2 --udp 1
}

@test "crowd: 10,000 threads wake at once" {
	start_witness 10000 1
	run_each thread
	check_each
}

@test "crowd: 1,000 cgroups" {
	start_witness 1000 2
	scatter_witness
	run_each cgroup
	check_each
}
