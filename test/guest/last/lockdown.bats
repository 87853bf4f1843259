#!/usr/bin/env bats
# Lockdown lasts until the guest ends, so this suite comes after all others.
# shellcheck disable=SC2016,SC2034

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../../build}
load ../../helpers
load ../../refusals

SECURITY=/sys/kernel/security

setup() {
	common_setup
	[[ -n ${GUEST:-} ]] || fail "this suite is for guests: use make test-kernels"
	mount -t securityfs securityfs $SECURITY
	at_end umount --quiet $SECURITY
	[[ -e $SECURITY/lockdown ]] || skip "the kernel has no lockdown (CONFIG_SECURITY_LOCKDOWN_LSM)"
}

lock_down() {
	grep -qF "[$1]" $SECURITY/lockdown || echo "$1" >$SECURITY/lockdown
}

@test "lockdown: integrity, which Secure Boot sets, changes nothing" {
	lock_down integrity
	measure syscalls --strict --syscall getppid -- calls named 100 one
	check '.total.count == 100'
}

@test "lockdown: confidentiality is named, also where securityfs is not mounted" {
	lock_down confidentiality
	check_fails 3 lockdown runqlat
	umount $SECURITY
	check_bpf_is_refused lockdown
	measure counters -e mem.page_faults -- calls named 1 one
	check '.rows | only | .total > 0'
}

# Had the kernel been booted in lockdown, the end of that mount would crash it.
@test "lockdown: tracefs is not mounted" {
	lock_down confidentiality
	umount $SECURITY
	strace --output calls --trace fsopen rztool syscalls --list --json >"$REPORT"
	check '(.rows | length) > 300 and any(.notes[]; contains("lockdown"))'
	run -1 grep tracefs calls
}
