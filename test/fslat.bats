#!/usr/bin/env bats
# shellcheck disable=SC2016

load helpers
load devices
load fslat

setup() {
	common_setup
	need_bpf fslat
}

watch_workload() {
	start_rztool fslat --json --pid "$WORKLOAD_PID" "$@"
}

observe() {
	watch_workload "$@"
	finish_workload
	await_rztool
}

observe_forms() {
	rm -f "$MOUNT"/{source,copy,fifo}
	start_workload files forms "$MOUNT"
	observe "$@"
}

# check_forms FSTYPE: on $MOUNT, the rows are the workload's own counts and nothing else.
check_forms() {
	without_skips observe_forms
	check '(.rows | length == 4 and all(.mount == $mount and .fstype == $type and .errors == 0
			and .count == .latency_ns.count and (has("mntns") | not)))
		and (.rows | map({(.op): [.count, .bytes]}) | add) == $truth and .in_flight == []' \
		--arg mount "$MOUNT" --arg type "$1"
}

make_bindfs() {
	MOUNT=$PWD/fuse
	mount_fuse lower "$MOUNT" subtype=bindfs
}

@test "fslat: every form counts exactly on ext4, and nothing that is not a file" {
	make_filesystem ext4 32M
	check_forms ext4
}

@test "fslat: the same on xfs" {
	make_filesystem xfs
	check_forms xfs
}

@test "fslat: the same on btrfs" {
	make_filesystem btrfs
	check_forms btrfs
}

@test "fslat: the same on overlay, once and under its own name" {
	make_overlay
	check_forms overlay
}

@test "fslat: the same on FUSE" {
	make_bindfs
	check_forms fuse.bindfs
}

@test "fslat: a stalled fsync is as long as the workload timed it, with its file" {
	make_filesystem ext4 96M
	local outer=$MOUNT
	make_filesystem ext4 32M "$outer"
	start_workload files once fsync "$MOUNT/journal"
	watch_workload --over 10ms
	freeze "$outer"
	block_workload
	sleep 1 # the stall itself
	thaw "$outer"
	await_workload_end
	await_rztool
	check '(row(.op == "fsync") | .count == 1 and (.latency_ns.max | near($truth.took_ns; 0.03)))
		and (.events | only | .file == $mount + "/journal" and .mount == $mount
			and .op == "fsync" and .latency_ns > 1e9 and .comm == "files")' --arg mount "$MOUNT"
}

@test "fslat: a write that hangs through the window, or ends in it, is in flight" {
	make_filesystem ext4 32M
	start_workload files once write "$MOUNT/log"
	freeze "$MOUNT"
	block_workload
	measure fslat --mount "$MOUNT" -d 100ms
	check '.rows == [] and (.in_flight | only | .file == $mount + "/log" and .mount == $mount
		and .op == "write" and .age_ns >= 1e8 and .finished == false)' --arg mount "$MOUNT"
	watch_workload
	thaw "$MOUNT"
	await_rztool
	check '(.in_flight | only | .finished and .file == $mount + "/log")
		and (.total | .count == 1 and .bytes == 100 and .latency_ns.count == 0)' \
		--arg mount "$MOUNT"
}

@test "fslat: a hung open shows the path as given, with a null mount" {
	make_filesystem ext4 32M
	start_workload files once open "${MOUNT##*/}/./new"
	watch_workload --by file
	freeze "$MOUNT"
	block_workload
	stop_rztool
	local hung='.in_flight | only | .op == "open" and .mount == null and .file == $given'
	check "($hung) and row(.file == \$given).count == 1" --arg given "${MOUNT##*/}/./new"
	measure fslat --mount "$MOUNT" -d 20ms
	check "$hung" --arg given "${MOUNT##*/}/./new"
	measure fslat --pid "$WORKLOAD_PID" --fstype proc -d 20ms
	check '.in_flight == []'
}

@test "fslat: failed opens show their path and error, and --mount goes by where they lead" {
	mount_new data -t tmpfs tmpfs
	start_workload files try . missing missing /dev/null/x
	observe --by file --over 0
	check '(row(.file == "missing") | .mount == null and .count == 2 and .errors == 2)
		and (.events | map(.errno)) == ["ENOENT", "ENOENT", "ENOTDIR"]'
	start_workload files try data missing "$MOUNT/gone" "${MOUNT}base/gone" /dev/null/x
	observe --by file --mount data/
	check '(.rows | map(.file) | sort) == [$mount + "/gone", "missing"]' --arg mount "$MOUNT"
}

@test "fslat: a container's files have their own full paths, and name the namespace" {
	mkdir root
	start_workload unshare --mount sh -c 'mount -t tmpfs tmpfs root && cd root &&
		mkdir old data && mount -t tmpfs tmpfs data && cp "$(command -v files)" . &&
		PATH=$PATH:/sbin pivot_root . old && exec /files once write /data/log'
	local namespace
	namespace=$(stat -L -c %i "/proc/$WORKLOAD_PID/ns/mnt")
	observe --by file --mount "/proc/$WORKLOAD_PID/root/data"
	check '.rows | only | .file == "/data/log" and .mount == "/data" and .mntns == $namespace' \
		--argjson namespace "$namespace"
}

@test "fslat: a copy of rztool's own mount in another namespace is the same mount" {
	mount_new data -t tmpfs tmpfs
	start_workload unshare --mount files once write data/log
	observe
	check '.rows | only | .mount == $mount and (has("mntns") | not)' --arg mount "$MOUNT"
}

@test "fslat: a detached mount says so" {
	mount_new data -t tmpfs tmpfs
	start_workload files once write data/log
	umount --lazy "$MOUNT"
	observe --by file
	check '.rows | only | .file == "(detached)/log" and .fstype == "tmpfs"'
}

@test "fslat: long and odd paths come whole, and one too deep says so" {
	local long deep
	long=$PWD$(printf '/%0200d' {1..15})
	deep=$PWD$(printf '/d%.0s' {1..300})
	mkdir -p "$long" "$deep" $'a b\e\xff'
	start_workload files try . "$long" "$long/missing" "$deep" $'a b\e\xff'
	observe --by file
	check '.rows | map(.file) | length == 4 and index($long) != null
		and index($long + "/missing") != null and any(startswith(".../d/d/"))
		and any(endswith("/a b\\x1b\\xff"))' --arg long "$long"
}

@test "fslat: --op and --fstype choose, also one side of a copy" {
	make_bindfs
	without_skips observe_forms --op write --fstype fuse --by file
	check '[.total.count, .total.bytes] == $truth.write
		and row(.file | endswith("/copy")).count == 3'
	without_skips observe_forms --op read,fsync --fstype fuse.bindfs,tmpfs --by op
	check '(.rows | map({(.op): [.count, .bytes]}) | add) == ($truth | {read, fsync})'
	observe_forms --fstype fuse.sshfs
	check '.rows == []'
}

@test "fslat: a note counts io_uring and AIO submissions" {
	start_workload files submit
	observe
	check 'any(.notes[]; startswith("3 AIO submissions"))
		and any(.notes[]; startswith("7 io_uring submissions")) == $truth.has_io_uring'
}

@test "fslat: a read whose exit the kernel skipped is no hang" {
	make_filesystem ext4 32M
	start_workload env -C "$MOUNT" files rest 60 300
	start_rztool fslat --json --pid "$WORKLOAD_PID" --op read
	step_workload
	stop_rztool
	check '. as $report | (.total.count | counted_in_race(18000; $report)) and .in_flight == []'
}

@test "fslat: 32-bit calls count" {
	need_i386 files compat
	start_workload files compat
	observe
	check '.rows | only | .op == "write" and .count == 1 and .bytes == 100'
}

@test "fslat: intervals add up exactly, and each names its files" {
	start_workload files storm 200000
	observe --op read --by file -i 10ms
	check_all 'whole_run as $run | length > 1 and (sum(.[].total.bytes) | counted_in_race(400000; $run))
		and all(.[].rows[]; .mount != null and (.file | test("/(one|two)$")))'
}

@test "fslat: more files than rows or saved paths leave the totals exact" {
	mount_new data -t tmpfs tmpfs
	start_workload env -C data files many 5000
	observe --op write --by file --max-rows 16 --over 0
	check '.total.count == 5000 and .total.bytes == 500000 and row(.other).count == 4984
		and (.events | length) == 5000 and any(.notes[]; test("no room for some paths"))'
}

@test "fslat: PROGRAM's children count, by process, and a renamed folder gives a new path" {
	mount_new data -t tmpfs tmpfs
	measure fslat --mount data --op write --by process,file -- sh -c \
		'mkdir data/a; (echo 1 >data/a/f); mv data/a data/b; (echo 22 >data/b/f); true'
	check '(.rows | sort_by(.bytes) | map(.file[-4:])) == ["/a/f", "/b/f"]
		and (.rows | map(.pid) | unique | length) == 2'
}

@test "fslat: text fits 80 columns" {
	start_workload files forms .
	start_rztool fslat --pid "$WORKLOAD_PID" --over 0
	finish_workload
	await_rztool
	check_fits_80_columns
	run cat "$REPORT"
	assert_line --regexp '^MOUNT +FSTYPE +OP +COUNT +ERRORS +BYTES +TOTAL +P50 +P99 +MAX$'
}

@test "fslat: an unknown mount, type or operation exits 2 and lists what exists" {
	check_fails 2 "unknown mount '/no/such'" fslat --mount /no/such
	check_fails 2 'Mounted: ' fslat --mount /no/such
	check_fails 2 "lies on '/proc'" fslat --mount /proc/self
	check_fails 2 "unknown mount '/proc/$$/root/none'" fslat --mount "/proc/$$/root/none"
	check_fails 2 'cannot read /proc/0/mountinfo' fslat --mount /proc/0/root
	check_fails 2 'the path is empty' fslat --mount ''
	check_fails 2 "Did you mean 'proc'?" fslat --fstype porc
	check_fails 2 'read, write, open, fsync' fslat --op stat
}

@test "fslat: options that contradict each other exit 2" {
	check_fails 2 "'/proc' is proc, which --fstype leaves out" fslat --mount /proc --fstype sysfs
	check_fails 2 'is proc, which' fslat --mount "/proc/$$/root/proc" --fstype sysfs,tmpfs
	check_fails 2 'only --layer fs times getattr' fslat --op getattr
	check_fails 2 'cannot time proc, only ext4, xfs' fslat --layer fs --mount /proc
	check_fails 2 'cannot time tmpfs' fslat --layer fs --fstype tmpfs
	check_fails 2 'syscall, fs' fslat --layer vfs
	measure fslat --layer syscall --mount /proc --fstype sysfs,proc -d 1ms
}

@test "fslat: --layer fs measures, or names fentry and points to the default layer" {
	make_filesystem ext4 32M
	local options=(--layer fs --mount "$MOUNT" --op write)
	run --separate-stderr rztool fslat --json "${options[@]}" -- sh -c 'echo 1 >"$0/f"' "$MOUNT"
	if ((status == 0)); then
		echo "$output" >"$REPORT"
		check '.total.count == 1 and .total.bytes == 2'
		return
	fi
	[[ ! -e $MOUNT/f ]] || fail "PROGRAM ran, though nothing measured it"
	check_fails 4 fentry fslat "${options[@]}"
	check_fails 4 'Without --layer fs, fslat times the system calls' fslat "${options[@]}"
}
