#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers
load devices
load fslat

setup_file() {
	need_bpf threads
}

# has_threads PID STATE COUNT: by procfs.
has_threads() {
	[[ $(cat /proc/"$1"/task/*/status | grep -c "^State:.$2") == "$3" ]]
}

# start_sleepers COUNT SCENARIO...: returns when that many threads have gone to sleep.
start_sleepers() {
	start_workload states "${@:2}"
	eventually has_threads "$WORKLOAD_PID" S "$1"
}

has_spinners() {
	[[ $(awk '$2 == "(worker)" && $14 > 0' /proc/"$WORKLOAD_PID"/task/*/stat | wc -l) == 3 ]]
}

start_spinners() {
	start_workload scheduling threads 3 100000
	release_workload
	eventually has_spinners
}

# sample_workload OPTION...
sample_workload() {
	measure threads --pid "$WORKLOAD_PID" --duration 200ms "$@"
}

# sample_until EXPRESSION OPTION...: leaves the first report of which it is true.
sample_until() {
	start_rztool threads --json --pid "$WORKLOAD_PID" --interval 100ms "${@:2}"
	eventually reported "$1"
	stop_rztool
	jq -cs "first(.[] | select($1))" "$REPORT" >first
	mv first "$REPORT"
}

@test "threads: a hang that began before the window has its call, its pipe and its age" {
	local began=${EPOCHREALTIME/./}
	start_workload calls hang
	eventually is_asleep "$WORKLOAD_PID"
	sample_until '.in_flight != []' --all --by thread,state,syscall,wchan,file,kstack
	check '(.rows | only | .state == "sleeping" and .syscall == "read" and .file == $fifo
			and .avg_threads == 1 and (.wchan | test("pipe_read")) and .kstack[-1] == .wchan
			and any(.kstack[]; test("sys_read")))
		and (.in_flight | only | .tid == $pid and .syscall == "read" and .file == $fifo
			and .age_ns >= 10e6 and .age_ns <= $most_us * 1000)' \
		--arg fifo "$(readlink "/proc/$WORKLOAD_PID/fd/0")" --argjson pid "$WORKLOAD_PID" \
		--argjson most_us $((${EPOCHREALTIME/./} - began))
	sample_workload
	check '.rows == [] and .total.samples == 0 and any(.notes[]; contains("--all"))'
}

@test "threads: a stalled fsync is in disk sleep on its file, for as long as the workload timed it" {
	make_filesystem ext4 96M
	local outer=$MOUNT
	make_filesystem ext4 32M "$outer"
	start_workload files once fsync "$MOUNT/journal"
	RZTOOL_UNDER=(nice -n -20)
	start_rztool threads --json --samples --pid "$WORKLOAD_PID" --interval 200ms \
		--by comm,state,syscall,file,kstack
	freeze "$outer"
	release_workload
	eventually reported 'any(.in_flight[]; .syscall == "fsync" and .age_ns >= 1e9)'
	thaw "$outer"
	await_workload_end
	await_rztool
	check_all 'def stalled: .state == "disk" and .syscall == "fsync" and .file == $file;
		any(.[].rows[]; stalled and .avg_threads == 1 and any(.kstack[]; . == "ext4_sync_file"))
		and all(.[].in_flight[] | select(.age_ns >= 1e9); stalled and .age_ns <= $truth.took_ns)
		and (sum(.[].samples[] | select(.syscall == "fsync").weight_ns) - $truth.took_ns | fabs)
			<= 50e6 * (4 + sum(.[].lost.samples_missed // 0))' --arg file "$MOUNT/journal"
}

@test "threads: of three spinners on one CPU, one runs and two wait" {
	start_spinners
	sample_workload --all --by comm
	check 'row(.comm == "worker").avg_threads == 3 and row(.comm == "threaded").avg_threads == 1'
	end_job "$WORKLOAD_PID"

	start_workload scheduling threads 3 2000
	RZTOOL_UNDER=(nice -n -20)
	start_rztool threads --json --samples --rate 50 --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	# Whatever else takes that CPU, the workload's clocks say how the time was shared.
	check 'def time_in($state): sum(.samples[] | select(.comm == "worker" and .state == $state).weight_ns);
		(time_in("running") - $truth.cpu_ns | fabs) < 0.5e9
		and (time_in("runnable") | near($truth.wall_ns - $truth.cpu_ns; 0.15))
		and none(.rows[]; .state == "running" and .wchan != null)'
}

@test "threads: the spinner that a sample pushes off its CPU counts as running" {
	need_realtime
	local cpu
	start_workload scheduling spin 2000
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$WORKLOAD_PID/status")
	renice -n -20 -p "$WORKLOAD_PID" >/dev/null
	RZTOOL_UNDER=(taskset -c "$cpu" chrt --fifo 1)
	start_rztool threads --json --by state --rate 50 --pid "$WORKLOAD_PID"
	finish_workload
	await_rztool
	check 'row(.state == "running").samples / .total.samples > $truth.cpu_ns / $truth.wall_ns - 0.25'
}

@test "threads: samples are spread over their periods, and do not beat with a workload of that rate" {
	start_workload states pulse 3000
	RZTOOL_UNDER=(nice -n -20)
	start_rztool threads --json --all --samples --pid "$WORKLOAD_PID"
	finish_workload
	await_rztool
	check '([.samples[].time[20:23] | tonumber % 50 / 10 | floor] | unique | length) >= 4
		and (sum(.samples[] | select(.state != "sleeping").weight_ns) - $truth.active_ns | fabs)
			< 0.3 * $truth.wall_ns'
}

@test "threads: every period is sampled or counted as missed, and the next sample weighs more" {
	start_sleepers 1 crowd 0
	start_rztool threads --json --all --samples --rate 10 --interval 200ms --pid "$WORKLOAD_PID"
	kill -STOP "$RZTOOL_PID"
	sleep 0.9 # the gap itself
	kill -CONT "$RZTOOL_PID"
	eventually reported 'any(.samples[]; .weight_ns >= 700e6)'
	stop_rztool
	check_all '(sum(.[].duration_ns) / 100e6) as $periods
		| (sum(.[] | .total.samples, .lost.samples_missed // 0) - $periods | fabs) <= 3
		and sum(.[].samples[].weight_ns) / 100e6 <= $periods + 2
		and sum(.[].samples[].weight_ns) / 100e6 >= sum(.[].total.samples) + 6
		and all(.[].total; .avg_threads == 1)'
}

# bats test_tags=host
@test "threads: a run that is shorter than a period has a sample, which does not weigh the whole period" {
	start_sleepers 1 crowd 0
	# Once in 100,000 runs the period's own moment comes this early, and stands for all of it.
	for _ in 1 2; do
		sample_workload --all --samples --rate 0.001 --duration 10ms
		reported '.samples[0].weight_ns == 1e12' || break
	done
	check '.samples | only | .weight_ns > 0 and .weight_ns < 60e9'
}

@test "threads: pipes, sockets, paths and lookups are named" {
	start_sleepers 8 files
	sample_until '(.in_flight | length) >= 6' --all --by thread,file,syscall
	check '(.rows | map(select(.tid != .pid) | {(.comm): .file}) | add) == $truth
		and (.in_flight | map(.comm) | sort) == ["client", "opener", "path", "pipe", "states", "unix"]'
}

@test "threads: --state chooses, and stopped and zombie are told from sleeping" {
	start_sleepers 1 lifeless
	measure threads -d 100ms --all --match '^(states|halted|undead)$' --by process,state
	check 'row(.pid == $pid).state == "sleeping" and row(.comm == "halted").state == "stopped"
		and row(.comm == "undead").state == "zombie"' --argjson pid "$WORKLOAD_PID"
	measure threads -d 100ms --state zombie,disk --state stopped --match '^(states|halted|undead)$'
	check '(.rows | map(.comm) | sort) == ["halted", "undead"]'
}

@test "threads: idle kernel threads are not in disk sleep, and rztool leaves itself out" {
	measure threads -d 200ms --all --match '^(kworker/R-mm_pe|mm_percpu_wq)' --by state,syscall
	check '.rows | only | .state == "sleeping" and .syscall == null'
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc --kill-child)
	measure threads -d 1s --rate 200 --all --by cmdline --output-dir record
	check '.rows == [] and any(.notes[]; contains("pid namespace"))'
}

@test "threads: --by comm folds numbers, --match picks names, and a full table keeps the total" {
	start_sleepers 301 crowd 300
	sample_workload --all --by comm
	check '(.rows | map({(.comm): .avg_threads}) | add) == {"pool-*": 300, states: 1}'
	sample_workload --all --by thread --match '^pool-1.$' --match '^pool-300$'
	check '(.rows | length) == 11 and .total.avg_threads == 11'
	sample_workload --all --by process --match '^sta'
	check '.rows | only | .comm == "states" and .avg_threads == 301'
	sample_workload --all --by thread --max-rows 16
	check '.total.avg_threads == 301 and (.rows | length) == 17 and row(.other).avg_threads == 285'
}

@test "threads: user, cgroup, exe and cmdline, from BPF and from procfs alike" {
	make_cgroup v2
	become_nobody
	local copy=${RZTOOL_UNDER[1]#PATH=}
	copy=${copy%%:*}/states
	cp "$BUILD/test/workloads/states" "$copy"
	start_workload "${RZTOOL_UNDER[@]}" states crowd 2 read
	eventually has_threads "$WORKLOAD_PID" S 3
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	for _ in procfs bpf; do
		measure threads -d 200ms --all --cgroup "$CGROUP" --by user,cgroup,exe,cmdline,state
		check '.rows | only | .user == $user and .cgroup == $cgroup and .exe == $exe
			and .cmdline == "states crowd 2 read" and .avg_threads == 3' \
			--arg user "$(id -nu 65534)" --arg cgroup "$CGROUP_PATH" --arg exe "$copy"
		RZTOOL_UNDER=()
	done
}

@test "threads: without root it reads procfs, and says what it may not see" {
	start_spinners
	become_nobody
	sample_workload --all --by comm,syscall,kstack
	check 'row(.comm == "worker").avg_threads == 3 and row(.comm == "threaded").syscall == null
		and (.notes | join(" ") | test("read from procfs.*CAP_BPF") and test("may trace") and test("kstack is null"))'
	sample_workload --by state --rate 50 --duration 1s
	check 'row(.state == "runnable").avg_threads > 1.7 and .total.avg_threads == 3'
}

@test "threads: procfs gives the calls and files of threads that the caller may trace" {
	start_sleepers 8 files
	RZTOOL_UNDER=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' sh)
	sample_workload --all --by thread,syscall,file
	check 'any(.notes[]; test("read from procfs.*BTF"))
		and (row(.comm == "pipe") | .syscall == "read" and .file == $truth.pipe)
		and row(.comm == "path").file == $truth.path and row(.comm == "opener").syscall == "openat"'
}

@test "threads: --samples is CSV with one header, and keeps a hostile name in its cell" {
	cp "$BUILD/test/workloads/states" $'=a,"b\n\e'
	start_workload $'./=a,"b\n\e' crowd 1
	eventually has_threads "$WORKLOAD_PID" S 2
	rztool threads --all --samples -d 300ms -i 100ms --pid "$WORKLOAD_PID" -o "$REPORT"
	run sqlite3 :memory: ".import --csv $REPORT samples" \
		'select distinct process, comm, state, syscall, cmdline from samples where tid != pid'
	assert_output "'=a,\"b\\x0a\\x1b|pool-1|sleeping|clock_nanosleep|"
}

@test "threads: text fits 80 columns, with stacks side by side" {
	start_sleepers 8 files
	rztool threads --all -d 100ms --by thread,state,syscall,wchan,file,kstack --pid "$WORKLOAD_PID" >"$REPORT"
	check_fits_80_columns
	grep -Eq '^1\. +2\.' "$REPORT"
	script -qec "stty cols 400; rztool threads --all -d 100ms --by comm,kstack --pid $WORKLOAD_PID" \
		/dev/null >"$REPORT" </dev/null
	grep -Eq '^1\.( +[2-8]\.){7}' "$REPORT"
}

# bats test_tags=host
@test "threads: bad options are refused" {
	check_fails 2 "Did you mean 'disk'?" threads --state dsik
	check_fails 2 'give one' threads --all --state disk
	check_fails 2 '--rate:' threads --rate 0
	check_fails 2 '--rate:' threads --rate nan
	check_fails 2 '--match:' threads --match '('
	check_fails 2 'Raise --rate' threads -i 10ms
	check_fails 2 'CSV or JSON' threads --samples -f prom
	check_fails 2 'no length' threads --over 1ms
	check_fails 2 '--output-dir:' threads --output-dir ''
	check_fails 1 'no/such: No such file' threads --output-dir no/such
}

# query SQL: over every file in record/.
query() {
	sqlite3 :memory: ".import --csv '|awk \"NR == 1 || FNR > 1\" record/samples-*.csv' samples" \
		".import --csv '|awk \"NR == 1 || FNR > 1\" record/stacks-*.csv' stacks" "$1" 2>&1
}

recorded_lines() {
	cat record/samples-*.csv | grep -c '^2'
}

has_recorded() {
	(($(recorded_lines) >= $1))
}

check_lines_are_whole() {
	flock record true
	has_recorded 1
	assert_equal "$(tail -qc 1 record/* | tr -d '\n')" ''
	assert_equal "$(awk -F , 'NF != 15' record/samples-*)" ''
}

# mount_record SIZE
mount_record() {
	mkdir record
	mount -t tmpfs -o "size=$1" none record
	at_end eventually unmount "$PWD/record"
}

@test "recorder: a restart appends, mends a cut line, and stores no stack twice" {
	start_sleepers 4 crowd 3
	sample_workload --all --output-dir record
	local first
	first=$(jq .total.samples "$REPORT")
	sample_workload --all --output-dir record
	check '.total.samples + $first == $lines' --argjson first "$first" --argjson lines "$(recorded_lines)"
	assert_equal "$(query 'select count(*) from samples join stacks using (kstack_id)')" "$(recorded_lines)"
	assert_equal "$(query "select distinct comm from samples join stacks using (kstack_id)
		where kstack like '%nanosleep%' order by comm")" $'pool-1\npool-2\npool-3'
	assert_equal "$(awk -F , 'seen[FILENAME $2]++' record/stacks-*)" ''

	# The next hour's file too, in case that begins now.
	local hour header
	header=$(head -qn 1 record/samples-* | head -n 1)
	for hour in now '1 hour'; do
		printf '%s\ncut,sho' "$header" >"record/samples-$(date -ud "$hour" +%FT%H).csv"
	done
	sample_workload --all --output-dir record
	run grep -l cut,sho "$(grep -l '^2' record/samples-* | tail -n 1)"
	assert_output ''
	check '.total.samples <= $lines' --argjson lines "$(recorded_lines)"
}

@test "recorder: the query in the manual runs, and finds the stack" {
	start_sleepers 4 crowd 3
	sample_workload --all --output-dir threads.d
	run bash -ec "$(sed -n '/^cd threads.d/,/^END/p' "$BATS_TEST_DIRNAME/../docs/threads.md")"
	assert_success
	assert_line --regexp '^states +sleeping +clock_nanosleep +[0-9.]+ +.*nanosleep'
}

@test "recorder: a kill loses at most the last second" {
	start_sleepers 1 crowd 0
	mount_record 16M
	RZTOOL_UNDER=(nice -n -20)
	start_rztool threads --json --all --interval 100ms --output-dir record --pid "$WORKLOAD_PID"
	eventually has_recorded 30
	check_fails 1 'another rztool records to record' threads --output-dir record --pid "$WORKLOAD_PID"
	end_job "$RZTOOL_PID"
	check_lines_are_whole
	check_all 'sum(.[].total.samples) - $lines <= 20' --argjson lines "$(recorded_lines)"
}

has_blocked_child() {
	pgrep --parent "$RZTOOL_PID" --runstates D >/dev/null
}

@test "recorder: sampling goes on while its disk stalls, and a kill lets the write finish" {
	make_filesystem ext4 32M
	ln -s "$MOUNT" record
	rmdir record/lost+found
	start_sleepers 1 crowd 0
	start_rztool threads --json --all --interval 100ms --output-dir record --pid "$WORKLOAD_PID"
	freeze "$MOUNT"
	eventually has_reports $(($(wc -l <"$REPORT") + 10))
	thaw "$MOUNT"
	stop_rztool
	check_all 'sum(.[].total.samples) == $lines' --argjson lines "$(recorded_lines)"

	start_rztool threads --all --output-dir record --pid "$WORKLOAD_PID"
	freeze "$MOUNT"
	eventually has_blocked_child
	local size
	size=$(cat record/* | wc -c)
	kill -KILL "$RZTOOL_PID"
	thaw "$MOUNT"
	check_lines_are_whole
	(($(cat record/* | wc -c) > size))
}

@test "recorder: a full disk ends the run with a report, status 1 and whole lines" {
	start_sleepers 21 crowd 20
	mount_record 64K
	start_rztool threads --json --all --output-dir record --pid "$WORKLOAD_PID"
	await_rztool 1
	grep -q 'cannot write to record/samples-.*No space left' "$ERRORS"
	check '.total.avg_threads == 21 and .duration_ns < 60e9'
	check_lines_are_whole
}

# bats test_tags=host
@test "recorder: a file that is not its own is left alone" {
	mkdir record linked
	echo precious >target
	for hour in now '1 hour'; do
		cp target "record/samples-$(date -ud "$hour" +%FT%H).csv"
		ln -s ../target "linked/samples-$(date -ud "$hour" +%FT%H).csv"
	done
	check_fails 1 'does not have these columns' threads --output-dir record --pid $$
	check_fails 1 'symbolic links' threads --output-dir linked --pid $$
	assert_equal "$(sort -u target record/*)" precious
}

@test "threads: ustack tells waits apart by the program's own functions, without frame pointers" {
	measure threads --all --rate 200 --by ustack -- stacks-frameless naps 10 10
	if reported 'any(.notes[]; contains("ustack is null: it needs Linux 5.18"))'; then
		check 'all(.rows[]; .ustack == null)'
		return
	fi
	check 'def seen($name): sum(.rows[] | select(.ustack[0] == "_start" and .ustack[-3:] == ["main", "naps", $name]).samples);
		seen("short_nap") > 0 and (seen("long_nap") / (seen("long_nap") + seen("short_nap"))
			- $truth.long_ns / ($truth.long_ns + $truth.short_ns) | fabs) < 0.15'

	start_workload stacks-frameless hang
	eventually is_asleep "$WORKLOAD_PID"
	rztool threads --all --by comm,ustack,kstack -f folded --pid "$WORKLOAD_PID" --duration 200ms >lines
	assert_regex "$(cat lines)" '^stacks-frameles;_start;[^ ]*;main;hang;wait_for_input;[^ ]*;vfs_read;[^ ]* [0-9]+$'
	sample_workload --all --samples --by ustack
	check 'all(.samples[]; .ustack[-1] == "wait_for_input")'
}

# bats test_tags=host
@test "threads: each of 2,000 sleepers has its whole user stack in the first sample" {
	start_workload consumers crowd 200 10
	measure threads --all --by comm,state,ustack --rate 1 --duration 10ms --comm crowd
	check 'sum(.rows[] | select(.ustack[0] | IN("_start", "clone3", "__clone3", "thread_start")).samples) >= 2000'
}
