#!/usr/bin/env bats
# Waits for memory, which need the memory controller of cgroup v2 and a machine without swap.
# shellcheck disable=SC2016,SC2034,SC2154

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../build}
load ../helpers

setup() {
	common_setup
	need_bpf waits
}

has_grown_to_mib() {
	(($(<"$CGROUP/memory.current") >= $1 << 20))
}

ran_us() {
	sed -n 's/^usage_usec //p' "$CGROUP/cpu.stat"
}

@test "waits: a process over its memory.high loses the window to that limit" {
	make_cgroup memory
	echo 16M >"$CGROUP/memory.high"
	echo 64M >"$CGROUP/memory.max"
	# tail keeps the whole of a line that never ends.
	start_workload sh -c 'echo ready && head -c 1 && exec tail /dev/zero'
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	release_workload
	# An eighth over its limit, it sleeps for about a second after each few pages.
	eventually has_grown_to_mib 18
	before=$(ran_us)
	measure waits --pid "$WORKLOAD_PID" --duration 3s
	check '.duration_ns as $window | .chains[0] | (.idle | not)
		and .lost_ns <= $window * 1.01 and .lost_ns >= ($window - $ran * 1000) * 0.95 and .lost_ns > $window / 2
		and (.root | [.pid, .activity, .reason] == [$pid, "memory", "memory_high"])' \
		--argjson pid "$WORKLOAD_PID" --argjson ran $(($(ran_us) - before))
	check 'any(.rows[]; .wait == "memory" and .reason == "memory_high" and .count > 0)'
}
