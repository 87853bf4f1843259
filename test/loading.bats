#!/usr/bin/env bats
# Options switch on code that the verifier otherwise never sees, and each kernel's has its own
# limits. This suite is short enough for .ci/run to repeat in guests.
# shellcheck disable=SC2016,SC2034

load helpers

# check_loads COMMAND OPTION...: by default, and with those options and every filter, in a container.
check_loads() {
	need_bpf "$1"
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc --kill-child)
	measure "$@" --comm 'call*' --cgroup / --interval 1h -- calls stat 25 /no/such/file
	check '.ended == "exit" and .program_status == 0'
}

@test "loading: runqlat" {
	check_loads runqlat --by thread,comm,cgroup,cpu --over 0
	check '(.events | length) == .total.latency_ns.count'
}

@test "loading: syscalls" {
	check_loads syscalls --by thread,cgroup,syscall --over 0 --paths
	check '. as $report | .total.errnos.ENOENT | counted(25; $report)'
}

@test "loading: syscalls --strict" {
	need_bpf syscalls
	measure syscalls --strict --syscall getppid -- calls named 100 one
	check '.total.count == 100'
}

@test "loading: biosize" {
	check_loads biosize --by device,op,thread,cgroup --over 0
}

@test "loading: fslat" {
	check_loads fslat --by file,op,thread,cgroup --over 0 --fstype proc
}

@test "loading: tcpretrans" {
	check_loads tcpretrans --over 0 --port 1 --addr 127.0.0.0/8
}

@test "loading: sockets" {
	check_loads sockets --by flow,cgroup --over 0 --port 1 --addr 127.0.0.0/8 --peers --light
}

@test "loading: profile" {
	check_loads profile --by stack,thread,cgroup,cpu --rate 499
	check_loads profile --by stack,thread,cgroup,cpu --off-cpu
}

@test "loading: kmalloc" {
	check_loads kmalloc --by stack,process,cgroup,cache --slab --pages --over 1M
	check '.total.count > 0'
}

@test "loading: threads" {
	check_loads threads --all --by thread,user,cgroup,exe,cmdline,state,syscall,wchan,file,kstack
	check_loads threads --all --by thread,file,kstack,ustack
	check 'none(.notes[]; contains("procfs"))'
}

@test "loading: top" {
	check_loads top --by thread,cgroup --no-kernel --overhead-histogram
	check '.rows | only | .exited and .cpu_ns > 0'
}

@test "loading: waits" {
	check_loads waits --by thread,comm,cgroup,wait,object,waker --over 0 --stacks
}

@test "loading: account" {
	check_loads account --by thread --over 0 --marks "$(command -v marks)"
	check '.total.syscalls > 0 and .total.subsystems.filesystem.cpu_ns > 0'
}

@test "loading: triage" {
	check_loads triage
	check '.total.not_checked == 0'
}
