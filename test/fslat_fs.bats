#!/usr/bin/env bats
# fslat --layer fs. Where fentry is refused, run this suite in guests: see docs/guests.md.
# shellcheck disable=SC2016,SC2034

load helpers
load devices
load fslat

# The guests' kernels are known, so there a refusal is a fault unless it is 5.10's.
setup_file() {
	local status=0

	modprobe -q ext4 2>/dev/null || true
	REFUSAL=$(rztool fslat --layer fs --fstype ext4 --op open -d 1ms 2>&1 >/dev/null) || status=$?
	[[ $status == 0 || ($status == 4 && $REFUSAL == *fentry* && ${GUEST:-5.10} == 5.10) ]] ||
		fail "--layer fs exited with $status: $REFUSAL"
	((status != 0)) || REFUSAL=
	export REFUSAL
}

setup() {
	common_setup
	[[ -z $REFUSAL ]] || skip "${REFUSAL%%$'\n'*}"
}

watch_workload() {
	start_rztool fslat --layer fs --json --pid "$WORKLOAD_PID" "$@"
}

observe() {
	watch_workload "$@"
	finish_workload
	await_rztool
}

# check_inside FSTYPE OPTION...: on $MOUNT, the rows are the workload's own counts and nothing else.
check_inside() {
	start_workload files inside "$MOUNT"
	observe "${@:2}"
	check '(.rows | length == 5 and all(.mount == $mount and .fstype == $type and .errors == 0
			and .count == .latency_ns.count))
		and (.rows | map({(.op): [.count, .bytes]}) | add) == $truth
		and .in_flight == [] and .lost == {}' --arg mount "$MOUNT" --arg type "$1"
}

# Sets MOUNT to an ext4 whose disk stops while OUTER is frozen.
make_stoppable() {
	make_filesystem ext4 96M
	OUTER=$MOUNT
	make_filesystem ext4 32M "$OUTER"
}

@test "fslat fs: every operation counts exactly on ext4" {
	make_filesystem ext4 32M
	check_inside ext4 --mount "$MOUNT"
}

@test "fslat fs: the same on xfs" {
	make_filesystem xfs
	check_inside xfs --fstype xfs
}

@test "fslat fs: the same on btrfs" {
	make_filesystem btrfs
	check_inside btrfs --mount "$MOUNT"
}

@test "fslat fs: the same on overlay, once, though the ext4 below is hooked too" {
	make_overlay
	check_inside overlay --fstype ext4,overlay
	measure fslat --layer fs --op open -d 1ms
	check 'any(.notes[]; test("sees only these filesystems here: ext4, .*overlay"))'
}

@test "fslat fs: reads by io_uring and AIO count once, though a cache miss is tried again" {
	make_filesystem ext4 32M
	start_workload env -C "$MOUNT" files submit
	observe --fstype ext4 --op read --by op,file
	check '(if $truth.has_io_uring then 10 else 3 end) as $reads
		| .total.errors == 0 and .total.bytes == 100 * $reads
		and (row(.op == "read") | .file == $mount + "/source" and .count == $reads)' --arg mount "$MOUNT"
}

@test "fslat fs: a direct AIO write to a stopped disk is labelled as submit time" {
	make_stoppable
	start_workload files queue "$MOUNT/table"
	watch_workload --fstype ext4 --op write
	freeze "$OUTER"
	step_workload
	thaw "$OUTER"
	finish_workload
	await_rztool
	check '(.rows | only | .op == "write_submit" and .count == 1 and .bytes == 4096
			and .errors == 0 and .latency_ns.max <= $truth.took_ns)
		and any(.notes[]; test("time to queue"))'
}

@test "fslat fs: the kernel's own writes count, for a loop device, and --mount chooses" {
	make_filesystem ext4 32M
	local other=$MOUNT
	make_filesystem ext4 32M
	make_loop 4M "$MOUNT"
	start_rztool fslat --layer fs --json --mount "$MOUNT" --op write --by comm,file
	dd if=/dev/zero of="$LOOP" bs=64K count=4 oflag=direct status=none
	echo 1 >"$other/unwanted"
	stop_rztool
	check '.total.bytes == 262144 and all(.rows[]; (.comm | test("^(kworker|loop)"))
		and (.file | startswith($mount + "/image")))' --arg mount "$MOUNT"
}

@test "fslat fs: an fsync inside a write is in flight with it, and each has its own time" {
	make_stoppable
	start_workload files once synced "$MOUNT/journal"
	watch_workload --mount "$MOUNT" --op write,fsync --over 10ms --interval 200ms
	freeze "$OUTER"
	block_workload
	eventually grep -q '"age_ns":[0-9]\{10\}' "$REPORT" # a second
	thaw "$OUTER"
	await_workload_end
	await_rztool
	check_all 'any(.[].in_flight; (map(.op) | sort) == ["fsync", "write"]
			and all(.file == $mount + "/journal" and .finished == false))
		and sum(.[].total.count) == 2 and sum(.[].total.bytes) == 100
		and ([.[].events[]] | map(.op) == ["fsync", "write"] and .[0].latency_ns > 5e8
			and .[0].latency_ns < .[1].latency_ns and .[1].latency_ns <= $truth.took_ns
			and (.[1].latency_ns | near($truth.took_ns; 0.1)))' --arg mount "$MOUNT"
}

@test "fslat fs: a hang is in flight at the end, also if it began before rztool" {
	make_stoppable
	start_workload files once fsync "$MOUNT/journal"
	watch_workload --mount "$MOUNT" --op fsync
	freeze "$OUTER"
	block_workload
	stop_rztool
	local hung='.in_flight | only | .op == "fsync" and .file == $mount + "/journal"'
	check "($hung) and .total.count == 1 and .total.latency_ns.count == 0" --arg mount "$MOUNT"
	measure fslat --layer fs --mount "$MOUNT" --op fsync -d 100ms
	check "($hung and .age_ns >= 1e8) and .rows == []" --arg mount "$MOUNT"
}

@test "fslat fs: two threads' reads add up exactly across intervals" {
	make_filesystem ext4 32M
	start_workload env -C "$MOUNT" files storm 10000
	observe --fstype ext4 --op read --by thread,file -i 50ms
	check_all 'whole_run as $all
		| (sum(.[].total.bytes) | counted_in_race(20000; $all))
		and all(.[].rows[]; .file | test("/(one|two)$"))'
}

@test "fslat fs: a read whose exit the kernel skipped is no hang" {
	make_filesystem ext4 32M
	start_workload env -C "$MOUNT" files rest 60 300
	watch_workload --fstype ext4 --op read
	step_workload
	stop_rztool
	check '. as $report | (.total.count | counted_in_race(18000; $report)) and .in_flight == []'
}

@test "fslat fs: every option loads, in a container, and an error has its name" {
	make_filesystem ext4 32M
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc --kill-child)
	measure fslat --layer fs --mount "$MOUNT" --fstype ext4 --op write --over 0 --comm 'd*' \
		--by file,op,thread,cgroup --cgroup / -- \
		sh -c '! dd if=/dev/zero of="$0/odd" bs=100 count=1 oflag=direct' "$MOUNT"
	check '.total.errors == 1 and .events[0].errno == "EINVAL" and .events[0].comm == "dd"'
}

@test "fslat fs: a module without CAP_SYS_ADMIN exits 3" {
	[[ -e /sys/kernel/btf/ext4 ]] || skip "ext4 is not a module"
	become_nobody --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon
	check_fails 3 'module ext4 needs CAP_SYS_ADMIN' fslat --layer fs --fstype ext4 --op open
}
