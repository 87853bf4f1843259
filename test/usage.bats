#!/usr/bin/env bats
# Bad input, missing rights, doctor, and the help.
# shellcheck disable=SC2016,SC2154

load helpers

TOP=$BATS_TEST_DIRNAME/..

all_commands() {
	rztool --help | awk '/^Commands:/ { on = 1 } /^$/ { on = 0 } on && /^  [a-z]/ { print $1 }'
}

@test "usage: a mistyped command, option or value gets a suggestion" {
	check_fails 2 "Did you mean 'runqlat'?" runqlta
	check_fails 2 "Did you mean '--duration'?" runqlat --durtion 1
	check_fails 2 "Did you mean 'process'?" runqlat --by proces
	check_fails 2 "Did you mean 'json'?" runqlat -f jsno
	check_fails 2 "Did you mean 'latency_ns'?" runqlat --sort latency
	check_fails 2 "Did you mean 'openat'?" syscalls --syscall read,opneat
	check_fails 2 "Did you mean 'in_flight'?" syscalls -f csv --table inflight
	check_fails 2 "Did you mean 'count'?" syscalls --fail-if 'cuont>1'
	check_fails 2 "Did you mean 'ENOENT'?" syscalls --fail-if 'errnos.ENOET>0'
	check_fails 2 'Did you mean -d 10' runqlat 10
}

@test "usage: bad values name their option" {
	check_fails 2 "--duration: 'soon' is not a time" runqlat -d soon
	check_fails 2 '--interval:' runqlat -i 0
	check_fails 2 'needs a unit' runqlat --over 5
	check_fails 2 'needs a unit' runqlat --fail-if 'p99>5'
	check_fails 2 'not a comparison' runqlat --fail-if p99
	check_fails 2 'is a key' runqlat --fail-if 'pid>5'
	check_fails 2 '--top:' runqlat -n -1
	check_fails 2 '--max-rows:' runqlat --max-rows 0
	check_fails 2 'not open for writing' runqlat --ready-fd 77
	check_fails 2 '-d needs a value' runqlat -j -d
	check_fails 2 "unknown option '-Z'" runqlat -d 1 -Z
	check_fails 2 'takes no value' runqlat --json=yes
	check_fails 2 'a program must follow' runqlat --
	check_fails 2 'the command comes first' -d 1 runqlat
}

@test "usage: an unknown target exits 2 and is named" {
	check_fails 2 'no such process: 2147483647' runqlat -p 2147483647
	check_fails 2 'no such process: 2147483647' schedlat 2147483647
	check_fails 2 'no such thread: 2147483647' runqlat -t 2147483647
	check_fails 2 'nothing matched' runqlat -p ''
	check_fails 2 'use --comm nginx' runqlat -p nginx
	check_fails 2 "no such cgroup: '/no/such/cgroup'" runqlat --cgroup /no/such/cgroup
	check_fails 2 "no such cgroup: '/usr'" runqlat --cgroup /usr
}

@test "usage: an option that cannot be honoured is refused, with the reason" {
	check_fails 2 'schedstat has totals' schedlat --over 1ms
	check_fails 2 "unknown key 'cpu'" syscalls --by cpu
	check_fails 2 '--count-only' syscalls --count-only --over 1ms
	check_fails 2 'do not measure' syscalls --count-only --sort p99
	check_fails 4 'not measured' syscalls --count-only --fail-if 'p99>1ms'
	check_fails 2 'needs -o' runqlat -f prom -i 1
	check_fails 2 'needs -f csv' runqlat --table rows
	check_fails 2 'needs --over' runqlat -f csv --table events
	check_fails 2 'needs --paths' syscalls -f csv --table paths
	check_fails 2 'cannot be combined' runqlat -p 1 -- true
}

@test "usage: without rights, the status is 3 and the message names them" {
	become_nobody
	check_fails 3 'CAP_BPF and CAP_PERFMON' runqlat
	[[ $stderr == *sudo* ]]
	become_nobody --inh-caps +bpf --ambient-caps +bpf
	check_fails 3 'needs CAP_PERFMON' syscalls
	RZTOOL_UNDER=(unshare --map-root-user)
	if unshare --map-root-user true; then check_fails 3 'user namespace' runqlat; fi
}

@test "usage: CAP_BPF and CAP_PERFMON are enough" {
	need_bpf runqlat
	become_nobody --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon
	for command in runqlat syscalls; do
		measure "$command" -- sleep 0.01
		check '.total.count > 0'
	done
}

@test "usage: without BTF, the status is 4 and the message says what works" {
	RZTOOL_UNDER=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' sh)
	check_fails 4 CONFIG_DEBUG_INFO_BTF runqlat
	[[ $stderr == *schedlat* ]]
	measure doctor
	check 'row(.command == "runqlat").status == 4 and row(.command == "schedlat").works'
}

@test "usage: the binary needs nothing on the host but /sys" {
	need_bpf runqlat
	mkdir -p root/sys
	cp "$BUILD/rztool" "$BUILD/test/workloads/calls" root
	unshare --mount sh -c 'mount -t sysfs sysfs root/sys &&
		exec chroot root /rztool syscalls --json --syscall getppid -- /calls named 9 one' >"$REPORT"
	check '.total.count == 9'
}

@test "doctor: says what works, and for nobody why not" {
	need_bpf runqlat
	measure doctor
	check '(.rows | map(.command)) == ($all | split("\n") - ["doctor", "report"] | sort) and all(.rows[]; .works and .reason == null)' \
		--arg all "$(all_commands)"
	become_nobody
	measure doctor
	check 'row(.command == "schedlat").works and (row(.command == "runqlat")
		| .works == false and .status == 3 and (.reason | contains("CAP_BPF")) and (.remedy | contains("sudo")))'
	"${RZTOOL_UNDER[@]}" rztool doctor >"$REPORT"
	check_fits_80_columns
	run -3 "${RZTOOL_UNDER[@]}" rztool doctor schedlat runqlat
	run -0 "${RZTOOL_UNDER[@]}" rztool doctor schedlat
}

# bats test_tags=host
@test "help: every command has examples, fits 80 columns, and has a man page with its options" {
	for command in $(all_commands); do
		rztool "$command" --help >"$REPORT"
		check_fits_80_columns
		grep -q "^  rztool $command" "$REPORT"
		grep -oE '^ +(-., )?--[a-z-]+' "$REPORT" >options
		while read -r option; do
			grep -qF -- "${option//-/\\-}" "$TOP/man/rztool-$command.1"
		done <options
	done
	run -2 rztool
	assert_output --partial 'Commands:'
}

# bats test_tags=host
@test "help: the overview starts with triage, and has each command once, under a question" {
	run -0 rztool --help
	assert_output --regexp $'Commands:\n What is wrong[^\n]*\n  triage '
	assert_equal "$(rztool --help | awk '/^Commands:/, /^$/ { if (/^  [a-z]/) print $1 }' | sort | xargs)" \
		"$(cd "$BATS_TEST_DIRNAME/../man" && printf '%s\n' rztool-*.1 | sed 's/^rztool-//; s/\.1$//' | xargs)"
}

# bats test_tags=host
@test "help: bash completes commands, options and values" {
	# shellcheck source=/dev/null
	. "$TOP/completions/rztool.bash"
	# shellcheck disable=SC2034
	offers() {
		COMP_WORDS=(rztool "$@") COMP_CWORD=$#
		_rztool
		echo "${COMPREPLY[*]}"
	}
	assert_equal "$(offers runq)" runqlat
	assert_equal "$(offers syscalls --pa)" --paths
	assert_equal "$(offers syscalls --by process,sy)" process,syscall
	assert_equal "$(offers runqlat -f = j)" json
	assert_equal "$(offers schedlat --ov)" ''
}

# bats test_tags=host
@test "help: fish completes commands, options and values" {
	offers() { fish --no-config -c "source $TOP/completions/rztool.fish; complete -C 'rztool $1'" | cut -f 1; }
	assert_equal "$(offers runq)" runqlat
	assert_equal "$(offers 'syscalls --path')" --paths
	assert_equal "$(offers 'runqlat --by thr')" thread
}

# bats test_tags=host
@test "help: zsh completes commands, options and values" {
	cat >drive.zsh <<-'END'
		zmodload zsh/zpty
		zpty shell zsh -f -i
		zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; rztool() { print -r \"<\$*>\" }"
		zpty -w shell $'rztool sysc\t--pat\t-f js\t--by=thr\t'
		zpty -r shell line '*<syscalls*>*'
		print -r -- ${line##*<}
	END
	run timeout "$PATIENCE" zsh -f drive.zsh "$TOP/completions"
	assert_output --regexp '^syscalls --paths -f json --by=thread,?>'
}

# bats test_tags=host
@test "build: a missing tool is named, and nothing is installed" {
	run make -C "$TOP" --no-print-directory tools CLANG=no-such-clang
	assert_failure
	assert_output --partial 'no-such-clang (Debian package: clang)'
	refute_output --partial apt-get
}
