#!/usr/bin/env bats
# Each fixed bound in a hook lies beyond what hosts have, or passing it is reported.
# shellcheck disable=SC2016,SC2034

load helpers
load devices
load fslat

# nest FOLDER COUNT: makes that many folders, each in the last, and sets INNERMOST.
nest() {
	INNERMOST=$1$(printf '/d%.0s' $(seq "$2"))
	mkdir -p "$INNERMOST"
}

# spin_beneath_quota LEVELS: reports on a thread that lies so far beneath the cgroup that limits it.
spin_beneath_quota() {
	local folder

	need_bpf runqlat
	make_cgroup cpu
	limit_cgroup "$CGROUP" 10000 50000
	nest "$CGROUP" "$1"
	for ((folder = ${#CGROUP}; folder < ${#INNERMOST}; folder += 2)); do
		[[ ! -f $CGROUP/cpu.max ]] || echo +cpu >"${INNERMOST:0:folder}/cgroup.subtree_control"
	done
	start_workload scheduling spin 300
	echo "$WORKLOAD_PID" >"$INNERMOST/cgroup.procs"
	start_rztool runqlat --json --pid "$WORKLOAD_PID"
	finish_workload
	await_rztool
}

@test "bounds: runqlat names a quota that lies 40 cgroups above the thread" {
	spin_beneath_quota 40
	check '.rows | only | .throttled_ns > 0
		and .throttled_by == [{cgroup: $path, quota_ns: 10e6, period_ns: 50e6, throttled_ns}]' \
		--arg path "$CGROUP_PATH"
}

@test "bounds: runqlat blames no other cgroup for a quota that is out of its reach, and says so" {
	spin_beneath_quota 70
	check '(.rows | only | .throttled_ns > 0 and .throttled_by == [])
		and any(.notes[]; contains("too deeply nested"))'
}

@test "bounds: fslat follows the renaming of a folder that lies 40 above a file" {
	need_bpf fslat
	nest "$PWD/before" 40
	echo x >"$INNERMOST/file"
	measure fslat --by file --op read -- sh -c 'cat "before$1"; mv before after; cat "after$1"' - \
		"${INNERMOST#"$PWD/before"}/file"
	check '[.rows[].file | select(. != null and endswith("/d/file")) | ltrimstr($here) | split("/")[1]]
		| sort == ["after", "before"]' --arg here "$PWD"
}

# bats test_tags=host
@test "bounds: fslat says when a mount point is too long to choose failed opens by" {
	need_bpf fslat
	mkdir "$(printf %0200d 1)"
	mount_new "$(printf %0200d/%0100d 1 2)" -t tmpfs tmpfs
	measure fslat --mount "$MOUNT" --duration 10ms
	check 'any(.notes[]; contains("a mount point of 256 bytes"))'
	measure fslat --mount /proc --duration 10ms
	check 'none(.notes[]; contains("mount point"))'
}

# crowd_sockets COUNT: accounts for a connection that gets no answer, and for that many sockets more.
crowd_sockets() {
	need_bpf account
	make_netns
	ip netns exec "$NETNS" nft 'add table ip t; add chain ip t c { type filter hook input priority 0; policy drop; }'
	measure account -- nsenter --net="/run/netns/$NETNS" senders "$1"
}

# bats test_tags=host
@test "bounds: account has the retransmits of the oldest of 40,000 sockets" {
	crowd_sockets 40000
	check '.total.retransmits == $truth.retransmits and none(.notes[]; contains("senders"))'
}

# bats test_tags=host
@test "bounds: account says when it has no room for more sockets" {
	crowd_sockets 70000
	check 'any(.notes[]; contains("no room for the senders"))'
}

# bats test_tags=host
@test "bounds: more CPUs than there are busy flags get a note" {
	need_bpf syscalls
	echo 0-1024 >possible
	RZTOOL_UNDER=(unshare --mount sh -c 'mount --bind possible /sys/devices/system/cpu/possible && exec "$@"' -)
	measure syscalls --syscall getppid -- calls named 100 one
	check '.total.count == 100 and any(.notes[]; contains("more than 1024 possible CPUs"))'
}
