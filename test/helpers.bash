# What every suite loads. Tests wait on events, never on a sleep.
# shellcheck shell=bash disable=SC2034

bats_require_minimum_version 1.5.0
BATS_LIB_PATH=${BATS_LIB_PATH:-/usr/lib/bats}:/usr/lib
bats_load_library bats-support
bats_load_library bats-assert

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../build}
PATH=$BUILD:$BUILD/test:$BUILD/test/workloads:$PATH:$BUILD/tools:/usr/sbin:/sbin
PATIENCE=60 # seconds, for anything that should happen at once
export LC_ALL=C

setup() {
	common_setup
}

teardown() {
	common_teardown
}

common_setup() {
	REPORT=$BATS_TEST_TMPDIR/report
	ERRORS=$BATS_TEST_TMPDIR/errors
	TRUTH=$BATS_TEST_TMPDIR/truth
	CLEANUPS=()
	cd "$BATS_TEST_TMPDIR" || return
}

# at_end COMMAND...: runs it when the test ends, however that is; the latest first.
at_end() {
	CLEANUPS=("$(printf '%q ' "$@")" "${CLEANUPS[@]}")
}

common_teardown() {
	local cleanup

	for cleanup in "${CLEANUPS[@]}"; do
		eval "$cleanup" || true
	done
}

# Ends a child of this shell. One that was waited for is no longer among its jobs.
end_job() {
	if jobs -p | grep -qx "$1"; then
		kill -KILL "$1" 2>/dev/null || true
		wait "$1" 2>/dev/null || true
	fi
}

CORE_COMMANDS=(runqlat syscalls schedlat biosize fslat tcpretrans sockets kmalloc counters top threads)

# need_bpf COMMAND: skips only for a missing kernel feature. The core commands need none but BTF,
# and under CI they must load. A program that the verifier rejects is a fault, not a missing feature.
need_bpf() {
	local status=0 verdict works=$BATS_RUN_TMPDIR/works.$1

	# Asked once in a run: under emulation a load takes as long as a test.
	[[ ! -e $works ]] || return 0
	verdict=$(rztool doctor "$1" --json) || status=$?
	((status != 0)) || { : >"$works" && return 0; }
	verdict=$(jq -r '.rows[0].reason' <<<"$verdict")
	if [[ $verdict == *'no BTF'* ]]; then
		[[ -n ${CI:-} ]] || skip "$verdict"
	elif [[ $status == 4 && " ${CORE_COMMANDS[*]} " != *" $1 "* && $verdict != *'kernel cannot'* ]]; then
		skip "$verdict"
	fi
	fail "$1 cannot run: $verdict"
}

# eventually COMMAND...: for a state that has no event to wait on.
eventually() {
	local deadline=$((SECONDS + PATIENCE))

	until "$@"; do
		((SECONDS < deadline)) || fail "it never came true: $*" || return
		sleep 0.01
	done
}

# start_rztool ARGUMENT...: returns once it measures. Its output goes to $REPORT and $ERRORS, and
# RZTOOL_UNDER may hold a command to run it under.
start_rztool() {
	local ready=$BATS_TEST_TMPDIR/ready.$RANDOM

	mkfifo "$ready"
	"${RZTOOL_UNDER[@]}" rztool "$1" --duration 2m --ready-fd 9 "${@:2}" \
		>"$REPORT" 2>"$ERRORS" 9>"$ready" 3>&- &
	RZTOOL_PID=$!
	at_end end_job "$RZTOOL_PID"
	read -r -t "$PATIENCE" <"$ready" || fail "rztool did not start: $(cat "$ERRORS")"
}

# await_rztool [STATUS]
await_rztool() {
	local status=0

	wait "$RZTOOL_PID" || status=$?
	((status == ${1:-0})) || fail "rztool exited with $status: $(cat "$ERRORS")"
}

stop_rztool() {
	kill -INT "$RZTOOL_PID"
	await_rztool "$@"
}

# measure ARGUMENT...: a whole run in the foreground, as JSON, that must succeed.
measure() {
	"${RZTOOL_UNDER[@]}" rztool "$1" --json "${@:2}" >"$REPORT" 2>"$ERRORS" ||
		fail "rztool exited with $?: $(cat "$ERRORS")"
	# A workload run as PROGRAM prints its truth among rztool's notes.
	grep '^{' "$ERRORS" >>"$TRUTH" || true
}

# start_workload PROGRAM ARGUMENT...: returns once it is set up and holds. Sets WORKLOAD_PID.
start_workload() {
	local to=$BATS_TEST_TMPDIR/to.$RANDOM from=$BATS_TEST_TMPDIR/from.$RANDOM

	mkfifo "$to" "$from"
	WORKLOAD_HOLDS=1 "$@" <"$to" >"$from" 3>&- &
	WORKLOAD_PID=$!
	at_end end_job "$WORKLOAD_PID"
	exec {TO_WORKLOAD}>"$to" {FROM_WORKLOAD}<"$from"
	await_workload || fail "the workload did not start: $*"
}

# Saves what it prints in $TRUTH until it holds again (status 0) or ends (status 1).
await_workload() {
	local line

	while read -r -t "$PATIENCE" -u "$FROM_WORKLOAD" line; do
		[[ $line != ready ]] || return 0
		echo "$line" >>"$TRUTH"
	done
	return 1
}

release_workload() {
	printf x >&"$TO_WORKLOAD"
}

# Releases it, and returns when it holds again.
step_workload() {
	release_workload
	await_workload || fail "the workload ended early"
}

# Returns when it has ended well.
await_workload_end() {
	! await_workload || fail "the workload holds again" || return
	wait "$WORKLOAD_PID" || fail "the workload failed with $?"
}

finish_workload() {
	release_workload
	await_workload_end
}

# without_skips COMMAND...: repeats a measurement until the kernel has skipped no hook in it, for
# figures whose error lost.skipped does not bound.
without_skips() {
	for _ in {1..20}; do
		: >"$TRUTH"
		"$@"
		reported '.lost.skipped' || return 0
	done
	fail "the kernel skipped hooks in every run of: $*"
}

is_locked_down() {
	# shellcheck disable=SC2016
	unshare --mount sh -c 'mount -t securityfs none "$0" && grep -qsv "\[none\]" "$0/lockdown"' "$PWD"
}

is_asleep() {
	[[ $(sed 's/.*) //' "/proc/$1/stat") == [SD]* ]]
}

truth() {
	jq -rs "add | $1" "$TRUTH"
}

# `counted` is equality, but for the hooks that a preemptible kernel skips, and reports. That figure
# is of the whole machine, so it excuses a tenth at most; more only where the workload's own threads
# preempt each other. `all` refuses an empty list, of which anything is true; `none` allows one.
# shellcheck disable=SC2016
JQ_PRELUDE='
	def near($truth; $share): (. - $truth | fabs) <= $truth * $share;
	def only: if length == 1 then .[0] else error("\(length) entries, not one") end;
	def row(condition): .rows | map(select(condition)) | only;
	def all(values; condition): [values | condition]
		| if . == [] then error("all() of nothing; none() allows that") else all end;
	def all(condition): all(.[]; condition);
	def none(values; condition): any(values; condition) | not;
	def counted_within($share; $truth; $report):
		$truth - . | . >= 0 and . <= ([$report.lost.skipped // 0, $truth * $share] | min);
	def counted($truth; $report): counted_within(0.1; $truth; $report);
	def counted_in_race($truth; $report): counted_within(0.75; $truth; $report);
	def sum(values): [values] | add // 0;
	def whole_run: {lost: {skipped: sum(.[].lost.skipped)}};
	($truths | add) as $truth |'

# check_all EXPRESSION [JQ OPTION...]: of the array of all reports. $truth is the workload's JSON.
check_all() {
	touch "$TRUTH"
	[[ $(jq -s --slurpfile truths "$TRUTH" "${@:2}" "$JQ_PRELUDE $1" "$REPORT") == true ]] ||
		fail "not true: $1
truth: $(cat "$TRUTH")
report: $(jq -c 'del(.. | .buckets?)' "$REPORT" | head -c 2500)"
}

# check EXPRESSION [JQ OPTION...]: of the one report.
check() {
	check_all "only | ($1)" "${@:2}"
}

# reported EXPRESSION: for `eventually`; whether it is true of any report so far.
reported() {
	touch "$TRUTH"
	[[ $(jq -s --slurpfile truths "$TRUTH" "${@:2}" "$JQ_PRELUDE any(.[]; $1)" "$REPORT" 2>/dev/null) == true ]]
}

# has_reports COUNT: for `eventually`, of JSON reports.
has_reports() {
	(($(wc -l <"$REPORT") >= $1))
}

# check_fails STATUS TEXT ARGUMENT...: rztool exits so, says TEXT, and prints no report.
# shellcheck disable=SC2154
check_fails() {
	run --separate-stderr "${RZTOOL_UNDER[@]}" rztool "${@:3}"
	[[ $status == "$1" && $stderr == *"$2"* && -z $output ]] ||
		fail "rztool ${*:3}: wanted status $1 and '$2', got $status and: $stderr$output"
}

check_fits_80_columns() {
	[[ -s $REPORT ]] || fail "there is no report" || return
	LC_ALL=C.UTF-8 run grep -E '^.{81}' "$REPORT"
	assert_output ''
}

# Before Linux 5.11 BPF counts against this limit, and only root may raise it.
allow_locked_memory() {
	ulimit -l unlimited 2>/dev/null || true
}

# From here on, rztool runs as nobody, from a copy that nobody can reach.
become_nobody() {
	local folder

	folder=$(mktemp -d /tmp/rztool-test.XXXXXX)
	at_end rm -r "$folder"
	chmod 755 "$folder"
	cp "$BUILD/rztool" "$folder"
	allow_locked_memory
	RZTOOL_UNDER=(env "PATH=$folder:/usr/bin:/bin" setpriv --reuid 65534 --regid 65534 --clear-groups "$@")
}

# make_cgroup cpu|v2: sets CGROUP to a new directory, and CGROUP_PATH to its name in the hierarchy.
make_cgroup() {
	local root=

	[[ $1 == v2 ]] || root=$(findmnt -nf -t cgroup -O "$1" -o TARGET) || true
	if [[ -z $root ]]; then
		root=$(findmnt -nf -t cgroup2 -o TARGET) || skip "no cgroup hierarchy is mounted for $1"
		[[ $1 == v2 ]] || grep -qw "$1" "$root/cgroup.subtree_control" ||
			skip "the $1 controller is not enabled"
	fi
	CGROUP_PATH=/rztool-test.$$.$RANDOM
	CGROUP=$root$CGROUP_PATH
	mkdir "$CGROUP"
	at_end eventually remove_cgroup "$CGROUP"
}

remove_cgroup() {
	[[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} + 2>/dev/null
}

# limit_cgroup DIRECTORY QUOTA_US PERIOD_US: with the top weight, so that on a busy machine it is
# still the quota that limits it.
limit_cgroup() {
	if [[ -f $1/cpu.max ]]; then
		echo "$2 $3" >"$1/cpu.max"
		echo 10000 >"$1/cpu.weight"
	else
		echo "$3" >"$1/cpu.cfs_period_us"
		echo "$2" >"$1/cpu.cfs_quota_us"
		echo 102400 >"$1/cpu.shares"
	fi
}

throttled_ns() {
	awk '$1 == "throttled_time" { print $2 } $1 == "throttled_usec" { print $2 "000" }' "$1/cpu.stat"
}

need_two_cpus() {
	(($(nproc) >= 2)) || skip "the machine has one CPU"
}

# need_i386 COMMAND...: of a workload. A kernel without that ABI answers its entry with SIGSEGV.
need_i386() {
	local status=0

	[[ $(uname -m) == x86_64 ]] || skip "the workload makes i386 calls"
	"$@" || status=$?
	((status != 128 + 11)) || skip "the kernel runs no i386 calls"
	((status == 0)) || fail "the workload failed with $status"
}

need_realtime() {
	chrt --fifo 1 true || skip "real-time scheduling is not available here"
}
