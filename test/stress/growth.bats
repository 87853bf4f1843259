#!/usr/bin/env bats
# What a run costs as threads, rows and time grow.
#
# Ten times the work may cost 13 times as much, which allows for the machine's noise. A run of 1 s
# is compared with one of 10 s. With a row for each process, in JSON and in Prometheus format,
# neither rztool's memory nor that of its maps may grow by 1 MiB while 30,000 processes come and go.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154

load stress

MOST_RATIO=13 # ten, and the noise of a shared machine
MOST_GROWTH_KIB=1024

declare -gA COSTS RUN_PIDS

# cpu_ms COMMAND...: prints its CPU time, with that of any job that it waits for.
cpu_ms() {
	local TIMEFORMAT='%3U %3S' times

	{ time "$@" >/dev/null 2>&4; } 4>&2 2>"$BATS_TEST_TMPDIR/time.$BASHPID" || return
	read -ra times <"$BATS_TEST_TMPDIR/time.$BASHPID"
	echo $((10#${times[0]/./} + 10#${times[1]/./}))
}

# check_ratios SMALL LARGE: of the COSTS under those names.
check_ratios() {
	local command small large failed=()

	figures 'CPU, ms' "$1" "$2"
	for command in "${COMMANDS[@]}"; do
		small=${COSTS[$command $1]} large=${COSTS[$command $2]}
		figures "$command" "$small" "$large"
		((large <= MOST_RATIO * (small + 1))) || failed+=("$command")
	done
	((${#failed[@]} == 0)) || fail "grew too fast: ${failed[*]}"
}

# Sets BY_THREAD to the options that give each thread a row, where the command can.
choose_rows() {
	BY_THREAD=()
	! has_key "$1" thread || BY_THREAD=(--by thread --max-rows 100000)
}

@test "growth: ten times the threads" {
	for threads in 1000 10000; do
		start_witness "$threads" 1
		for command in "${COMMANDS[@]}"; do
			choose_rows "$command"
			COSTS[$command $threads]=$(cpu_ms rztool "$command" --json -d 100ms "${BY_THREAD[@]}")
		done
		end_job "$WORKLOAD_PID"
	done
	check_ratios 1000 10000
}

@test "growth: ten times the rows" {
	local with_rows=()

	for command in "${COMMANDS[@]}"; do ! has_key "$command" thread || with_rows+=("$command"); done
	COMMANDS=("${with_rows[@]}")
	for threads in 1000 10000; do
		start_witness "$threads" 1
		for command in "${COMMANDS[@]}"; do start_run "$command" --by thread --max-rows 100000; done
		step_workload
		for command in "${COMMANDS[@]}"; do
			use_run "$command"
			# Only the ending counts, since the larger run also lasts longer.
			read -r before_ns _ <"/proc/$RZTOOL_PID/schedstat"
			cpu_ms stop_rztool >cost
			COSTS[$command $threads]=$(($(<cost) - before_ns / 1000000))
			check_run
		done
		end_job "$WORKLOAD_PID"
	done
	check_ratios 1000 10000
}

@test "growth: ten times the duration" {
	for duration in 1s 10s; do
		for command in "${COMMANDS[@]}"; do
			cpu_ms rztool "$command" --json -d "$duration" -i 250ms >"$command.cost" 2>/dev/null 3>&- &
			RUN_PIDS[$command]=$!
		done
		for command in "${COMMANDS[@]}"; do
			wait "${RUN_PIDS[$command]}"
			COSTS[$command $duration]=$(<"$command.cost")
		done
	done
	check_ratios 1s 10s
}

# footprint PID: prints its own memory in KiB, that of its maps, and its descriptors.
footprint() {
	cat "/proc/$1/status" "/proc/$1/fdinfo/"* 2>/dev/null | awk '
		$1 == "RssAnon:" { own = $2 } $1 == "memlock:" { maps += $2 / 1024 } $1 == "pos:" { fds++ }
		END { printf "%d %d %d\n", own, maps, fds }'
}

# least_footprint PID: of several looks, since a report being written takes more for a moment.
least_footprint() {
	for _ in {1..5}; do
		footprint "$1"
		sleep 0.03
	done | sort -n | head -n 1
}

forks_reach() {
	(($(awk '$1 == "processes" { print $2 }' /proc/stat) >= $1)) || { sleep 0.2 && false; }
}

await_forks() {
	local PATIENCE=200 # a busy machine forks slowly

	eventually forks_reach $(($(awk '$1 == "processes" { print $2 }' /proc/stat) + $1))
}

# check_flat OPTION...: all commands at once, with a row for each process where they can.
check_flat() {
	local -A early
	local command options before after failed=()

	for command in "${COMMANDS[@]}"; do
		options=()
		! has_key "$command" process || options=(--by process --max-rows 50)
		# A report's own size, which follows the rate of forks, must not pass for growth.
		[[ $command != triage ]] || options=(--max-rows 50)
		use_run "$command"
		start_rztool "$command" --interval 500ms --output "$command.out" "${options[@]}" "$@"
		RUN_PIDS[$command]=$RZTOOL_PID
	done
	start_storm --fork 2
	await_forks 10000
	for command in "${COMMANDS[@]}"; do early[$command]=$(least_footprint "${RUN_PIDS[$command]}"); done
	await_forks 30000
	figures command 'own, KiB' later 'maps, KiB' later descriptors later
	for command in "${COMMANDS[@]}"; do
		use_run "$command"
		read -ra before <<<"${early[$command]}"
		read -ra after < <(least_footprint "$RZTOOL_PID")
		figures "$command" "${before[0]}" "${after[0]}" "${before[1]}" "${after[1]}" "${before[2]}" "${after[2]}"
		((after[0] > 0 && after[0] - before[0] <= MOST_GROWTH_KIB && after[1] - before[1] <= MOST_GROWTH_KIB &&
			after[2] - before[2] <= 16)) || failed+=("$command")
	done
	for command in "${COMMANDS[@]}"; do use_run "$command" && stop_rztool; done
	((${#failed[@]} == 0)) || fail "grew: ${failed[*]}"
}

@test "growth: memory is flat while 30,000 processes come and go" {
	check_flat --json
}

@test "growth: the same with cumulative metrics" {
	check_flat --format prom
}

@test "growth: kernel memory at its most" {
	# kibibytes CPUS OPTION...
	kibibytes() { echo $(($("$BATS_TEST_DIRNAME/kernel-memory" "$1" "$command" "${always[@]}" "${@:2}") >> 10)); }

	figures KiB '2 CPUs' 'each CPU' '1,000 rows' '256 CPUs' heaviest
	for command in "${COMMANDS[@]}"; do
		always=()
		[[ $command != profile ]] || always=(--off-cpu) # no timer opens on a CPU that is made up
		few=$(kibibytes 2) many=$(kibibytes 256)
		((many > 0)) || continue
		# shellcheck disable=SC2086
		figures "$command" "$few" $(((many - few) / 254)) \
			$((($(kibibytes 2 --max-rows 40000) - $(kibibytes 2 --max-rows 20000)) / 20)) \
			"$many" "$(kibibytes 256 -i 1 ${HEAVIEST[$command]})"
		((many > few))
	done
}
