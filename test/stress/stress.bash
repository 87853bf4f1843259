# What the suites of `make stress` share: storms, crowds and figures.
# shellcheck shell=bash disable=SC2034

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../build}
load ../helpers
load ../devices
load witness

LONGEST_STORM=5m

# figures WORD...: one line of a table in the output.
figures() {
	{ printf '# %-11s' "$1" && printf ' %12s' "${@:2}" && echo; } >&3
}

now_ms() {
	NOW_MS=$((${EPOCHREALTIME/./} / 1000))
}

# start_storm OPTION...: stress-ng as nobody, on a filesystem and a loopback of its own. It is the
# first process of its pid namespace, so its workers end with it.
start_storm() {
	command -v stress-ng >/dev/null || fail "stress-ng is missing: run 'make deps stress'"
	make_filesystem ext4 128M
	chmod 777 "$MOUNT"
	make_netns
	# shellcheck disable=SC2016
	ip netns exec "$NETNS" unshare --pid --fork --kill-child --mount-proc sh -c \
		'mount --bind "$0" /mnt && cd /mnt && exec "$@"' "$MOUNT" \
		setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL \
		stress-ng --timeout "$LONGEST_STORM" "$@" >storm.log 2>&1 3>&- &
	STORM_PID=$!
	at_end end_job "$STORM_PID"
	eventually storm_rages
}

storm_rages() {
	local leader

	leader=$(pgrep --parent "$STORM_PID") && pgrep --parent "$leader" --runstates R,D >/dev/null
}

# Gives each thread of the witness a cgroup of its own.
scatter_witness() {
	local folder

	make_cgroup v2
	at_end end_job "$WORKLOAD_PID"
	echo "$WITNESS_PID" >"$CGROUP/cgroup.procs"
	(cd "/proc/$WITNESS_PID/task" && printf "$CGROUP/%s\0" *) | xargs -0 mkdir
	for folder in "$CGROUP"/[0-9]*; do
		echo threaded >"$folder/cgroup.type"
		echo "${folder##*/}" >"$folder/cgroup.threads"
	done
}
