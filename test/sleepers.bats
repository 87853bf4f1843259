#!/usr/bin/env bats
# Less common calls and states count as what they are, like their common relatives.
# shellcheck disable=SC2016

load helpers

HUNG='[.findings[] | select(.kind == "hung") | .victim.pid] | sort'

start_sleeper() {
	start_workload sleepers "$@"
	release_workload
}

@test "triage: an idle splice or preadv2 reads its pipe, and is not taken for a stuck writer" {
	local call pids=()

	need_bpf tcpretrans
	for call in splice preadv2; do
		# Its writer is a child at work, as when a shell waits for a command's output.
		start_workload bash -c 'exec 4< <(exec setpriv --pdeathsig KILL sleep 100 3>&-)
			exec sleepers "$0"' "$call"
		release_workload
		pids+=("$WORKLOAD_PID")
	done
	measure triage -p "${pids[*]}" -d 1.5
	check "$HUNG == []"
}

@test "triage: futex_waitv and futex_wait are hung without a timeout, and idle with one" {
	local call endless=() timed=()

	need_bpf tcpretrans
	for call in futex_waitv futex_wait; do
		sleepers "$call" probe || continue
		start_sleeper "$call"
		endless+=("$WORKLOAD_PID")
		start_sleeper "$call" timed
		timed+=("$WORKLOAD_PID")
	done
	((${#endless[@]})) || skip "the kernel has no futex_waitv"
	measure triage -p "${endless[*]} ${timed[*]}" -d 1.5
	check '.findings | map(select(.kind == "hung")) | all(.victim.pid | IN($endless[]))
		and (map(1 + .other_victims) | add) == ($endless | length)' \
		--argjson endless "[$(IFS=, && echo "${endless[*]}")]"
}

@test "triage: a named process that a debugger has stopped is hung" {
	need_bpf tcpretrans
	start_workload calls sleep 100000
	release_workload
	local debugged=$WORKLOAD_PID

	start_workload sleepers debugger "$debugged"
	grep -q '^State:.*tracing stop' "/proc/$debugged/status"
	measure triage -p "$debugged" -d 1.5
	check "$HUNG == [$debugged]"
}
