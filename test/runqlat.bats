#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
	common_setup
	need_bpf runqlat
}

# A neighbour held the CPU for as long as it spun, and for at most what the other leaves of the wait.
HELD='def held($spun; $other): . >= $spun * 0.97 and . <= $truth.waited_ns + $truth.yielded_ns - $other;'

# Leaves a report of everything that happened while the workload ran.
observe() {
	start_rztool runqlat --json "$@"
	finish_workload
	stop_rztool
}

@test "runqlat: a noisy neighbour is named, and charged the time that it held the CPU" {
	need_realtime
	start_workload scheduling neighbour 50 20
	observe
	check "$HELD"'row(.pid == $truth.victim) | .comm == "api" and .throttled_ns == 0
		and (.latency_ns.sum | near($truth.waited_ns + $truth.yielded_ns - $truth.ran_ns; 0.03))
		and sum(.latency_ns.buckets[] | select(.[1] > 20e6) | .[2]) == 50
		and (.blamed[0] | .pid == $truth.first and .comm == "backup"
			and (.wait_ns | held($truth.first_ns; 0)))'
	check 'all(.rows[]; .pid != 0 and none(.blamed[]; .pid == 0))'
}

@test "runqlat: two neighbours are each charged their own part of one wait" {
	need_realtime
	start_workload scheduling neighbour 20 15 5
	observe
	check "$HELD"'row(.pid == $truth.victim).blamed
		| (map(select(.pid == $truth.first)) | only.wait_ns | held($truth.first_ns; $truth.second_ns))
		and (map(select(.pid == $truth.second)) | only.wait_ns | held($truth.second_ns; $truth.first_ns))'
}

@test "runqlat: a wait that ends on another CPU is charged to who held the first" {
	need_realtime
	need_two_cpus
	start_workload scheduling neighbour 20 20 move
	observe
	check "$HELD"'row(.pid == $truth.victim).blamed | map(select(.pid == $truth.first))
		| only.wait_ns | held($truth.first_ns; 0)'
	check '.total | sum(.blamed[].wait_ns) <= .latency_ns.sum * 1.01'
}

@test "runqlat: a long wait keeps its culprit through thousands of interruptions" {
	need_realtime
	start_workload scheduling interrupted
	observe --comm api
	# Under emulation the interruptions can take longer than what is left to the culprit.
	check 'row(.pid == $truth.victim) | .unattributed_ns < .latency_ns.sum / 50
		and (.blamed | map(select(.comm != "ticker"))[0] | .pid == $truth.first and .wait_ns <= $truth.first_ns * 1.02
		and .wait_ns >= ($truth.first_ns - $truth.ticker_ns) * 0.98)'
}

@test "runqlat: the culprit is named even when only the victim is the target" {
	need_realtime
	start_workload scheduling neighbour 10 20
	start_rztool runqlat --pid "$(pgrep -P "$WORKLOAD_PID" -x api)"
	finish_workload
	await_rztool
	run cat "$REPORT"
	assert_line --regexp "^ *$(truth .victim) +api .* CPU held by backup \($(truth .first)\)$"
	assert_line --regexp '^count [0-9]+  p50 .*  p90 .*  p99 .*  p99\.9 .*  max [0-9.]+ms$'
	check_fits_80_columns
}

@test "runqlat: a CPU quota is told from a neighbour, with its cgroup and limit" {
	make_cgroup cpu
	limit_cgroup "$CGROUP" 20000 100000
	# Its own clock misses a throttle on its way out, so one period must be a small part.
	start_workload scheduling spin 4000
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	observe
	check 'row(.pid == $pid) | (.throttled_ns | near($throttled; 0.03)) and $throttled > 1e9
		and (.latency_ns.sum | near($truth.wall_ns - $truth.cpu_ns; 0.05))
		and sum(.blamed[].wait_ns) <= .latency_ns.sum - .throttled_ns
		and .throttled_by == [{cgroup: $path, quota_ns: 20e6, period_ns: 100e6, throttled_ns}]' \
		--argjson pid "$WORKLOAD_PID" --argjson throttled "$(throttled_ns "$CGROUP")" \
		--arg path "$CGROUP_PATH"
}

@test "runqlat: the quota named is the ancestor that ran out, and text says so" {
	make_cgroup cpu
	limit_cgroup "$CGROUP" 10000 50000
	mkdir "$CGROUP/inner"
	start_workload scheduling spin 500
	echo "$WORKLOAD_PID" >"$CGROUP/inner/cgroup.procs"
	start_rztool runqlat --cgroup "$CGROUP"
	finish_workload
	stop_rztool
	run cat "$REPORT"
	assert_line --regexp "throttled to 10ms per 50ms in $CGROUP_PATH$"
	check_fits_80_columns
}

@test "runqlat: a thread starved for the whole window is in flight, with its culprit" {
	need_realtime
	need_two_cpus
	start_workload scheduling starve
	measure runqlat --duration 300ms
	finish_workload
	check '.duration_ns as $window | none(.rows[]; .pid == $truth.victim)
		and (.in_flight | map(select(.pid == $truth.victim)) | only
			| .comm == "starved" and .age_ns >= $window and .finished == false
			and .blamed[0].pid == $truth.hog)'
}

@test "runqlat: a wait begun before the window is counted without a latency" {
	need_realtime
	need_two_cpus
	start_workload scheduling starve
	observe
	check '(.in_flight | map(select(.pid == $truth.victim)) | only.finished)
		and (row(.pid == $truth.victim) | .count == .latency_ns.count + 1)'
}

@test "runqlat: the count of waits is the kernel's own" {
	start_workload scheduling naps 2000
	eventually is_asleep "$WORKLOAD_PID"
	start_rztool runqlat --json --pid "$WORKLOAD_PID"
	finish_workload
	await_rztool
	# Waking from the hold, and exiting, lie outside the workload's own count.
	check '.total.count - $truth.runs | . >= 1 and . <= 10'
	check '.total.count - .total.latency_ns.count == (.lost.unmatched // 0)'
}

@test "runqlat: three spinners on one CPU wait as long as their own clocks say" {
	start_workload scheduling threads 3 600
	start_rztool runqlat --json --by thread,cpu --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.rows | map(select(.comm == "worker")) | length == 3 and (map(.cpu) | unique | length) == 1
		and (sum(.[].latency_ns.sum) | near($truth.wall_ns - $truth.cpu_ns; 0.08))'
}

@test "runqlat: --over lists each long wait with its wall-clock time" {
	need_realtime
	start_workload scheduling neighbour 10 20
	observe --over 20ms --comm api
	check "$HELD"'.start as $start | .events | map(select(.pid == $truth.victim)) | length == 10
		and all(.[]; .tid == .pid and .latency_ns >= 20e6 and .time >= $start)
		and (sum(.[].latency_ns) | held($truth.first_ns; $truth.yielded_ns))'
}

@test "runqlat: in a container, pids are its own and outsiders have none" {
	need_realtime
	start_workload scheduling neighbour 5 20
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc --kill-child)
	start_rztool runqlat --json --comm api
	finish_workload
	kill -INT "$(pgrep -P "$RZTOOL_PID")"
	await_rztool
	check "$HELD"'any(.rows[]; .pid == null and .comm == "api" and .blamed[0].pid == null
		and .blamed[0].comm == "backup" and (.blamed[0].wait_ns | held($truth.first_ns; 0)))'

	: >"$TRUTH"
	measure runqlat -- scheduling neighbour 5 20
	check 'row(.comm == "api") | .pid == $truth.victim and .blamed[0].pid == $truth.first'
}

@test "runqlat: rztool leaves itself out, as a waiter and as a culprit" {
	start_rztool runqlat --json --interval 5ms --duration 300ms
	await_rztool
	check_all 'length > 5 and all(.. | .pid? // 0; . != $own)' --argjson own "$RZTOOL_PID"
}
