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
}

# watch_spinner COMMAND OPTION...: leaves in $REPORT six intervals in which it spun throughout.
watch_spinner() {
	local before

	start_rztool "$@" --json -p "$WORKLOAD_PID" -i 400ms
	release_workload
	before=$(wc -l <"$REPORT")
	eventually has_reports $((before + 8))
	stop_rztool
	sed -i -n "$((before + 3)),$((before + 8))p" "$REPORT"
}

has_reports() {
	(($(wc -l <"$REPORT") >= $1))
}

# The kernel's own figure is 0 in most of these intervals, and 250% in the others.
MEDIAN='def median(values): [values] | sort | .[2];'

@test "tickless: top gives a spinner its whole CPU" {
	need_bpf top
	watch_spinner top
	check_all "$MEDIAN"' median(.[].total.cpu_pct - 100 | fabs) < 20'
}

@test "tickless: schedlat does not take it to be waiting" {
	watch_spinner schedlat
	check_all "$MEDIAN"' median(.[].total.cpu_pct) > 80 and all(.[]; any(.notes[]; contains("nohz_full")))'
}

@test "tickless: account gives it its whole CPU" {
	need_bpf account
	watch_spinner account
	check_all "$MEDIAN"' median(.[] | .total.user_ns / .duration_ns - 1 | fabs) < 0.2'
}

@test "tickless: counters has its time from perf, and says which figures lag" {
	watch_spinner counters -e cpu.busy,cpu.user
	check_all "$MEDIAN"' median(.[] | row(.name == "cpu.busy").mean - 100 | fabs) < 20
		and all(.[]; any(.notes[]; test("^cpu.user: .*nohz_full")))'
}
