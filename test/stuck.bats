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

# Sets MOUNT and DAEMON.
make_fuse() {
	MOUNT=$PWD/fuse
	mount_fuse lower "$MOUNT"
	for name in file fault copy sendfile; do cp /bin/true "lower/$name"; done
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

@test "dead mount: a page fault that hangs within one window is as long as it has lasted" {
	prepare_dead_mount fault
	start_triage
	local before=${EPOCHREALTIME/./}
	hang_on_mount 1
	sleep 1.1 # the hang itself
	stop_rztool
	check_findings hung 'found("hung") | .victim.comm == "fault"
		and .evidence.max_ns >= 1.1e9 and .evidence.max_ns <= $most_us * 1000' \
		--argjson most_us $((${EPOCHREALTIME/./} - before))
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
	check_findings lock_contention 'unexplained | map(.kind) == ["lock_contention", "hung"] and all(.victim.pid == $pid)' \
		--argjson pid "$WORKLOAD_PID"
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
	check '[.findings[].evidence.errno // empty] | unique == ["EBADF", "EMFILE"]'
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

# check_files_of_reader HOW: a run that saw the call keeps its file. Leaves the report of a later one.
check_files_of_reader() {
	local view=(--all --by 'comm,syscall,file')

	start_reader "$1"
	start_rztool threads --json --pid "$WORKLOAD_PID" "${view[@]}" --interval 100ms
	eventually has_reports 1
	step_workload
	eventually has_reports $(($(wc -l <"$REPORT") + 2))
	stop_rztool
	check_all 'all(.[]; row(.comm == "reader").file == $pipe)' --arg pipe "$PIPE"
	measure threads --pid "$WORKLOAD_PID" "${view[@]}" --duration 100ms
	end_job "$WORKLOAD_PID"
}

@test "reused descriptor: threads names the file of the call, or none" {
	for how in open dup2 pipe; do
		check_files_of_reader "$how"
		check 'row(.comm == "reader") | .syscall == "read" and .file == null'
	done
}

@test "reused descriptor: so does procfs, where it saw the call first or the kinds differ" {
	RZTOOL_UNDER=("${WITHOUT_BPF[@]}")
	check_files_of_reader pipe
	for how in open dup2; do
		check_files_of_reader "$how"
		check 'row(.comm == "reader") | .syscall == "read" and .file == null'
	done
}

@test "reused descriptor: account does not take a wait on a pipe for one on a file" {
	need_bpf account
	start_reader dup2
	step_workload
	measure account --pid "$WORKLOAD_PID" --by thread --duration 100ms
	check 'row(.comm == "reader") | .blocked_ns > 0 and .subsystems.other.blocked_ns == .blocked_ns'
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
		# On a slow machine it waits long enough to be hung on its own pipe, which is true.
		check_all 'length >= 3 and none(.[].findings[].evidence;
			.syscall == "read" and (.path // "" | startswith("pipe:") | not))'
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

@test "reused pid: threads keeps the two apart, and triage does not send the user to the second" {
	[[ -e /proc/sys/kernel/ns_last_pid ]] || skip "the kernel cannot choose pids (CHECKPOINT_RESTORE)"
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc --kill-child)
	measure threads --all --by process --comm sleep -- sh -c \
		'for _ in 1 2; do echo 499 >/proc/sys/kernel/ns_last_pid; sleep 0.3; done'
	check '(.rows | map(.pid)) == [500, 500] and (.rows | map(.started_ns) | unique | length) == 2'

	cat >inside <<-'END'
		mkfifo ready
		rztool triage --json --comm first --ready-fd 9 9>ready &
		triage=$!
		read -r _ <ready
		echo 499 >/proc/sys/kernel/ns_last_pid
		incidents descriptors 20 first
		echo 499 >/proc/sys/kernel/ns_last_pid
		sleep 100 &
		kill -TERM $triage
		wait $triage
	END
	"${RZTOOL_UNDER[@]}" bash inside >"$REPORT"
	check '.findings | map(select(.kind == "syscall_errors")) | only
		| .victim.pid == 500 and (.next | contains("--comm first"))'
}
