#!/usr/bin/env bats
# rztool's own priority. The truth is the kernel's account of each task's time.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load helpers

setup() {
	common_setup
	need_bpf syscalls
	CPU=$(taskset -cp $$ | grep -o '[0-9]*$')
	RZTOOL_UNDER=(taskset -c "$CPU")
}

# start_spinners COUNT: on CPU. Each has a session of its own, and so its own share of the CPU where
# the kernel groups by session, against which a nice value is of no use.
start_spinners() {
	SPINNERS=()
	for _ in $(seq "$1"); do
		setsid taskset -c "$CPU" sh -c 'while :; do :; done' 3>&- &
		SPINNERS+=($!)
		at_end end_job $!
	done
	at_end kill -KILL "${SPINNERS[@]}"
}

# times_of PID...: their time on a CPU and in the run queue, in ns.
times_of() {
	printf '/proc/%s/schedstat\n' "$@" | xargs awk '{ ran += $1; waited += $2 } END { printf "%.0f %.0f\n", ran, waited }'
}

SHOW_PRIORITY='chrt -p $$ | cut -d : -f 2; nice; cat /proc/$$/timerslack_ns'

# bats test_tags=host
@test "priority: it is raised, unless an option or the user's own choice says otherwise" {
	local stat

	priority_is() {
		read -ra stat <"/proc/$RZTOOL_PID/stat"
		[[ "${stat[18]} ${stat[40]}" =~ ^$1$ ]]
	}
	start_rztool schedlat --pid $$
	eventually priority_is '-20 [01]'
	start_rztool schedlat --pid $$ --no-boost
	priority_is "$(nice) 0"
	RZTOOL_UNDER=(nice -n 5)
	start_rztool schedlat --pid $$
	priority_is "$(nice -n 5 nice) 0"
	RZTOOL_UNDER=(chrt --batch 0)
	start_rztool schedlat --pid $$
	priority_is "$(nice) 3"
}

# bats test_tags=host
@test "priority: a program gets what rztool was started with, also on a crowded host" {
	need_realtime
	for crowd in 0 4; do
		((crowd == 0)) || start_spinners "$crowd"
		for nice in 0 -5; do
			run -0 --separate-stderr taskset -c "$CPU" nice -n "$nice" rztool syscalls -o /dev/null -- sh -c "$SHOW_PRIORITY"
			assert_output "$(nice -n "$nice" sh -c "$SHOW_PRIORITY")"
		done
	done
}

# bats test_tags=host
@test "priority: among 60 busy threads it gets far more than its turn" {
	local ran waited

	need_two_cpus
	need_realtime
	need_bpf triage
	start_spinners 60
	start_rztool triage --json --interval 100ms
	read -r ran waited < <(times_of "$RZTOOL_PID")
	eventually has_reports 10
	eventually has_used_cpu "$RZTOOL_PID" $((ran + 50000000))
	read -r more_ran more_waited < <(times_of "$RZTOOL_PID")
	((more_waited - waited < 10 * (more_ran - ran))) ||
		fail "it ran for $((more_ran - ran)) ns and waited for $((more_waited - waited)) ns"
	stop_rztool
	check_all 'any(.[].findings[]; .kind == "cpu_contention")'
}

# has_used_cpu PID NS
has_used_cpu() {
	local ran

	read -r ran _ <"/proc/$1/schedstat"
	((ran >= $2))
}

# bats test_tags=host
@test "priority: however much it has to do, it leaves the others a good part of its CPU" {
	local own others

	need_two_cpus
	need_realtime
	start_spinners 3
	dd if=/dev/zero of=/dev/null bs=1 3>&- &
	at_end end_job $!
	REPORT=/dev/null start_rztool syscalls --json --over 0 --interval 1ms --pid $!
	read -r own _ < <(times_of "$RZTOOL_PID")
	read -r others _ < <(times_of "${SPINNERS[@]}")
	eventually has_used_cpu "$RZTOOL_PID" $((own + 1000000000))
	others=$(($(times_of "${SPINNERS[@]}" | cut -d ' ' -f 1) - others))
	((others > 250000000)) || fail "the others ran for $others ns beside its second"
}
