#!/usr/bin/env bats
# Whole programs. account_actions.bats has those with marks.
# shellcheck disable=SC2016,SC2034

load helpers
load devices

setup() {
	common_setup
	need_bpf account
}

# A cost that is timed by the clock on the wall also holds any wait for a CPU.
PARTS='def parts: .user_ns + .kernel_ns + .runq_ns + .throttled_ns + .blocked_ns;
	def adds_up: .unaccounted_ns < .wall_ns * 0.02 and (. as $row | parts | near($row.wall_ns; 0.02))
		and .kernel_ns == sum(.subsystems[].cpu_ns) and .blocked_ns == sum(.subsystems[].blocked_ns);
	def spent($part; $truth): $part <= $truth * 1.1 + .wall_ns - $truth and $part + .runq_ns >= $truth * 0.9;'

@test "account: each kind of cost lands in its own part, and the counts are the kernel's" {
	without_skips measure account --by thread -- costs roles
	check "$PARTS"'.total | adds_up'
	check "$PARTS"'row(.comm == "computes") | adds_up and spent(.user_ns; $truth.computes.ns)'
	for pair in sleeps:sleep locks:locks listens:network waits:other; do
		check "$PARTS"'row(.comm == $role) | adds_up
			and spent(.subsystems[$name].blocked_ns + .kernel_ns; $truth[$role].ns)
			and .subsystems[$name].blocked_ns >= .blocked_ns * 0.9' \
			--arg role "${pair%:*}" --arg name "${pair#*:}"
	done
	# Entering and leaving a fault are outside the hooks, and count as user time.
	check "$PARTS"'row(.comm == "faults") | adds_up and .subsystems.memory.cpu_ns > .kernel_ns * 0.8
		and .subsystems.memory.cpu_ns > .user_ns / 4
		and .page_faults >= $truth.faults.faults and .page_faults < $truth.faults.faults + 20'
	check 'row(.comm == "talks") | .tcp_sent_bytes == 50000 and .tcp_received_bytes == 50000'
	check 'row(.comm == "batches") | .tcp_sent_bytes == 723 and .tcp_received_bytes == 723'
	check 'row(.comm == "allocates")
		| .allocations >= 1000 and .allocations < 1100 and .syscalls > 1000 and .syscalls < 1030'
	check 'row(.comm == "sleeps").context_switches >= $truth.sleeps.switches'
	check '.total.count == 11 and .lost == {} and none(.notes[]; contains("io_uring"))'
}

@test "account: waiting for a CPU is told from running" {
	need_realtime
	start_workload scheduling neighbour 10 20
	start_rztool account --json --pid "$(pgrep -P "$WORKLOAD_PID" -d,),$WORKLOAD_PID"
	finish_workload
	await_rztool
	check "$PARTS"'row(.pid == $truth.victim) | adds_up and .throttled_ns == 0
		and .runq_ns >= $truth.waited_ns * 0.95 and .user_ns < .runq_ns / 4'
}

@test "account: time over a CPU quota is throttled, as the cgroup says" {
	make_cgroup cpu
	start_workload scheduling spin 1000
	limit_cgroup "$CGROUP" 20000 100000
	start_rztool account --json --pid "$WORKLOAD_PID"
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	finish_workload
	await_rztool
	check "$PARTS"'.total | adds_up and (.throttled_ns | (. - $throttled | fabs) <= $throttled * 0.1 + 1e8)' \
		--argjson throttled "$(throttled_ns "$CGROUP")"
}

@test "account: a call that began before the window is charged, and intervals add up" {
	start_workload scheduling spin 1
	eventually is_asleep "$WORKLOAD_PID"
	start_rztool account --json --pid "$WORKLOAD_PID" --interval 50ms --duration 1s
	await_rztool
	check_all 'all(.[].total; .blocked_ns == .wall_ns and .subsystems.other.blocked_ns == .wall_ns)
		and sum(.[].total.count) == 1 and sum(.[].total.syscalls) == 0
		and (sum(.[].duration_ns) as $window | sum(.[].total.wall_ns) | . <= $window * 1.01 and . > $window / 2)'
}

watch_early_receive() {
	local receiver

	start_workload costs early
	receiver=$(pgrep -P "$WORKLOAD_PID")
	eventually is_asleep "$receiver"
	start_rztool account --json --pid "$receiver"
	finish_workload
	await_rztool
}

@test "account: a receive that began before the window has its bytes counted" {
	without_skips watch_early_receive
	check '.total | .tcp_received_bytes == 1000 and .subsystems.network.blocked_ns > 0'
}

@test "account: a wait in io_uring is not taken for block I/O, and a note says what is missing" {
	measure account -- costs ring
	[[ $(truth .has_io_uring) == true ]] || skip "io_uring is not available here"
	check '.total.subsystems.other.blocked_ns > 0 and any(.notes[]; startswith("io_uring is in use"))'
}

@test "account: short-lived children are all counted, also in a full table" {
	measure account --max-rows 16 -- sh -c 'for i in $(seq 30); do /bin/true; done'
	check "$PARTS"'.total | .count == 32 and adds_up'
	check '(.rows | length) <= 17 and row(.other).count == 16 and sum(.rows[].wall_ns) == .total.wall_ns'
}

watch_new_file() {
	rm -f "$MOUNT/data"
	measure account -- costs cache "$MOUNT/data" 100
}

@test "account: files has the page cache's hits, misses, dirtied pages and evictions" {
	make_filesystem ext4 32M
	without_skips watch_new_file
	check '.files | map(select(.file == $file)) | only
		| .dirtied == 100 and .evicted == 100 and .misses == 100 and .hits == 200' --arg file "$MOUNT/data"
	check 'all(.files[]; .file != "/proc/version")'
	check '.total | .disk_read_bytes >= $truth.bytes and .disk_write_bytes >= $truth.bytes
		and .work_items > 0 and .subsystems.block.blocked_ns > 0'
}

# evict NAME FILE FIRST_MIB MIBS: a process of that name drops those pages.
evict() {
	ln -sf "$(type -P dd)" "$1"
	"./$1" if="$2" iflag=nocache bs=1M skip="$3" count="$4" of=/dev/null status=none
}

watch_evictions() {
	start_workload costs reread "$MOUNT/data"
	start_rztool account --json --pid "$WORKLOAD_PID"
	step_workload
	evict first "$MOUNT/data" 0 2
	evict second "$MOUNT/data" 4 4
	finish_workload
	await_rztool
}

@test "account: misses name the processes that evicted those pages" {
	make_filesystem ext4 32M
	dd if=/dev/zero of="$MOUNT/data" bs=1M count=8 conv=fsync status=none
	without_skips watch_evictions
	check '[.evictors[] | select(.file == $file) | [.comm, .cause, .misses * $truth.page / 1048576]]
		== [["second", "dropped", 4], ["first", "dropped", 2]]' --arg file "$MOUNT/data"
	run rztool report "$REPORT"
	assert_line --regexp '^ *[0-9]+ +second +dropped +[0-9]+ '
}

@test "account: a neighbour that fills the cgroup's memory is named as the evictor" {
	make_filesystem ext4 128M
	make_cgroup memory
	dd if=/dev/zero of="$MOUNT/data" bs=1M count=4 oflag=direct status=none
	dd if=/dev/zero of="$MOUNT/large" bs=1M count=96 oflag=direct status=none
	echo 24M >"$(compgen -G "$CGROUP/memory.limit_in_bytes" || echo "$CGROUP/memory.max")"
	ln -s "$(type -P dd)" backup
	start_workload costs reread "$MOUNT/data"
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	start_rztool account --json --pid "$WORKLOAD_PID"
	step_workload
	sh -c 'echo $$ >"$1/cgroup.procs" && exec ./backup if="$2" of=/dev/null bs=16k status=none' - "$CGROUP" "$MOUNT/large"
	left=$(fincore --noheadings --bytes --output RES "$MOUNT/data")
	finish_workload
	await_rztool
	check '. as $report | .evictors | map(select(.file == $file)) | only | .comm == "backup" and .cause == "reclaim"
		and (.misses | counted((4194304 - $left) / $truth.page; $report))' --arg file "$MOUNT/data" --argjson left "$left"
}

# bats test_tags=host
@test "account: text has one bar, and its parts with the largest first" {
	rztool account -- sleep 0.3 >"$REPORT"
	check_fits_80_columns
	run cat "$REPORT"
	assert_line --regexp '^#[#=%+o~.]{77}$'
	assert_line --regexp '^. blocked: sleep +[0-9.]+m?s +[0-9.]+%$'
	awk '/%$/ { print $NF + 0 }' "$REPORT" | sort --check --reverse --numeric-sort --stable
}

# bats test_tags=host
@test "account: a limit on a subsystem covers its blocked time" {
	run rztool account --fail-if 'subsystems.sleep>100ms' --fail-if 'subsystems.network>1ms' -- sleep 0.3
	assert_failure 5
	assert_output --partial "'subsystems.sleep>100ms' tripped"
	refute_output --partial "'subsystems.network>1ms' tripped"
}

# bats test_tags=host
@test "account: bad options are refused" {
	check_fails 2 "unknown part 'disk'" account --by action --fail-if 'tail_parts.disk>1ms'
	check_fails 2 'needs --by action' account --by process --marks /bin/true
	check_fails 2 'has no marks' account --marks /bin/true
	check_fails 2 'No such file' account --marks /no/such/file
	mkfifo pipe
	check_fails 2 'not a regular file' account --marks pipe
}
