#!/usr/bin/env bats
# A thread that has a nohz_full CPU to itself, whose time the kernel books once a second.
# shellcheck disable=SC2016,SC2034

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../build}
load ../helpers

setup() {
	common_setup
	[[ $(cat /sys/devices/system/cpu/nohz_full 2>/dev/null) == 1 ]] || skip "CPU 1 is not nohz_full"
	taskset --pid --cpu-list 0 $BASHPID >/dev/null
	start_workload taskset --cpu-list 1 heirs spin
	release_workload
}

@test "tickless: top gives a spinner its whole CPU in every interval" {
	measure top -p "$WORKLOAD_PID" -i 400ms -d 2.4s
	check_all 'length > 3 and all(.[:-1][]; .total.cpu_pct | near(100; 0.3))'
}

@test "tickless: schedlat does not take it to be waiting" {
	measure schedlat -p "$WORKLOAD_PID" -i 400ms -d 2.4s
	check_all 'length > 3 and all(.[:-1][]; .total.cpu_pct > 70 and any(.notes[]; contains("nohz_full")))'
}

@test "tickless: account gives it its whole CPU" {
	measure account -p "$WORKLOAD_PID" -i 400ms -d 2.4s
	check_all 'length > 3 and all(.[:-1][].total; .user_ns > 0.7 * .wall_ns and .wall_ns > 0)'
}

@test "tickless: counters has its time from perf, and says which figures lag" {
	measure counters -p "$WORKLOAD_PID" -i 400ms -d 2.4s -e cpu.busy,cpu.user
	check_all 'length > 3 and all(.[:-1][]; (row(.name == "cpu.busy").mean | near(100; 0.3))
		and any(.notes[]; test("^cpu.user: .*nohz_full")))'
}
