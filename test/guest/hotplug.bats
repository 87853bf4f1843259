#!/usr/bin/env bats
# CPUs go offline and come online mid-run, which only a guest may suffer.
# shellcheck disable=SC2016,SC2034

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../build}
load ../helpers

# switch_cpus 0|1: all but the first.
switch_cpus() {
	local switch

	for switch in /sys/devices/system/cpu/cpu[1-9]*/online; do
		echo "$1" >"$switch"
	done
}

setup() {
	common_setup
	[[ -n ${GUEST:-} ]] || fail "this suite is for guests: use make test-kernels"
	[[ -e /sys/devices/system/cpu/cpu1/online ]] || skip "the kernel has no CPU hotplug"
	CPUS=$(nproc)
	at_end switch_cpus 1
}

# visit_cpus COMMAND...: brings the CPUs online, runs it on each in turn, and takes them away again.
visit_cpus() {
	local cpu

	switch_cpus 1
	for ((cpu = 0; cpu < CPUS; cpu++)); do
		taskset -c "$cpu" "$@" >>"$TRUTH"
	done
	switch_cpus 0
}

@test "hotplug: syscalls counts on CPUs that were offline at both ends of the run" {
	switch_cpus 0
	start_rztool syscalls --json --comm one --syscall getppid
	visit_cpus calls named 1000 one
	stop_rztool
	check '. as $report | .total.latency_ns.count | counted(1000 * $cpus; $report)' --argjson cpus "$CPUS"
}

@test "hotplug: intervals add up while CPUs come and go under a load" {
	start_workload calls threads "$CPUS" 100000
	start_rztool syscalls --json --pid "$WORKLOAD_PID" --syscall getppid --interval 100ms
	release_workload
	switch_cpus 0
	switch_cpus 1
	wait "$WORKLOAD_PID"
	await_rztool
	check_all 'whole_run as $all
		| sum(.[].total.count) | counted_in_race(100000 * $cpus; $all)' --argjson cpus "$CPUS"
}

@test "hotplug: runqlat sees the waits on every such CPU" {
	switch_cpus 0
	start_rztool runqlat --json --by cpu --comm worker
	visit_cpus scheduling threads 2 100
	stop_rztool
	check '(.rows | map(.cpu) | sort) == [range($cpus)] and .in_flight == []' --argjson cpus "$CPUS"
}

@test "hotplug: kmalloc counts on them too" {
	switch_cpus 0
	start_rztool kmalloc --json --by site
	visit_cpus allocations vectors 100 100
	stop_rztool
	check '. as $report | row(.site == "iovec_from_user").count | counted(100 * $cpus; $report)' \
		--argjson cpus "$CPUS"
}

@test "hotplug: profile samples CPUs that come online, and those that come back" {
	local round

	for round in 0 1; do
		switch_cpus "$round"
		start_rztool profile --json --by cpu --comm stacks
		switch_cpus 0
		visit_cpus stacks deep 1 1000
		stop_rztool
		check '(.rows | map(.cpu) | sort) == [range($cpus)]
			and .lost.samples_missed > 0 and any(.notes[]; contains("came online"))' \
			--argjson cpus "$CPUS"
	done
}

@test "hotplug: every command that works here reports on through it" {
	local -A pids=()
	local command

	# Under emulation the samplers leave little time for loading, so they start last.
	for command in $(rztool doctor --json | jq -r '.rows | map(select(.reason == null).command)
		| sort_by(. == "threads", IN("counters", "profile", "schedlat", "top"), . != "triage")[]'); do
		[[ $command != report ]] || continue
		REPORT=$command.json ERRORS=$command.errors
		start_rztool "$command" --json --interval 2s --duration inf --pid $$
		pids[$command]=$RZTOOL_PID
	done
	((${#pids[@]} >= ${#CORE_COMMANDS[@]}))
	switch_cpus 0
	visit_cpus calls named 10 one
	switch_cpus 1
	for command in "${!pids[@]}"; do
		REPORT=$command.json ERRORS=$command.errors RZTOOL_PID=${pids[$command]}
		stop_rztool
		check_all 'last.ended == "signal"'
	done
}

@test "hotplug: counters' perf events follow a CPU that comes back" {
	start_rztool counters --json -i 200ms -e mem.minor_faults
	switch_cpus 0
	eventually reported 'any(.notes[]; contains("came or went"))'
	switch_cpus 1
	eventually reported 'any(.notes[]; contains("came online"))'
	taskset -c 1 bursts family 1000
	stop_rztool
	check_all 'sum(.[].rows[] | select(.device == "cpu1").total) >= 3000'
}
