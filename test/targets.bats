#!/usr/bin/env bats
# Who is measured, and what a row is. syscalls stands for every command, since its counts are exact.
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
	common_setup
	need_bpf syscalls
}

# count_marks ARGUMENT...: the getppid calls of the held workload, under those options.
count_marks() {
	start_rztool syscalls --json --syscall getppid "$@"
	finish_workload
	kill -INT "$RZTOOL_PID" 2>/dev/null || true
	await_rztool
}

thread_named() {
	basename "$(dirname "$(grep -lx "$1" /proc/"$WORKLOAD_PID"/task/*/comm)")"
}

@test "targets: -p takes every thread, and ends with the process" {
	follow_threads() {
		start_workload calls threads 4 1000
		start_rztool syscalls --json --syscall getppid --by thread --pid "$WORKLOAD_PID"
		finish_workload
		await_rztool
	}

	without_skips follow_threads
	check '.ended == "exit" and .total.count == 4000 and (.rows | map(.tid) | unique | length) == 4
		and all(.rows[]; .pid == $pid and .count == 1000 and (.comm | startswith("marker-")))' \
		--argjson pid "$WORKLOAD_PID"
}

@test "targets: -p leaves children out" {
	start_workload calls processes 3 10
	count_marks --pid "$WORKLOAD_PID"
	check '.total.count == 0 and .rows == [] and .notes != []'
}

@test "targets: -p takes a list, and waits for the last" {
	start_workload calls named 10 first
	local first=$WORKLOAD_PID to=$TO_WORKLOAD from=$FROM_WORKLOAD

	start_workload calls named 20 second
	start_rztool syscalls --json --syscall getppid --by process --pid "$first"$'\n'"$WORKLOAD_PID"
	finish_workload
	WORKLOAD_PID=$first TO_WORKLOAD=$to FROM_WORKLOAD=$from finish_workload
	await_rztool
	check '.ended == "exit" and (.rows | map({(.comm): .count}) | add) == {first: 10, second: 20}'
}

@test "targets: -t takes single threads" {
	start_workload calls threads 4 1000
	check_fails 2 'is a thread, not a process' syscalls --pid "$(thread_named marker-1)"
	start_rztool syscalls --json --syscall getppid --by comm --tid "$(thread_named marker-1),$(thread_named marker-3)"
	finish_workload
	await_rztool
	check '. as $report | .ended == "exit" and ([.rows[].comm] | sort) == ["marker-1", "marker-3"]
		and all(.rows[]; .count | counted_in_race(1000; $report))'
}

@test "targets: -p counts the same inside a pid namespace" {
	cat >inside <<-'END'
		mkfifo go held ready
		WORKLOAD_HOLDS=1 calls threads 4 1000 <go >held &
		exec 4>go 5<held
		read -r _ <&5
		echo "{\"pid\":$!}" >truth
		rztool syscalls --json --syscall getppid --by process --pid $! --ready-fd 9 9>ready &
		read -r _ <ready
		echo >&4
		wait
	END
	unshare --pid --fork --mount-proc --kill-child bash inside >"$REPORT"
	check '.rows | only | .pid == $truth.pid and .pid < 20 and .count == 4000'
}

@test "targets: --comm goes by the whole name, or a prefix, at the time of the event" {
	local names=(10 rz-a rz-ab rz-b rz-a-name-that-is-too-long)

	measure syscalls --syscall getppid --by comm --comm rz-a -- calls named "${names[@]}"
	check '.rows | only | .comm == "rz-a" and .count == 10'
	measure syscalls --syscall getppid --comm 'rz-a*' -- calls named "${names[@]}"
	check '.total.count == 30'
	measure syscalls --syscall getppid --comm rz-b --comm rz-a-name-that-is-too-long -- calls named "${names[@]}"
	check '.total.count == 20'
}

@test "targets: --comm takes the threads of a process by its name" {
	measure syscalls --syscall getppid --comm calls -- calls threads 2 100
	check '.total.count == 200'
}

@test "targets: a process's row has its latest name" {
	measure syscalls --by process -- sh -c 'exec calls named 10 early late'
	check '.rows | only.comm == "late"'
}

check_cgroup_filter() {
	mkdir "$CGROUP/inner" "$CGROUP/other"
	for name in "$CGROUP" "$CGROUP_PATH" "$CGROUP/other"; do
		start_workload calls named 100 one
		echo "$WORKLOAD_PID" >"$CGROUP/inner/cgroup.procs"
		count_marks --cgroup "$name" --by cgroup
		check '(.rows | map({(.cgroup): .count}) | add) == if $outside then null else {($inner): 100} end' \
			--arg inner "$CGROUP_PATH/inner" --argjson outside "$([[ $name == */other ]] && echo true || echo false)"
	done
}

@test "targets: --cgroup takes a v2 cgroup and all below it" {
	make_cgroup v2
	check_cgroup_filter
}

@test "targets: --cgroup takes a v1 cgroup and all below it" {
	findmnt -nf -t cgroup -O cpu >/dev/null || skip "the cpu controller is not on cgroup v1"
	grep -qx 0::/ /proc/self/cgroup || skip "a v2 cgroup names the rows here"
	make_cgroup cpu
	check_cgroup_filter
}

@test "targets: a program is measured with all its descendants, and nobody else" {
	start_workload calls named 500 bystander
	export TO_WORKLOAD FROM_WORKLOAD
	measure syscalls --syscall getppid --by comm -- bash -c \
		'printf x >&$TO_WORKLOAD; calls named 100 one; calls processes 5 10; cat <&$FROM_WORKLOAD'
	check '.rows | map({(.comm): .count}) | add | del(.bash) == {one: 100, child: 50}'
}

@test "targets: with a full table, the rest is in one row and the total is exact" {
	measure syscalls --syscall getppid --by process --max-rows 16 -- calls processes 100 10
	check '.total.count == 1000 and .total.latency_ns.count == 1000 and (.rows | length) == 17
		and (.rows[-1] | .other and .pid == null and .count == 840) and .notes != []'
}

@test "targets: rows of dead processes make room in later intervals" {
	measure syscalls --syscall getppid --by process --max-rows 8 --interval 20ms -- sh -c \
		'for n in $(seq 30); do calls named 10 brief; sleep 0.03; done'
	check_all '[.[].rows[] | select(.comm == "brief") | .pid] | unique | length > 16'
}

@test "targets: thousands of processes each get a row of their own" {
	measure syscalls --syscall getppid --by process -- calls processes 3000 2
	check '(.rows | length) == 3000 and all(.rows[]; .count == 2 and .comm == "child")'
}

@test "targets: a reused pid is another process" {
	[[ -e /proc/sys/kernel/ns_last_pid ]] || skip "the kernel cannot choose pids (CHECKPOINT_RESTORE)"
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc --kill-child)
	measure syscalls --syscall getppid --by process --sort count -- calls reuse 10
	check '.rows | map([.pid, .comm, .count]) == [[500, "second", 20], [500, "first", 10]]
		and .[0].started_ns > .[1].started_ns'
}

@test "targets: rztool leaves its own calls out" {
	start_rztool syscalls --json --by process --count-only --interval 10ms --duration 200ms
	await_rztool
	check_all 'length > 2 and all(.[] | .rows[], .in_flight[]; .pid != $own)' --argjson own "$RZTOOL_PID"
}

@test "targets: -p does not pass to a process that gets the pid again" {
	[[ -e /proc/sys/kernel/ns_last_pid ]] || skip "the kernel cannot choose pids (CHECKPOINT_RESTORE)"
	# rztool is stopped meanwhile, as it is when its reader stalls.
	cat >inside <<-'END'
		mkfifo ready
		sleep 100 & first=$!
		sleep 100 & lasting=$!
		rztool syscalls --json --syscall getppid --pid "$first,$lasting" --ready-fd 9 9>ready & own=$!
		read -r _ <ready
		kill -STOP $own
		kill $first; wait $first
		echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
		calls named 100 second >/dev/null & wait $!
		echo "{\"first\":$first,\"second\":$!}" >truth
		kill -CONT $own; kill $lasting; wait $own
	END
	unshare --pid --fork --mount-proc --kill-child bash inside >"$REPORT"
	check '$truth.first == $truth.second and .ended == "exit" and .total.count == 0'
}

# calls_in DIRECTORY COUNT
calls_in() {
	sh -c 'echo $$ >"$1/cgroup.procs" && exec calls named "$2" one' sh "$@" >/dev/null
}

check_restarts() {
	mkdir -p "$CGROUP/slice/service"
	start_rztool syscalls --json --syscall getppid --comm one --cgroup "$CGROUP/slice/service"
	calls_in "$CGROUP/slice/service" 1
	for _ in {1..10}; do
		rmdir "$CGROUP/slice/service"
		mkdir "$CGROUP/slice/service"
		calls_in "$CGROUP/slice/service" 10
	done
	rmdir "$CGROUP/slice/service" "$CGROUP/slice"
	mkdir -p "$CGROUP"/{slice/service/inner,slice/service2,service}
	calls_in "$CGROUP/slice/service/inner" 1000
	for other in slice slice/service2 service; do calls_in "$CGROUP/$other" 5000; done
	stop_rztool
	check '. as $report | .total.count | counted(1101; $report)'
}

@test "targets: --cgroup follows a v2 cgroup that is made again, with its parent or alone" {
	make_cgroup v2
	check_restarts
}

@test "targets: --cgroup follows a v1 cgroup that is made again" {
	findmnt -nf -t cgroup -O cpu >/dev/null || skip "the cpu controller is not on cgroup v1"
	make_cgroup cpu
	check_restarts
}

@test "targets: --cgroup reaches 200 levels down, and reports a task that lies deeper still" {
	local deep

	make_cgroup v2
	deep=$CGROUP$(printf '/d%.0s' {1..200})
	mkdir -p "$deep$(printf '/d%.0s' {1..100})"
	start_rztool syscalls --json --syscall getppid --comm one --cgroup "$CGROUP"
	calls_in "$deep" 100
	stop_rztool
	check '. as $report | (.total.count | counted(100; $report)) and .lost.unmatched == null'
	start_rztool syscalls --json --syscall getppid --comm one --cgroup "$CGROUP"
	calls_in "$deep$(printf '/d%.0s' {1..100})" 100
	stop_rztool
	check '.total.count == 0 and .lost.unmatched >= 100'
}

# Starts a workload in each of box/inner and beside, and runs rztool in a namespace whose root is box.
# With an argument, the hierarchy is mounted anew there, as a container's is.
enter_cgroup_namespace() {
	make_cgroup v2
	mkdir -p "$CGROUP"/{box/inner,beside}
	for place in box/inner beside; do
		cp "$(command -v calls)" "${place#*/}"
		start_workload "./${place#*/}" named 1 one
		echo "$WORKLOAD_PID" >"$CGROUP/$place/cgroup.procs"
	done
	RZTOOL_UNDER=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP/box" unshare --cgroup --mount)
	(($# == 0)) || RZTOOL_UNDER+=(sh -c 'umount -l "$0" && mount -t cgroup2 none "$0" && exec "$@"' "${CGROUP%/*}")
}

# check_chooses CGROUP NAMES: with hooks, and through procfs.
check_chooses() {
	for command in 'threads --all' schedlat; do
		# shellcheck disable=SC2086
		measure $command --by process --duration 100ms --cgroup "$1" --comm inner --comm beside
		check '([.rows[].comm] | sort | join(" ")) == $names' --arg names "$2"
	done
}

@test "targets: in a cgroup namespace, the host's mount takes a path however it is spelled" {
	enter_cgroup_namespace
	check_chooses "$CGROUP/beside" beside
	check_chooses "$CGROUP_PATH/beside" beside
	check_chooses 0::/../beside beside
	check_chooses 0::/inner inner
	check_chooses 0::/ inner
	check_chooses "$CGROUP" 'beside inner'
}

@test "targets: a cgroup namespace with a mount of its own is named as what hides the rest" {
	enter_cgroup_namespace mounted
	check_chooses 0::/ inner
	check_chooses /inner inner
	check_fails 2 'cgroup namespace' syscalls --cgroup "$CGROUP_PATH/beside"
	measure threads --all --by cgroup --duration 100ms --comm beside
	check '(.rows | only.cgroup) == $path and any(.notes[]; test("cgroup namespace"))' --arg path "$CGROUP_PATH/beside"
}
