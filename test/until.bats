#!/usr/bin/env bats
# --until and --keep: a run that stays silent until something happens.
# shellcheck disable=SC2016

load helpers

ABUT='def ms: (.[:19] + "Z" | fromdate) * 1000 + (.[20:23] | tonumber);
	def abut: [.[:-1], .[1:]] | transpose | all(.[]; (.[1].start | ms) - (.[0].start | ms) - .[0].duration_ns / 1e6 | fabs < 1.01);'

@test "until: nothing is printed before, and then the reports that led up to it" {
	need_bpf syscalls
	cp "$(type -P calls)" rare
	start_rztool syscalls --json --comm rare --syscall getppid -i 50ms --until 'count>100' --keep 500ms
	for _ in {1..10}; do
		./rare named 7 rare >/dev/null
		sleep 0.1 # so that more has happened than is kept
	done
	[[ ! -s $REPORT && ! -s $ERRORS ]]
	./rare named 5000 rare >/dev/null
	await_rztool
	check_all "$ABUT"'abut and (.[-1] | .ended == "until" and .total.count > 100 and any(.notes[]; startswith("--until")))
		and all(.[:-1][]; .ended == "interval" and .total.count <= 100) and any(.[:-1][]; .total.count > 0)
		and sum(.[1:][].duration_ns) < 5e8 and sum(.[].duration_ns) + .[0].duration_ns > 5e8'
	rztool report --json "$REPORT" | jq -e '.ended == "until"'
}

@test "until: a stall that crosses intervals is caught whole, and PROGRAM is ended" {
	need_bpf syscalls
	measure syscalls --syscall clock_nanosleep -i 20ms --until 'max>=100ms' -- sh -c 'sleep 0.1; exec sleep 600'
	check_all 'length > 1 and (.[-1] | .ended == "until" and .total.latency_ns.max >= 1e8 and .program_status == 143)'
}

@test "until: a run that ends first prints no report, and says so" {
	need_bpf syscalls
	run -0 --separate-stderr rztool syscalls --comm nobody-here -i 20ms -d 100ms --until 'count>0'
	assert_output ''
	# shellcheck disable=SC2154
	assert_regex "$stderr" 'until did not trip'
	start_rztool syscalls --comm nobody-here -i 20ms -d inf --until 'count>0' -f html
	stop_rztool
	[[ ! -s $REPORT ]]
}

@test "until: every format gets the kept reports, and --fail-if still sets the status" {
	need_bpf syscalls
	late=(--syscall getppid -i 20ms --until 'count>0' -- sh -c 'sleep 0.1; calls named 1 one >/dev/null; exec sleep 600')
	rztool syscalls -f csv "${late[@]}" >"$REPORT"
	assert_equal "$(grep -c '^start,' "$REPORT") $(grep -c getppid "$REPORT")" '1 1'
	rztool syscalls -f html "${late[@]}" >"$REPORT"
	assert_equal "$(xmllint --xpath 'string(//dt[. = "count"]/../dd)' "$REPORT")" 1
	rztool syscalls -f prom -o exported "${late[@]}"
	grep -qx 'rztool_syscalls_all_count_total 1' exported
	run -5 rztool syscalls --fail-if 'count>0' "${late[@]}"
}

# bats test_tags=host
@test "until: every command that measures takes it" {
	local commands field

	commands=$(rztool doctor --json | jq -er '.rows[] | select(.works).command')
	for command in $commands; do
		measure "$command" -d 100ms
		field=$(jq -r '.total // { "sched.context_switches.total": 0 } | with_entries(select(.value | numbers)) | keys_unsorted[0]' "$REPORT")
		measure "$command" -d 1m -i 100ms --until "$field>=0"
		check '.ended == "until" and none(.reports[]?; .ended != "until")'
	done
}

@test "until: memory does not grow while it waits" {
	need_bpf syscalls
	cp "$(type -P calls)" passing
	start_rztool syscalls --json --comm passing --syscall getppid --over 0 -i 10ms --until 'errors>0' --keep 20ms
	for _ in {1..400}; do ./passing named 200 passing >/dev/null; done
	# Kept whole, these 80,000 events take more than 20 MiB.
	(($(awk '$1 == "RssAnon:" { print $2 }' "/proc/$RZTOOL_PID/status") < 10240))
	stop_rztool
}

@test "until: a wrong use is refused" {
	check_fails 2 '--until needs -i' runqlat --until 'count>0'
	check_fails 2 '--keep needs --until' runqlat -i 1 --keep 5s
	check_fails 2 "--until: unknown column 'cuont'" runqlat -i 1 --until 'cuont>0'
	check_fails 2 'not a comparison' runqlat -i 1 --until count
}
