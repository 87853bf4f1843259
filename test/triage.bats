#!/usr/bin/env bats
# The figures of triage's findings, against workloads that know them. Each test aims triage at its
# own cgroup or process. Real servers are in incidents.bats and rules.bats.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load devices
load fslat
load triage

setup() {
	triage_setup
}

NEIGHBOUR='found("cpu_contention") | .victim == {pid: $truth.victim, comm: "api"}
	and .culprit == {pid: $truth.first, comm: "backup"}
	and (.evidence.time_lost_ns | near($truth.waited_ns; 0.2))
	and .time_lost_ns >= .evidence.time_lost_ns'
FSYNC='found("fs_stall") | .victim == {pid: $truth.db, comm: "db"}
	and (.time_lost_ns | near($truth.fsync_ns; 0.2))
	and (.evidence | .syscall == "fsync" and .path == "\($mount)/wal" and .mount == $mount)'

@test "triage: noisy neighbour" {
	need_realtime
	start_triage
	inside scheduling neighbour 50 20
	stop_rztool
	check_findings cpu_contention "$NEIGHBOUR"
	check_next_commands_run
}

@test "triage: CPU quota" {
	make_cgroup cpu
	limit_cgroup "$CGROUP" 20000 100000
	also_inside "$CGROUP"
	start_triage
	inside scheduling spin 1500
	stop_rztool
	check_findings cpu_throttled 'found("cpu_throttled") | .victim.comm == "spinner" and .culprit == null
		and (.time_lost_ns | near($kernel; 0.25))
		and (.evidence | .cgroup == $path and .quota_ns == 20e6 and .period_ns == 100e6)' \
		--arg path "$CGROUP_PATH" --argjson kernel "$(throttled_ns "$CGROUP")"
	check_next_commands_run
}

@test "triage: stat storm" {
	start_triage
	inside calls stat 100000 /no/such/file 300 /dev/null/below
	stop_rztool
	check_findings syscall_errors '. as $report | found("syscall_errors") | .culprit.comm == "calls"
		and (.evidence | (.count | counted(100000; $report)) and .syscall == "newfstatat"
			and .errno == "ENOENT" and .path == "/no/such/file")'
	check_next_commands_run
}

@test "triage: fsync stall" {
	prepare_fsync
	start_triage
	stall_workload
	stop_rztool
	check_findings fs_stall "($FSYNC)"' and found("fs_stall").evidence.device == $loop
		and (found("fs_stall").rank as $cause | found("disk_latency") | .symptom_of == $cause and .rank > $cause)' \
		--arg mount "$MOUNT" --arg loop "${LOOP#/dev/}"
	check_next_commands_run
}

@test "triage: stalled disk" {
	make_outer
	make_loop 1M "$OUTER"
	start_workload "${INSIDE[@]}" blocks run "$LOOP" write 1 4096
	start_triage
	stall_workload
	stop_rztool
	check_findings disk_latency 'found("disk_latency") | .victim.pid == $truth.pid
		and (.time_lost_ns | near($truth.took_ns; 0.2)) and .evidence.device == $loop' \
		--arg loop "${LOOP#/dev/}"
	check_next_commands_run
}

@test "triage: lost SYN" {
	drop 'tcp flags & (syn | ack) == syn numgen inc mod 1000 == 0'
	start_triage
	upload 127.0.0.1 100
	stop_rztool
	check_findings tcp_loss 'found("tcp_loss") | .victim.pid == $truth.client
		and (.time_lost_ns | near(1e9; 0.05)) and .evidence.rport == 5001'
	check_next_commands_run
}

@test "triage: a target's report of tcpretrans has its own retransmits, and all segments sent" {
	drop 'tcp flags & (syn | ack) == syn numgen inc mod 1000 == 0'
	start_rztool triage --json --pid $$
	upload 127.0.0.1 100
	stop_rztool
	check '.reports.tcpretrans.total | .count == 0 and .kinds == {syn: 0, synack: 0, data: 0}
		and .retransmit_pct == 0 and .sent_segments >= 4'
}

@test "triage: lost SYN-ACK" {
	drop 'tcp flags & (syn | ack) == syn | ack numgen inc mod 1000 == 0'
	start_triage
	upload ::1 100
	stop_rztool
	check_findings tcp_loss 'unexplained | map(select(.kind == "tcp_loss"))
		| all((.victim.pid | IN($truth.client, $truth.server)) and (.time_lost_ns | near(1e9; 0.05)))'
}

@test "triage: every fifth packet lost" {
	drop 'meta l4proto tcp meta length > 500 numgen inc mod 5 == 0'
	start_triage
	upload 127.0.0.1 300000
	stop_rztool
	# Under emulation the upload takes enough CPU time to be a burst, which its cgroup must confirm.
	local ALSO_TRUE='.kind == "cpu_burst" and .evidence.cpu_ns <= $used_us * 1000'
	# Stalls are read from timers that move in ticks, and this window can be just two ticks long.
	check_findings tcp_loss '.duration_ns as $window | found("tcp_loss") | .victim.pid == $truth.client
		and .evidence.count >= 40 and .time_lost_ns > 0 and .time_lost_ns < $window * 1.1 + 20e6' \
		--argjson used_us "$(awk '$1 == "usage_usec" { print $2 }' "$TRIAGE_CGROUP/cpu.stat")"
}

@test "triage: burst" {
	need_realtime
	start_workload "${INSIDE[@]}" bursts spin 200 1
	start_triage
	step_workload
	stop_rztool
	check_findings cpu_burst 'found("cpu_burst") | .culprit.pid == $pid and .time_lost_ns == null
		and (.evidence | (.duration_ns | near($truth.length_ns; 0.25))
			and (.start | (.[:19] + "Z" | fromdate) + (.[19:23] | "0" + . | tonumber)
				- $truth.start | fabs) < 0.1)' --argjson pid "$WORKLOAD_PID"
}

@test "triage: short-lived processes" {
	need_realtime
	start_triage
	inside "${UNDISTURBED[@]}" incidents brief 12 50
	stop_rztool
	check_findings cpu_burst 'found("cpu_burst") | .culprit.comm == "job"
		and (.summary | contains("more of that name"))'
}

@test "triage: three threads on one CPU" {
	start_triage
	inside scheduling threads 3 1000
	stop_rztool
	check_findings cpu_contention 'found("cpu_contention") | .victim.comm == "threaded"
		and (.culprit == .victim or $truth.cpu_ns < $truth.wall_ns / 4)
		and (.time_lost_ns | near($truth.wall_ns - $truth.cpu_ns; 0.25))'
}

@test "triage: kernel allocations" {
	start_triage
	inside allocations vectors 1000 100
	inside allocations vectors 1000 1024
	stop_rztool
	check_findings kernel_alloc '. as $report | found("kernel_alloc") | .culprit.comm == "allocations"
		and (.evidence | (.count | counted(1000; $report)) and .allocated_bytes == .count * 16384)'
	check_next_commands_run
}

@test "triage: memory limit" {
	need_realtime
	make_filesystem ext4 16M
	make_cgroup memory
	for limit in memory.max memory.limit_in_bytes; do
		[[ ! -e $CGROUP/$limit ]] || echo 16M >"$CGROUP/$limit"
	done
	also_inside "$CGROUP"
	start_triage
	inside "${UNDISTURBED[@]}" incidents thrash "$MOUNT/index" 800
	stop_rztool
	check_findings memory_pressure 'found("memory_pressure") | .victim.pid == $truth.scanner
		and (.summary | contains("at a memory limit"))'
	check_next_commands_run
}

@test "triage: hang on a pipe, with -p" {
	start_workload calls hang
	eventually is_asleep "$WORKLOAD_PID"
	TARGET=()
	start_triage -p "$WORKLOAD_PID" --duration 1.1
	await_rztool
	check_findings hung 'found("hung") | .victim.pid == $pid and .time_lost_ns >= 1e9
		and .evidence.syscall == "read"' --argjson pid "$WORKLOAD_PID"
	check_next_commands_run
}

@test "triage: hang on a frozen filesystem" {
	make_outer
	freeze "$OUTER"
	"${INSIDE[@]}" touch "$OUTER/new" 3>&- &
	local pid=$!
	eventually is_blocked "$pid"
	watch_for 1.1
	check_findings hung 'found("hung") | .victim == {pid: $pid, comm: "touch"} and .evidence.path == $path' \
		--argjson pid "$pid" --arg path "$OUTER/new"
}

@test "triage: fsync stall and noisy neighbour at once" {
	need_realtime
	prepare_fsync
	start_triage
	inside scheduling neighbour 25 20 3>&- &
	local neighbour=$!
	stall_workload
	wait "$neighbour"
	stop_rztool
	check_findings 'fs_stall cpu_contention' "($FSYNC) and ($NEIGHBOUR)
		and (unexplained | map(select(.symptom_of == null).time_lost_ns) | .[0] >= .[-1] * 0.8)" --arg mount "$MOUNT"
}

@test "triage: idle, with a server asleep in epoll" {
	start_workload "${INSIDE[@]}" incidents epoll
	release_workload
	watch_for 1.1
	check_findings '' '(.rows | map(.kind)) == ($built | split("\n") | sort) and all(.rows[]; .count == 0 and .not_checked == 0)' \
		--arg built "$(basename -s .c "$BATS_TEST_DIRNAME"/../cmd/triage/rules/*.c)"
}

@test "triage: busy but healthy" {
	start_workload "${INSIDE[@]}" incidents healthy 1500 log
	start_triage
	finish_workload
	stop_rztool
	check_findings '' '.reports.runqlat.total.count > 100'
}

@test "triage: short processes of one name are one culprit" {
	need_realtime
	start_workload "${INSIDE[@]}" scheduling spin 120000
	release_workload
	start_triage
	chrt --fifo 1 incidents brief 12 50
	stop_rztool
	check '.findings | map(select(.kind == "cpu_contention")) | first
		| .victim.comm == "spinner" and .culprit.comm == "job" and (.summary | contains("more of that name"))
		and .evidence.culprit_pct / 100 * .evidence.time_lost_ns > 12 * 50e6 / 2'
}

@test "triage: of named processes, a deadlock and a stopped one are hung, and idlers are not" {
	local scenario
	local -A pids

	for scenario in epoll deadlock; do
		start_workload incidents "$scenario"
		pids[$scenario]=$WORKLOAD_PID
		release_workload
	done
	start_workload calls sleep 100000
	pids[sleeper]=$WORKLOAD_PID
	release_workload
	start_workload calls hang
	pids[stopped]=$WORKLOAD_PID
	kill -STOP "$WORKLOAD_PID"
	# A shell that waits for its child's output.
	start_workload bash -c 'echo ready; : "$(head -c 1 <&4)"' 4< <(exec sleep 100 3>&-)
	at_end kill $!
	pids[shell]=$WORKLOAD_PID
	TARGET=(-p "${pids[*]}")
	watch_for 1.5
	check_findings 'hung lock_contention' '(unexplained | map(select(.kind == "hung").victim.pid) | sort) == ($hung | sort)
		and found("lock_contention").victim.pid == $hung[0]' \
		--argjson hung "[${pids[deadlock]}, ${pids[stopped]}]"
}

@test "triage: a named process in a frozen cgroup is hung" {
	start_workload "${INSIDE[@]}" calls sleep 100000
	release_workload
	echo 1 >"$CGROUP/cgroup.freeze"
	at_end sh -c 'echo 0 >"$0/cgroup.freeze"' "$CGROUP"
	eventually grep -qx 'frozen 1' "$CGROUP/cgroup.events"
	TARGET=(-p "$WORKLOAD_PID")
	watch_for 1.1
	check_findings hung 'found("hung") | .victim.pid == $pid and (.summary | contains("frozen"))' \
		--argjson pid "$WORKLOAD_PID"
}

@test "triage: unnamed, a pipe's reader is hung only if nobody else could write, and else is mentioned" {
	start_workload "${INSIDE[@]}" calls hang
	local reader=$WORKLOAD_PID
	start_workload "${INSIDE[@]}" incidents selfpipe
	release_workload
	watch_for 1.5
	check_findings hung '(unexplained | only | .victim.pid == $pid and .culprit == .victim)
		and (row(.kind == "hung").remark | contains("calls (\($reader))"))' \
		--argjson pid "$WORKLOAD_PID" --arg reader "$reader"
}

@test "triage: a request that is stuck for many intervals costs each no more than its length" {
	local stuck='.duration_ns as $window | .findings[] | select(.kind == "disk_latency"
		and .evidence.device == $loop and .evidence.max_ns > 2 * $window)'

	make_outer
	make_loop 1M "$OUTER"
	start_workload "${INSIDE[@]}" blocks run "$LOOP" write 1 4096
	start_triage --interval 100ms
	freeze "$OUTER"
	block_workload
	eventually reported "[$stuck] != []" --arg loop "${LOOP#/dev/}"
	stop_rztool
	jq -es --arg loop "${LOOP#/dev/}" "all(.[] | $stuck | .evidence.time_lost_ns <= \$window; .)" "$REPORT"
}

@test "triage: a name that matches nothing does not pass for a healthy service" {
	measure triage --comm no-such-name -d 10ms
	check '.findings == [] and any(.notes[]; contains("no such process"))'
	measure triage --comm spinner -- scheduling spin 20
	check 'none(.notes[]; contains("no such process"))'
}

# bats test_tags=host
@test "triage: every format carries the findings, and a name cannot escape the next command" {
	local name="a'; touch x #" incident

	incident=(-- incidents descriptors 20 "$name")
	measure triage "${incident[@]}"
	check '(.reports | keys) == ["biosize", "kmalloc", "runqlat", "sockets", "tcpretrans", "top", "waits"]
		and (.findings | map(select(.kind == "syscall_errors")) | only
			| .victim.comm == $name and .evidence.errno == "EMFILE")' --arg name "$name"
	check_next_commands_run
	[[ ! -e x ]]

	rztool triage "${incident[@]}" >"$REPORT"
	grep -q '^1\. limit_reached$' "$REPORT"
	grep -q '^2\. syscall_errors, a symptom of 1$' "$REPORT"
	grep -q '^Checked and clear: .*cpu_burst' "$REPORT"
	check_fits_80_columns

	rztool triage -f csv "${incident[@]}" >"$REPORT"
	grep -q '^start,rank,kind,summary,victim,culprit,' "$REPORT"
	grep -q ',syscall_errors,.*""errno"":""EMFILE""' "$REPORT"

	rztool triage -f prom "${incident[@]}" >"$REPORT"
	promtool check metrics <"$REPORT"
	grep -qx 'rztool_triage_count_total{kind="syscall_errors"} 1' "$REPORT"

	run -5 rztool-sanitized triage --json --top 1 --interval 10ms --fail-if 'count>0' "${incident[@]}"
}

@test "triage: what cannot run is listed as not checked, and the rest go on" {
	start_workload calls hang
	measure triage --tid "$WORKLOAD_PID" -d 10ms
	check '(.rows | map(select(.not_checked == 1))) as $left | ($left | map(.kind)) == ["connect_failures",
		"cpu_saturated", "dns_timeout", "listen_overflow", "slow_peer", "slow_reader", "tcp_loss"]
		and .total.not_checked == 7 and all($left[]; .count == null and (.remark | contains("--pid")))'
	check_fails 2 '--strict needs every check' triage --tid "$WORKLOAD_PID" --strict

	become_nobody
	"${RZTOOL_UNDER[@]}" rztool triage -d 10ms >"$REPORT"
	check_fits_80_columns
	[[ $(tr -s ' \n' ' ' <"$REPORT") == *'Not checked: '*cpu_contention*CAP_BPF*sudo* ]]
	check_fails 3 CAP_BPF triage -p "$WORKLOAD_PID"
	check_fails 2 'ranked by the time' triage --sort count
}
