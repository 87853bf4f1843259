#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load helpers
load devices
load biosize

setup() {
	common_setup
	need_bpf biosize
}

# A disk whose writes hang while $MOUNT is frozen.
make_freezable_disk() {
	make_filesystem ext4 128M
	make_disk "$MOUNT"
}

make_zram() {
	modprobe -q zram 2>/dev/null || true
	[[ -e /sys/class/zram-control/hot_add ]] || skip "the kernel has no zram"
	NAME=zram$(cat /sys/class/zram-control/hot_add) || skip "the kernel refuses to add a zram device"
	at_end eventually remove_zram "$NAME"
	echo 64M >"/sys/block/$NAME/disksize"
	settle
}

remove_zram() {
	[[ ! -e /sys/block/$1 ]] || echo "${1#zram}" 2>/dev/null >/sys/class/zram-control/hot_remove
}

has_reported() {
	jq -se "any(.[]; $1)" "$REPORT" >/dev/null 2>&1
}

@test "biosize: sizes and counts are exactly the device's stat file, reads and writes apart" {
	make_disk
	start_workload blocks run "$LOOP" write 100 4096 read 50 65536 read 7 512
	observe
	check_equals_stat read write
	check '(row(.op == "write") | .device == $name and .size_bytes.buckets == [[4096, 4352, 100]])
		and row(.op == "read").size_bytes.buckets == [[512, 544, 7], [65536, 69632, 50]]
		and (.rows | length) == 2 and .in_flight == [] and .lost == {}
		and (.total | .count == 157 and .errors == 0 and .latency_ns.count == 157 and .queue_ns.count == 157
			and .latency_ns.sum + .queue_ns.sum < $truth.took_ns)' --arg name "$NAME"
}

@test "biosize: flushes are not writes, have no size, and belong to who asked" {
	make_disk
	start_workload blocks run "$LOOP" write 10 4096 flush 20 0
	observe --by process,op
	check '(row(.op == "flush") | .count == 20 and .count == $truth.flushes and .pid == $truth.pid
			and .size_bytes.count == 0 and .latency_ns.count == 20)
		and (row(.op == "write") | .count == 10 and .size_bytes.sum == $truth.write[1])
		and .lost == {} and .in_flight == []'
}

@test "biosize: a write within a flush sequence counts once, with or without a scheduler" {
	make_disk
	for scheduler in none mq-deadline; do
		[[ $scheduler == none ]] || has_scheduler || break
		[[ $scheduler == none ]] || use_scheduler
		start_workload blocks run "$LOOP" synced 15 8192
		observe --by process,op
		check '(row(.op == "write") | .count == 15 and .size_bytes.sum == $truth.write[1])
			and (row(.op == "flush") | .count == $truth.flushes and .pid == $truth.pid)
			and .lost == {} and .in_flight == []'
	done
}

@test "biosize: discards, zeroing and split requests match the stat file" {
	make_disk
	tune max_sectors_kb 64
	start_workload blocks run "$LOOP" write 3 1048576 zero 2 65536 discard 5 131072
	observe --by process,op
	check_equals_stat write discard
	check 'row(.op == "write") | .count == 50 and .size_bytes.max == 65536 and .pid == $truth.pid'
}

@test "biosize: back, front and request merges count once, for their submitter" {
	make_disk
	! has_scheduler || use_scheduler
	tune nomerges 0
	for pattern in 4096 -4096 '4096 interleaved'; do
		# shellcheck disable=SC2086
		start_workload blocks batch "$LOOP" 10 16 $pattern
		observe --by process,op
		check_equals_stat write
		check '$truth.merges > 0 and .lost == {} and .in_flight == []
			and (.rows | only | .pid == $truth.pid and .size_bytes.sum == 160 * 4096)'
	done
}

@test "biosize: a request that completes in parts and is requeued counts once" {
	make_disk
	# A loop device reads short where its image has shrunk, and then asks again for the rest.
	image=$(losetup --noheadings --output BACK-FILE "$LOOP")
	losetup --direct-io=on "$LOOP"
	truncate --size 32K "$image"
	start_workload sh -c 'echo ready; head -c 1 >/dev/null
		dd if="$1" of=/dev/null bs=64K count=1 iflag=direct status=none 2>/dev/null || true' - "$LOOP"
	observe
	check_equals_stat read
	check '.lost == {} and (.rows | only | .count == 1 and .size_bytes.sum == 65536 and .latency_ns.count == 1)'
}

@test "biosize: failed requests are counted as errors" {
	mkdir small
	mount -t tmpfs -o size=64K tmpfs small
	at_end eventually unmount "$PWD/small"
	make_disk "$PWD/small"
	head -c 64K /dev/zero >small/filler
	start_rztool biosize --json --device "$NAME"
	run ! dd if=/dev/zero of="$LOOP" bs=4K count=1 oflag=direct
	stop_rztool
	check 'row(.op == "write") | .count == 1 and .errors == 1'
}

@test "biosize: a device that keeps no statistics is measured all the same" {
	make_disk
	tune iostats 0
	start_workload blocks run "$LOOP" write 20 4096
	observe
	check '$truth.write == [0, 0] and .in_flight == []
		and (.total | .count == 20 and .queue_ns.count == 20 and .queue_ns.sum < $truth.took_ns)'
}

@test "biosize: zram, which makes no requests, matches its stat file and has no queue time" {
	make_zram
	start_workload blocks run "/dev/$NAME" write 100 4096 read 50 65536
	observe --by process,device,op
	check_equals_stat read write
	check '.lost == {} and all(.rows[]; .pid == $truth.pid and .latency_ns.count == .count
		and .queue_ns == null) and any(.notes[]; contains("no queue time"))'
}

@test "biosize: a device that comes and goes within the window keeps its name" {
	start_rztool biosize --json --comm blocks
	make_zram
	blocks run "/dev/$NAME" write 9 4096 >"$TRUTH"
	eventually remove_zram "$NAME"
	stop_rztool
	check 'row(.device == $name and .op == "write").count == 9' --arg name "$NAME"
}

@test "biosize: a partition matches its own stat file, and its disk holds both" {
	make_disk
	make_partitions
	both='blocks run "$1"p1 write 11 4096 && blocks run "$1"p2 write 5 8192 </dev/zero >/dev/null'
	start_workload sh -c "$both" - "$LOOP"
	NAME=${NAME}p2 observe
	check_equals_stat write
	check '.rows | only | .device == $name + "p2" and .count == 5' --arg name "$NAME"

	start_workload sh -c "$both" - "$LOOP"
	observe --device "${LOOP}p1"
	check_equals_stat write
	check '.rows | only | .device == $name and .count == 16' --arg name "$NAME"
}

@test "biosize: stacked devices each have a row, and count once in the total" {
	make_disk
	stack_on "$LOOP"
	start_workload blocks run "/dev/$UPPER" write 30 4096
	observe --device "$UPPER"
	check '[.rows[].count] == [30, 30] and $truth.write == [30, 122880]
		and .total.count == 30 and .total.size_bytes.sum == 122880
		and any(.notes[]; endswith("beneath: " + $name))' --arg name "$NAME"

	start_workload blocks run "/dev/$UPPER" write 30 4096
	observe --device "$UPPER" --by op
	check '(.rows | only.count) == 30 and .total.count == 30'

	start_workload blocks run "/dev/$UPPER" write 30 4096
	observe
	check '(.rows | only.count) == 30 and .total.count == 30'
}

@test "biosize: beside a stacked partition, the rest of the disk stays in the total" {
	make_disk
	make_partitions
	stack_on "${LOOP}p2"
	start_rztool biosize --json --device "$NAME,$UPPER"
	blocks run "/dev/$UPPER" write 30 4096
	blocks run "${LOOP}p1" write 4 4096
	stop_rztool
	check 'row(.device == $name).count == 34 and .total.count == 34' --arg name "$NAME"
}

@test "biosize: more than 32 partitions of one disk are told apart" {
	make_disk
	{ echo 'label: gpt' && yes ,1024 | head -n 40; } | sfdisk --quiet --no-reread --no-tell-kernel "$LOOP"
	partx --update "$LOOP"
	at_end partx --delete --nr 1:40 "$LOOP"
	settle
	measure biosize --device "$(seq --separator , --format "${NAME}p%g" 40)" -- \
		blocks run "${LOOP}p40" write 5 4096
	check '.rows | only | .device == $name + "p40" and .count == 5' --arg name "$NAME"
}

@test "biosize: a device-mapper volume matches its stat file, and counts once" {
	modprobe -q dm_mod 2>/dev/null || true
	grep -qw device-mapper /proc/misc || skip "the kernel has no device-mapper"
	make_disk
	volume=rztool-test-$$-$RANDOM
	dmsetup create --noudevsync "$volume" --table "0 65536 linear $LOOP 0"
	at_end dmsetup remove --noudevsync --retry "$volume"
	settle
	lower=$NAME
	NAME=$(ls "/sys/block/$lower/holders")
	start_workload blocks run "/dev/$NAME" write 40 4096 read 10 65536 flush 3 0
	observe --device "$volume,$lower" --by process,device,op
	check '.lost == {} and .total.count == 53 and all(.rows[]; .pid == $truth.pid)
		and (row(.device == $name and .op == "read") | [.count, .size_bytes.sum] == $truth.read)
		and row(.device == $name and .op == "write").size_bytes.sum == $truth.write[1]
		and row(.device == $lower and .op == "write").count == 40' \
		--arg name "$NAME" --arg lower "$lower"
}

@test "biosize: queueing stands beside service time, and the submitter owns what a worker dispatched" {
	make_freezable_disk
	use_scheduler
	# More than the device takes at once, so the rest wait in the scheduler.
	depth=$(<"/sys/block/$NAME/mq/0/nr_tags")
	start_workload blocks batch "$LOOP" 1 $((depth + 20)) 8192
	start_rztool biosize --json --device "$NAME" --by process --interval 100ms
	freeze
	release_workload
	eventually has_writes_under_way "$depth"
	eventually is_asleep "$WORKLOAD_PID"
	reports=$(wc -l <"$REPORT")
	eventually awk -v least=$((reports + 4)) 'END { exit NR < least }' "$REPORT"
	thaw
	await_workload_end
	stop_rztool
	check_all 'all(.[].rows[]; .pid == $truth.pid)
		and sum(.[].total.latency_ns.buckets[] | select(.[0] > 150e6)[2]) >= $depth
		and sum(.[].total.queue_ns.buckets[] | select(.[0] > 150e6)[2]) >= 20
		and sum(.[].total.count) == $depth + 20
		and all(.[].total | .latency_ns.max, .queue_ns.max; . < $truth.took_ns)' --argjson depth "$depth"
}

@test "biosize: a hang is in flight with its owner, and then an event as long as the workload timed it" {
	make_freezable_disk
	start_workload blocks run "$LOOP" write 1 16384
	start_rztool biosize --json --device "$NAME" --interval 50ms --over 200ms
	freeze
	release_workload
	eventually has_reported 'any(.in_flight[]; .age_ns > 500e6)'
	thaw
	await_workload_end
	stop_rztool
	check_all '([.[].in_flight[] | select(.age_ns > 500e6)][0] | .pid == $truth.pid and .comm == "blocks"
			and .op == "write" and .size_bytes == 16384 and .finished == false)
		and ([.[].events[]] | only | .pid == $truth.pid and .size_bytes == 16384
			and (.latency_ns + .queue_ns | . > 500e6 and . < $truth.took_ns))'
}

@test "biosize: a hung flush is in flight once, with its owner" {
	make_freezable_disk
	start_workload blocks run "$LOOP" write 1 4096
	freeze
	start_rztool biosize --json --device "$NAME" --interval 50ms
	release_workload
	eventually has_writes_under_way 1
	# The loop device serves in turn, so this waits behind the write.
	WORKLOAD_HOLDS=1 blocks run "$LOOP" flush 1 0 </dev/zero >/dev/null 3>&- &
	flusher=$!
	eventually has_reported 'any(.in_flight[]; .op == "flush" and .age_ns > 100e6)'
	stop_rztool
	thaw
	wait "$flusher"
	check_all '[last.in_flight[] | [.op, .pid]] == [["write", $writer], ["flush", $flusher]]' \
		--argjson writer "$WORKLOAD_PID" --argjson flusher "$flusher"
}

@test "biosize: a hang that began before the window never looks idle" {
	make_freezable_disk
	start_workload blocks run "$LOOP" write 1 4096
	freeze
	release_workload
	eventually has_writes_under_way 1

	measure biosize --device "$NAME" --duration 100ms
	check '.rows == [] and (.in_flight | only | .device == $name and .op == "write" and .pid == null
		and .age_ns >= 100e6 and .finished == false)' --arg name "$NAME"

	measure biosize --device "$NAME" --duration 10ms --pid "$WORKLOAD_PID"
	check '.in_flight == [] and any(.notes[]; startswith($name + " has writes stuck"))' --arg name "$NAME"

	start_rztool biosize --json --device "$NAME"
	thaw
	await_workload_end
	stop_rztool
	check '(.in_flight | only | .finished and .age_ns > 110e6 and .age_ns < $truth.took_ns)
		and .lost == {} and (.total | .count == 1 and .size_bytes.sum == 4096 and .latency_ns.count == 0)'
}

@test "biosize: I/O that a worker submits after a throttle belongs to its cgroup" {
	make_disk
	if findmnt -nf -t cgroup -O blkio >/dev/null; then
		make_cgroup blkio
		echo "$(<"/sys/block/$NAME/dev") 100" >"$CGROUP/blkio.throttle.write_iops_device"
	else
		make_cgroup io
		echo "$(<"/sys/block/$NAME/dev") wiops=100" >"$CGROUP/io.max"
	fi
	start_workload blocks batch "$LOOP" 1 40 8192
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	observe --cgroup "$CGROUP" --by process,cgroup
	check '.total.count == 40 and any(.notes[]; contains("--by cgroup"))
		and ([.rows[] | select(.pid != $truth.pid).cgroup] | unique) == [$path]' --arg path "$CGROUP_PATH"
}

@test "biosize: writeback belongs to the cgroup that dirtied the pages" {
	root=$(findmnt -nf -t cgroup2 -o TARGET) || skip "cgroup v2 is not mounted"
	for controller in io memory; do
		grep -qw "$controller" "$root/cgroup.subtree_control" ||
			skip "cgroup writeback needs the $controller controller on cgroup v2"
	done
	make_filesystem ext4 64M
	make_cgroup v2
	start_rztool biosize --json --device "$MOUNT" --by cgroup,comm,op
	sh -c 'echo $$ >"$1/cgroup.procs"; head -c 4M /dev/zero >"$2/file"' - "$CGROUP" "$MOUNT"
	sync --file-system "$MOUNT"
	stop_rztool
	check 'sum(.rows[] | select(.cgroup == $path and .op == "write" and (.comm | startswith("kworker")))
		.size_bytes.sum) >= 4194304' --arg path "$CGROUP_PATH"
}

@test "biosize: --pid and PROGRAM leave other processes out, in a pid namespace too" {
	make_disk
	start_workload blocks run "$LOOP" write 12 4096
	start_rztool biosize --json --pid "$WORKLOAD_PID"
	blocks run "$LOOP" write 50 4096
	finish_workload
	await_rztool
	check 'row(.device == $name).count == 12' --arg name "$NAME"

	RZTOOL_UNDER=(unshare --pid --fork --mount-proc)
	measure biosize --device "$LOOP" --by process -- \
		sh -c 'blocks run "$1" write 7 4096; blocks run "$1" read 8 512' - "$LOOP"
	check '([.rows[].count] | sort) == [7, 8] and row(.count == 8).pid == $truth.pid'
}

@test "biosize: a target's buffered writes, which a worker submits, are not left out in silence" {
	make_filesystem ext4 64M
	measure biosize --device "$MOUNT" -- sh -c 'head -c 1M /dev/zero >"$1/file"; sync -f "$1"' - "$MOUNT"
	check 'any(.notes[]; contains("buffered writes"))'
}

@test "biosize: a full table and short intervals keep the totals exact" {
	make_disk
	start_workload blocks crowd "$LOOP" 100 10
	observe --by process --max-rows 16
	check '.total.count == $truth.write[0] and .total.count + $truth.merges == 1000
		and .total.size_bytes.sum == $truth.write[1] and row(.other).count > 0'

	start_workload blocks crowd "$LOOP" 4 2000
	observe --interval 10ms
	check_all 'length > 1 and sum(.[].total.count) == $truth.write[0]
		and sum(.[].total.size_bytes.sum) == 8000 * 4096'
}

@test "biosize: --over takes a size too" {
	make_disk
	start_workload blocks run "$LOOP" write 20 4096 read 3 65536
	observe --over 64K
	check '[.events[] | [.pid, .tid, .device, .op, .size_bytes]]
		== [range(3) | [$truth.pid, $truth.pid, $name, "read", 65536]]' --arg name "$NAME"
}

@test "biosize: --device takes any path on a filesystem" {
	for type in ext4 btrfs; do
		make_filesystem "$type" 128M
		mkdir "$MOUNT/a folder"
		measure biosize --device "$MOUNT/a folder" -- \
			dd if=/dev/zero of="$MOUNT/file" bs=64K count=4 oflag=direct status=none
		check 'row(.op == "write") | .device == $name and .size_bytes.sum >= 262144' \
			--arg name "${LOOP#/dev/}"
	done
}

@test "biosize: text draws sizes, service times or queue times, in 80 columns" {
	make_disk
	rztool biosize --device "$NAME" -- blocks run "$LOOP" write 100 4096 flush 2 0 >"$REPORT"
	check_fits_80_columns
	run cat "$REPORT"
	assert_line --regexp '^ +4K +8K +100  #+$'
	assert_line --regexp "^$NAME +write +100 +400K +4K "
	for option in --latency --queue; do
		rztool biosize --device "$NAME" "$option" --by process,device,op --over 0 -- \
			blocks run "$LOOP" write 100 4096 >"$REPORT"
		check_fits_80_columns
		run cat "$REPORT"
		assert_line --regexp '^count 100  p50 [0-9.]+[num]s '
	done
}

@test "biosize: an unknown device exits 2 and lists what exists; bad options say why" {
	make_disk
	check_fails 2 "unknown device 'nosuchdisk'" biosize --device nosuchdisk
	check_fails 2 "$NAME" biosize --device "/dev/no/such"
	check_fails 2 "unknown device '/dev/null'" biosize --device /dev/null
	check_fails 2 "is on proc, which has no block device" biosize --device /proc/self
	check_fails 2 "--device" biosize --device ''
	check_fails 2 "neither a time nor a size" biosize --over 10
	check_fails 2 "neither a time nor a size" biosize --over fast
	check_fails 2 "each choose what is drawn" biosize --latency --queue
}
