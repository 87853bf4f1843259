#!/usr/bin/env bats
# Too many copies, too few resources, and no warning before the end.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load stress

@test "abuse: eight copies at once agree" {
	start_witness 2 200
	for command in "${COMMANDS[@]}"; do
		for copy in "$command".{1..8}; do start_run "$copy" --interval 100ms; done
		finish_runs "$command".{1..8}
	done
}

has_exited() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

is_stopped() {
	! grep -qs '^State:.[^TZ]' "/proc/$1/task/"*/status
}

objects_of() {
	sed -nE 's/^(prog|map|link)_id:\t/\1:/p' "/proc/$1/fdinfo/"*
}

# are_unloaded KIND:ID...
are_unloaded() {
	local loaded

	loaded=$(for kind in prog map link; do "$BPFTOOL" "$kind" show | grep -o '^[0-9]*:' | sed "s/^/$kind:/"; done)
	! grep -qxFf <(printf '%s:\n' "$@") <<<"$loaded"
}

# Stopping it first fixes the moment, and lets its descriptors be listed.
@test "abuse: SIGKILL at any moment leaves nothing loaded, and no child" {
	local ids=() pid

	BPFTOOL=$("$BATS_TEST_DIRNAME/../../lib/packaging/find-bpftool.sh")
	for command in "${COMMANDS[@]}"; do
		for ms in 002 010 020 030 045 070 110 200; do
			# shellcheck disable=SC2086
			rztool "$command" --json -i 50ms ${HEAVIEST[$command]} >/dev/null 2>&1 3>&- &
			pid=$!
			at_end end_job "$pid"
			sleep "0.$ms"
			kill -STOP "$pid"
			eventually is_stopped "$pid"
			mapfile -t -O "${#ids[@]}" ids < <(objects_of "$pid")
			mapfile -t workers < <(pgrep --parent "$pid")
			end_job "$pid"
			for worker in "${workers[@]}"; do eventually has_exited "$worker"; done
		done
	done
	start_rztool runqlat
	# shellcheck disable=SC2046
	refute are_unloaded $(objects_of "$RZTOOL_PID")
	((${#ids[@]} > 0))
	eventually are_unloaded "${ids[@]}"
	figures killed $((${#COMMANDS[@]} * 8)) times with "$(printf '%s\n' "${ids[@]}" | sort -u | wc -l)" objects
}

leaves_out_probes() {
	local report

	report=$("${RZTOOL_UNDER[@]}" rztool triage --json --duration 1ms 2>/dev/null) || return
	[[ $(jq '.total.not_checked > 0' <<<"$report") == true ]] || return
	[[ $report == *'ulimit -n'* ]] || { echo "triage does not name the limit: $report" >&2 && exit 1; }
}

# try_descriptors COUNT: adds to STARTED, or has been refused clearly.
try_descriptors() {
	RZTOOL_UNDER=(with_descriptors "$1")
	# triage goes on without the probes that it has no descriptors for.
	if [[ $command == triage ]] && leaves_out_probes; then
		TOO_FEW=$1
	elif try_run "$command.$1"; then
		STARTED+=("$command.$1") ENOUGH=$1
	else
		check_refusal 'ulimit -n'
		TOO_FEW=$1
	fi
}

# The search ends at the edge, where a failed open could pass for an idle machine.
@test "abuse: any limit on descriptors gives a right report or is named" {
	start_witness 1 20
	figures command fewest
	for command in "${COMMANDS[@]}"; do
		STARTED=() ENOUGH=512
		try_descriptors 4
		while ((ENOUGH - TOO_FEW > 1)); do try_descriptors $(((ENOUGH + TOO_FEW) / 2)); done
		((${#STARTED[@]} > 0)) || fail "$command does not start with 511 descriptors"
		figures "$command" "$ENOUGH"
		finish_runs "${STARTED[@]}"
	done
}

@test "abuse: with no thread to spare, each is right or names the limit" {
	local started=()

	start_witness 2 50
	for command in "${COMMANDS[@]}"; do
		as_nobody "$command" prlimit --nproc=0
		if try_run "$command"; then started+=("$command"); else check_refusal 'ulimit -u'; fi
	done
	finish_runs "${started[@]}"
}
