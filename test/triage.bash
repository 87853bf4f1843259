# Staging incidents for triage. With TRIAGE_TALLY set, as by test/bench/triage-rates, triage gets no
# target and each verdict is added to that file.
# shellcheck shell=bash disable=SC2016,SC2034

triage_setup() {
	common_setup
	need_bpf tcpretrans # the quickest to try; not_checked then speaks for the others
	make_cgroup v2
	TARGET=(--cgroup "$CGROUP")
	INSIDE=(nice -n -15 sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP")
	# On the whole machine, this would starve kernel threads, and so stage a second incident.
	UNDISTURBED=(chrt --fifo 1)
	[[ -z ${TRIAGE_TALLY:-} ]] || UNDISTURBED=()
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

start_triage() {
	[[ -z ${TRIAGE_TALLY:-} ]] || TARGET=()
	start_rztool triage --json "${TARGET[@]}" "$@"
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
	! await_workload
	wait "$WORKLOAD_PID"
}

prepare_fsync() {
	make_outer
	make_filesystem ext4 16M "$OUTER"
	start_workload "${INSIDE[@]}" incidents fsync "$MOUNT/wal"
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

# Other work on the machine may really keep ours from a CPU, or share its disk. That is found too,
# and is no fault.
OURS='def ours: .findings | map(select(
	if .kind == "cpu_contention" then .culprit.comm == "backup" or .victim.comm == "threaded"
	elif .kind | IN("disk_latency", "fs_stall") then .evidence.device // "" | startswith("loop")
	else true end));
def found($kind): ours | map(select(.kind == $kind)) | first;'

# check_findings KINDS [EXPRESSION [JQ OPTION...]]: those that are no symptom are of just these
# kinds, and the expression is true of the report.
check_findings() {
	local kinds='($kinds | split(" ") | sort)' causes='map(select(.symptom_of == null))'

	if [[ -n ${TRIAGE_TALLY:-} ]]; then
		touch "$TRUTH"
		jq -c --slurpfile truths "$TRUTH" --arg case "${BATS_TEST_DESCRIPTION#triage: }" \
			--arg kinds "$1" "${@:3}" "$JQ_PRELUDE $OURS $kinds as \$wanted
			| (.findings | $causes) as \$causes
			| {case: \$case, first: .findings[0].summary,
			   false: (\$causes | map(select(.kind | IN(\$wanted[]) | not) | .summary)),
			   right: ((\$causes | if \$wanted == [] then . else .[:\$wanted | length] end
				| map(.kind) | sort) == \$wanted and (try (${2:-true}) catch false))}" \
			"$REPORT" >>"$TRIAGE_TALLY"
		return
	fi
	check "$OURS .total.not_checked == 0 and (ours | $causes | map(.kind) | unique) == $kinds
		and (${2:-true})" --arg kinds "$1" "${@:3}" || {
		jq -c '.findings[]' "$REPORT"
		return 1
	}
}

# The command that each finding recommends is one that rztool accepts.
check_next_commands_run() {
	local next

	[[ -z ${TRIAGE_TALLY:-} ]] || return 0
	while read -r next; do
		[[ $next == 'rztool '* ]]
		eval "$next -d 1ms" >/dev/null 2>"$ERRORS" || fail "$next: $(cat "$ERRORS")"
	done < <(jq -r "$OURS"' ours[].next' "$REPORT")
}
