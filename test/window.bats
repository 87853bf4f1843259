#!/usr/bin/env bats
# Time, signals, streams and exit statuses.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

setup() {
	common_setup
	need_bpf syscalls
}

@test "window: intervals of 10 ms add up to exactly the racing calls" {
	local each=1000000

	# Under emulation the reports leave the workload little time.
	[[ -z ${GUEST:-} ]] || each=200000
	measure syscalls --syscall getppid --interval 10ms -- calls threads 2 "$each"
	check_all 'whole_run as $run | length > 3
		and (sum(.[].total.count) | counted_in_race(2 * $each; $run))
		and all(.[].total.latency_ns; .count == sum(.buckets[][2]) and .sum <= .count * (.max // 0))' \
		--argjson each "$each"
	check_all '.[-1].ended == "exit" and all(.[:-1][]; .ended == "interval")'
}

@test "window: racing calls in one shared row add up too" {
	measure syscalls --syscall getppid --by process --interval 10ms --max-rows 1 -- sh -c \
		'calls threads 2 200000 & calls threads 2 200000; wait'
	check_all 'whole_run as $run
		| sum(.[].rows[] | select(.comm != "sh").count) as $count
		| ([$count, 800000] | min | counted_in_race(800000; $run))
		and sum(.[].total.count) <= 800001'
}

@test "window: under --strict each CPU is interrupted between epochs, and the intervals add up" {
	need_two_cpus
	start_workload calls threads 2 100000
	RZTOOL_UNDER=(strace --output trace --trace bpf --daemonize)
	start_rztool syscalls --json --strict --pid "$WORKLOAD_PID" --syscall getppid --interval 20ms
	finish_workload
	await_rztool
	check_all 'length > 1 and sum(.[].total.count) == 200000 and none(.[].notes[]; contains("held up"))'
	for cpu in 0 1; do
		(($(grep -c "BPF_F_TEST_RUN_ON_CPU, cpu=${cpu}[,}].* = 0$" trace) >= $(wc -l <"$REPORT")))
	done
}

@test "window: reports abut, and cover the duration" {
	measure syscalls --comm nobody-here --interval 100ms --duration 350ms
	check_all 'def ms: (.[:19] + "Z" | fromdate) * 1000 + (.[20:23] | tonumber);
		sum(.[].duration_ns) >= 350e6 and .[-1].ended == "duration" and length <= 4
		and ((.[-1].start | ms) - (.[0].start | ms) - sum(.[:-1][].duration_ns) / 1e6 | fabs) <= 1'
}

@test "window: several probes share one window" {
	together sh -c 'calls threads 2 5000; scheduling naps 1500' >"$REPORT" 2>"$TRUTH"
	check_all 'group_by(.command) | length == 3 and (map(map([.start, .duration_ns])) | unique | length) == 1'
	check_all 'sum(.[].rows[] | select(.syscall == "getppid").count) >= 10000
		and sum(.[] | select(.command == "runqlat").total.count) >= $truth.runs
		and any(.[] | select(.command == "schedlat").rows[]; .comm == "scheduling")'
}

@test "window: SIGINT, SIGTERM and SIGHUP each end it with a report" {
	for signal in INT TERM HUP; do
		RZTOOL_UNDER=(env --default-signal=HUP)
		start_rztool syscalls --json --comm nobody-here --duration inf
		kill "-$signal" "$RZTOOL_PID"
		await_rztool
		check '.ended == "signal"'
	done
}

@test "window: nothing stays loaded after SIGKILL" {
	local bpftool ids

	bpftool=$("$BATS_TEST_DIRNAME/../lib/packaging/find-bpftool.sh")
	start_rztool syscalls
	mapfile -t ids < <(awk '/^(prog|map)_id:/ { sub(/_id:/, ""); print $1, "show id", $2 }' /proc/"$RZTOOL_PID"/fdinfo/*)
	((${#ids[@]} > 10))
	# shellcheck disable=SC2086
	is_loaded() { "$bpftool" $1 &>/dev/null; }
	is_gone() { ! is_loaded "$1"; }
	is_loaded "${ids[0]}"
	kill -KILL "$RZTOOL_PID"
	for id in "${ids[@]}"; do eventually is_gone "$id"; done
}

@test "window: a closed pipe ends the run at once, and quietly" {
	run timeout "$PATIENCE" bash -o pipefail -c 'rztool syscalls -j -d inf -i 50ms --comm rztool 2>errors | head -1 | wc -l'
	assert_success
	assert_output 1
	refute grep -v 'note:' errors
	run timeout "$PATIENCE" bash -o pipefail -c 'rztool syscalls -d inf | true'
	assert_success
	assert_output ''
}

@test "window: a signal still ends a run whose reader has stopped" {
	mkfifo pipe
	exec {held}<>pipe
	REPORT=pipe start_rztool syscalls --json --over 0 -- calls named 20000 one
	read -r -n 1 -u "$held"
	kill -TERM "$RZTOOL_PID"
	await_rztool 1
	grep -q 'reader has stopped' "$ERRORS"
}

@test "window: a write error exits 1, and a report for a file is not lost" {
	run -1 bash -c 'rztool syscalls -d 10ms >/dev/full'
	assert_output --partial 'No space left on device'
	run -1 bash -c 'rztool --help >/dev/full'
	run -1 --separate-stderr rztool syscalls -j -o /dev/full --syscall getppid -- calls named 5 one
	assert_equal "$(jq .total.count <<<"$output")" 5
	check_fails 1 /no/such/folder syscalls -o /no/such/folder/file
}

@test "window: -o writes the report, and bad usage leaves the file alone" {
	seq 10000 >"$REPORT"
	check_fails 2 'unknown key' syscalls -o "$REPORT" --by nothing
	assert_equal "$(wc -l <"$REPORT")" 10000
	run -0 rztool syscalls -j -o "$REPORT" --syscall getppid -- calls named 5 one
	assert_output ''
	check '.total.count == 5'
}

@test "window: a program's status is passed on" {
	touch not-executable
	for expected in 0:true 7:'exit 7' 137:'kill -KILL $$'; do
		run "-${expected%%:*}" rztool syscalls -j -o "$REPORT" -- sh -c "${expected#*:}"
		check ".program_status == ${expected%%:*} and .ended == \"exit\""
	done
	run -127 rztool syscalls -- no-such-program
	assert_output --partial "cannot run 'no-such-program'"
	run -126 rztool syscalls -- ./not-executable
}

@test "window: a program that outlasts it gets SIGTERM, and so do its children" {
	run -0 timeout "$PATIENCE" rztool syscalls -j -o "$REPORT" -d 1 -- sh -c 'sleep 100; true'
	check '.ended == "duration" and .program_status == 143'
}

@test "window: children that rztool inherited are neither measured nor ended" {
	mkfifo go
	bash -c '(read -r _ <go; exec calls named 500 bystander) & sleep 60 >/dev/null 3>&- & echo $! >bystander
		exec rztool syscalls -j -o "$0" -d 1 --syscall getppid --comm bystander -- sh -c "echo >go; sleep 60"' "$REPORT"
	run kill "$(cat bystander)"
	assert_success
	check '.ended == "duration" and .total.count == 0'
}

@test "window: -o with the name of a stream appends to it" {
	echo kept >log
	rztool syscalls -j -d 10ms --comm nobody-here -o /dev/stdout >>log
	rztool syscalls -j -d 10ms --comm nobody-here -o /dev/fd/7 7>>log
	assert_equal "$(cut -c 1-4 log | tr '\n' ' ')" 'kept {"sc {"sc '
}

@test "window: a program gets the streams and signals that rztool got" {
	run -0 --separate-stderr rztool syscalls -j --errors -- echo spoken
	assert_equal "$(jq -r .command <<<"$output")" syscalls
	[[ $stderr == spoken* ]]

	# Only the ordinary signals: glibc keeps 32 and 33 for its threads.
	local show='grep -E "^Sig(Blk|Ign)" /proc/self/status | cut -c 18-; ls /proc/self/fd'

	run -0 --separate-stderr rztool syscalls -- sh -c "$show"
	[[ $output == "$(sh -c "$show")"* ]]
}

@test "window: --fail-if exits 5, ahead of the program's status" {
	local program=(-- sh -c 'calls sleep 50; calls stat 3 /no/such/file; exit 9')

	run -5 rztool syscalls --fail-if 'max>=50ms' "${program[@]}"
	assert_output --partial "--fail-if 'max>=50ms' tripped"
	run -5 rztool syscalls --fail-if 'count>1000000' --fail-if 'errnos.ENOENT >= 3' "${program[@]}"
	run -5 rztool syscalls -i 10ms --syscall clock_nanosleep --fail-if 'latency_ns.p99>40ms' "${program[@]}"
	run -9 rztool syscalls --fail-if 'p50>1h' --fail-if 'errnos.EIO>0' "${program[@]}"
	run -0 rztool syscalls --comm nobody-here -d 10ms --fail-if 'p99<1ms'
}

@test "window: --fail-if can catch a hang, and lets idle waits pass" {
	run -5 rztool syscalls -d 1 --fail-if 'in_flight.age_ns>100ms' -- sh -c 'sleep 60 | cat'
	run -0 rztool syscalls -d 1 --syscall clock_nanosleep --fail-if 'in_flight.age_ns>100ms' -- sleep 60
	check_fails 2 'nothing in flight' schedlat --fail-if 'in_flight.age_ns>1s'
}

@test "window: the countdown and bold type appear only on a terminal" {
	run script -qec 'rztool syscalls -d 100ms --comm nobody-here' /dev/null
	assert_output --partial 'Measuring, 1s left'
	TERM=xterm NO_COLOR='' run script -qec 'rztool syscalls -- true' /dev/null
	assert_output --partial $'\e[1m'
	TERM=xterm NO_COLOR=1 run -0 script -qec 'rztool syscalls -- true' /dev/null
	refute_output --partial $'\e'
	run rztool syscalls -d 100ms --comm nobody-here
	refute_output --regexp $'\e|\r|Measuring'
	assert_line 'No system calls ended.'
}

# bats test_tags=sanitized
@test "window: whole runs are clean under the sanitizers" {
	local program=(-- sh -c 'calls stat 100 /no/such/file; scheduling threads 2 100; calls processes 30 2')

	for command in 'syscalls --paths --by process,syscall,cgroup' runqlat 'schedlat --by thread'; do
		for format in text json csv prom; do
			# shellcheck disable=SC2086
			run -0 rztool-sanitized $command -f $format -o out -i 50ms --max-rows 16 "${program[@]}"
		done
	done
	run -0 rztool-sanitized runqlat --over 0 -n 5 "${program[@]}"
	run -0 rztool-sanitized doctor
}
