#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers
load devices

setup() {
	common_setup
	need_bpf top
}

CONTAINER=(unshare --pid --fork --mount-proc --kill-child)

BRIEF_IS_COUNTED='map(select(.comm == "brief")) | sum(.[].cpu_ns) | near($truth.cpu_ns; 0.02)'

# start_family SCENARIO...: at the end it is released, and so leaves no zombies for the next test.
start_family() {
	start_workload consumers "$@"
	at_end dismiss "$WORKLOAD_PID" "$TO_WORKLOAD"
}

dismiss() {
	(printf x >&"$2") && wait "$1"
}

@test "top: 40 processes of 50 ms each are 2 s of CPU" {
	start_workload consumers brief 40 50
	start_rztool top --json --comm brief
	step_workload
	stop_rztool
	check ".rows | $BRIEF_IS_COUNTED"
	check '(.rows | length) == 40 and .total.cpu_ns == sum(.rows[].cpu_ns) and .total.cpu_ns >= 2e9
		and .total.exits == 40 and .total.exited_cpu_ns == .total.cpu_ns
		and all(.rows[]; .exited and .state == "exited" and .cpu_ns >= 50e6 and .threads == 0)'
}

@test "top: intervals that cut through short lives add up" {
	measure top --interval 16ms -- consumers brief 10 30
	# An interval may end before a child has taken its name.
	check_all 'length > 2 and ([.[].rows[]] | group_by(.pid) | map(select(any(.comm == "brief")))
		| length == 10 and (sum(.[][].cpu_ns) | near($truth.cpu_ns; 0.02)))'
}

@test "top: a full table keeps the total, and the living" {
	start_workload consumers brief 60 2
	start_rztool top --json --max-rows 16 --comm brief --comm consumers
	step_workload
	stop_rztool
	check 'row(.other).cpu_ns > 0 and .total.cpu_ns == sum(.rows[].cpu_ns)
		and (.total.cpu_ns - row(.pid == $pid).cpu_ns) >= 60 * 2e6 and .total.exits == 60
		and any(.notes[]; contains("--max-rows"))' --argjson pid "$WORKLOAD_PID"
}

@test "top: a process's last work, freeing its memory, counts too" {
	start_workload consumers brief 3 0 128
	start_rztool top --json --comm brief
	step_workload
	stop_rztool
	check ".rows | $BRIEF_IS_COUNTED"
}

# bats test_tags=host
@test "top: more exits than the ring holds are all counted, or reported lost" {
	start_workload consumers storm 160
	start_rztool top --json --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.lost.events_dropped == null and (.total.exits | near(16000; 0.001))'

	start_workload consumers storm 160
	start_rztool top --json --pid "$WORKLOAD_PID" --strict
	kill -STOP "$RZTOOL_PID"
	step_workload
	kill -CONT "$RZTOOL_PID"
	stop_rztool 6
	check '.total.exits < 16000 and .total.exits + .lost.events_dropped >= 16000'
}

# bats test_tags=host
@test "top: PROGRAM is no zombie, and --top keeps the heaviest" {
	measure top --top 2 -- consumers brief 2 100
	check '(.rows | map(.comm)) == ["brief", "brief"] and .omitted.rows == 1 and .total.zombies == 0'
}

@test "top: three spinners on one CPU run for one part and wait for two" {
	start_workload scheduling threads 3 1000
	start_rztool top --json --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	# What a hypervisor takes from the running thread is on neither of that thread's clocks.
	check '(.total.steal_pct / 100 * .total.cpus * .duration_ns) as $stolen
		| ($truth.wall_ns - $truth.cpu_ns) as $off_cpu
		| .rows | only | .comm == "threaded" and (.cpu_ns | near($truth.cpu_ns; 0.05))
		and .runq_ns <= 1.1 * $off_cpu and .runq_ns >= 0.9 * $off_cpu - $stolen'
}

@test "top: a starved thread waits, although the kernel has yet to book it" {
	need_realtime
	need_two_cpus
	start_workload scheduling starve
	measure top --duration 400ms --pid "$(pgrep -P "$WORKLOAD_PID" -x starved)"
	check '.duration_ns as $window | .rows | only | .state == "runnable" and .runq_ns > $window / 2'
}

@test "top: threads share their memory, and only the window's I/O counts" {
	make_loop 2M
	start_workload consumers hoard 64 "$LOOP"
	start_rztool top --json --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.rows | only | .threads == 4 and (.exited | not) and (.rss_bytes | near($truth.rss_bytes; 0.05))
		and .read_bytes == $truth.read_bytes and .read_bytes >= 2097152 and .write_bytes == 3145728
		and .io_bytes == .read_bytes + .write_bytes'
	measure top --duration 10ms --by thread --pid "$WORKLOAD_PID"
	check '(.rows | map(.tid) | unique | length) == 4 and .total.rss_bytes == .rows[0].rss_bytes'
}

@test "top: each process's memory counts once, whatever a row is" {
	start_family crowd 3 4
	measure top --duration 10ms --comm crowd
	check '(.rows | length) == 3 and all(.rows[]; .rss_bytes > 0) and .total.rss_bytes == sum(.rows[].rss_bytes)'
	local all
	all=$(jq .total.rss_bytes "$REPORT")
	for keys in comm process,cgroup; do
		measure top --duration 10ms --comm crowd --by "$keys"
		check '.total.rss_bytes == sum(.rows[].rss_bytes) and (.total.rss_bytes | near($all; 0.2))' \
			--argjson all "$all"
	done
}

@test "top: reports by interval find the same threads as a single one, however they are read" {
	local view='[.rows[] | [.tid, .comm, .state, .threads, .started_ns]] | sort'

	start_stuck
	start_family crowd 5 10
	eventually all_are_asleep
	local chosen=(top --by thread --comm crowd --comm undead --comm blocked)
	measure "${chosen[@]}" --duration 10ms
	jq "$view" "$REPORT" >single
	measure "${chosen[@]}" --duration 60ms --interval 20ms --overhead
	check_all "all(.[]; (.rows | length) == 52 and ($view) == \$single[0] and .total.rss_bytes > 0)" \
		--slurpfile single single
	# Since 6.7, but not in a pid namespace.
	if grep -q bpf_iter_task_new /sys/kernel/btf/vmlinux && [[ $(cat /proc/2/comm) == kthreadd ]]; then
		check_all 'all(.[].overhead[] | select(.program == "scan"); .runs == 0)'
	fi
}

# bats test_tags=host
@test "top: more threads than one walk holds are all counted, once" {
	start_rztool top --json --interval 50ms --by comm --comm crowd
	start_family crowd 5 900
	eventually reported '.total.threads == 4500'
	stop_rztool
	check_all '.[-1].total.threads == 4500 and all(.[]; .total.threads <= 4500)'
}

all_are_asleep() {
	[[ -z $(pgrep --lightweight --runstates R -x 'crowd|blocked') ]]
}

has_state() {
	[[ $(sed 's/.*) //' "/proc/$1/stat") == "$2"* ]]
}

start_stuck() {
	start_family stuck
	eventually has_state "$(truth .blocked)" D
	eventually has_state "$(truth .headless)" Z
}

@test "top: disk sleep and zombies are flagged; a process without its main thread is neither" {
	start_stuck
	measure top --duration 10ms --comm undead --comm blocked --comm headless
	check '(row(.pid == $truth.zombie) | .state == "zombie" and .exited and .cpu_ns == 0)
		and (row(.pid == $truth.blocked) | .state == "disk" and .disk_threads == 1)
		and (row(.pid == $truth.headless) | .threads == 1 and .zombies == 0 and .rss_bytes > 0)
		and .total.zombies == 1'
	rztool top --duration 10ms --comm undead --comm blocked >"$REPORT"
	run awk '$1 == "stuck" { print $3, $4 }' "$REPORT"
	assert_line 'undead zombie'
	assert_line 'blocked disk'
}

# bats test_tags=host
@test "top: a frozen process is in disk sleep, as for ps and threads" {
	local freezer

	freezer=$(findmnt -nf -t cgroup -O freezer -o TARGET) || skip "there is no cgroup v1 freezer"
	freezer+=/rztool-test.$$
	mkdir "$freezer"
	at_end eventually remove_cgroup "$freezer"
	start_workload calls hang
	echo "$WORKLOAD_PID" >"$freezer/cgroup.procs"
	at_end sh -c 'echo THAWED >"$0"' "$freezer/freezer.state"
	echo FROZEN >"$freezer/freezer.state"
	eventually has_state "$WORKLOAD_PID" D
	for command in top threads; do
		measure "$command" --duration 50ms --pid "$WORKLOAD_PID"
		check '.rows | only | .state == "disk"'
	done
}

@test "top: a thread that calls exec is not charged its past again" {
	start_workload consumers takeover
	start_rztool top --json --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.rows | only | .comm == "heir" and .cpu_ns >= 0.95 * $truth.cpu_ns and .cpu_ns < $truth.cpu_ns + 150e6'
}

@test "top: --by cgroup gathers what exited there" {
	make_cgroup v2
	start_workload consumers brief 5 20
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	start_rztool top --json --by cgroup,comm --cgroup "$CGROUP"
	step_workload
	stop_rztool
	check "(.rows | $BRIEF_IS_COUNTED) and all(.rows[]; .cgroup == \$path)" --arg path "$CGROUP_PATH"
}

@test "top: in a container, pids are its own, and rztool has no row" {
	RZTOOL_UNDER=("${CONTAINER[@]}" sh -c '"$@"; exit' sh)
	measure top --duration 20ms
	check '(.rows | only | .pid == 1 and .comm == "sh") and any(.notes[]; contains("pid namespace"))'
}

@test "top: --no-kernel leaves out kernel threads" {
	[[ $(cat /proc/2/comm) == kthreadd ]] || skip "this pid namespace has no kernel threads"
	start_family crowd 1 2
	measure top --duration 10ms --comm kthreadd --comm crowd
	check '.rows | map(.comm) | unique == ["crowd", "kthreadd"]'
	measure top --duration 10ms --comm kthreadd --comm crowd --no-kernel
	check '.rows | map(.comm) | unique == ["crowd"]'
}

# with_files FOLDER PATH...: from here on rztool sees FOLDER/PATH in the place of each PATH.
with_files() {
	RZTOOL_UNDER=(unshare --mount sh -ec 'for path in $2; do mount --bind "$1$path" "$path"; done
		shift 2; exec "$@"' sh "$1" "${*:2}")
}

put() {
	mkdir -p "$(dirname "fake$1")"
	printf '%s\n' "${@:2}" >"fake$1"
}

@test "top: the summary agrees with procfs" {
	measure top -- scheduling spin 300
	check '.total | .cpus == $cpus and .memory_bytes == $kib * 1024 and .memory_available_bytes > 0
		and (.busy_pct - .user_pct - .system_pct | fabs) < 0.01 and .load1 >= 0' \
		--argjson cpus "$(getconf _NPROCESSORS_ONLN)" \
		--argjson kib "$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)"
	check '.total.busy_pct > 0 and .total.busy_pct <= 100'
}

# bats test_tags=host
@test "top: shares and rates are of the report alone" {
	put /proc/stat 'cpu  1000 0 1000 1000 1000 0 0 1000 0 0'
	put /proc/vmstat 'nr_free_pages 1' 'pswpin 100' 'pswpout 200'
	put /proc/loadavg '1.50 2.25 3.00 1/100 1'
	put /proc/meminfo 'MemTotal: 4096 kB' 'MemAvailable: 1024 kB' 'SwapTotal: 512 kB' 'SwapFree: 384 kB'
	put /proc/pressure/cpu 'some avg10=0.00 total=5000' 'full avg10=0.00 total=0'
	put /proc/pressure/io 'some avg10=0.00 total=7' 'full avg10=0.00 total=0'
	[[ -d /proc/pressure ]] || skip "the kernel has no CONFIG_PSI"
	with_files fake /proc/{stat,vmstat,loadavg,meminfo,pressure}
	local launched=${EPOCHREALTIME/./} ready
	start_rztool top --json --pid $$
	ready=${EPOCHREALTIME/./}
	put /proc/stat 'cpu  1030 10 1010 1025 1010 5 5 1005 30 0'
	put /proc/vmstat 'nr_free_pages 1' 'pswpin 103' 'pswpout 205'
	put /proc/pressure/cpu 'some avg10=0.00 total=5900' 'full avg10=0.00 total=0'
	local least_us=$((${EPOCHREALTIME/./} - ready))
	stop_rztool
	check '.total
		| [.busy_pct, .user_pct, .system_pct, .iowait_pct, .steal_pct] == [60, 40, 20, 10, 5]
		and [.load1, .load5, .load15] == [1.5, 2.25, 3] and .memory_available_bytes == 1048576
		and [.swap_used_bytes, .swap_in_bytes, .swap_out_bytes] == [131072, 3 * $page, 5 * $page]
		and .cpu_pressure_pct >= 90e3 / $most_us - 0.001 and .cpu_pressure_pct <= 90e3 / $least_us + 0.001
		and .io_pressure_pct == 0 and .memory_pressure_pct == null' --argjson page "$(getconf PAGESIZE)" \
		--argjson least_us "$least_us" --argjson most_us $((${EPOCHREALTIME/./} - launched))
	check 'any(.notes[]; contains("pressure is null"))'
}

# bats test_tags=host
@test "top: swapping counts in full when swap is switched on during the run" {
	put /proc/vmstat 'nr_free_pages 1' 'pswpin 100' 'pswpout 200'
	put /proc/meminfo 'MemTotal: 4096 kB' 'MemAvailable: 1024 kB' 'SwapTotal:   0 kB' 'SwapFree: 0 kB'
	with_files fake /proc/{vmstat,meminfo}
	start_rztool top --json --interval 20ms --pid $$
	eventually awk 'END { exit NR < 2 }' "$REPORT"
	# In place, so that no report finds a file empty.
	printf 'nr_free_pages 1\npswpin 103\npswpout 205' 1<>fake/proc/vmstat
	printf 'MemTotal: 4096 kB\nMemAvailable: 1024 kB\nSwapTotal: 512' 1<>fake/proc/meminfo
	stop_rztool
	check_all '.[1].total.swap_in_bytes == 0 and sum(.[].total.swap_in_bytes) == 3 * $page
		and sum(.[].total.swap_out_bytes) == 5 * $page' --argjson page "$(getconf PAGESIZE)"
}

# bats test_tags=host
@test "top: sensors are read where sysfs has them, and null where it does not" {
	mkdir -p fake/sys/{class,firmware,devices/system/cpu}
	cp /sys/devices/system/cpu/{online,possible} fake/sys/devices/system/cpu
	with_files fake /sys/{class,firmware,devices/system/cpu}
	measure top --duration 10ms --pid $$
	check '(.total | [.temperature_celsius, .frequency_hertz, .gpu_busy_pct, .power_profile] | all(. == null))
		and any(.notes[]; contains("no sensor"))'
	check_fails 4 'not measured' top --duration 10ms --pid $$ --fail-if 'temperature_celsius>90' -o /dev/null

	put /sys/class/hwmon/hwmon0/name drivetemp
	put /sys/class/hwmon/hwmon0/temp1_input 99000
	put /sys/class/hwmon/hwmon1/name coretemp
	put /sys/class/hwmon/hwmon1/temp1_input 55000
	put /sys/class/hwmon/hwmon1/temp2_input 61000
	put /sys/class/hwmon/hwmon1/temp3_input 255000
	put /sys/class/hwmon/hwmon1/temp4_input broken
	put /sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq 1000000
	put /sys/devices/system/cpu/cpufreq/policy1/scaling_cur_freq 4000000
	put /sys/class/drm/card0/device/gpu_busy_percent 37
	put /sys/firmware/acpi/platform_profile balanced
	measure top --duration 10ms --pid $$
	check '.total | [.temperature_celsius, .frequency_hertz, .gpu_busy_pct, .power_profile] == [61, 2.5e9, 37, "balanced"]'
	run "${RZTOOL_UNDER[@]}" rztool top --duration 10ms --pid $$
	assert_line 'Sensors 61C  2.50GHz  gpu 37.0%  profile balanced'
	check_fails 2 'not a number' top --fail-if 'power_profile>0'
	run -5 "${RZTOOL_UNDER[@]}" rztool top --duration 10ms --pid $$ --fail-if 'temperature_celsius>60'
}

# bats test_tags=host
@test "top: text has five leaders of each kind, or one table with --sort" {
	start_family crowd 8 1
	start_rztool top --comm crowd --comm brief
	consumers brief 7 20 >/dev/null
	stop_rztool
	check_fits_80_columns
	assert_equal "$(grep -c '^cpu .* brief  *exited' "$REPORT") $(grep -c '^rss .* crowd ' "$REPORT")" '5 5'
	grep -q '^Threads 8 .* of it by 7 that exited$' "$REPORT"

	rztool top --duration 10ms --comm crowd --sort rss --top 7 >"$REPORT"
	assert_equal "$(grep -cE '^ *[0-9]+ +crowd ' "$REPORT")" 7
	grep -q '1 more not shown' "$REPORT"
}

# bats test_tags=host
@test "top: in steady state it asks the kernel for no memory" {
	start_family crowd 50 10
	for format in text json; do
		strace -f -o calls -e trace=%memory,write rztool top --format "$format" --interval 16ms \
			--duration 1s --comm crowd >/dev/null 2>&1
		run awk '$2 ~ /^write\(1,/ { reports++; calls += reports > 3 ? pending : 0; pending = 0 }
			$2 ~ /^(brk|m)/ { pending++ } END { print (reports > 3), (calls <= 1) }' calls
		assert_output '1 1'
	done
}

# on_terminal LINES ARGUMENT...
on_terminal() {
	TERM=${TERMINAL:-xterm} script -qec "stty rows $1 cols 80; rztool ${*:2}" /dev/null >"$REPORT" </dev/null
}

# bats test_tags=host
@test "top: a terminal is redrawn in place, and a pipe is appended to" {
	start_family crowd 8 1
	on_terminal 10 top --interval 16ms --duration 1s --comm crowd
	# Each frame starts at the top, and all but the last fit the terminal.
	run awk -v RS='\033\\[H' 'NR > 1 { frames++; tall += last > 9; last = gsub(/\n/, ""); untitled += !/Top for/ }
		END { print (frames > 1), tall, untitled, (last > 9) }' "$REPORT"
	assert_output '1 0 0 1'

	TERMINAL=dumb on_terminal 10 top --interval 16ms --duration 100ms --comm crowd
	run ! grep -qF $'\e[H' "$REPORT"
	TERM=xterm rztool top --interval 16ms --duration 1s --comm crowd | cat >"$REPORT"
	run ! grep -q $'\e' "$REPORT"
	(($(grep -c '^Top for' "$REPORT") > 1))
}

# bats test_tags=host
# bats test_tags=host
@test "top: -f waybar writes a line for each report, in which names are no markup" {
	cp "$(command -v shortages)" '<b>a&b'
	rztool top --format waybar -- './<b>a&b' ends 0 >"$REPORT" 2>"$ERRORS"
	check '(keys == ["class", "percentage", "text", "tooltip"]) and .class != "normal"
		and (.text | test("^cpu [0-9]+% mem [0-9]+% crasher$"))
		and (.tooltip | test("^<tt>Top for [^<>]*program &lt;b&gt;a&amp;b[^<>]*SIGSEGV[^<>]*</tt>$"))'
	start_workload shortages descriptors 500
	start_rztool top --format waybar --interval 20ms --pid "$WORKLOAD_PID"
	eventually has_reports 2
	stop_rztool
	check_all 'all(.class == "critical" and (.tooltip | contains("500 of 500")))'
	rztool top --duration 10ms --json --pid "$WORKLOAD_PID" | rztool report --format waybar >"$REPORT"
	check '.class == "critical"'
	check_fails 2 'runqlat has none' runqlat --format waybar
}

# bats test_tags=host
@test "top: SIGRTMIN steps through the intervals, and SIGRTMIN+1 hides and shows kernel threads" {
	start_rztool top --json --interval 1h --comm kthreadd
	kill -s RTMIN+1 "$RZTOOL_PID"
	eventually has_reports 1
	kill -s RTMIN+1 "$RZTOOL_PID"
	eventually has_reports 2
	# To 5s, 2s, 1s, 500ms, 250ms and 100ms. Each can end only one report.
	for _ in {1..6}; do kill -s RTMIN "$RZTOOL_PID"; done
	eventually has_reports 15
	kill -s RTMIN "$RZTOOL_PID"
	stop_rztool
	check_all '(.[:3] | map(.rows | length)) == [1, 0, 1]
		and (.[8:15] | map(.duration_ns) | sort | .[3] | near(100e6; 0.5))'

	start_rztool top --json --pid $$
	kill -s RTMIN "$RZTOOL_PID"
	stop_rztool
	check '.ended == "signal"'
}

@test "top: the manual's recipe for a status bar works" {
	recipe=$(sed -n '/^rztool top -i 2 /,/^```/p' "$BATS_TEST_DIRNAME/../docs/top.md" | sed '$d')
	run --separate-stderr bash -c "${recipe/-i 2 -d inf/-d 300ms -p $$}"
	assert_output --regexp '^cpu [0-9]+% mem [0-9]+% load [0-9.]+ [^ ]+$'
}

# bats test_tags=host,sanitized
@test "top: every format is sound under the sanitizers" {
	for format in text json csv prom; do
		rztool-sanitized top --format "$format" --interval 20ms --overhead --by thread,cgroup \
			--output "$format" -- consumers brief 5 10 >/dev/null
	done
	promtool check metrics <prom
	grep -q '^rztool_top_all_memory_available_bytes ' prom
}

@test "top: a process keeps its figures when its main thread exits, or another calls exec" {
	need_bpf top
	start_workload heirs leaderless 64
	step_workload
	start_rztool top --json -p "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.rows | only | .threads == 1 and .state != "zombie" and (.rss_bytes | near(64 * 1048576; 0.1))
		and .cpu_ns > 190e6 and .cpu_ns < 300e6'
	start_workload heirs usurp 300 300 heirs work 100
	start_rztool top --json -p "$WORKLOAD_PID"
	step_workload
	step_workload
	stop_rztool
	check '.rows | only | .threads == 1 and .cpu_ns > 390e6 and .cpu_ns < 520e6'
}
