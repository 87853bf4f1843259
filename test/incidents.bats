#!/usr/bin/env bats
# A few of the incidents in test/incidents, live. `make triage-rates` stages them all.

load helpers

# check_incident NAME: the first finding is the cause, and its next command shows the culprit.
check_incident() {
	local window=2

	need_bpf waits
	need_bpf sockets
	# Under emulation a service that keeps dying takes seconds to start again.
	[[ -z ${GUEST:-} ]] || window=10
	RZTOOL=rztool "$BATS_TEST_DIRNAME/incidents/run" --target --next --window "$window" "$1"
}

# It compiles a Go program, which takes too long under emulation.
# bats test_tags=host
@test "incident: a slow service behind nginx and a gateway" {
	check_incident chain-of-four
}

@test "incident: a file lock that a backup holds" {
	check_incident record-lock-held
}

@test "incident: postgres on a full volume" {
	check_incident postgres-volume-full
}

@test "incident: redis at its I/O limit" {
	check_incident redis-write-limit
}

@test "incident: an OOM kill of the smaller process" {
	check_incident oom-kills-the-smaller
}
