#!/usr/bin/env bats
# Every command in test/stress/commands.bash, short of rights, room or a reader. The storms are in
# test/stress.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load helpers
load devices
load stress/witness

# bats test_tags=host
@test "hardship: every command that measures has its row in the table" {
	run rztool doctor --json
	assert_equal "$(jq -r '.rows[].command' <<<"$output" | grep -vx report | sort)" \
		"$(printf '%s\n' "${!OPTIONS[@]}" | sort)"
}

# bats test_tags=host
@test "hardship: the table has the capabilities that the manual names" {
	for command in "${COMMANDS[@]}"; do
		named=$(grep "^|[^|]*\`$command\`" "$BATS_TEST_DIRNAME/../docs/privileges.md" | cut -d '|' -f 3) ||
			fail "docs/privileges.md has no row for $command"
		assert_equal "$command $(grep -Po 'CAP_\K\w+' <<<"$named" | paste -sd ,)" "$command ${CAPABILITIES[$command]^^}"
	done
}

@test "hardship: each is right as nobody, with only the capabilities that the manual names" {
	start_witness 2 50
	for command in "${COMMANDS[@]}"; do
		as_nobody "$command"
		start_run "$command"
	done
	finish_runs "${COMMANDS[@]}"
}

@test "hardship: each is right in a container, with those capabilities and a read-only root" {
	make_netns
	start_witness 2 50 ip netns exec "$NETNS" unshare --pid --fork --kill-child --mount-proc
	for command in "${COMMANDS[@]}"; do
		RZTOOL_UNDER=(nsenter --target "$(pgrep --parent "$WORKLOAD_PID")" --pid --net
			unshare --mount-proc sh -c
			'mount -t sysfs -o ro sysfs /sys && mount -o remount,bind,ro / && exec "$@"' sh
			setpriv --no-new-privs --bounding-set "$(capabilities_for_setpriv "$command")")
		start_run "$command"
	done
	finish_runs "${COMMANDS[@]}"
}

# bats test_tags=host
@test "hardship: a reader that stops loses nothing once it reads again" {
	local -A pipes readers

	start_witness 2 50
	for command in "${COMMANDS[@]}"; do
		mkfifo "$command.pipe"
		exec {pipe}<>"$command.pipe"
		pipes[$command]=$pipe
		yes '' | dd of="$command.pipe" bs=4K iflag=fullblock oflag=nonblock 2>/dev/null || true
		start_run "$command" --interval 100ms --output "$command.pipe"
	done
	step_workload
	for command in "${COMMANDS[@]}"; do
		use_run "$command"
		exec {reader}<"$command.pipe"
		pipe=${pipes[$command]}
		exec {pipe}>&-
		cat <&"$reader" >"$REPORT" 3>&- &
		readers[$command]=$!
		at_end end_job $!
		stop_rztool
	done
	for command in "${COMMANDS[@]}"; do
		use_run "$command"
		wait "${readers[$command]}"
		check_run
	done
}

# bats test_tags=host
@test "hardship: on a full disk the status is 1, the report is printed, and old metrics stay whole" {
	mkdir full
	mount -t tmpfs -o size=4k tmpfs full
	at_end eventually unmount "$PWD/full"
	echo old >full/rztool.prom
	for command in "${COMMANDS[@]}"; do
		run -1 --separate-stderr rztool "$command" -d 10ms --json -o full/report
		[[ $stderr == *'full/report: No space left on device'* ]]
		assert_equal "$(jq -r .command <<<"$output")" "$command"
	done
	run -1 --separate-stderr rztool syscalls -d 10ms -f prom -o full/rztool.prom
	assert_line --partial rztool_syscalls_
	assert_equal "$(echo full/*) $(cat full/rztool.prom)" 'full/report full/rztool.prom old'
}

# Kernels since 5.11 do not charge BPF to this limit, but they do charge perf's buffers.
@test "hardship: with no locked memory each is right, or names the limit" {
	local started=()

	start_witness 2 50
	RZTOOL_UNDER=(setpriv --bounding-set '-sys_resource,-ipc_lock' prlimit --memlock=0)
	for command in "${COMMANDS[@]}"; do
		# Where no probe loads, triage lists them as not checked, and refuses only if it is strict.
		strict=()
		[[ $command != triage || ${started[*]} == *runqlat* ]] || strict=(--strict)
		if try_run "$command" "${strict[@]}"; then started+=("$command"); else check_refusal 'ulimit -l'; fi
	done
	finish_runs "${started[@]}"
}

# bats test_tags=host
@test "hardship: with 16 descriptors each is right, or names the limit" {
	local started=()

	start_witness 2 50
	RZTOOL_UNDER=(with_descriptors 16)
	for command in "${COMMANDS[@]}"; do
		if try_run "$command"; then started+=("$command"); else check_refusal 'ulimit -n'; fi
	done
	finish_runs "${started[@]}"
}

@test "hardship: low soft limits are raised, and PROGRAM gets them as they were" {
	RZTOOL_UNDER=(prlimit --nofile=12:500 --memlock=0:)
	show=(prlimit --nofile --memlock --noheadings --output 'SOFT,HARD' --raw)
	measure top -- "${show[@]}"
	assert_equal "$(grep '^[0-9]' "$ERRORS")" "$("${RZTOOL_UNDER[@]}" "${show[@]}")"
	start_rztool runqlat
	run "${show[@]}" --pid "$RZTOOL_PID"
	assert_line '500 500'
	refute_line --regexp '^0 '
	stop_rztool
}

# bats test_tags=host
@test "hardship: more pids than descriptors are all measured" {
	local pids=()

	for _ in {1..40}; do
		sleep 60 3>&- &
		pids+=($!)
		at_end end_job $!
	done
	RZTOOL_UNDER=(with_descriptors 24)
	start_rztool schedlat --json --duration 50ms --pid "${pids[*]}"
	await_rztool
	check '.rows | length == 40'
}

# bats test_tags=host
@test "hardship: threads that run on while schedlat reads them count once" {
	start_witness 300 10
	start_run schedlat --interval 20ms
	finish_runs schedlat
}

# bats test_tags=host
@test "hardship: with 256 CPUs and 10,000 threads, kernel memory cannot reach 256 MiB" {
	for command in "${COMMANDS[@]}"; do
		# shellcheck disable=SC2086
		bytes=$("$BATS_TEST_DIRNAME/stress/kernel-memory" 256 "$command" -i 1 ${HEAVIEST[$command]})
		((bytes < 256 << 20)) || fail "$command may take $bytes bytes"
		[[ ${CAPABILITIES[$command]} != bpf* ]] || ((bytes > 1 << 20))
	done
}
