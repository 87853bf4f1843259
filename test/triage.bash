# Staging incidents for triage with workloads that know their own figures.
# shellcheck shell=bash disable=SC2016,SC2034

triage_setup() {
	common_setup
	need_bpf tcpretrans # the quickest to try; not_checked then speaks for the others
	make_cgroup v2
	TRIAGE_CGROUP=$CGROUP
	TARGET=(--cgroup "$CGROUP")
	INSIDE=(nice -n -15 sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP")
	UNDISTURBED=(chrt --fifo 1)
}

# inside PROGRAM...: runs it in the test's cgroup, ahead of whatever else the machine does.
inside() {
	"${INSIDE[@]}" "$@" >>"$TRUTH"
}

# also_inside DIRECTORY: `inside` then joins this cgroup of a controller too.
also_inside() {
	TARGET+=(--cgroup "$1")
	INSIDE+=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$1")
}

# By the kernel's own books: the CPU time outside the test's cgroup, and the time of all requests to
# the disks that tests do not make.
use_by_others() {
	awk -v tick_ns=$((1000000000 / $(getconf CLK_TCK))) '
		$1 == "cpu" { cpu += ($2 + $3 + $4 + $7 + $8 + $9) * tick_ns }
		$1 == "usage_usec" { cpu -= $2 * 1000 }
		FILENAME == "/proc/diskstats" && $3 !~ /^loop/ { disk += $14 * 1e6 }
		END { printf "%.0f %.0f\n", cpu, disk }' /proc/stat "$TRIAGE_CGROUP/cpu.stat" /proc/diskstats
}

start_triage() {
	start_rztool triage --json "${TARGET[@]}" "$@"
	read -r OTHERS_CPU_NS OTHERS_DISK_NS < <(use_by_others)
}

# watch_for TIME: a whole window, in which nothing more is staged.
watch_for() {
	start_triage --duration "$1"
	await_rztool
}

# Sets OUTER to a filesystem whose freezing stalls all that lies on it.
make_outer() {
	make_filesystem ext4 64M
	OUTER=$MOUNT
}

# stall_workload: freezes OUTER under the workload. The sleep is the incident's length.
stall_workload() {
	freeze "$OUTER"
	block_workload
	sleep 1
	thaw "$OUTER"
	await_workload_end
}

prepare_fsync() {
	make_outer
	make_filesystem ext4 16M "$OUTER"
	start_workload "${INSIDE[@]}" incidents fsync "$MOUNT/wal"
	# Or the journal's periodic commit may be the request that stalls, in place of the workload's.
	sync --file-system "$MOUNT"
}

# drop MATCH: in a new NETNS.
drop() {
	make_netns
	ip -n "$NETNS" link set lo mtu 1500 gso_max_segs 1
	ip netns exec "$NETNS" nft "add table inet loss
		add chain inet loss input { type filter hook input priority 0; }
		add rule inet loss input $1 drop"
}

upload() {
	inside tcp upload "/run/netns/$NETNS" "/run/netns/$NETNS" "$@"
}

# Other work on the machine may really keep ours from a CPU, or share its disk. Such a finding is no
# fault, but only if the kernel's books show enough of that work. On a quiet machine none is excused.
FINDINGS='def is_by_others($measured):
	if .kind == "cpu_contention" then
		(.culprit.pid // -1 | IN($measured[]) | not) and $others.cpu_ns >= .time_lost_ns / 2
	elif .kind | IN("disk_latency", "fs_stall") then
		(.evidence.device // "" | startswith("loop") | not) and $others.disk_ns >= .time_lost_ns / 2
	elif .kind == "cpu_steal" then $others.cpu_ns >= .time_lost_ns / 2
	else false end;
def unexplained: [.reports.runqlat.rows[].pid] as $measured
	| .findings | map(select(is_by_others($measured) | not));
def found($kind): unexplained + .findings | map(select(.kind == $kind)) | .[0] // error("no \($kind)");'

# Prints what others have used since start_triage, for $FINDINGS.
others_since_start() {
	local cpu disk

	read -r cpu disk < <(use_by_others)
	echo "{\"cpu_ns\": $((cpu - OTHERS_CPU_NS)), \"disk_ns\": $((disk - OTHERS_DISK_NS))}"
}

# check_findings KINDS [EXPRESSION [JQ OPTION...]]: those that are no symptom are of just these
# kinds, and the expression is true of the report. ALSO_TRUE may hold a condition for other findings.
check_findings() {
	local kinds='($kinds | split(" ") | sort)' causes='map(select(.symptom_of == null))' others

	others=$(others_since_start)
	check "$FINDINGS .total.not_checked == 0 and $kinds - (.findings | $causes | map(.kind)) == []
		and (unexplained | $causes | map(select(${ALSO_TRUE:-false} | not).kind)) - $kinds == []
		and (${2:-true})" --arg kinds "$1" --argjson others "$others" "${@:3}" || {
		echo "others used $others"
		jq -c '.findings[]' "$REPORT"
		return 1
	}
}

# The command that each finding recommends is one that rztool accepts.
check_next_commands_run() {
	local next commands

	commands=$(jq -er '.findings[].next' "$REPORT")
	while read -r next; do
		[[ $next == 'rztool '* ]]
		eval "$next -d 1ms" >/dev/null 2>"$ERRORS" || fail "$next: $(cat "$ERRORS")"
	done <<<"$commands"
}
