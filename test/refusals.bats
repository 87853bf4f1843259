#!/usr/bin/env bats
# A security module or a seccomp filter refuses root. strace gives their answers.
# shellcheck disable=SC2016,SC2034,SC2154
# bats file_tags=host

load helpers
load refusals

# refuse CALLS ERRNO[:when=N+] [STRACE OPTION...]
refuse() {
	RZTOOL_UNDER=(strace --follow-forks --output /dev/null --trace "$1" --inject "$1:error=$2" "${@:3}")
}

@test "refusals: EACCES from bpf() is a security module's" {
	refuse bpf EACCES
	check_bpf_is_refused SELinux
	"${RZTOOL_UNDER[@]}" rztool doctor >"$REPORT"
	check_fits_80_columns
	grep -q '^triage  *ok  *but it leaves checks out' "$REPORT"
}

@test "refusals: EPERM from bpf() under a seccomp filter names the filter" {
	refuse bpf EPERM --seccomp-bpf
	check_fails 3 'the seccomp filter of this process' runqlat
}

@test "refusals: a module that allows the first calls of bpf() is named too" {
	need_bpf runqlat
	strace --output calls --trace bpf rztool runqlat -d 1ms >/dev/null
	for step in 'MAP_CREATE.*"rows"' 'PROG_LOAD.*"identify_self"' PROG_TEST_RUN 'LINK_CREATE\|RAW_TRACEPOINT_OPEN'; do
		refuse bpf "EACCES:when=$(grep -n -m 1 "$step" calls | cut -d : -f 1)+"
		check_fails 3 SELinux runqlat -d 1ms
	done
}

@test "refusals: BTF that may not be read is not called missing" {
	refuse '?access,faccessat,faccessat2' EACCES --trace-path /sys/kernel/btf/vmlinux
	check_fails 3 SELinux runqlat
}

@test "refusals: EACCES from perf_event_open() is not put down to a missing capability" {
	need_bpf profile
	refuse perf_event_open EACCES
	check_fails 3 SELinux profile -d 10ms
	check_fails 3 SELinux counters --fail-if 'cpu.cycles.max>1' -d 10ms
	measure counters -e mem.page_faults -- true
	check '(.rows | only).total == null and any(.notes[]; contains("SELinux"))
		and none(.notes[]; contains("CAP_PERFMON"))'
	measure account -- true
	check 'any(.notes[]; contains("page faults cannot be timed") and contains("SELinux"))'
	measure doctor counters
	check '.rows | only | .works and (.limitation | contains("SELinux"))'
}

@test "refusals: a user without rights is told of those, and of no module" {
	(($(</proc/sys/kernel/perf_event_paranoid) > 0)) || skip "perf events need no rights here"
	become_nobody
	measure counters -e cpu.cycles -d 10ms
	check 'any(.notes[]; contains("CAP_PERFMON")) and none(.notes[]; contains("SELinux"))'
}
