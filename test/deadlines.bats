#!/usr/bin/env bats
# Files and readers that never answer. They stay so until the test ends, so a run that waits for one
# runs into PATIENCE.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load helpers
load devices

WORKLOADS=$BUILD/test/workloads
JQ_PRELUDE='def says($words): any(.notes[]; contains($words));'$JQ_PRELUDE

setup() {
	common_setup
	need_bpf syscalls
}

# Sets MOUNT. Its daemon passes each request on to a second one, so once that is stopped a request
# has been taken and is never answered. Not even SIGKILL ends such a wait.
make_server() {
	MOUNT=$PWD/served
	mount_fuse lower middle
	SERVER=$DAEMON
	mount_fuse middle "$MOUNT"
}

stop_server() {
	kill -STOP "$SERVER"
	at_end kill -CONT "$SERVER"
	eventually is_stopped "$SERVER"
}

is_stopped() {
	! grep -q '^State:.[^T]' /proc/"$1"/task/*/status
}

freeze() {
	fsfreeze --freeze "$MOUNT"
	at_end thaw
}

thaw() {
	fsfreeze --unfreeze "$MOUNT" 2>/dev/null
}

has_ended() {
	! grep -qs '^State:.[^Z]' /proc/"$1"/task/*/status
}

# ends_with STATUS
ends_with() {
	eventually has_ended "$RZTOOL_PID"
	await_rztool "$1"
}

# in_background ARGUMENT...: for a run that may never say that it is ready.
in_background() {
	rztool "$@" >"$REPORT" 2>"$ERRORS" 3>&- &
	RZTOOL_PID=$!
	at_end end_job "$RZTOOL_PID"
}

# The shell's own loop is its only code, and a copy of it is all that lies on the mount.
spin_on_server() {
	cp "$(realpath /bin/sh)" lower/spinner
	mkfifo spinning
	"$MOUNT/spinner" -c 'set -- 1; while :; do [ $# = 0 ] || { echo >spinning; shift; }; done' 3>&- &
	SPINNER=$!
	at_end end_job "$SPINNER"
	read -r _ <spinning
}

@test "deadlines: profile names all but the program on a dead mount, and says so" {
	need_bpf profile
	make_server
	spin_on_server
	stop_server
	start_rztool profile --json --rate 499 --comm spinner --comm stacks
	stacks deep 1 200
	kill -INT "$RZTOOL_PID"
	ends_with 0
	check 'row(.function == "[spinner]").samples > 0 and row(.function == "main").samples_inclusive > 0
		and says("the symbols of spinner are left out")'
}

# bats test_tags=host
@test "deadlines: a reader sees the end of the report, and no hook stays, while a worker is blocked" {
	local bpftool id

	need_bpf profile
	bpftool=$("$BATS_TEST_DIRNAME/../lib/packaging/find-bpftool.sh")
	make_server
	spin_on_server
	stop_server
	mkfifo pipe
	cat pipe >"$REPORT" 3>&- &
	local reader=$!

	REPORT=pipe start_rztool profile --json --pid "$SPINNER" --interval 100ms
	id=$(awk '/^prog_id:/ { print $2; exit }' /proc/"$RZTOOL_PID"/fdinfo/*)
	eventually reported 'says("are left out")'
	kill -INT "$RZTOOL_PID"
	ends_with 0
	eventually has_ended "$reader"
	is_gone() { ! "$bpftool" prog show id "${id:?}" &>/dev/null; }
	eventually is_gone
}

# bats test_tags=host
@test "deadlines: profile takes the symbols up once the mount answers again" {
	need_bpf profile
	make_server
	cp "$WORKLOADS/stacks" lower/slow
	# Its code is then in memory, which the workload needs to go on.
	start_workload "$MOUNT/slow" jit 100000
	release_workload
	stop_server
	start_rztool profile --json --pid "$WORKLOAD_PID" --interval 100ms --rate 499
	eventually reported 'says("the symbols of slow are left out")'
	kill -CONT "$SERVER"
	eventually reported 'any(.rows[]; .function == "main") and (says("are left out") | not)'
}

# bats test_tags=host
@test "deadlines: a perf map on a dead mount leaves generated code without names, and says so" {
	need_bpf profile
	make_server
	cp "$WORKLOADS/stacks" .
	start_workload unshare --mount sh -ec 'mount --bind "$1" /tmp; exec ./stacks jit 300 Cart.total' sh "$MOUNT"
	start_rztool profile --json --rate 499 --pid "$WORKLOAD_PID"
	stop_server
	step_workload
	kill -INT "$RZTOOL_PID"
	ends_with 0
	check 'row(.function == "[jit]").samples > 0 and any(.notes[]; test("\\[jit\\].* are left out"))'
}

@test "deadlines: account measures the marks of others beside a program on a dead mount" {
	need_bpf account
	make_server
	spin_on_server
	start_workload marks storm 50
	stop_server
	start_rztool account --json --by action --pid "$SPINNER,$WORKLOAD_PID"
	release_workload
	run await_workload
	kill -INT "$RZTOOL_PID"
	ends_with 0
	check 'row(.action == "storm").count == 50 and says("/spinner are left out")'
}

# bats test_tags=host
@test "deadlines: account starts a program whose argument lies on a dead mount" {
	need_bpf account
	make_server
	stop_server
	in_background account --json --by action -- sh -c 'exec marks crowd 5' "$MOUNT/file"
	ends_with 0
	check 'row(.action == "crowd").count == 5 and says("/file are left out")'
}

# bats test_tags=host
@test "deadlines: a path in an option that lies on a dead mount is an error that names it" {
	local line pids=()

	make_server
	stop_server
	for line in 'biosize --device' 'fslat --mount' 'tcpretrans --netns' 'syscalls --cgroup' \
		'account --marks' 'profile --output-dir' 'threads --output-dir'; do
		# shellcheck disable=SC2086
		ERRORS=errors.${#pids[@]} in_background $line "$MOUNT/file"
		pids+=("$RZTOOL_PID")
	done
	for i in "${!pids[@]}"; do
		RZTOOL_PID=${pids[i]} ERRORS=errors.$i ends_with 1
		assert_regex "$(<"errors.$i")" '/served/file.* does not answer'
	done
}

@test "deadlines: if the file of -o is frozen, the report goes to standard output" {
	make_filesystem ext4 16M
	start_workload calls named 100 one
	start_rztool syscalls --json --syscall getppid --pid "$WORKLOAD_PID" -o "$MOUNT/report"
	freeze
	finish_workload
	ends_with 1
	check '.total.count == 100'
	grep -q 'does not answer' "$ERRORS"
}

# bats test_tags=host
@test "deadlines: a run measures though its -o cannot even be opened" {
	make_server
	stop_server
	for format in json prom; do
		in_background syscalls -f $format --syscall getppid -o "$MOUNT/report" -- calls named 100 one
		ends_with 1
		grep -Eq '"count":100,|^rztool_syscalls_all_count_total 100$' "$REPORT"
	done
}

# bats test_tags=host
@test "deadlines: reports keep their intervals while -o is frozen, and all are written after the thaw" {
	make_filesystem ext4 16M
	start_workload calls named 100 one
	start_rztool syscalls --json --syscall getppid --comm one --interval 100ms -o "$MOUNT/report"
	freeze
	finish_workload
	eventually grep -q 'reports wait in memory' "$ERRORS"
	thaw
	stop_rztool
	REPORT=$MOUNT/report
	check_all 'sum(.[].total.count) == 100 and length > 10 and .[-1].ended == "signal"'
}

# bats test_tags=host
@test "deadlines: a frozen --output-dir costs no report" {
	local pids=()

	need_bpf profile
	make_filesystem ext4 16M
	REPORT=0 ERRORS=errors.0 start_rztool profile --json --comm nobody-here --output-dir "$MOUNT/profiles"
	pids+=("$RZTOOL_PID")
	start_workload calls named 1 one
	REPORT=1 ERRORS=errors.1 start_rztool threads --json --all --pid "$WORKLOAD_PID" --output-dir "$MOUNT/samples"
	pids+=("$RZTOOL_PID")
	eventually test -s "$MOUNT"/samples/samples-*
	freeze
	is_blocked() { pgrep --runstates D --exact rztool-io >/dev/null; }
	eventually is_blocked
	kill -TERM "${pids[@]}"
	for i in 0 1; do
		RZTOOL_PID=${pids[i]} ERRORS=errors.$i ends_with 1
		REPORT=$i check '.ended == "signal"'
		grep -q "$MOUNT" "errors.$i"
	done
}

fill_pipe() {
	mkfifo "$1"
	exec {held}<>"$1"
	yes '' | dd of="$1" bs=4K iflag=fullblock oflag=nonblock 2>/dev/null || true
}

# bats test_tags=host
@test "deadlines: a stalled standard error holds back neither the report nor the end" {
	fill_pipe pipe
	ERRORS=pipe start_rztool syscalls --json --comm nobody-here --interval 50ms --duration 300ms
	eventually has_ended "$RZTOOL_PID"
	wait "$RZTOOL_PID"
	check_all 'length > 1 and .[-1].ended == "duration" and .[0].notes != []'
}

# with_stalled_terminal STREAMS ARGUMENT...: those of 1 and 2 go to a terminal after Ctrl-S.
with_stalled_terminal() {
	exec python3 -c '
import fcntl, os, sys, termios
outside, terminal = os.openpty()
os.set_inheritable(outside, True)
os.setsid()
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
termios.tcflow(terminal, termios.TCOOFF)
for stream in sys.argv[1]:
    os.dup2(terminal, int(stream))
os.execvp(sys.argv[2], sys.argv[2:])' "$@"
}

# bats test_tags=host
@test "deadlines: the countdown on a stalled terminal does not stop the run" {
	RZTOOL_UNDER=(with_stalled_terminal 2)
	start_rztool syscalls --json --comm nobody-here --duration 1.2
	ends_with 0
	check '.ended == "duration"'
}

# bats test_tags=host
@test "deadlines: a signal ends the run whichever of its streams are stalled" {
	local pids=() run=(syscalls --comm nobody-here --interval 50ms)

	make_filesystem ext4 16M
	fill_pipe pipe
	mkfifo unread
	REPORT=pipe ERRORS=pipe start_rztool "${run[@]}" && pids+=("$RZTOOL_PID")
	REPORT=$MOUNT/out ERRORS=$MOUNT/errors start_rztool "${run[@]}" && pids+=("$RZTOOL_PID")
	REPORT=pipe ERRORS=pipe start_rztool "${run[@]}" -o "$MOUNT/file" && pids+=("$RZTOOL_PID")
	RZTOOL_UNDER=(with_stalled_terminal 12)
	start_rztool "${run[@]}" && pids+=("$RZTOOL_PID")
	in_background "${run[@]}" -o unread && pids+=("$RZTOOL_PID")
	rztool report "$BATS_TEST_DIRNAME/samples/schema1/syscalls.json" -o unread 2>/dev/null 3>&- &
	pids+=($!)
	at_end end_job $!
	awaits_reader() { compgen -G "/proc/$1/fd/*" | xargs readlink | grep -q signalfd; }
	eventually awaits_reader "${pids[4]}"
	eventually awaits_reader "${pids[5]}"
	freeze
	kill -TERM "${pids[@]}"
	for pid in "${pids[@]}"; do RZTOOL_PID=$pid ends_with 1; done
}

@test "deadlines: the workers are left out of what is measured" {
	for command in 'syscalls --by process --count-only' 'runqlat --by process' schedlat \
		'threads --all --by process' 'top -n all'; do
		# shellcheck disable=SC2086
		start_rztool $command --json --interval 50ms
		eventually has_reports 4
		workers=$(pgrep --parent "$RZTOOL_PID" --exact rztool-io)
		stop_rztool
		check_all 'any(.[]; .rows != []) and none(.[].rows[]; .pid | IN($workers[]))' \
			--argjson workers "[${workers//$'\n'/,}]"
	done
}
