#!/usr/bin/env bats
# Sources that die, change hands, or count the same thing twice.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load helpers
load devices
load counters

# make_setid WORKLOAD: ./setid is a copy that runs with another group.
make_setid() {
	install -g 1 -m 2755 "$(command -v "$1")" setid
}

# nobody_workload ARGUMENT...: it and rztool run as nobody, and it may run $SETID.
nobody_workload() {
	become_nobody
	SETID=$(mktemp /var/tmp/rztool-test.XXXXXX)
	at_end rm "$SETID" "$SETID.plain"
	install -g 1 -m 2755 "$(command -v heirs)" "$SETID"
	install "$(command -v heirs)" "$SETID.plain"
	start_workload "${RZTOOL_UNDER[@]}" "$SETID.plain" become "$SETID" "$@"
}

@test "counters: -p has the memory of a process whose main thread exits, or has exited" {
	start_workload heirs leaderless 64
	start_rztool counters --json --strict -p "$WORKLOAD_PID" --rate 1 -e mem.resident_bytes
	step_workload
	stop_rztool
	expect 'counter("mem.resident_bytes").max | near(64 * 1048576; 0.1)'
	watch_workload -p "$WORKLOAD_PID"
	expect '(counter("mem.resident_bytes").p50 | near(64 * 1048576; 0.1)) and counter("cpu.busy").total > 150e6'
}

@test "counters: -p leaves out a child's disk bytes, and keeps those of a brief thread" {
	make_loop 16M
	start_workload heirs reap "$LOOP"
	start_rztool counters --json -i 100ms -p "$WORKLOAD_PID" -e disk.write_bytes
	step_workload
	await_reports
	step_workload
	stop_rztool
	check_all 'sum(.[].rows[].total) == 3 * 1048576'
}

@test "counters: a set-id program has totals from procfs, and null for the rest" {
	make_setid bursts
	run -6 rztool counters --json -o "$REPORT" --strict -- sh -c './setid family 10000; bursts family 10000'
	expect 'counter("mem.page_faults") | (.total | near(60000; 0.03)) and .max == null'
	expect 'counter("sched.context_switches").total == null and says("such as setid")'
	make_setid heirs
	measure counters -e cpu.busy -- ./setid work 300
	expect 'counter("cpu.busy").total | . >= 300e6 and . < 600e6'
}

@test "counters: perf's figures come back once the set-id program has gone" {
	make_setid heirs
	mkfifo first second
	start_rztool counters --json -i 100ms -e sched.context_switches -- \
		sh -c 'WORKLOAD_HOLDS=1 ./setid work 1 <first; read -r _ <second'
	exec {first}>first
	eventually reported '.rows[0].total == null'
	await_reports
	check_all 'last.rows[0].total == null'
	printf xx >&"$first"
	exec {second}>second
	await_reports
	echo >&"$second"
	await_rztool
	check_all 'last.rows[0].total != null'
}

@test "counters: plain programs, in numbers, are not taken for set-id ones" {
	measure counters -- sh -c 'for i in $(seq 40); do env true & heirs usurp 0 0 true; done; wait'
	expect 'counter("sched.context_switches").total > 0 and (says("set-id") | not)'
}

@test "counters: -p goes on counting across a set-id exec, from any thread" {
	local how

	make_setid bursts
	for how in become 'usurp 0 0'; do
		# shellcheck disable=SC2086
		start_workload heirs $how ./setid family 10000
		start_rztool counters --json -i 100ms --strict -p "$WORKLOAD_PID" -e mem.page_faults
		step_workload
		await_reports
		step_workload
		stop_rztool 6
		check_all 'sum(.[].rows[].total) >= 20000 and any(.[].notes[]; contains("attached again"))'
	done
}

@test "counters: what a set-id exec puts out of reach is null from then on" {
	nobody_workload work 1
	start_rztool counters --json -i 100ms --strict -p "$WORKLOAD_PID" -e disk.write_bytes,cpu.busy
	step_workload
	await_reports
	stop_rztool 6
	# Where perf is closed to nobody from the start, CPU time comes from a file that stays readable.
	check_all "$DEFINITIONS"' last | counter("disk.write_bytes").total == null and says("/io: Permission denied")
		and (counter("cpu.busy").total == null or says("in ticks"))'
}

@test "counters: a cgroup that is made again is followed" {
	make_cgroup v2
	start_workload bursts family 10000
	start_rztool counters --json -i 100ms --strict --cgroup "$CGROUP" -e mem.page_faults,cpu.user,cpu.system
	rmdir "$CGROUP"
	eventually reported 'all(.rows[]; .total == null) and any(.notes[]; contains("was removed"))'
	mkdir "$CGROUP"
	await_reports
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	step_workload
	stop_rztool 6
	check_all '[.[].rows[]] | (sum(.[] | select(.name == "mem.page_faults").total) | near(30000; 0.02))
		and (sum(.[] | select(.name != "mem.page_faults").total) | near($ns; 0.1))' \
		--argjson ns "$(awk '$1 == "usage_usec" { print $2 * 1000 }' "$CGROUP/cpu.stat")"
}

@test "counters: a line that leaves its file is lost, not zero" {
	rewrite vmstat 'pgfault 900000'
	fake_proc vmstat
	start_rztool counters --json -i 100ms --strict --rate 10 -e mem.page_faults
	rewrite vmstat 'xxxxxxx 900000'
	await_reports
	stop_rztool 6
	check_all 'last.rows[0].total == null and any(.[]; any(.notes[]; contains("missing")))'
}

# send_datagrams NETNS ADDRESS: 50, of 1,000 bytes each.
send_datagrams() {
	ip netns exec "$1" bash -c 'for i in {1..50}; do printf %1000s >"/dev/udp/$0/9"; done' "$2"
}

# add_link NETNS NAME ADDRESS ARGUMENT...: it is up, and takes the address after its own to be there.
add_link() {
	ip -n "$1" link add "$2" "${@:4}" 2>/dev/null || return
	ip -n "$1" link set "$2" arp off up
	ip -n "$1" address add "$3/24" dev "$2"
}

@test "counters: links on other links count once, whatever /sys shows, and also if they come late" {
	local outer kinds=(10.1.1)

	make_netns
	outer=$NETNS
	make_netns
	ip -n "$NETNS" link add wire up type veth peer name wire netns "$outer"
	ip -n "$outer" link set wire up
	RZTOOL_UNDER=(nsenter "--net=/run/netns/$NETNS")
	start_rztool counters --json -i 100ms -e net.tx_bytes
	add_link "$NETNS" bridge0 10.1.1.1 type bridge || skip "the kernel has no bridges"
	ip -n "$NETNS" link set wire master bridge0
	add_link "$NETNS" vlan0 10.1.2.1 link bridge0 type vlan id 2 && kinds+=(10.1.2)
	add_link "$NETNS" macvlan0 10.1.3.1 link bridge0 type macvlan && kinds+=(10.1.3)
	add_link "$NETNS" vxlan0 10.1.4.1 type vxlan id 4 remote 10.1.1.2 dstport 4789 && kinds+=(10.1.4)
	add_link "$NETNS" ipip0 10.1.5.1 type ipip remote 10.1.1.2 && kinds+=(10.1.5)
	await_reports
	for kind in "${kinds[@]}"; do
		send_datagrams "$NETNS" "$kind.2"
	done
	stop_rztool
	check_all 'def sent($device): sum(.[].rows[] | select(.device == $device).total);
		sent("bridge0") >= 50000 * $kinds and sent(null) == sent("wire") + sent("lo")' --argjson kinds "${#kinds[@]}"
}

@test "counters: a link whose carrier is in another namespace counts" {
	local outer

	make_netns
	outer=$NETNS
	make_netns
	ip -n "$outer" link add wire up type veth peer name far
	ip -n "$outer" link set far up
	ip -n "$outer" link add inner link wire netns "$NETNS" type macvlan || skip "the kernel has no macvlan"
	ip -n "$NETNS" link set inner arp off up
	ip -n "$NETNS" address add 10.1.1.1/24 dev inner
	RZTOOL_UNDER=(nsenter "--net=/run/netns/$NETNS")
	start_rztool counters --json -e net.tx_bytes
	send_datagrams "$NETNS" 10.1.1.2
	stop_rztool
	expect 'counter("net.tx_bytes").total >= 50000'
}

# diskstats WRITES: each disk that counts has a digit of its own, and all others the highest.
diskstats() {
	local entry

	for entry in sdz:1 nvme7n1:10 nvme7n10:100 nvme8c0n1:1000 nvme8c9n1:10000 \
		{sdz1,nvme7n1p1,nvme8n1,nvme8n1p2,dm-9,md9,md9p1,loop99}:100000; do
		printf '1 0 %s 0 0 0 0 %06d 0 0\n' "${entry%:*}" $(($1 * ${entry#*:}))
	done
}

@test "counters: partitions, volumes, loop devices and NVMe heads stay out of the machine's row" {
	rewrite diskstats "$(diskstats 0)"
	fake_proc diskstats
	start_rztool counters --json -e disk.writes
	rewrite diskstats "$(diskstats 1)"
	stop_rztool
	expect 'counter("disk.writes").total == 11111 and counter("disk.writes"; "nvme8n1").total == 100000'
}

# bats test_tags=host
@test "counters: on a hybrid processor a task's events are asked of each kind of core" {
	mkdir -p pmus/{cpu_atom,cpu_core,uncore}
	echo 4000 >pmus/cpu_atom/type
	echo 4001 >pmus/cpu_core/type
	touch pmus/cpu_{atom,core}/cpus pmus/uncore/cpumask
	RZTOOL_UNDER=(unshare --mount sh -c 'mount --bind pmus /sys/bus/event_source/devices && exec "$@"' -)
	measure counters -e cpu.cycles,cpu.busy -- true
	expect 'counter("cpu.cycles").total == null and says("hybrid") and counter("cpu.busy").total > 0'
}

@test "counters: -t of a main thread is not charged the past of the thread that takes its id" {
	start_workload heirs usurp 500 0 heirs work 0
	start_rztool counters --json -t "$WORKLOAD_PID" -e cpu.user,cpu.system
	step_workload
	kill -INT "$RZTOOL_PID" 2>/dev/null || true
	await_rztool
	expect 'sum(.rows[].total) < 300e6'
}
