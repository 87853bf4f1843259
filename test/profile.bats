#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load profile
load servers

@test "profile: two functions have the shares that the program timed, and that perf record finds" {
	local recorder=()

	# perf must be of the guest's machine, and is slow to start under emulation.
	[[ -n ${GUEST:-} ]] ||
		recorder=(perf record --quiet --no-buildid --no-bpf-event -e cpu-clock -F 997 -o perf.data --)
	measure profile --rate 997 --comm stacks -- "${recorder[@]}" stacks shares 1200 400
	check 'has_share($truth.hot_ns; $truth.warm_ns)'
	check '.total.samples == sum(.rows[].samples) and .total.samples_inclusive == .total.samples
		and (.total.cpu_ns / .total.samples | near(1e9 / 997; 0.01))'
	check '(.total.samples + missed) / 997 >= ($truth.hot_ns + $truth.warm_ns) / 1e9 * 0.8
		and .total.cpu_ns <= .duration_ns * 1.01'
	check 'row(.function == "shares").samples_inclusive >= self("hot") + self("warm")
		and row(.function == "shares").samples < self("warm") / 10'
	((${#recorder[@]})) || return 0
	# One of the workload's names demangles without end.
	perf script --no-demangle -i perf.data -F ip,sym >perf.txt
	check 'has_share($hot; $warm) and (says("frame pointers") | not)' \
		--argjson hot "$(grep -cw hot perf.txt)" --argjson warm "$(grep -cw warm perf.txt)"
}

@test "profile: a stack runs from the program's root into the kernel" {
	sample --by stack,process -- stacks kernel 200
	# From glibc 2.41 read() leaves the system call to a function of its own.
	check 'any(.rows[]; .comm == "stacks" and .module == "[kernel]" and .function == .stack[-1]
		and (.stack[-.kernel_frames:] | index(["vfs_read"]) != null)
		and (.stack[:-.kernel_frames] | index(["main"]) != null and (last | IN("read", "__internal_syscall_cancel"))))'
}

@test "profile: a recursion counts once, and too deep a stack says that it is cut" {
	sample -- stacks deep 20 150
	check '.total.samples as $all | self("hot") as $hot
		| row(.function == "descend").samples_inclusive | . >= $hot and . <= $all and $hot > 0'
	sample --by stack -- sh -c 'stacks deep 20 100; stacks deep 200 100'
	check '.rows | map(select(.function == "hot").stack | [(indices("descend") | length), .[0] == "[truncated]"])
		| any(. == [20, false]) and any(. == [126, true])'
}

# bats test_tags=host
@test "profile: sampling does not keep step with work that a timer drives" {
	measure profile --rate 100 -- stacks beat 2000
	check '[self("first_half"), self("second_half")] | min > max / 4'
}

@test "profile: a PIE and a library that was unloaded are named after the process has gone" {
	sample -- stacks-pie deep 1 100
	check_named hot stacks-pie
	sample -- stacks-pie library "$WORKLOADS/stacks.so" 100
	check_named hot stacks.so
}

@test "profile: processes too short to be looked at are named too" {
	sample -- sh -c 'for i in $(seq 30); do stacks deep 1 5; done'
	check_named hot stacks
	check 'says("could not be opened") | not'
}

@test "profile: a deleted program keeps its symbols, and its successor's are not used" {
	cp "$WORKLOADS/stacks" server
	start_workload ./server jit 100
	rm server
	cp "$WORKLOADS/calls" server
	start_rztool profile --json --rate 499 --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check 'row(.function == "main") | .module == "server" and .samples_inclusive > 0'
}

@test "profile: a container's files and perf map are found through its own root" {
	mkdir root
	start_workload unshare --mount --pid --fork --kill-child sh -ec '
		mount -t tmpfs none root && mkdir root/tmp && cp "$1" root/inside && cd root
		exec chroot . /inside jit 200 "Cart.total()"' sh "$WORKLOADS/stacks"
	start_rztool profile --json --rate 499 --comm inside
	step_workload
	stop_rztool
	check_named 'Cart.total()' '[jit]'
	check 'row(.function == "main") | .module == "inside" and .samples_inclusive > 0'
}

@test "profile: a program on an overlay is named" {
	mkdir lower merged
	grep -qw overlay /proc/filesystems || modprobe overlay || skip "the kernel has no overlayfs"
	RZTOOL_UNDER=(unshare --mount sh -ec 'mount -t tmpfs none lower
		mkdir lower/a lower/b && cp "$0" lower/a/layered
		mount -t overlay none -o lowerdir=lower/a:lower/b merged && exec "$@"' "$WORKLOADS/stacks")
	sample -- merged/layered deep 1 100
	check_named hot layered
}

# bats test_tags=host
@test "profile: generated code without a perf map is called so, with the remedy" {
	sample -- stacks jit 100
	check_named '[jit]' '[jit]'
	check 'says("/tmp/perf-PID.map")'
}

# bats test_tags=host
@test "profile: a stripped program is named from its debug file, by build id" {
	local id folder

	id=$(build_id_of "$WORKLOADS/stacks")
	folder=usr/lib/debug/.build-id/${id:0:2}
	mkdir -p "$folder"
	strip -o bare "$WORKLOADS/stacks"
	objcopy --only-keep-debug "$WORKLOADS/stacks-frameless" "$folder/${id:2}.debug"
	RZTOOL_UNDER=(unshare --mount sh -c 'mkdir -p sys proc && cp "$(command -v "$1")" . &&
		mount -t sysfs none sys && mount -t proc none proc && exec chroot . /"$@"' sh)
	sample -- /bare deep 1 100
	check_named "[bare+$(offset_of hot "$WORKLOADS/stacks")]" bare
	check 'self("hot") == 0 and says("some functions of bare have no symbol")'

	objcopy --only-keep-debug "$WORKLOADS/stacks" "$folder/${id:2}.debug"
	sample -- /bare deep 1 100
	check_named hot bare
}

# bats test_tags=host
@test "profile: C++ and Rust names are demangled, but for one that would never end" {
	sample -- stacks mangled 60
	check '[self("shop::Cart<int>::total", "shop::cart::total", "shop::till::open")] | min > 0'
	check 'any(.rows[]; .function | startswith("_Z1fI1AIiiES0_"))'
}

# bats test_tags=host
@test "profile: a broken ELF file costs only its own symbols" {
	cp "$WORKLOADS/stacks.so" broken.so
	# The offset of the sections, which the loader does not use.
	printf '\377\377\377\177' | dd of=broken.so bs=1 seek=40 conv=notrunc status=none
	sample -- stacks-pie library ./broken.so 100
	check_named "[broken.so+$(offset_of hot "$WORKLOADS/stacks.so")]" broken.so
	check 'says("the symbols of broken.so cannot be read") and row(.function == "main").module == "stacks-pie"'
}

@test "profile: without frame pointers the stack is whole" {
	sample --by stack -- stacks-frameless deep 5 150
	check 'all(.rows[] | select(.function == "hot").stack;
		.[0] == "_start" and .[-7:] == ["main"] + [range(5) | "descend"] + ["hot"])'
	check '.total.whole_stacks_pct >= 95'
}

@test "profile: CAP_BPF and CAP_PERFMON give user symbols, and a note for the kernel's" {
	(($(cat /proc/sys/kernel/perf_event_paranoid) <= 2)) || options=(--off-cpu)
	become_nobody --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon
	cp "$WORKLOADS/stacks" "$(dirname "$("${RZTOOL_UNDER[@]}" sh -c 'command -v rztool')")"
	measure profile --by stack "${options[@]}" -- sh -c 'stacks kernel 100; stacks naps 1 1'
	check 'any(.rows[]; through("main"))
		and (any(.rows[]; through("vfs_read") or through("do_nanosleep")) or says("kernel frames have no symbols"))'
}

# bats test_tags=host
@test "profile: past --max-rows the total stays whole" {
	sample --max-rows 1 -- stacks shares 100 100
	check '(.rows | length) == 2 and row(.other).samples > 0 and says("the table was full")
		and .total.samples == sum(.rows[].samples)'
}

@test "profile: off the CPU, each stack has the time and the waits that the program counted" {
	measure profile --off-cpu -- stacks naps 10 5
	check '. as $report | [["long_nap", $truth.long_ns, 15e7], ["short_nap", $truth.short_ns, 5e7]]
		| all(. as [$name, $timed, $asked] | $report.rows | map(select(through($name)))
			| (sum(.[].waits) | . <= 10 and . >= 5) and sum(.[].blocked_ns) <= $timed
			and sum(.[].blocked_ns) >= $asked / 2)'
	check '.total.samples == null and .total.blocked_ns == sum(.rows[].blocked_ns)'
	measure profile --off-cpu --by function -- stacks naps 3 5
	check 'row(.function == "naps") as $naps | $naps.blocked_ns == 0 and $naps.blocked_inclusive_ns
		== row(.function == "long_nap").blocked_inclusive_ns + row(.function == "short_nap").blocked_inclusive_ns'
}

@test "profile: a hang from before the window fills every interval, with its stack" {
	start_workload stacks hang
	eventually is_asleep "$WORKLOAD_PID"
	start_rztool profile --json --off-cpu --pid "$WORKLOAD_PID" --interval 400ms
	eventually awk 'END { exit NR < 3 }' "$REPORT"
	stop_rztool
	check_all 'all(.[]; .rows | only | .waits == 0 and through("wait_for_input") and through("vfs_read"))'
	check_all 'sum(.[].duration_ns) as $window | sum(.[].total.blocked_ns) | near($window; 0.2)'
	check_all 'all(.[]; (.rows[0] | through("main")) or says("Linux 5.18"))'
}

# bats test_tags=host
@test "profile: text fits 80 columns and begins with the hottest function" {
	rztool profile --rate 499 -- stacks deep 2 100 >"$REPORT"
	check_fits_80_columns
	run grep -A1 ^FUNCTION "$REPORT"
	assert_line --index 0 --regexp '^FUNCTION +MODULE +SAMPLES +TIME +SELF% +INCL%$'
	assert_line --index 1 --regexp '^hot +stacks +[0-9]+ '
	grep -Eq '^main +stacks +0 +0 +0\.0 +[0-9.]+$' "$REPORT"
	grep -Eq 'whole stacks [0-9.]+%$' "$REPORT"
}

# bats test_tags=host
@test "profile: of functions with equal samples, the one that calls the most comes first" {
	sample -- sh -c 'stacks kernel 50; stacks deep 2 100'
	check '[.rows[] | [.samples, .samples_inclusive]] | . == (sort | reverse) and length > 10'
}

# bats test_tags=host
@test "profile: --output-dir has a folded file for each interval, with that interval's samples" {
	sample --output-dir folded --interval 100ms -- stacks shares 200 100
	for file in folded/*; do
		[[ $file =~ /profile-[0-9-]{10}T[0-9]{6}\.[0-9]{3}Z\.folded$ ]]
		awk '{ sum += $NF } END { print sum + 0 }' "$file"
	done >sums
	check_all 'map(.total.samples) == $sums and length > 1' --slurpfile sums sums
	cat folded/* | grep -Eq '^stacks;(.*;)?main;shares;hot [0-9]+$'
	assert_equal "$(find folded -name '.*')" ''
}

# bats test_tags=host
@test "profile: a folder that cannot be written to costs no report" {
	check_fails 1 'cannot write to /proc/none' profile --output-dir /proc/none
	run -1 --separate-stderr rztool profile --json --output-dir gone -- rmdir gone
	[[ $stderr == *'cannot write to gone'* ]]
	jq -e '.ended == "exit"' <<<"$output"
}

# bats test_tags=host
@test "profile: what it cannot do is refused, with the reason" {
	check_fails 2 'has no --rate' profile --off-cpu --rate 10
	check_fails 2 '--rate:' profile --rate 0
	check_fails 2 'no single events' profile --over 1ms
	check_fails 2 'one picture' profile -f svg -i 1
	check_fails 2 'one picture' profile -f svg --output-dir unused
	check_fails 2 'one profile' profile -f pprof -i 1
	check_fails 2 'one profile' profile -f pprof --output-dir unused
	check_fails 2 'needs -o' profile -f prom --output-dir unused
	check_fails 2 'do not measure' profile --sort blocked_ns
	check_fails 2 'runqlat has none' runqlat -f folded
	[[ ! -e unused ]]
}

# bats test_tags=host
@test "profile: a server that a client on another CPU feeds has the CPU time that the kernel counted" {
	need_two_cpus
	start_redis
	taskset --all-tasks --pid --cpu-list 1 "$REDIS_PID" >/dev/null
	for _ in 1 2 3; do
		start_rztool profile --json --rate 997 --pid "$REDIS_PID"
		read -r before _ <"/proc/$REDIS_PID/schedstat"
		taskset --cpu-list 0 redis-benchmark -p "$REDIS_PORT" -n 500000 -t get -P 8 -q >/dev/null
		read -r after _ <"/proc/$REDIS_PID/schedstat"
		stop_rztool
		check '.total.cpu_ns + missed * 1e6 >= $ran * 0.8 and .total.cpu_ns <= $ran * 1.2' --argjson ran $((after - before))
	done
}
