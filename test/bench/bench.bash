# What the benchmark's scripts share. Sourcing it moves the script into namespaces of its own.
# shellcheck shell=bash disable=SC2034

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
export BUILD=${BUILD:-$here/../../build}
export PATH=$BUILD:$BUILD/test/bench:$PATH:/usr/sbin LC_ALL=C

# The peers need tracefs. They get a mount of their own, which ends with this run.
if [ -z "${BENCH_HAS_MOUNTS:-}" ]; then
	BENCH_HAS_MOUNTS=1 exec unshare --mount ${bench_needs_network:+--net} "$0" "$@"
fi
mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug

BPFTOOL=$("$here/../../lib/packaging/find-bpftool.sh")

# Ends a bpftrace script, to make it print a line once it measures. BEGIN needs symbols that Debian strips.
BPFTRACE_READY='interval:ms:20 /!@ready/ { @ready = 1; printf("ready\n"); }'

die() {
	echo "bench: $*" >&2
	exit 1
}

# descriptors_of PID: their fdinfo. Some close while they are being read.
descriptors_of() {
	cat /proc/"$1"/fdinfo/* 2>/dev/null || true
}

# programs_of PID: the ids of the BPF programs that it holds.
programs_of() {
	descriptors_of "$1" | awk '/^prog_id:/ && !seen[$2]++ { print $2 }'
}

# await_unloading ID...: the kernel removes hooks some time after their owner has gone, and the
# next tool must not pay for them.
await_unloading() {
	local id tries=0

	(($#)) || return 0
	for id; do
		while "$BPFTOOL" prog show id "$id" >/dev/null 2>&1 && ((tries++ < 200)); do
			sleep 0.05
		done
	done
	# And for a grace period after that, attaching to the same tracepoints has to wait.
	sleep 0.1
}
