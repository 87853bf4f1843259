#!/usr/bin/env bats
# shellcheck disable=SC2016

load helpers

@test "schedlat: three spinners and a sleeper are summed, without root" {
	start_workload scheduling threads 3 1500
	become_nobody
	start_rztool schedlat --json --interval 1h "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.duration_ns as $window | .rows | only | .threads == 4
		and (.cpu_ns | near($truth.cpu_ns; 0.03))
		and (.lat_ns | near($truth.wall_ns - $truth.cpu_ns; 0.05))
		and (.cpu_pct + .lat_pct + .sleep_pct | near(400; 0.03)) and .sleep_pct >= 95
		and (.lat_pct | near($truth | 100 * (.wall_ns - .cpu_ns) / $window; 0.05))'
}

@test "schedlat: --by thread tells the sleeper from the spinners" {
	start_workload scheduling threads 3 3000
	release_workload
	measure schedlat --by thread --duration 1s "$WORKLOAD_PID"
	check '(row(.tid == .pid) | .comm == "threaded" and .cpu_pct < 1) and (.rows | length) == 4
		and all(.rows[] | select(.comm == "worker"); .lat_pct > .cpu_pct and .cpu_pct > 0)'
}

@test "schedlat: a starved thread is waiting, not asleep, and is not charged twice" {
	need_realtime
	need_two_cpus
	start_workload scheduling starve
	measure schedlat --interval 200ms --duration 600ms "$(pgrep -P "$WORKLOAD_PID" -x starved)"
	check_all 'all(.[].total; .sleep_pct == 0 and .cpu_pct == 0 and .lat_pct <= 100)
		and sum(.[].total.lat_ns) >= 0.9 * sum(.[].duration_ns)'
}

@test "schedlat: with no target, those that waited most come first" {
	start_workload scheduling threads 6 3000
	release_workload
	measure schedlat --duration 1s
	check '.rows[0].pid == $pid and .rows[0].lat_pct > 400 and all(.rows[]; .comm != "rztool" or .cpu_ns == 0)
		and (.rows | map(.lat_ns) | . == (sort | reverse))' --argjson pid "$WORKLOAD_PID"
}

@test "schedlat: threads that come and go give sane shares, and all their CPU time" {
	start_workload scheduling churn 1000
	start_rztool schedlat --json --interval 250ms "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check_all 'all(.[].rows[]; [.cpu_pct, .lat_pct, .sleep_pct] | min >= 0 and add < 300)
		and (sum(.[].total.cpu_ns) | near($truth.cpu_ns; 0.05))'
}

@test "schedlat: text is one header and a line each second" {
	start_workload calls hang
	rztool schedlat --duration 2.5s "$WORKLOAD_PID" >"$REPORT"
	check_fits_80_columns
	run awk 'NR > 1 { print $1 ~ /^..:..:..$/ ? "time" : $1, $3, $5, $6, NR == 2 ? $7 : ($7 > 90) }' "$REPORT"
	assert_output "TIME COMM %CPU %LAT %SLP
time calls 0.0 0.0 1
time calls 0.0 0.0 1
time calls 0.0 0.0 1"
}

@test "schedlat: the run ends with its process" {
	start_workload calls hang
	start_rztool schedlat --json --interval 1h "$WORKLOAD_PID"
	step_workload
	finish_workload
	await_rztool
	check '.ended == "exit" and .total.threads == 0'
}

@test "schedlat: a program is followed with its descendants, and hostile names parse" {
	cp "$(command -v sleep)" $'a) R 1\n(b'
	start_rztool schedlat --json --interval 100ms -- sh -c '"$0" 60; scheduling spin 400; true' $'./a) R 1\n(b'
	eventually reported 'any(.rows[]; .comm == "a) R 1\\x0a(b" and .sleep_ns > .cpu_ns)'
	pkill --parent "$(pgrep --parent "$RZTOOL_PID" --exact sh)"
	await_rztool
	check_all 'any(.[].notes[]; contains("some processes ended"))'
	grep '^{' "$ERRORS" >"$TRUTH"
	check_all 'sum(.[].rows[] | select(.comm == "spinner").cpu_ns) <= $truth.cpu_ns + 50e6'
	measure schedlat --interval 1h -- scheduling spin 300
	check '.total.cpu_ns >= $truth.cpu_ns'
}

@test "schedlat: --comm, --tid and --cgroup choose threads" {
	make_cgroup v2
	start_workload scheduling threads 2 1
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	measure schedlat -d 50ms --cgroup "$CGROUP"
	check '.rows | only | .comm == "threaded" and .threads == 3'
	measure schedlat -d 50ms --cgroup "$CGROUP_PATH" --comm 'work*'
	check '.total.threads == 2'
	measure schedlat -d 50ms --tid "$WORKLOAD_PID"
	check '.total.threads == 1'
}

@test "schedlat: a thread that calls exec keeps its CPU time, and counts it once" {
	local before

	for before in 0 300; do
		start_workload heirs usurp "$before" 300 heirs work 100
		start_rztool schedlat --json --interval 1h "$WORKLOAD_PID"
		step_workload
		step_workload
		stop_rztool
		check '.total.cpu_ns | . > 370e6 and . < 520e6'
	done
}

@test "schedlat and counters: a process that takes over a chosen pid is not measured" {
	[[ -e /proc/sys/kernel/ns_last_pid ]] || skip "the kernel cannot choose pids (CHECKPOINT_RESTORE)"
	cat >inside <<-'END'
		mkfifo ready
		echo 499 >/proc/sys/kernel/ns_last_pid
		sleep 100 &
		rztool "$@" --json -p 1,500 --ready-fd 9 9>ready &
		measurer=$!
		read -r _ <ready
		kill 500
		wait 500
		# Start times are in ticks, and the second must not share one with the choice of the first.
		sleep 0.02
		echo 499 >/proc/sys/kernel/ns_last_pid
		heirs work 500
		kill -TERM $measurer
		wait $measurer
	END
	unshare --pid --fork --mount-proc --kill-child bash inside schedlat -i 1h >"$REPORT"
	check 'any(.rows[]; .pid == 1) and all(.rows[]; .comm != "heirs")'
	unshare --pid --fork --mount-proc --kill-child bash inside counters -e cpu.busy,cpu.user,cpu.system >"$REPORT"
	check 'row(.name == "cpu.user").total + row(.name == "cpu.system").total < 300e6'
}
