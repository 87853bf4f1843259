#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load helpers
load devices
load counters

# A sampler that is kept waiting rightly reads a lower peak, so it gets a CPU of its own.
sample_promptly() {
	need_two_cpus
	need_realtime
	RZTOOL_UNDER+=(chrt --fifo 2 taskset --cpu-list "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)")
}

@test "a 200 ms spin has its height, time and length" {
	sample_promptly
	start_workload bursts spin 200 1
	watch_workload -p "$WORKLOAD_PID"
	expect 'counter("cpu.busy") | .max >= 90 and .max < 105 and .mean < 30 and .p50 < 5'
	# It is quiet for 400 ms on either side. Beyond that, under emulation, even its printing is a burst.
	expect '.bursts | map(select(.name == "cpu.busy" and (.start | seconds - $truth.start | . > -0.3 and . < 0.5))) | only |
		(.start | seconds - $truth.start | fabs) < 0.05 and (.duration_ns | near($truth.length_ns; 0.2))'
}

@test "the machine's counters show that spin on its CPU" {
	sample_promptly
	start_workload bursts spin 200 1
	watch_workload -e cpu.busy
	expect 'counter("cpu.busy"; $truth.cpu) | .max >= 90 and .max <= 100 and .total >= 180e6'
	expect '(counter("cpu.busy").total - sum(.rows[] | select(.device).total) | fabs) <= 20e6 * (.rows | length)'
}

@test "at --rate 100 a 20 ms burst of packets has its height" {
	in_new_netns
	sample_promptly
	start_workload ip netns exec "$NETNS" bursts packets 20 1000
	watch_workload --rate 100 -e net,udp
	expect '[counter("net.rx_packets"; "lo", null), counter("udp.tx_datagrams")] | all(.total == 1000)'
	expect 'counter("net.rx_packets") | .max >= 0.9 * $truth.rate and .p50 == 0 and
		(.max_at | seconds - $truth.start | . > -0.03 and . < $truth.length_ns / 1e9 + 0.01) and
		sum(.buckets[][2]) == .samples'
	expect '.bursts | any(.name == "net.rx_packets" and .device == "lo" and .duration_ns < $truth.length_ns + 20e6)'
}

@test "at --rate 100 a 20 ms burst of page faults has its height" {
	need_realtime
	start_workload bursts faults 20 1000
	# From another CPU, a read waits for the workload's to answer, which an emulated one does late.
	RZTOOL_UNDER=(chrt --fifo 2 taskset "$(taskset --pid "$WORKLOAD_PID" | awk '{ print $NF }')")
	watch_workload --rate 100 -p "$WORKLOAD_PID" -e mem.page_faults
	expect 'counter("mem.page_faults") | .max >= 0.9 * $truth.rate and .total >= 1000 and .total < 1050'
}

@test "intervals add up exactly" {
	need_realtime
	in_new_netns
	start_workload ip netns exec "$NETNS" bursts packets 100 3000
	watch_workload -i 30ms -e net.tx_packets:lo
	check_all 'length > 5 and sum(.[].rows[].total) == 3000'
}

@test "disk counters equal what was written and read" {
	make_loop 16M
	eventually test ! -e /run/udev/queue
	start_rztool counters --json -e "disk:${LOOP#/dev/}"
	dd if=/dev/zero of="$LOOP" bs=4K count=100 oflag=direct status=none
	dd if="$LOOP" of=/dev/null bs=64K count=50 iflag=direct status=none
	stop_rztool
	expect '.rows | map({(.name): .total}) | add | .["disk.write_bytes"] == 409600 and
		.["disk.writes"] == 100 and .["disk.read_bytes"] >= 3276800 and .["disk.reads"] >= 50'
}

@test "-t counts a thread, -p its new threads too, and a program its children too" {
	start_workload bursts family 10000
	watch_workload -t "$WORKLOAD_PID"
	expect 'counter("mem.page_faults").total | near(10000; 0.02)'
	start_workload bursts family 10000
	watch_workload -p "$WORKLOAD_PID"
	expect 'counter("mem.page_faults").total as $faults | if says("cannot follow new threads")
		then $faults | near(30000; 0.02) else $faults | near(20000; 0.02) end'
	measure counters -- bursts family 10000
	expect '.program_status == 0 and (counter("mem.page_faults").total | near(30000; 0.02))'
}

@test "a cgroup has its own counters" {
	make_cgroup v2
	start_workload bursts family 10000
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	watch_workload --cgroup "$CGROUP"
	expect 'counter("mem.page_faults").total | near(30000; 0.02)'
	expect 'counter("cpu.busy").total | . > $ns * 0.5 and . < $ns * 2' \
		--argjson ns "$(awk '$1 == "usage_usec" { print $2 * 1000 }' "$CGROUP/cpu.stat")"
}

@test "a source in ticks is sampled more slowly, and says so" {
	measure counters -d 0.5 --rate 1000 -e cpu.busy,sched.context_switches
	expect 'counter("cpu.busy").samples <= 6 and counter("sched.context_switches").samples > 12 and says("in ticks")'
}

@test "an interface that comes and goes is followed, and counted as lost" {
	in_new_netns
	start_rztool counters --json -i 100ms -e net.tx_bytes --strict
	ip -n "$NETNS" link add brief type veth peer name peer
	await_reports
	ip -n "$NETNS" link delete brief
	await_reports
	stop_rztool 6
	check_all 'any(.[].rows[]; .device == "brief" and .total == 0) and
		all(last.rows[]; .device != "brief") and sum(.[].lost.samples_missed) >= 4'
}

@test "a counter that is reset loses that sample and makes no peak" {
	rewrite vmstat 'pgfault 900000'
	fake_proc vmstat
	start_rztool counters --json -i 100ms -e mem.page_faults
	rewrite vmstat 'pgfault 100000'
	await_reports
	rewrite vmstat 'pgfault 100007'
	stop_rztool
	check_all 'sum(.[].rows[].total) == 7 and any(.[]; .lost.samples_missed and any(.notes[]; test("reset")))'
}

@test "a CPU that goes offline makes no burst in the machine's row" {
	rewrite stat $'cpu  0 0 0 0\ncpu0 0 0 0 0\ncpu1 0 0 0 0'
	fake_proc stat
	start_rztool counters --json -i 100ms -e cpu.user
	rewrite stat $'cpu  9 0 0 0\ncpu0 0 0 0 0\nbtime 000000'
	await_reports
	stop_rztool
	check_all 'all(.[]; .bursts == []) and sum(.[].rows[].total) == 0 and (last.rows | length) == 2'
}

@test "a malformed or truncated file costs only its own counters" {
	printf 'pgfault 1x\npswpin 5\npgmajfault 12' >vmstat
	fake_proc vmstat
	measure counters -d 0.3
	expect '[counter("mem.page_faults", "mem.major_faults") | .total, .max] | all(. == null)'
	expect 'counter("swap.in_bytes").total == 0 and counter("sched.context_switches").total > 0 and says("/proc/vmstat")'
	check_fails 4 'malformed' counters --fail-if 'mem.page_faults.max>1'
}

@test "a default run reads the costly files less often, and their totals stay whole" {
	start_workload bursts family 10000
	watch_workload
	expect 'counter("mem.page_faults").total >= 30000 and says("to save CPU time")'
	measure counters -d 1
	expect 'all(counter("tcp.retransmits", "mem.page_faults"); .samples <= 6)'
	for options in '--rate 20' '-e tcp,mem.page_faults' '--fail-if tcp.retransmits.max>1000000000'; do
		# shellcheck disable=SC2086
		measure counters -d 1 $options
		expect '(says("to save CPU time") | not)
			and counter("tcp.retransmits").samples + .lost.samples_missed >= 18'
	done
}

@test "a hardware counter is a count or null with its reason" {
	measure counters -d 0.2 -e cpu.cycles,cpu.ipc --by name
	# An emulated PMU may count cycles and no instructions.
	expect 'says("not measured") as $explained | (.rows | length) == 2
		and all(.rows[]; if .mean == null then $explained else .mean > 0 end)
		and (counter("cpu.cycles").total != null or counter("cpu.ipc").mean == null)'
	[[ $(jq '.rows[0].total' "$REPORT") != null ]] ||
		check_fails 4 'cannot be measured' counters --fail-if 'cpu.cycles.max>1'
}

@test "--fail-if takes a counter, a device and units" {
	run -5 rztool counters --fail-if 'mem.page_faults.total>=30000' -e cpu.busy -- bursts family 10000
	run -0 rztool counters --fail-if 'cpu.busy.total>1m' -- bursts family 10
	run -0 rztool counters -d 0.3 --fail-if 'cpu.busy.max>100%' --fail-if 'mem.free_bytes.max<1K'
	run -5 rztool counters -d 0.3 --fail-if 'cpu.busy:cpu*.max<=100'
	run -4 rztool counters -d 10ms --fail-if 'cpu.busy.max>90'
	check_fails 4 'no total' counters --fail-if 'mem.free_bytes.total>0'
	check_fails 4 'not counted' counters --fail-if 'net.rx_bytes.max>0' -- true
	check_fails 2 'field' counters --fail-if 'cpu.busy>90'
	check_fails 2 'one counter' counters --fail-if 'cpu.max>90'
}

@test "bad usage exits 2 and says what exists" {
	check_fails 2 "Did you mean 'cpu.busy'" counters -e cpu.bussy
	check_fails 2 'tcp.*' counters -e nonsense
	check_fails 2 'unknown device' counters -e net:nonesuch
	check_fails 2 'no devices' counters -e tcp:lo
	check_fails 2 'not counted' counters -e net -p $$
	check_fails 2 '--rate' counters --rate 1001
	check_fails 2 '--rate' counters --rate 0
	check_fails 2 'pgrep' counters --comm bash
	check_fails 2 'measures nothing' counters --list -d 1
}

@test "without root it gives what it may, and no zero for the rest" {
	become_nobody
	measure counters -d 0.3
	expect 'counter("sched.context_switches").total > 0'
	measure counters -d 0.3 -p $$
	expect 'counter("cpu.busy").total != null and counter("sched.context_switches").total == null and says("CAP_PERFMON")'
}

@test "every format is valid, and text fits" {
	rztool counters -d 0.3 >"$REPORT"
	check_fits_80_columns
	refute grep -q TIMELINE "$REPORT"
	rztool counters --list >"$REPORT"
	check_fits_80_columns
	assert grep -qE '^udp6.rx_errors +events/s +(optional|unavailable)' "$REPORT"
	rztool counters -d 0.3 -f csv -e cpu.busy >"$REPORT"
	assert grep -q '^start,name,device,unit,total,mean,p50,p90,p99,max,max_at,samples,bursts,buckets,' "$REPORT"
	rztool counters -d 0.3 -f prom >"$REPORT"
	promtool check metrics <"$REPORT"
	rztool counters -f prom -i 10ms -o "$REPORT" -- bursts family 10000
	promtool check metrics <"$REPORT"
	assert grep -qE '^rztool_counters_events_total\{name="mem.page_faults"\} 30[0-9]{3}$' "$REPORT"
}

@test "a terminal gets a sparkline" {
	need_realtime
	LC_ALL=C.UTF-8 NO_COLOR=1 script -qec 'rztool counters -e cpu.busy -- bursts spin 200 1' /dev/null |
		tr -d '\r' >"$REPORT"
	assert grep -qE '^cpu.busy.*▁▁▁.*(▆|▇|█).*▁▁▁' "$REPORT"
	sed -i '/^{/d' "$REPORT"
	check_fits_80_columns
}
