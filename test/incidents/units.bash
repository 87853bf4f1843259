# The services of a case. Each is a unit with a cgroup of its own, as under systemd.
#
# A unit's name may have a slice before it, as in shop.slice/cart. Its limits and its place are set
# before it starts. Every unit is in the v2 hierarchy, and in those of v1 that hold a limit for it.
# shellcheck shell=bash

UNIFIED=$(findmnt -nf -t cgroup2 -o TARGET)
TOP_CGROUP=/rztool-incident.$$
CASE_CGROUP=$TOP_CGROUP/system.slice
HIERARCHIES=("$UNIFIED")
declare -A PREFIXES RESTART_DELAYS

# What stands in for hardware, or for the init system, is no part of the case's own cgroup.
cgroup_of() {
	case $1 in
	hardware | init) echo "$TOP_CGROUP/$1.scope" ;;
	*.slice) echo "$CASE_CGROUP/$1" ;;
	*) echo "$CASE_CGROUP/$1.service" ;;
	esac
}

# hierarchy_of CONTROLLER: by its name in v2.
hierarchy_of() {
	findmnt -nf -t cgroup -O "${1/#io/blkio}" -o TARGET || echo "$UNIFIED"
}

# set_control UNIT CONTROLLER V1_FILE V1_VALUE V2_FILE V2_VALUE
set_control() {
	local root folder part

	root=$(hierarchy_of "$2")
	HIERARCHIES+=("$root")
	mkdir -p "$root$(cgroup_of "$1")"
	if [[ $root != "$UNIFIED" ]]; then
		echo "$4" >"$root$(cgroup_of "$1")/$3"
		return
	fi
	grep -qw "$2" "$root/cgroup.subtree_control" || fail "the $2 controller is not enabled"
	folder=$root
	for part in $(dirname "$(cgroup_of "$1")" | tr / ' '); do
		folder+=/$part
		echo "+$2" >"$folder/cgroup.subtree_control"
	done
	echo "$6" >"$root$(cgroup_of "$1")/$5"
}

# limit UNIT RESOURCE VALUE: cpu is a percentage of one CPU, and the I/O limits are for $DEVICE.
limit() {
	case $2 in
	cpu) set_control "$1" cpu cpu.cfs_quota_us "${3}000" cpu.max "${3}000 100000" ;;
	memory) set_control "$1" memory memory.limit_in_bytes "$3" memory.max "$3" ;;
	tasks) set_control "$1" pids pids.max "$3" pids.max "$3" ;;
	read_bps | write_bps | read_iops | write_iops)
		set_control "$1" io "blkio.throttle.$2_device" "$DEVICE $3" io.max "$DEVICE ${2:0:1}${2#*_}=$3"
		;;
	files) run_under "$1" prlimit --nofile="$3" ;;
	*) fail "there is no limit on $2" ;;
	esac
}

# run_under UNIT WORD...: a command, such as `nice`, that goes before the unit's own.
run_under() {
	PREFIXES[$1]+=" ${*:2}"
}

# Puts these units on one CPU, the same for all.
share_a_cpu() {
	local unit

	for unit; do
		run_under "$unit" taskset -c "$(awk -F '[-,\t]' '/^Cpus_allowed_list/ { print $NF }' /proc/self/status)"
	done
}

# restart_after UNIT SECONDS: each of its exit statuses becomes a line of the file UNIT.exits.
restart_after() {
	RESTART_DELAYS[$1]=$2
	: >"${1##*/}.exits"
}

# Moves this shell into a unit. In v1 a limit on its slice needs a cgroup below that slice.
enter_unit() {
	local root path

	path=$(cgroup_of "$1")
	for root in "${HIERARCHIES[@]}"; do
		if [[ $root == "$UNIFIED" || -d $root$path || ($1 == */* && -d $root${path%/*}) ]]; then
			[[ -d $root$path ]] || mkdir -p "$root$path"
			echo 0 >"$root$path/cgroup.procs"
		fi
	done
}

exec_in_unit() {
	enter_unit "$1"
	# shellcheck disable=SC2086
	exec ${PREFIXES[$1]:-} "${@:2}"
}

supervise() {
	enter_unit init
	trap - ERR
	set +e
	while :; do
		(exec_in_unit "$@")
		echo $? >>"${1##*/}.exits"
		sleep "${RESTART_DELAYS[$1]}"
	done
}

# service UNIT [COMMAND...]: starts it, and sets PID. The default command has the unit's name.
service() {
	local start=exec_in_unit

	(($# > 1)) || set -- "$1" "${1##*/}"
	[[ -z ${RESTART_DELAYS[$1]:-} ]] || start=supervise
	mkdir -p "$UNIFIED$(cgroup_of "$1")"
	"$start" "$@" </dev/null &>>"log/${1##*/}" &
	PID=$!
	disown
	eventually has_left_the_stage "$PID"
}

# Until then, the clean-up would not find it.
has_left_the_stage() {
	[[ ! -d /proc/$1 ]] || grep -qs "^0::.*$TOP_CGROUP/" "/proc/$1/cgroup"
}

# freeze UNIT: as `docker pause` does.
freeze() {
	echo 1 >"$UNIFIED$(cgroup_of "$1")/cgroup.freeze"
}

end_units() {
	local deadline=$((SECONDS + 40))

	while grep -qs 'populated 1' "$UNIFIED$TOP_CGROUP/cgroup.events"; do
		((SECONDS < deadline)) || { echo "processes are left in $TOP_CGROUP" >&2 && return 1; }
		# Linux 5.14 brought cgroup.kill.
		echo 1 2>/dev/null >"$UNIFIED$TOP_CGROUP/cgroup.kill" ||
			find "$UNIFIED$TOP_CGROUP" -name cgroup.procs -exec xargs -r -a {} kill -KILL \; 2>/dev/null
		sleep 0.02
	done
}

remove_cgroups() {
	local root

	for root in "${HIERARCHIES[@]}"; do
		[[ ! -d $root$TOP_CGROUP ]] || find "$root$TOP_CGROUP" -depth -type d -exec rmdir {} + || return
	done
}
