# What the suites of sockets share. Each test has a network namespace of its own.
# shellcheck shell=bash disable=SC2016,SC2034

# `server` and `client` are the one row of that role.
SOCKETS_JQ='def server: row(.role == "server"); def client: row(.role == "client");'

setup() {
	common_setup
	need_bpf sockets
	make_netns
	INSIDE=(ip netns exec "$NETNS")
}

check_sockets() {
	check "$SOCKETS_JQ $1" "${@:2}"
}

start_service() {
	start_workload "${INSIDE[@]}" services "$@"
}

start_sockets() {
	start_rztool sockets --json --netns "$NETNS" "$@"
}

# watch_step OPTION...: measures from one hold of the workload to the next.
watch_step() {
	start_sockets "$@"
	step_workload
	stop_rztool
}

# end_service: lets a workload at its last hold end, so that the next can have its port.
end_service() {
	finish_workload
	eventually has_no_listener
	: >"$TRUTH"
}

has_no_listener() {
	[[ -z $("${INSIDE[@]}" ss -Hltux) ]]
}

# socket_field NUMBER SS_ARGUMENT...: of the one socket that ss lists.
socket_field() {
	"${INSIDE[@]}" ss -Hn "${@:2}" | awk -v at="$1" '{ print $at } END { exit NR != 1 }'
}

# kernel_count FILE GROUP NAME: from /proc/net/netstat or snmp.
kernel_count() {
	"${INSIDE[@]}" awk -v group="$2:" -v name="$3" '
		$1 == group && at { print $at; exit }
		$1 == group { for (i = 2; i <= NF; i++) if ($i == name) at = i }' "/proc/net/$1"
}

# check_reply_times ROW...: each has the client's requests, and its mean within 5% of that clock.
check_reply_times() {
	local row

	for row; do
		check_sockets "$row"' | .requests == $truth.requests and .reply_ns.count == .requests
			and .unanswered == 0 and .abandoned == 0 and .waiting_ns == .reply_ns.sum
			and (.reply_ns.sum | near($truth.waited_ns; 0.05))'
	done
}
