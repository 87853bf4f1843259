# What the suites of biosize share. $NAME is the kernel's name of the device under test.
# shellcheck shell=bash disable=SC2016,SC2034

# Sets LOOP, and NAME to its name in the kernel.
make_disk() {
	make_loop 64M "$@"
	NAME=${LOOP#/dev/}
	settle
}

# udev reads every new device.
settle() {
	[[ ! -S /run/udev/control ]] || udevadm settle
}

freeze() {
	fsfreeze --freeze "$MOUNT"
	at_end thaw
}

thaw() {
	fsfreeze --unfreeze "$MOUNT" 2>/dev/null
}

# Splits $LOOP into two partitions of 16 MiB.
make_partitions() {
	printf '2048,32768\n34816,32768\n' | sfdisk --quiet --no-reread --no-tell-kernel "$LOOP"
	partx --update "$LOOP"
	at_end partx --delete --nr 1:2 "$LOOP"
	settle
}

# stack_on DEVICE: sets UPPER to the name of a loop device that passes its I/O to it.
stack_on() {
	UPPER=$(losetup --find --show --direct-io=on "$1")
	at_end losetup --detach "$UPPER"
	UPPER=${UPPER#/dev/}
	settle
}

has_writes_under_way() {
	(($(awk '{ print $2 }' "/sys/block/$NAME/inflight") >= $1))
}

# Reports on $NAME while the workload runs, and adds the growth of its stat file to the truth.
observe() {
	local before

	start_rztool biosize --json --device "$NAME" "$@"
	before=$(<"/sys/class/block/$NAME/stat")
	finish_workload
	eventually is_quiet
	stop_rztool
	echo "$before" | cat - "/sys/class/block/$NAME/stat" | awk '
		NR == 1 { split($0, old); next }
		{ for (i = 1; i <= NF; i++) $i -= old[i] }
		{ printf "{\"read\": [%d, %d], \"write\": [%d, %d], \"discard\": [%d, %d],", \
			$1, $3 * 512, $5, $7 * 512, $12, $14 * 512
		  printf "\"merges\": %d, \"flushes\": %d}\n", $6, $16 }' >>"$TRUTH"
}

# The kernel books a request after waking its owner.
is_quiet() {
	awk '{ exit $1 + $2 > 0 }' "/sys/class/block/$NAME/inflight"
}

# check_equals_stat OP...
check_equals_stat() {
	local op

	for op; do
		check '[sum(.rows[] | select(.op == $op).count), sum(.rows[] | select(.op == $op).size_bytes.sum)]
			== $truth[$op] and $truth[$op][0] > 0' --arg op "$op"
	done
}

# tune NAME VALUE: sets an attribute of $NAME's queue, which outlives the test's use of the device.
tune() {
	local file=/sys/block/$NAME/queue/$1

	at_end sh -c 'echo "$1" >"$2"' - "$(sed 's/.*\[\(.*\)\].*/\1/' "$file")" "$file"
	echo "$2" >"$file"
}

has_scheduler() {
	modprobe -q mq-deadline 2>/dev/null || true
	grep -qw mq-deadline "/sys/block/$NAME/queue/scheduler"
}

use_scheduler() {
	has_scheduler || skip "the kernel has no mq-deadline for $NAME"
	tune scheduler mq-deadline
}
