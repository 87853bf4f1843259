# Running every command of the table against the witness. Load it after helpers and devices.
# shellcheck shell=bash disable=SC2016,SC2034

# shellcheck source=commands.bash
source "${BASH_SOURCE[0]%/*}/commands.bash"

declare -gA RUN_PIDS

# Commands for which this kernel lacks something are left out. The core ones need only BTF.
setup_file() {
	need_bpf runqlat
	WORKING=$(rztool doctor --json | jq -r --arg core "${CORE_COMMANDS[*]}" \
		'(.rows | map(select(.status == 4).command) - ($core | split(" "))) as $lacking
		| $ARGS.positional - $lacking | join(" ")' --args "${COMMANDS[@]}")
	export WORKING
}

setup() {
	common_setup
	allow_locked_memory
	read -ra COMMANDS <<<"${ONLY:-$WORKING}"
}

# start_witness THREADS ROUNDS [WRAPPER...]: step_workload then makes it act. Sets WITNESS_PID.
start_witness() {
	make_filesystem ext4 8M
	make_loop 1M
	start_workload "${@:3}" witness "$MOUNT/file" "$LOOP" "$1" "$2"
	WITNESS_PID=$(truth .pid)
}

# use_run NAME: the helpers then speak of that run. Its name is its command, with any .SUFFIX.
use_run() {
	COMMAND=${1%%.*} REPORT=$BATS_TEST_TMPDIR/$1.json ERRORS=$BATS_TEST_TMPDIR/$1.errors
	RZTOOL_PID=${RUN_PIDS[$1]:-}
	read -ra WITNESS_OPTIONS <<<"${OPTIONS[$COMMAND]//PID/${WITNESS_PID:-}}"
}

# start_run NAME OPTION...: with the options of its row, and those.
start_run() {
	use_run "$1"
	start_rztool "$COMMAND" --json "${WITNESS_OPTIONS[@]}" "${@:2}" || return
	RUN_PIDS[$1]=$RZTOOL_PID
}

# The same, for a run that may refuse to start.
try_run() {
	start_run "$@" 2>/dev/null
}

# check_refusal REMEDY: the run in use failed or was not permitted, and says what to do.
check_refusal() {
	local status=0

	wait "$RZTOOL_PID" || status=$?
	[[ $status == [13] && $(tr -s '\n ' ' ' <"$ERRORS") == *"$1"* && ! -s $REPORT ]] ||
		fail "${REPORT##*/}: wanted status 1 or 3 and '$1', got $status and: $(cat "$ERRORS")"
}

# with_descriptors COUNT COMMAND...: for RZTOOL_UNDER. It closes the shell's own, but for --ready-fd.
with_descriptors() {
	local fd

	for fd in "/proc/$BASHPID/fd/"*; do
		fd=${fd##*/}
		[[ $fd == [0129] ]] || exec {fd}>&-
	done
	exec prlimit --nofile="$1" "${@:2}"
}

# Prints {measured, expected, lost, verdict} for the run in use.
judge_run() {
	jq -cs --slurpfile truths "$TRUTH" --argjson tolerance "${TOLERANCE[$COMMAND]}" "$JQ_PRELUDE"'
		def own: .rows[] | select(.comm == "witness");
		{measured: sum(.[] | '"${MEASURED[$COMMAND]}"'), expected: ('"${EXPECTED[$COMMAND]}"'),
			lost: sum(.[].lost | del(.samples_missed)[])}
		| .verdict = (.expected > 0 and .measured <= .expected * (1 + $tolerance)
			and .measured + .lost >= .expected * (1 - $tolerance) and .measured >= .expected / 4)' "$REPORT"
}

check_run() {
	local judgement

	judgement=$(judge_run)
	[[ $judgement == *'"verdict":true'* ]] || fail "${REPORT##*/}: $judgement
$(head -n 10 "$ERRORS")"
}

# finish_runs NAME...: the witness acts once, and each run is ended and checked.
finish_runs() {
	local name

	step_workload
	for name; do
		# A wrapper may have had to fork.
		pkill -INT --exact rztool --parent "${RUN_PIDS[$name]}" || kill -INT "${RUN_PIDS[$name]}"
	done
	for name; do
		use_run "$name"
		await_rztool
		check_run
	done
}

# as_nobody COMMAND [WRAPPER...]: rztool then runs as nobody, with that command's capabilities.
as_nobody() {
	local capabilities

	[[ -v AS_NOBODY ]] || { become_nobody && AS_NOBODY=("${RZTOOL_UNDER[@]}"); }
	capabilities=$(capabilities_for_setpriv "$1")
	RZTOOL_UNDER=("${AS_NOBODY[@]}" --inh-caps "$capabilities" --ambient-caps "$capabilities" "${@:2}")
}

# capabilities_for_setpriv COMMAND
capabilities_for_setpriv() {
	local list=${CAPABILITIES[$1]}

	# Debian's kernels have a level at which CAP_PERFMON opens no perf event.
	[[ $1 != counters && $1 != profile ]] || (($(</proc/sys/kernel/perf_event_paranoid) <= 2)) ||
		list+=,sys_admin
	echo "-all${list:+,+${list//,/,+}}"
}

# has_key COMMAND KEY
has_key() {
	rztool "$1" --by no-such-key 2>&1 | grep -qE "(from:|,|^ +) ?$2[,.]"
}
