#!/usr/bin/env bats
# What triage, threads, syscalls and fslat must neither take for idleness nor blame on the innocent.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load devices
load triage

setup() {
	triage_setup
}

WITHOUT_BPF=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' sh)

# The first are told by their call or its absence. The others take the name of a kernel function.
PLAIN_WAYS=(stat fstat statfs list mkdir open exec fault exit)
NAMED_WAYS=(close poll sendfile copy)

kernel_names_functions() {
	grep -qw bpf_snprintf /proc/kallsyms
}

# Sets MOUNT and DAEMON. Nothing is cached, so that every use reaches the daemon.
make_fuse() {
	[[ -c /dev/fuse ]] || skip "the kernel has no FUSE"
	MOUNT=$PWD/fuse
	mkdir lower "$MOUNT"
	for name in file fault copy sendfile; do cp /bin/true "lower/$name"; done
	bindfs -f -o attr_timeout=0,entry_timeout=0 lower "$MOUNT" 3>&- &
	DAEMON=$!
	at_end umount --lazy "$MOUNT"
	at_end end_job "$DAEMON"
	eventually mountpoint -q "$MOUNT"
}

# all_threads_are STATES PID...: each has a state among these letters.
all_threads_are() {
	local pid

	for pid in "${@:2}"; do
		! grep -q "^State:.[^$1]" /proc/"$pid"/task/*/status || return
	done
}

# sleepers_in PATTERN FOLDER...: how many of these tasks sleep in such a function. Some kernels have
# no wchan, and some no stack.
sleepers_in() {
	local folders=("${@:2}")

	grep -lsE "$1" "${folders[@]/%//wchan}" "${folders[@]/%//stack}" | sed 's,/[a-z]*$,,' | sort -u | wc -l
}

# children_wait_in PATTERN COUNT
children_wait_in() {
	local children

	mapfile -t children < <(pgrep --parent "$WORKLOAD_PID")
	(($(sleepers_in "$1" "${children[@]/#//proc/}") == $2))
}

prepare_dead_mount() {
	make_fuse
	start_workload "${INSIDE[@]}" stuck mount "$MOUNT" "$@"
	# Its children cannot be killed before the daemon is.
	at_end end_job "$DAEMON"
	kill -STOP "$DAEMON"
	eventually all_threads_are T "$DAEMON"
}

# hang_on_mount COUNT
hang_on_mount() {
	release_workload
	eventually children_wait_in 'request_wait|fuse|folio_wait|page_bit|lock_page' "$1"
}

@test "dead mount: triage finds every way to hang on it, begun before the window or in it" {
	local ways=("${PLAIN_WAYS[@]}")
	local victims='sum(.findings[] | select(.kind == "hung") | 1 + .other_victims)'

	if kernel_names_functions; then ways+=("${NAMED_WAYS[@]}"); fi
	prepare_dead_mount "${ways[@]}"
	start_triage --interval 1.1
	hang_on_mount ${#ways[@]}
	eventually reported "$victims == ${#ways[@]}"
	stop_rztool
	watch_for 1.1
	check_findings hung "$victims == ${#ways[@]}"' and any(.findings[].evidence; .mount == $mount)' \
		--arg mount "$MOUNT"
}

@test "dead mount: threads counts its sleepers as active, from BPF and from procfs alike" {
	local ways=("${PLAIN_WAYS[@]}" "${NAMED_WAYS[@]}")

	prepare_dead_mount "${ways[@]}"
	hang_on_mount ${#ways[@]}
	for _ in bpf procfs; do
		start_rztool threads --json --cgroup "$CGROUP" --by comm --interval 200ms
		eventually reported '($ways | split(" ") | sort) as $all
			| (.rows | map(.comm) | sort) == $all and (.in_flight | map(.comm) | sort) == $all' \
			--arg ways "${ways[*]}"
		stop_rztool
		[[ $(<"/proc/$WORKLOAD_PID/wchan") != 0 ]] || skip "BPF was right, but this kernel's procfs has no wchan"
		RZTOOL_UNDER=("${WITHOUT_BPF[@]}")
	done
}

@test "dead mount: to syscalls, a poll that hangs on it is no idle wait" {
	kernel_names_functions || skip "the kernel has no bpf_snprintf"
	prepare_dead_mount poll
	hang_on_mount 1
	measure syscalls --cgroup "$CGROUP" --duration 50ms
	check '.in_flight | (map(select(.comm == "poll")) | only | .idle | not)
		and (map(select(.comm == "stuck")) | only | .idle)'
}

@test "idle: a FUSE daemon and the readers of a pipe, a FIFO and a terminal are not hung" {
	make_fuse
	echo "$DAEMON" >"$CGROUP/cgroup.procs"
	start_workload "${INSIDE[@]}" stuck idle
	eventually children_wait_in 'pipe_read|wait_woken|tty_read|partner|fifo_open' 4
	watch_for 1.1
	check_findings '' 'row(.kind == "hung").remark | contains("may be mere idleness")'
	measure threads --cgroup "$CGROUP" --duration 100ms
	check '.rows == [] and .in_flight == []'
}

@test "crowd: a deadlock of 300 threads is found, though the main thread has exited" {
	start_workload stuck deadlock 300
	release_workload
	eventually grep -q '^State:.Z' "/proc/$WORKLOAD_PID/status"
	eventually all_threads_are SZ "$WORKLOAD_PID"
	TARGET=(-p "$WORKLOAD_PID")
	watch_for 1.1
	check_findings hung 'unexplained | only | .victim.pid == $pid' --argjson pid "$WORKLOAD_PID"
	for _ in bpf procfs; do
		measure threads --all --pid "$WORKLOAD_PID" --duration 100ms --by process,state,syscall,exe
		check '(row(.state == "sleeping") | .avg_threads == 300 and .syscall == "futex"
			and (.exe | endswith("/stuck"))) and row(.state == "zombie").avg_threads == 1'
		RZTOOL_UNDER=("${WITHOUT_BPF[@]}")
	done
}

@test "crowd: among 150 readers of pipes, the one that nobody can wake is found" {
	start_workload "${INSIDE[@]}" stuck pipes 150
	eventually children_wait_in pipe_read 149
	eventually all_threads_are SZ "$(truth .alone)"
	watch_for 1.1
	check_findings hung 'unexplained | only | .victim.pid == $truth.alone and .culprit == .victim'
}

@test "failed waits: a real failure is not set aside as idle, live or saved" {
	local options

	for options in --errors '--errors --by process,syscall' ''; do
		# shellcheck disable=SC2086
		rztool syscalls --strict $options -- stuck refused 20 >"$REPORT"
		run sed '/^Idle waits/,$d' "$REPORT"
		assert_line --regexp 'accept4 +20 .* EMFILE$'
		assert_line --regexp 'epoll_pwait +20 .* EBADF$'
		refute_output --regexp 'EAGAIN|ECHILD'
	done
	measure syscalls --strict -- stuck refused 20
	check 'row(.syscall == "accept4").errnos == {EAGAIN: 20, EMFILE: 20}'
	rztool report "$REPORT" >text
	run sed '/^Idle waits/,$d' text
	assert_line --regexp 'accept4 +20 .* EMFILE$'
	refute_output --partial ECHILD
}

@test "failed waits: triage finds a loop of them, and no fault in those that found no work" {
	measure triage -- stuck refused 50000
	check '[.findings[].evidence.errno // empty] | sort == ["EBADF", "EMFILE"]'
}

# start_reader HOW: sets PIPE to the name of what it reads.
start_reader() {
	start_workload "${INSIDE[@]}" stuck replace "$1"
	eventually reader_sleeps
	PIPE=$(readlink "/proc/$WORKLOAD_PID/fd/$(truth .descriptor)")
}

reader_sleeps() {
	# The main thread reads a pipe too, for its release.
	(($(sleepers_in pipe_read /proc/"$WORKLOAD_PID"/task/*) == 2))
}

@test "reused descriptor: threads names the file of the call, or none" {
	local how

	for how in open dup2 pipe; do
		start_reader "$how"
		start_rztool threads --json --all --pid "$WORKLOAD_PID" --by comm,file --interval 100ms
		eventually reported 'row(.comm == "reader").file == $pipe' --arg pipe "$PIPE"
		step_workload
		REPORT=later ERRORS=later.errors measure threads --all --pid "$WORKLOAD_PID" --by comm,file --duration 100ms
		stop_rztool
		check_all 'all(.[]; row(.comm == "reader").file == $pipe)' --arg pipe "$PIPE"
		REPORT=later check 'row(.comm == "reader").file == null'
		end_job "$WORKLOAD_PID"
	done
}

@test "reused descriptor: procfs names no file of another kind" {
	local how

	RZTOOL_UNDER=("${WITHOUT_BPF[@]}")
	for how in open dup2; do
		start_reader "$how"
		step_workload
		measure threads --all --pid "$WORKLOAD_PID" --by comm,syscall,file --duration 100ms
		check 'row(.comm == "reader") | .syscall == "read" and .file == null'
		end_job "$WORKLOAD_PID"
	done
}

# watch_replacement HOW before|during COMMAND ARGUMENT...: the read goes on for a whole interval
# after its descriptor is replaced, and then ends.
watch_replacement() {
	start_reader "$1"
	[[ $2 != before ]] || step_workload
	start_rztool "${@:3}" --json --cgroup "$CGROUP" --interval 300ms
	[[ $2 != during ]] || step_workload
	eventually has_reports $(($(wc -l <"$REPORT") + 2))
	step_workload
	stop_rztool
	end_job "$WORKLOAD_PID"
}

@test "reused descriptor: triage and fslat do not blame the file that has it now" {
	local when

	for when in 'dup2 before' 'open during'; do
		# shellcheck disable=SC2086
		watch_replacement $when triage
		check_all 'length >= 3 and none(.[].findings[]; .kind | IN("fs_stall", "hung"))'
		# shellcheck disable=SC2086
		watch_replacement $when fslat --by file,op
		check_all 'length >= 3 and none(.[] | .rows[], .in_flight[]; .op == "read")'
	done
}

@test "exec from a thread: the process is shown in its new call, under its new name" {
	start_workload "${INSIDE[@]}" stuck exec calls hang
	start_rztool threads --json --all --pid "$WORKLOAD_PID" --by thread,syscall --interval 100ms
	eventually has_reports 1
	step_workload
	eventually reported '.rows | map([.tid, .comm, .syscall]) == [[$pid, "calls", "read"]]' \
		--argjson pid "$WORKLOAD_PID"
	stop_rztool
	end_job "$WORKLOAD_PID"

	start_workload "${INSIDE[@]}" stuck exec calls hang
	start_rztool syscalls --json --strict --pid "$WORKLOAD_PID"
	step_workload
	eventually is_asleep "$WORKLOAD_PID"
	stop_rztool
	check '(row(.syscall == "execve") | .count - .errors == 1 and .latency_ns.count == .count)
		and (.in_flight | map(select(.finished | not)) | only | .tid == $pid and .syscall == "read")' \
		--argjson pid "$WORKLOAD_PID"
}
