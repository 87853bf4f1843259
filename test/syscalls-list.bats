#!/usr/bin/env bats
# shellcheck disable=SC2016

load helpers

names_of() {
	rztool syscalls --format csv "$@" 2>/dev/null | cut -d , -f 3 | tail -n +2 | xargs
}

# bats test_tags=host
@test "syscalls --list: every number agrees with the C library's headers" {
	echo '#include <sys/syscall.h>' | cc -E -dM - |
		awk '$2 ~ /^__NR_/ && $3 ~ /^[0-9]+$/ && $2 !~ /_syscalls?$/ {
			print "{\"" substr($2, 6) "\":" $3 "}" }' >"$TRUTH"
	measure syscalls --list
	check '(.rows | map({(.syscall): .number}) | add) as $listed
		| ($truth | length > 250) and ($truth | to_entries | all($listed[.key] == .value))'
	check '[.rows[].number] | . == unique'
}

@test "syscalls --list: arguments come in order, without tracing's own fields" {
	measure syscalls --list openat getppid uname
	check 'row(.syscall == "openat").arguments | map(.name) == ["dfd", "filename", "flags", "mode"]
		and .[1].type == "const char *"'
	check 'row(.syscall == "getppid").arguments == [] and (row(.syscall == "uname").arguments | length) == 1'
	rztool syscalls --list >"$REPORT"
	check_fits_80_columns
	run cat "$REPORT"
	assert_line --regexp '^ +[0-9]+ +openat +dfd, filename, flags, mode$'
	assert_line --regexp '^ +[0-9]+ +getppid +void$'
	run rztool syscalls --list --wide openat
	assert_line --regexp '^ +[0-9]+ +openat +int dfd, const char \*filename, int flags, umode_t mode$'
}

@test "syscalls --list: a pattern is a name, a number, a glob or part of a name" {
	assert_equal "$(names_of --list openat)" openat
	assert_equal "$(names_of --list 'openat*')" 'openat openat2'
	assert_equal "$(names_of --list uring_e,437)" 'io_uring_enter openat2'
	measure syscalls --list --all getppid
	check '(.rows | length) >= 2 and (.rows[1:] | all(.arguments == null)) and .notes != []'
}

@test "syscalls --list: without rights it gives the numbers, and says why not the arguments" {
	become_nobody
	RZTOOL_UNDER=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel && exec "$@"' - "${RZTOOL_UNDER[@]}")
	measure syscalls --list openat2
	check '(.rows | only | .number == 437 and .arguments == null) and (.notes | only | contains("sudo"))'
}

@test "syscalls --list: bad usage is refused" {
	check_fails 2 "Did you mean 'openat'" syscalls --list opneat
	check_fails 2 "unknown syscall '999'" syscalls --list 999
	check_fails 2 'measures nothing' syscalls --list --errors
	check_fails 2 'measures nothing' syscalls --list -- true
	check_fails 2 'measures nothing' syscalls --list -d 1
	check_fails 2 "unexpected argument 'openat'" syscalls openat
}
