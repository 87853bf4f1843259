#!/usr/bin/env bats
# top's memory growth, throttling, exits, limits and per_cpu. Each controller is tested in the
# version of cgroups that the machine has it in.
# shellcheck disable=SC2016,SC2034

load helpers
load devices

setup() {
	common_setup
	need_bpf top
}

LIMIT='def limit(condition): .limits | map(select(condition)) | only;'

is_v2() {
	[[ -f $CGROUP/cgroup.controllers ]]
}

# make_nested_cgroup CONTROLLER: as make_cgroup, with a child "service" that has the controller too.
make_nested_cgroup() {
	make_cgroup "$1"
	mkdir "$CGROUP/service"
	! is_v2 || echo "+$1" >"$CGROUP/cgroup.subtree_control"
}

in_service() {
	echo "$BASHPID" >"$CGROUP/service/cgroup.procs"
	exec "$@"
}

limit_memory() {
	if is_v2; then
		echo "$1" >"$CGROUP/memory.max"
		[[ ! -f $CGROUP/memory.swap.max ]] || echo 0 >"$CGROUP/memory.swap.max"
	else
		echo "$1" >"$CGROUP/memory.limit_in_bytes"
		echo 0 >"$CGROUP/memory.swappiness"
		echo 0 >"$CGROUP/service/memory.swappiness"
	fi
}

# One step of the workload, which is the target.
measure_step() {
	start_rztool top --json --pid "$WORKLOAD_PID" "$@"
	step_workload
	stop_rztool
}

@test "top: exits tell who ended, how, and how often, with the failures first" {
	start_workload shortages ends 50
	start_rztool top --json --comm failer --comm crasher --comm killed --comm fine
	step_workload
	stop_rztool
	check '.exits | map([.comm, .status, .signal, .oom, .count, .output_bytes]) == [
		["crasher", null, "SIGSEGV", false, 3, 0], ["killed", null, "SIGKILL", false, 1, 0],
		["failer", 7, null, false, 50, 500], ["fine", 0, null, false, 5, 0]]'
	check 'all(.exits[]; .pid == $truth[.comm].pid and .parent_pid == $pid and .parent_comm == "shortages"
		and .lifetime_ns.count == .count and .lifetime_ns.sum <= $truth[.comm].wall_ns)
		and (.exits[0] | .lifetime_ns.sum >= 90e6 and .peak_rss_bytes == $truth.crasher.peak_bytes)' \
		--argjson pid "$WORKLOAD_PID"
}

@test "top: a target's exits include its children that failed, in every interval and when merged" {
	start_workload shortages ends 50
	measure_step --interval 16ms
	check_all 'length > 2 and ([.[].exits[]] | group_by(.comm) | map([.[0].comm, sum(.[].count)]))
		== [["crasher", 3], ["failer", 50], ["killed", 1]] and all(.[].exits[]; .cgroup | startswith("/"))'
	mv "$REPORT" intervals
	rztool report intervals --json >"$REPORT"
	check '.exits | map([.comm, .count]) | sort == [["crasher", 3], ["failer", 50], ["killed", 1]]'
	run rztool report intervals
	assert_line --regexp '^Exit +crasher \([0-9]+\) was killed by SIGSEGV after .*, 3 times$'
}

@test "top: an OOM kill names its victim, which is not the largest, and the limit above its cgroup" {
	make_nested_cgroup memory
	limit_memory 64M
	start_workload in_service shortages squeeze 44
	measure_step
	check '$truth.status == 9 and (.exits | only | .comm == "smaller" and .pid == $truth.victim and .oom
		and .signal == "SIGKILL" and .oom_cgroup == $path and .oom_limit_bytes == 64 * 1048576
		and .peak_rss_bytes > 10e6 and .peak_rss_bytes < 24e6)' --arg path "$CGROUP_PATH"
	check "$LIMIT"'(limit(.cgroup == $path and .resource == "memory") | .limit == 64 * 1048576
			and .refusals > 0 and .pid == $pid and .used >= 44 * 1048576)
		and (.rows | only | .memory_limit_bytes == 64 * 1048576 and .memory_cgroup == $path
			and (.memory_used_bytes | near(45 * 1048576; 0.1)))' \
		--arg path "$CGROUP_PATH" --argjson pid "$WORKLOAD_PID"
}

@test "top: memory that is taken and freed shows with its sign, and intervals add up" {
	start_workload shortages resize 64
	measure_step
	check '.rows | only | (.rss_change_bytes | near(64 * 1048576; 0.03)) and .parent_pid == $shell
		and (.anon_change_bytes | near(64 * 1048576; 0.03)) and .anon_bytes <= .rss_bytes' \
		--argjson shell "$BASHPID"
	mv "$REPORT" grew
	measure_step --interval 16ms
	check_all '-sum(.[].total.rss_change_bytes) | near(64 * 1048576; 0.03)'
	mv "$REPORT" shrank
	rztool report shrank --json --fail-if 'rss_change_bytes>0' >"$REPORT"
	check '-.rows[0].rss_change_bytes | near(64 * 1048576; 0.03)'
	rztool report grew shrank --json >"$REPORT"
	check '.rows[0].rss_change_bytes | fabs < 2e6'
}

@test "top: a leak grows steadily, and a jump does not" {
	start_workload shortages leak 20
	release_workload
	leaker=$WORKLOAD_PID
	start_workload shortages resize 32
	start_rztool top --json --pid "$leaker,$WORKLOAD_PID" --duration 2s
	step_workload
	await_rztool
	check '.duration_ns as $ns | (row(.pid == $leaker) | (.steady_growth_bytes | near(20 * 1048576; 0.25))
			and (.anon_change_bytes | near(20 * 1048576 * $ns / 1e9; 0.1)) and .uptime_ns > $ns)
		and (row(.pid != $leaker) | .steady_growth_bytes == 0 and .anon_change_bytes > 30e6)' \
		--argjson leaker "$leaker"
}

@test "top: throttling by the quota of a parent is what cpu.stat counts" {
	make_nested_cgroup cpu
	limit_cgroup "$CGROUP" 10000 50000
	start_workload in_service shortages spin 200
	start_rztool top --json --pid "$WORKLOAD_PID,$$"
	before=$(throttled_ns "$CGROUP")
	step_workload
	stop_rztool
	check '(row(.pid == $pid) | (.throttled_ns | near($throttled; 0.15)) and .throttled_ns <= .runq_ns
		and .busiest_tid == $pid and .busiest_thread_pct == .cpu_pct)
		and $throttled > 200e6 and row(.pid != $pid).throttled_ns == 0' \
		--argjson pid "$WORKLOAD_PID" --argjson throttled $(($(throttled_ns "$CGROUP") - before))
}

@test "top: descriptors are counted against RLIMIT_NOFILE" {
	start_workload shortages descriptors 3000
	run --separate-stderr rztool top --duration 10ms --pid "$WORKLOAD_PID"
	assert_line "Limit   files 100%: shortages ($WORKLOAD_PID) has 3000 of 3000 (RLIMIT_NOFILE)"
	measure_step
	open=("/proc/$WORKLOAD_PID/fd"/*)
	check "$LIMIT"'limit(.setting == "RLIMIT_NOFILE") | .resource == "files" and .pid == $pid
		and .used == $open and .used < 3000 and .limit == 3000' \
		--argjson pid "$WORKLOAD_PID" --argjson open "${#open[@]}"
}

@test "top: refused forks are counted once, at the parent whose pids.max refused them" {
	make_nested_cgroup pids
	echo 12 >"$CGROUP/pids.max"
	echo 100 >"$CGROUP/service/pids.max"
	start_workload in_service shortages threads 5
	measure_step --interval 50ms
	check_all '[.[].limits[] | select(.setting == "pids.max")] | sum(.[].refusals) == 5
		and (last | .cgroup == $path and .used == 12 and .limit == 12 and .used_pct == 100
			and .pid == $pid and .holder_used == $truth.threads)' \
		--arg path "$CGROUP_PATH" --argjson pid "$WORKLOAD_PID"
	measure top --duration 10ms --pid $$
	check 'none(.limits[]; .cgroup == $path)' --arg path "$CGROUP_PATH"
}

@test "top: a user's tasks are counted against RLIMIT_NPROC" {
	# That user may be unable to reach the program by its path.
	exec {program}<"$(command -v shortages)"
	start_workload prlimit --nproc=9 setpriv --reuid 54321 --pdeathsig KILL "/proc/self/fd/$program" threads 1
	measure_step
	check "$LIMIT"'limit(.setting == "RLIMIT_NPROC") | .object == "uid 54321" and .limit == 9
		and .used == $truth.threads and .used == 9'
}

# check_space_is_held PATH: by the workload, with 12 MiB, on the filesystem at MOUNT.
check_space_is_held() {
	read -r used available < <(df --block-size 1 --output=used,avail "$MOUNT" | tail -n 1)
	measure top --duration 10ms --pid "$WORKLOAD_PID"
	check "$LIMIT"'limit(.resource == "space" and .object == $mount)
		| .used == $used and .limit == $used + $available and .pid == $pid
		and (.deleted_bytes | near(12 * 1048576; 0.01))
		and .files == [{$path, deleted: true, $pid, comm: "shortages", size_bytes: .deleted_bytes}]' \
		--arg mount "$MOUNT" --arg path "$1" --argjson pid "$WORKLOAD_PID" \
		--argjson used "$used" --argjson available "$available"
}

@test "top: a deleted file that is still open takes space, and its holder is named" {
	make_filesystem ext4 20M
	start_workload shortages deleted "$MOUNT/old log" 12
	check_space_is_held "$MOUNT/old log"
	check "$LIMIT"'limit(.resource == "space" and .object == $mount).device == $device' \
		--arg mount "$MOUNT" --arg device "${LOOP#/dev/}"
}

@test "top: a file that was deleted in a container counts on the filesystem beneath its overlay" {
	modprobe -q overlay 2>/dev/null || true
	grep -qw overlay /proc/filesystems || skip "the kernel has no overlayfs"
	make_filesystem ext4 20M
	mkdir lower merged "$MOUNT/upper" "$MOUNT/work"
	mount -t overlay overlay -o "lowerdir=lower,upperdir=$MOUNT/upper,workdir=$MOUNT/work" merged
	at_end eventually unmount "$PWD/merged"
	start_workload shortages deleted merged/log 12
	check_space_is_held "$PWD/merged/log"
}

@test "top: inodes that are used up show, in another mount namespace too" {
	mkdir sessions
	start_workload unshare --mount sh -c 'mount -t tmpfs -o size=1M,nr_inodes=20 none sessions
		touch $(seq -f sessions/%g 30) 2>/dev/null; exec shortages resize 1'
	measure top --duration 10ms --pid "$WORKLOAD_PID"
	check "$LIMIT"'limit(.resource == "inodes" and .object == $mount) | .used == 20 and .limit == 20 and .ns == $ns' \
		--arg mount "$PWD/sessions" --argjson ns "$(stat -Lc %i "/proc/$WORKLOAD_PID/ns/mnt")"
}

@test "top: a mount below one that does not answer is given up, with a note" {
	mount_fuse files fuse
	mkdir files/inner
	mount -t tmpfs none fuse/inner
	kill -STOP "$DAEMON"
	measure top --duration 10ms --pid $$
	check 'any(.notes[]; contains("a filesystem does not answer")) and any(.limits[]; .resource == "tasks")'
}

# run_out_of_ports HOW: in a network namespace with 100 of them.
run_out_of_ports() {
	: >"$TRUTH"
	start_workload unshare --net sh -c "ip link set lo up
		echo 40000 40099 >/proc/sys/net/ipv4/ip_local_port_range
		echo 0 >/proc/sys/net/ipv4/tcp_tw_reuse; exec shortages ports $1"
	measure top --duration 10ms --pid "$WORKLOAD_PID"
	check "$LIMIT"'limit(.resource == "ports" and .ns == $ns) | .used == $truth.ports and .used == 100
		and .limit == 100 and .object == $object and .comm == $holder' \
		--argjson ns "$(stat -Lc %i "/proc/$WORKLOAD_PID/ns/net")" --arg object "$2" --argjson holder "$3"
}

@test "top: local ports run out through connections, TIME_WAIT, or bind" {
	run_out_of_ports connect 127.0.0.1:80 '"shortages"'
	run_out_of_ports close 127.0.0.1:80 null
	run_out_of_ports bind 'any endpoint' '"shortages"'
}

@test "top: tracked connections are counted in their namespace" {
	make_netns
	ip netns exec "$NETNS" nft 'add table ip t; add chain ip t c { type filter hook output priority 0; };
		add rule ip t c ct state new accept' || skip "the kernel has no connection tracking"
	[[ -e /proc/net/stat/nf_conntrack ]] || skip "the kernel lacks CONFIG_NF_CONNTRACK_PROCFS"
	start_workload ip netns exec "$NETNS" shortages datagrams 700
	measure_step
	check "$LIMIT"'limit(.resource == "conntrack") | .used == 700 and .limit == $most and .refusals == 0' \
		--argjson most "$(cat /proc/sys/net/netfilter/nf_conntrack_max)"
}

@test "top: a cgroup's I/O is set against its limits, by device and direction" {
	make_loop 1M
	device=$(cat "/sys/block/${LOOP#/dev/}/dev")
	if grep -q '^[1-9][0-9]*:blkio:' /proc/self/cgroup; then
		make_cgroup blkio
		echo "$device 40" >"$CGROUP/blkio.throttle.write_iops_device"
		echo "$device 327680" >"$CGROUP/blkio.throttle.read_bps_device"
	else
		make_cgroup io
		echo "$device wiops=40 rbps=327680" >"$CGROUP/io.max"
	fi
	start_workload shortages direct "$LOOP" 20
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	measure_step
	# Only the fullest is sure to be listed, and either may be that.
	check '(.duration_ns / 1e9) as $s | all(.limits[] | select(.resource == "io");
		.cgroup == $path and .device == $name and .pid == $pid and
		if .unit == "iops" then .limit == 40 and (.used - 20 / $s | fabs) <= 0.5 + 2 / $s
		else .limit == 327680 and (.used | near(40 * 4096 / $s; 0.1)) end)' \
		--arg path "$CGROUP_PATH" --arg name "${LOOP#/dev/}" --argjson pid "$WORKLOAD_PID"
}

@test "top: per_cpu names the soft interrupt of the CPU that takes the packets" {
	start_workload unshare --net sh -c 'ip link set lo up; exec shortages datagrams 20000'
	measure_step
	check '(.per_cpu | length) == .total.cpus and (.duration_ns / 1e9) as $s
		| .per_cpu | map(select(.cpu == $truth.cpu)) | only
		| .softirq_source == "NET_RX" and .softirq_source_rate * $s > 18000 and .busy_pct > 0
		and .softirq_pct <= .busy_pct'
}

# bats test_tags=host,sanitized
@test "top: the further tables are sound in every format, and merge" {
	make_filesystem ext4 20M
	start_workload shortages deleted "$MOUNT/log" 12
	for format in text json prom html; do
		rztool-sanitized top --format "$format" --interval 50ms --output "$format" \
			-- shortages ends 2 >/dev/null 2>&1
	done
	promtool check metrics <prom
	grep -q '^rztool_top_exits_count_total{comm="crasher",signal="SIGSEGV",.*} 3$' prom
	grep -q "^rztool_top_limits_used_ratio{resource=\"space\",object=\"$MOUNT\"" prom
	grep -q crasher html
	rztool-sanitized report json --json >"$REPORT"
	check "$LIMIT"'limit(.resource == "space" and .object == $mount).files[0].size_bytes == 12 * 1048576
		and (.per_cpu | length) == .total.cpus' --arg mount "$MOUNT"
	run --separate-stderr rztool top --format csv --table exits -- shortages ends 2
	assert_line --regexp ',failer,7,,false,2,'
}
