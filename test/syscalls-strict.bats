#!/usr/bin/env bats
# Kernels that preempt a task inside a hook skip that hook meanwhile. The guest 7.x is one.
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
	common_setup
	need_bpf syscalls
}

skips_hooks() {
	grep -qa trace_call_bpf_faultable /sys/kernel/btf/vmlinux &&
		grep -qa preempt_schedule /sys/kernel/btf/vmlinux
}

# From here on, rztool sees tracefs mounted, or not, whatever the machine has.
with_tracefs() {
	local script='mount -t tmpfs none /sys/kernel/debug && mount -t tmpfs none /sys/kernel/tracing &&
		mount -t "$0" none /sys/kernel/tracing && exec "$@"'

	RZTOOL_UNDER=(unshare --mount sh -c "$script" "$1" "${@:2}")
}

ONLY_BPF=(setpriv --inh-caps -all --bounding-set '-all,+bpf,+perfmon')

@test "syscalls: under preemption, counted plus lost covers the truth" {
	start_rztool syscalls --json
	preempted 300 >"$TRUTH"
	stop_rztool
	check '. as $report | row(.syscall == "syscall_400").count | counted($truth.calls; $report)'
	check '. as $report | row(.syscall == "syscall_400")
		| (.errors | counted($truth.calls; $report)) and (.latency_ns.count | counted($truth.calls; $report))'
}

@test "syscalls: under preemption, --strict loses nothing, and leaves no mount" {
	with_tracefs tmpfs
	start_rztool syscalls --json --strict
	preempted 300 >"$TRUTH"
	run findmnt --task "$RZTOOL_PID" --noheadings --output FSTYPE --mountpoint /sys/kernel/tracing
	assert_equal "${lines[-1]}" tmpfs
	stop_rztool
	check '.lost == {} and (row(.syscall == "syscall_400")
		| [.count, .errnos.ENOSYS, .latency_ns.count] | all(. == $truth.calls))'
}

@test "syscalls: --strict loses nothing while it reads its intervals either" {
	need_realtime
	measure syscalls --strict --by process,syscall --interval 20ms -- preempted 300
	check_all 'all(.lost == {}) and sum(.[].rows[] | select(.syscall == "syscall_400").count) == $truth.calls'
}

@test "syscalls: --strict loses nothing to rztool's own threads, however often it reads" {
	need_realtime
	measure syscalls --strict --by cgroup --syscall getppid --interval 10ms --duration 3s
	check_all 'all(.lost == {})'
}

@test "syscalls: --strict keeps paths, events and calls that have no entry or no exit" {
	measure syscalls --strict --paths --over 100ms -- \
		sh -c 'calls stat 7 /no/such/file; calls refused 50; calls signals 10; calls sleep 110'
	check '.lost == {} and any(.paths[]; . == {syscall: "newfstatat", errno: "ENOENT", count: 7, path: "/no/such/file"})'
	check 'row(.syscall == "getppid").errnos == {EPERM: 50} and row(.syscall == "rt_sigreturn").errors <= 10'
	check 'row(.syscall == "exit_group").count >= 4 and any(.events[]; .syscall == "clock_nanosleep")'
}

@test "syscalls: without CAP_SYS_ADMIN, --strict uses a mounted tracefs, or exits 3 if it needs one" {
	allow_locked_memory
	with_tracefs tmpfs "${ONLY_BPF[@]}"
	if skips_hooks; then
		check_fails 3 CAP_SYS_ADMIN syscalls --strict -- calls named 100 one
		with_tracefs tracefs "${ONLY_BPF[@]}"
		# Debian's own level keeps perf events for CAP_SYS_ADMIN.
		if (($(</proc/sys/kernel/perf_event_paranoid) > 2)); then
			check_fails 3 'perf event' syscalls --strict -- calls named 100 one
			return
		fi
	fi
	measure syscalls --strict --syscall getppid -- calls named 100 one
	check '.total.count == 100'
}

@test "syscalls: --strict hides no call from a second copy" {
	measure syscalls --strict --syscall getppid --by process -- \
		rztool syscalls --strict --syscall getppid --json --output inner -- calls named 100 one
	check 'row(.comm == "one").count == 100'
	assert_equal "$(jq .total.count inner)" 100
}
