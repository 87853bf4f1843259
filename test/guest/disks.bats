#!/usr/bin/env bats
# The stacks of disks that servers have: NVMe multipath, and md's arrays.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../build}
load ../helpers
load ../devices
load ../biosize

setup() {
	common_setup
	[[ -n ${GUEST:-} ]] || fail "this suite is for guests: use make test-kernels"
	need_bpf biosize
}

# The kernel skips a hook that interrupts itself, also for a disk that is not chosen. The counts stay exact.
JQ_PRELUDE='def lost_no_request: .lost | del(.skipped) == {};'$JQ_PRELUDE

# Sets NAME to the namespace, and LOWER to its two paths, with commas. They take turns.
use_namespace() {
	[[ -b /dev/namespace ]] || skip "the guest has no NVMe namespace"
	NAME=$(basename "$(readlink /dev/namespace)")
	LOWER=${NAME%n1}c0n1,${NAME%n1}c1n1
	echo round-robin >"/sys/block/$NAME/device/iopolicy"
}

# set_interrupts on|off: without them, no request on a path is seen to end.
set_interrupts() {
	local config byte='\x80'

	[[ $1 == on ]] || byte='\xc0'
	# QEMU puts the MSI-X capability first. This byte of it enables and masks all vectors.
	for config in /sys/class/nvme/*/device/config; do
		printf %b "$byte" | dd of="$config" bs=1 seek=$((0x43)) conv=notrunc status=none
	done
}

# make_array LEVEL DEVICE...: sets NAME to a new array, and LOWER to its members, with commas.
# The members count as equal, so that no resync runs.
make_array() {
	local md member slot=0

	modprobe "raid$1" || skip "the kernel has no RAID $1"
	NAME=${ARRAY_NAME:-md_$RANDOM} LOWER=
	echo "$NAME" >/sys/module/md_mod/parameters/new_array
	md=/sys/block/$NAME/md
	at_end eventually remove_array "$md"
	echo none >"$md/metadata_version"
	echo "raid$1" >"$md/level"
	echo $(($# - 1)) >"$md/raid_disks"
	[[ $1 == 1 ]] || echo 65536 >"$md/chunk_size"
	[[ $1 != 10 ]] || echo $((0x102)) >"$md/layout" # two copies, side by side
	echo none >"$md/resync_start"
	for member in "${@:2}"; do
		cat "/sys/class/block/$member/dev" >"$md/new_dev"
		echo 32768 >"$md/dev-$member/size"
		echo $((slot++)) >"$md/dev-$member/slot"
		LOWER+=${LOWER:+,}$member
	done
	echo 32768 >"$md/component_size"
	echo active >"$md/array_state"
	: <"/dev/$NAME" # the first to open it reads it for partitions
}

remove_array() {
	[[ ! -e $1 ]] || echo clear 2>/dev/null >"$1/array_state"
}

# make_array_of_loops LEVEL COUNT [FOLDER]
make_array_of_loops() {
	local members=()

	while ((${#members[@]} < $2)); do
		make_disk "${3:-}"
		members+=("$NAME")
	done
	make_array "$1" "${members[@]}"
}

# The reads and writes that the kernel has counted on $LOWER, in bytes.
lower_bytes() {
	awk -v names=",$LOWER," 'index(names, "," $3 ",") { read += $6; written += $10 }
		END { printf "[%d, %d]", read * 512, written * 512 }' /proc/diskstats
}

# check_stack: every layer has the kernel's bytes, and the top and the total have the workload's count.
check_stack() {
	local before

	start_workload blocks run "/dev/$NAME" write 100 4096 write 3 524288 read 20 4096 read 4 262144 flush 2 0
	before=$(lower_bytes)
	observe --device "$LOWER" --by process,device,op
	check 'lost_no_request and .in_flight == [] and .total.count == 129
		and .total.size_bytes.sum == 120 * 4096 + 3 * 524288 + 4 * 262144
		and ([.rows[] | select(.device == $name)] | sort_by(.op)
			| map([.op, .count, .latency_ns.count, .size_bytes.sum, .pid == $truth.pid]))
			== [["flush", 2, 2, 0, true], ["read", 24, 24, 1130496, true], ["write", 103, 103, 1982464, true]]
		and [("read", "write") as $op | sum(.rows[] | select(.device != $name and .op == $op).size_bytes.sum)]
			== [$after[0] - $before[0], $after[1] - $before[1]]' \
		--arg name "$NAME" --argjson before "$before" --argjson after "$(lower_bytes)"
	# Before Linux 6.3 a namespace counts nothing. In 5.10 an array counts again what it splits off.
	[[ $(uname -r) == 5.10.* && $NAME == md_* ]] ||
		check '[$truth.read[1], $truth.write[1]] | IN([1130496, 1982464], [0, 0])'

	start_workload blocks batch "/dev/$NAME" 10 200 4096
	observe --by op
	check 'lost_no_request and .in_flight == [] and (.rows | only | .count == 2000
		and .latency_ns.count == 2000 and .size_bytes.sum == 2000 * 4096)'

	measure biosize --by op -- blocks run "/dev/$NAME" write 50 4096 synced 5 4096
	check 'lost_no_request and row(.op == "write").count == 55 and .total.size_bytes.sum == 55 * 4096'
}

# check_hang RELEASE...: with the disks held up, a write that is split is one entry until it ends.
check_hang() {
	start_rztool biosize --json --device "$NAME" --interval 200ms --over 300ms
	release_workload
	eventually reported 'any(.in_flight[]; .age_ns > 600e6)'
	"$@"
	await_workload_end
	stop_rztool
	check_all 'all(.[]; lost_no_request and (.in_flight | length <= 1)) and last.in_flight == []
		and all(.[].in_flight[]; .pid == $truth.pid and .size_bytes == 1048576)
		and ([.[].events[]] | only | .pid == $truth.pid and .latency_ns > 600e6 and .latency_ns < $truth.took_ns)'
}

@test "disks: an NVMe namespace has every bio, merged or split, and counts once with its paths" {
	use_namespace
	check_stack
}

@test "disks: a bio on a namespace is one, however many requests it is split into" {
	use_namespace
	start_workload blocks run "/dev/$NAME" discard 3 131072 write 7 1048576
	observe --device "$LOWER"
	check 'lost_no_request and .in_flight == [] and row(.device == $name and .op == "discard").count == 3
		and (row(.device == $name and .op == "write") | .count == 7 and .size_bytes.sum == 7 * 1048576)
		and sum(.rows[] | select(.device != $name and .op == "write").count) > 7' --arg name "$NAME"
}

@test "disks: a request may hold more bios than one step of the search" {
	use_namespace
	for path in ${LOWER/,/ }; do NAME=$path use_scheduler; done
	echo numa >"/sys/block/$NAME/device/iopolicy"
	start_workload blocks batch "/dev/$NAME" 10 200 4096
	observe --device "$LOWER"
	check 'lost_no_request and (row(.device == $name) | .count == 2000 and .latency_ns.count == 2000)
		and any(.rows[]; .size_bytes.max > 64 * 4096)' --arg name "$NAME"
}

@test "disks: a path alone has its own requests" {
	use_namespace
	start_workload blocks batch "/dev/$NAME" 20 16 4096
	NAME=${LOWER%,*} observe --by process,op
	check_equals_stat write
	check 'lost_no_request and .total.count == $truth.write[0] and (.rows | only.pid) == $truth.pid'
}

@test "disks: a hang on a namespace is in flight once, with its owner" {
	use_namespace
	start_workload blocks run "/dev/$NAME" write 1 1048576
	at_end set_interrupts on
	set_interrupts off
	check_hang set_interrupts on
}

@test "disks: triage takes a slow path for the cause, and its namespace for the symptom" {
	use_namespace
	start_workload blocks run "/dev/$NAME" write 1 4096
	start_rztool triage --json --pid "$WORKLOAD_PID"
	at_end set_interrupts on
	set_interrupts off
	release_workload
	eventually is_asleep "$WORKLOAD_PID"
	sleep 0.5 # the length of the incident
	set_interrupts on
	await_workload_end
	await_rztool
	check '[.findings[] | select(.kind == "disk_latency")] | length == 2
		and (.[0] | .symptom_of == null and .victim.pid == $truth.pid and (.evidence.device | inside($paths)))
		and .[1].evidence.device == $name and .[1].symptom_of == .[0].rank' --arg name "$NAME" --arg paths "$LOWER"
}

@test "disks: what began on a namespace before the window counts when it ends" {
	use_namespace
	start_workload blocks batch "/dev/$NAME" 1 16 4096
	at_end set_interrupts on
	set_interrupts off
	release_workload
	eventually is_asleep "$WORKLOAD_PID"
	start_rztool biosize --json --device "$NAME"
	set_interrupts on
	await_workload_end
	stop_rztool
	check 'lost_no_request and .total.count == 16 and .total.size_bytes.sum == 16 * 4096
		and (.in_flight | length == 16 and all(.finished and .device == $name))' --arg name "$NAME"
}

@test "disks: RAID 0 has every bio, and counts once with its members" {
	make_array_of_loops 0 2
	check_stack
}

@test "disks: RAID 1 has every bio, and counts once with its members" {
	make_array_of_loops 1 2
	check_stack
}

@test "disks: RAID 5 has every bio, and counts once with its members" {
	make_array_of_loops 5 3
	check_stack
}

@test "disks: RAID 10 has every bio, and counts once with its members" {
	make_array_of_loops 10 4
	check_stack
}

@test "disks: a member alone has its own requests" {
	make_array_of_loops 5 3
	start_workload blocks run "/dev/$NAME" write 40 65536 read 10 262144
	NAME=${LOWER%%,*} observe
	check_equals_stat read write
	check 'lost_no_request and .total.size_bytes.sum == $truth.read[1] + $truth.write[1]'
}

@test "disks: an array over a namespace counts once through three layers" {
	use_namespace
	namespace=$NAME paths=$LOWER
	make_disk
	make_array 1 "$namespace" "$NAME"
	measure biosize --device "$NAME,$LOWER,$paths" -- blocks batch "/dev/$NAME" 2 100 4096
	check 'lost_no_request and .total.count == 200 and .total.size_bytes.sum == 200 * 4096
		and row(.device == $namespace).count == 200 and sum(.rows[].size_bytes.sum) == 4 * 200 * 4096' \
		--arg namespace "$namespace"
}

@test "disks: a piece that is split again still counts with its whole" {
	make_array_of_loops 0 2
	# The members split each chunk, and the array splits to their limit.
	for member in ${LOWER/,/ } "$NAME"; do NAME=$member tune max_sectors_kb 48 || true; done
	measure biosize --device "$NAME" -- blocks run "/dev/$NAME" write 10 524288
	check 'lost_no_request and (.rows | only | .count == 10 and .latency_ns.count == 10)'
}

@test "disks: a hang on an array is in flight once, though the kernel counts its pieces" {
	make_filesystem ext4 256M
	make_array_of_loops 0 2 "$MOUNT"
	start_workload blocks run "/dev/$NAME" write 1 1048576
	freeze
	check_hang thaw
}

@test "disks: arrays whose long names differ only at the end have a row each" {
	for ending in 1 2; do
		ARRAY_NAME=md_a_name_of_all_31_characters$ending make_array_of_loops 1 2
	done
	measure biosize --by device -- sh -c 'blocks run "$1"1 write 1 4096; blocks run "$1"2 write 2 4096' - "/dev/${NAME%2}"
	check 'row(.device == $name + "1").count == 1 and row(.device == $name + "2").count == 2' --arg name "${NAME%2}"
}

@test "disks: account has a program's own bytes, whatever the stack makes of them" {
	use_namespace
	namespace=$NAME
	make_array_of_loops 5 3
	for device in "$namespace" "$NAME"; do
		measure account -- blocks run "/dev/$device" write 8 524288 read 4 524288
		# The program also writes a page or two of output.
		check '.total | .disk_read_bytes == 4 * 524288 and (.disk_write_bytes - 8 * 524288 | IN(0, 4096, 8192))'
	done
}

@test "disks: counters and top count once what is written through a stack" {
	local -A pids=()

	use_namespace
	make_array 0 "$NAME"
	start_workload blocks run "/dev/$NAME" write 64 262144
	for command in counters top; do
		REPORT=$command ERRORS=$command.errors start_rztool "$command" --json
		pids[$command]=$RZTOOL_PID
	done
	finish_workload
	for command in counters top; do RZTOOL_PID=${pids[$command]} stop_rztool; done
	REPORT=top check 'row(.pid == $truth.pid).write_bytes == 64 * 262144'
	# The guest's own disk is the only other one.
	REPORT=counters check '[.rows[] | select(.name == "disk.write_bytes")]
		| (map(select(.device == null)) | only.total) - sum(.[] | select(.device == "vda").total) == 64 * 262144'
}

@test "disks: a namespace loses nothing while a path is reset" {
	use_namespace
	start_workload blocks crowd "/dev/$NAME" 4 500
	start_rztool biosize --json --device "$NAME" --interval 100ms
	release_workload
	echo 1 >/sys/class/nvme/nvme0/reset_controller
	await_workload_end
	stop_rztool
	# With full preemption the kernel skips hooks during the reset, and only those may cost requests.
	check_all 'whole_run as $run | (sum(.[].total.latency_ns.count) | counted(2000; $run))
		and sum(.[].lost | del(.skipped)[]) <= $run.lost.skipped and last.in_flight == []'
}
