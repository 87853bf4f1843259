#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers

V4=10.77.0.2
V6=fd77::2
MANY=1000000
DATA='meta l4proto tcp meta length > 500'

setup() {
	common_setup
	need_bpf tcpretrans
	CLIENT=rztool-test.$$.client
	SERVER=rztool-test.$$.server
	make_netns "$CLIENT"
	make_netns "$SERVER"
	ip -n "$CLIENT" link add wire type veth peer name wire netns "$SERVER"
	connect_netns "$CLIENT" 1
	connect_netns "$SERVER" 2
	OURS=(--netns "$CLIENT,$SERVER")
}

make_netns() {
	ip netns add "$1"
	at_end remove_netns "$1"
	ip netns exec "$1" nft 'add table inet loss
		add chain inet loss input { type filter hook input priority 0; }
		add chain inet loss output { type filter hook output priority 0; }'
}

remove_netns() {
	[[ ! -e /run/netns/$1 ]] || ip netns delete "$1"
}

# The neighbour is fixed, because finding it can delay a first packet until it is sent again.
connect_netns() {
	local peer=$((3 - $2))

	ip -n "$1" -batch - <<-END
		link set wire address 02:00:00:00:00:0$2 up
		address add 10.77.0.$2/24 dev wire
		address add fd77::$2/64 dev wire nodad
		neighbour add 10.77.0.$peer lladdr 02:00:00:00:00:0$peer dev wire
		neighbour add fd77::$peer lladdr 02:00:00:00:00:0$peer dev wire
	END
}

# drop NETNS MATCH [input|output]
drop() {
	ip netns exec "$1" nft "add rule inet loss ${3:-input} $2 drop"
}

drop_fifth_packets() {
	drop "$1" "$DATA numgen inc mod 5 == 0"
}

drop_first_synack() {
	drop "$CLIENT" 'tcp flags & (syn | ack) == syn | ack numgen inc mod 1000 == 0'
}

stop_dropping() {
	ip netns exec "$1" nft flush table inet loss
}

# counter NETNS NAME: the kernel's own count.
counter() {
	ip netns exec "$1" awk -v name="$2" '
		$1 == group && at { print $at; exit }
		/^Tcp/ { group = $1; for (i = 2; i <= NF; i++) if ($i == name) at = i }
	' /proc/net/snmp /proc/net/netstat
}

counter_reaches() {
	(($(counter "$1" "$2") >= $3))
}

is_quiet() {
	[[ -z $(ss -N "$1" -Htn state connected exclude time-wait) ]]
}

# start_tcp SCENARIO ADDRESS ARGUMENT...
start_tcp() {
	: >"$TRUTH"
	start_workload tcp "$1" "/run/netns/$CLIENT" "/run/netns/$SERVER" "${@:2}"
}

# Adds each namespace's inode and counters to the truth, once nothing can change them.
save_counters() {
	local side name

	for side in CLIENT SERVER; do
		name=${!side}
		eventually is_quiet "$name"
		printf '{"%s":{"inode":%d,"again":%d,"out":%d,"syns":%d,"failed":%d}}\n' "${side,,}_ns" \
			"$(stat -c %i "/run/netns/$name")" "$(counter "$name" RetransSegs)" \
			"$(counter "$name" OutSegs)" "$(counter "$name" TCPSynRetrans)" \
			"$(counter "$name" TCPRetransFail)" >>"$TRUTH"
	done
}

finish() {
	finish_workload
	save_counters
	stop_rztool "$@"
}

observe() {
	start_rztool tcpretrans --json "${OURS[@]}" "$@"
	finish
}

check_segments_match() {
	check '. as $report | all($truth.client_ns, $truth.server_ns; . as $netns
		| sum($report.rows[] | select(.netns == $netns.inode).segments) | counted($netns.again; $report))
		and .total.segments > 0'
}

# check_all_counted TRUTH: of single segments. With many flows, one's timer can interrupt the hook
# for another, and the kernel then skips it and says so.
check_all_counted() {
	check ". as \$report | .total.segments | counted_in_race($1; \$report)"
}

kernel_has() {
	grep -qa "btf_trace_$1" /sys/kernel/btf/vmlinux
}

# check_data_loss SERVER_ADDRESS LOCAL REMOTE
check_data_loss() {
	drop_fifth_packets "$SERVER"
	start_tcp upload "$1" "$MANY"
	observe
	check_segments_match
	check 'row(.netns == $truth.client_ns.inode) | .pid == $truth.client and .comm == "client"
		and [.laddr, .lport, .raddr, .rport] == [$local, $truth.port, $remote, 5001]
		and .kinds == {syn: 0, synack: 0, data: .count} and .count > 0 and .count <= .segments
		and (.state | IN("ESTABLISHED", "FIN_WAIT1"))' --arg local "$2" --arg remote "$3"
	check '($truth | .client_ns.out + .client_ns.again + .server_ns.out + .server_ns.again) as $sent
		| .total | .sent_segments == $sent
		and (.segments as $again | .retransmit_pct | near(100 * $again / $sent; 0.001))'
}

# check_synack_loss SERVER_ADDRESS LOCAL REMOTE new|listening
check_synack_loss() {
	drop_first_synack
	start_tcp upload "$1" 1 "$4"
	observe
	check_segments_match
	check 'row(.kinds.synack > 0) | .pid == $truth.server and .comm == "server"
		and [.laddr, .lport, .raddr, .rport] == [$local, 5001, $remote, $truth.port]
		and .kinds.synack == $truth.server_ns.syns' --arg local "$2" --arg remote "$3"
	# The kernel has a SYN-ACK that it sends again in OutSegs too.
	check '.total.sent_segments == ($truth | .client_ns.out + .client_ns.again
		+ .server_ns.out + .server_ns.again - .server_ns.syns)'
}

@test "tcpretrans: lost IPv4 data adds up to RetransSegs, and names its flow and sender" {
	check_data_loss "$V4" 10.77.0.1 "$V4"
}

@test "tcpretrans: so does lost IPv6 data" {
	check_data_loss "$V6" fd77::1 "$V6"
}

@test "tcpretrans: IPv4 on an IPv6 socket is IPv4" {
	check_data_loss "::ffff:$V4" 10.77.0.1 "$V4"
}

@test "tcpretrans: a lost SYN belongs to the process that connects" {
	drop "$SERVER" 'tcp flags & (syn | ack) == syn numgen inc mod 2 == 0'
	start_rztool tcpretrans --json "${OURS[@]}"
	for address in "$V4" "$V6"; do
		tcp upload "/run/netns/$CLIENT" "/run/netns/$SERVER" "$address" 1 |
			jq -sc --arg key "$address" '{($key): add}' >>"$TRUTH"
	done
	save_counters
	stop_rztool
	check_segments_match
	check '.total.kinds.syn == $truth.client_ns.syns and (.rows | map(select(.kinds.syn > 0))
		| length == 2 and all(.pid == $truth[.raddr].client and .lport == $truth[.raddr].port))'
}

@test "tcpretrans: a lost IPv4 SYN-ACK belongs to a listener that is older than the run" {
	check_synack_loss "$V4" "$V4" 10.77.0.1 listening
}

@test "tcpretrans: a lost IPv6 SYN-ACK belongs to a new listener" {
	check_synack_loss "$V6" "$V6" fd77::1 new
}

@test "tcpretrans: a listener on both families has IPv4 flows" {
	check_synack_loss "::ffff:$V4" "$V4" 10.77.0.1 new
}

@test "tcpretrans: a connection that was stuck before the run has its owner" {
	drop "$SERVER" "$DATA"
	start_tcp stalled "$V4" 1000
	start_rztool tcpretrans --json "${OURS[@]}"
	eventually counter_reaches "$CLIENT" RetransSegs $(($(counter "$CLIENT" RetransSegs) + 1))
	stop_rztool
	check '.rows | only | .pid == $truth.client and .comm == "client" and .state == "ESTABLISHED"'
}

@test "tcpretrans: an orphan from before the run has no owner, and a note says so" {
	drop "$SERVER" "$DATA"
	start_tcp brief "$V4" 1 1000
	step_workload
	start_rztool tcpretrans --json "${OURS[@]}"
	eventually counter_reaches "$CLIENT" RetransSegs $(($(counter "$CLIENT" RetransSegs) + 1))
	stop_rztool
	check '(.rows | only | .pid == null and .comm == null) and any(.notes[]; test("no owner"))'
}

# lose_brief_clients COUNT ARGUMENT...: each has exited before its data gets through.
lose_brief_clients() {
	drop "$SERVER" "$DATA"
	start_tcp brief "$V4" "$1" 1000
	start_rztool tcpretrans --json "${OURS[@]}" "${@:2}"
	step_workload
	stop_dropping "$SERVER"
	finish
}

@test "tcpretrans: processes that live for a moment own their sockets after they exit" {
	lose_brief_clients 40 --comm brief
	check_all_counted '$truth.client_ns.again'
	check '. as $report | ([(.rows | length), 40] | min | counted_in_race(40; $report))
		and all(.rows[]; .pid == $truth["port_\(.lport)"] and .comm == "brief")'
}

@test "tcpretrans: a full table keeps the total exact" {
	lose_brief_clients 100 --max-rows 16
	check_all_counted '$truth.client_ns.again + $truth.server_ns.again'
	check 'row(.other).count > .total.count / 2'
}

@test "tcpretrans: an accepted socket belongs to the worker, not to the listener" {
	drop_fifth_packets "$CLIENT"
	start_tcp download "$V6" "$MANY" asked
	observe --pid "$(truth .worker),$$"
	check '.total.segments == $truth.server_ns.again
		and (.rows | only | .pid == $truth.worker and .comm == "worker" and .lport == 5001)'
}

@test "tcpretrans: a worker that only sends is the owner, or a note names the doubt" {
	drop_fifth_packets "$CLIENT"
	start_tcp download "$V4" "$MANY" unasked
	observe
	check_segments_match
	if kernel_has tcp_sendmsg_locked; then
		check 'row(.lport == 5001).pid == $truth.worker'
	else
		check 'all(.rows[] | select(.lport == 5001); .pid | IN($truth.worker, $truth.server))
			and any(.rows[]; .pid == $truth.server) == any(.notes[]; test("that listened"))'
	fi
}

@test "tcpretrans: --pid leaves out the sockets of others, whoever is on the CPU" {
	drop_fifth_packets "$SERVER"
	drop_first_synack
	start_tcp upload "$V4" "$MANY"
	observe --pid "$WORKLOAD_PID,$$"
	check '.total.segments == $truth.server_ns.again and $truth.client_ns.again > 0
		and (.rows | only.pid) == $truth.server'
}

@test "tcpretrans: --comm goes by the name at the time of the retransmit" {
	drop_fifth_packets "$SERVER"
	start_tcp upload "$V4" "$MANY" connected
	observe --comm client
	check '.total.segments == $truth.client_ns.again and (.rows | only.pid) == $truth.client'
}

@test "tcpretrans: --cgroup follows an owner that moves in" {
	make_cgroup v2
	drop "$SERVER" "$DATA"
	start_tcp stalled "$V4" 1000
	start_rztool tcpretrans --json "${OURS[@]}" --cgroup "$CGROUP"
	eventually counter_reaches "$CLIENT" RetransSegs $(($(counter "$CLIENT" RetransSegs) + 1))
	outside=$(counter "$CLIENT" RetransSegs)
	truth .client >"$CGROUP/cgroup.procs"
	stop_dropping "$SERVER"
	finish
	check '(.rows | only.pid) == $truth.client
		and .total.segments <= $truth.client_ns.again - $outside' --argjson outside "$outside"
}

@test "tcpretrans: PROGRAM and its children are measured, also in a pid namespace" {
	drop_fifth_packets "$SERVER"
	RZTOOL_UNDER=(unshare --pid --fork --mount-proc)
	measure tcpretrans -- tcp upload "/run/netns/$CLIENT" "/run/netns/$SERVER" "$V4" "$MANY"
	save_counters
	check_segments_match
	check 'row(.rport == 5001).pid == $truth.client'
}

@test "tcpretrans: attempts that this host drops are failed, and not in count" {
	drop "$SERVER" "$DATA"
	start_tcp brief "$V4" 1 1000
	start_rztool tcpretrans --json "${OURS[@]}" --over 0
	step_workload
	drop "$CLIENT" "$DATA" output
	eventually counter_reaches "$CLIENT" TCPRetransFail 1
	stop_dropping "$SERVER"
	stop_dropping "$CLIENT"
	finish
	check '.total.segments == ($truth | .client_ns.again - .client_ns.failed + .server_ns.again)'
	if grep -qa trace_event_raw_tcp_retransmit_skb /sys/kernel/btf/vmlinux; then
		check '.total.failed == $truth.client_ns.failed
			and (.events | map(select(.error == "EPERM")) | length) == .total.failed'
	else
		check '.total.failed == null and any(.notes[]; test("failed is null"))'
		check_fails 4 'not measured' tcpretrans --fail-if 'failed>0'
	fi
}

@test "tcpretrans: intervals and their events add up to the whole" {
	drop_fifth_packets "$SERVER"
	start_tcp upload "$V6" $((10 * MANY))
	observe --interval 10ms --over 0
	check_all '($truth | .client_ns.again + .server_ns.again) as $again
		| length > 1 and sum(.[].total.segments) == $again
		and sum(.[].events[] | select(.error == null).segments) == $again
		and sum(.[].total.sent_segments) == $again + $truth.client_ns.out + $truth.server_ns.out
		and all(.[].events[] | select(.rport == 5001);
			.pid == $truth.client and .kind == "data" and .raddr == "fd77::2")'
}

# check_chosen ADDRESSES ARGUMENT...: these remote ones are left of one IPv4 and one IPv6 upload.
check_chosen() {
	measure tcpretrans --by raddr "${@:2}" -- sh -c 'for address in $2; do tcp upload $1 $address 300000; done' \
		- "/run/netns/$CLIENT /run/netns/$SERVER" "$V4 $V6"
	check '[.rows[].raddr | select(endswith("2"))] | sort | join(" ") == $wanted' --arg wanted "$1"
}

@test "tcpretrans: --port, --addr and --netns choose flows" {
	drop "$SERVER" "$DATA numgen inc mod 4 == 0"
	check_chosen "$V4 $V6" --port 80,5001 --netns "$(stat -c %i "/run/netns/$CLIENT")"
	check_chosen '' --port 5002
	check_chosen "$V4" --addr 10.77.0.1
	check_chosen "$V4" --addr 10.77.0.3/31,10.0.0.0/16
	check_chosen "$V6" --addr 10.77.0.4/30,fd76::/15
	check_chosen "$V4" --addr 0.0.0.0/0
	check_chosen "$V6" --addr ::/0
	check_chosen '' --netns "/run/netns/$SERVER"
}

@test "tcpretrans: --by netns gives each namespace its share, and --fail-if can trip on it" {
	drop_fifth_packets "$SERVER"
	start_tcp upload "$V4" "$MANY"
	start_rztool tcpretrans --json "${OURS[@]}" --by netns --fail-if 'retransmit_pct>0.1'
	finish 5
	check '$truth.client_ns as $netns | row(.netns == $netns.inode)
		| .sent_segments == $netns.out + $netns.again and (has("laddr") | not)'
}

@test "tcpretrans: --by merges flows" {
	lose_brief_clients 5 --by raddr,rport
	check_all_counted '$truth.client_ns.again + $truth.server_ns.again'
	check 'row(.rport == 5001) | .raddr == "10.77.0.2" and .count >= 5 and (has("pid") or has("lport") | not)'
}

@test "tcpretrans: the share is null when a namespace with retransmits has gone" {
	drop_fifth_packets "$SERVER"
	start_tcp upload "$V4" "$MANY"
	start_rztool tcpretrans --json "${OURS[@]}"
	finish_workload
	save_counters
	remove_netns "$CLIENT"
	stop_rztool
	check_segments_match
	check '.total.retransmit_pct == null and .total.sent_segments == null
		and any(.notes[]; test("share of segments is unknown"))'
}

@test "tcpretrans: text fits, and the other formats hold the flow" {
	local workload=(tcp upload "/run/netns/$CLIENT" "/run/netns/$SERVER" "$V6" 300000)

	drop "$SERVER" "$DATA numgen inc mod 4 == 0"
	rztool tcpretrans --over 0 -o "$REPORT" -- "${workload[@]}"
	check_fits_80_columns
	grep -Eq '^count [0-9]+ +segs [0-9]+ .*sent [0-9]+ +retrans% [0-9.]+$' "$REPORT"
	grep -Eq '^ *[0-9]+ +client +\[fd77::1\]:[0-9]+ +\[fd77::2\]:5001 +data ' "$REPORT"
	rztool tcpretrans -f csv -o "$REPORT" -- "${workload[@]}"
	grep -q ',fd77::2,5001,' "$REPORT"
	rztool tcpretrans -f prom -o "$REPORT" -- "${workload[@]}"
	promtool check metrics <"$REPORT"
	grep -q '^rztool_tcpretrans_all_sent_segments_total [1-9]' "$REPORT"
}

@test "tcpretrans: bad input is refused, with the reason" {
	check_fails 2 "unknown network namespace 'rztool-absent'" tcpretrans --netns rztool-absent
	check_fails 2 "$CLIENT" tcpretrans --netns rztool-absent
	check_fails 2 'unknown network namespace' tcpretrans --netns 12345
	check_fails 2 'unknown network namespace' tcpretrans --netns /proc/self/ns/mnt
	check_fails 2 'unknown network namespace' tcpretrans --netns "$BATS_TEST_TMPDIR"
	check_fails 2 'not an IP address' tcpretrans --addr 10.77.0
	check_fails 2 'prefix length' tcpretrans --addr 10.77.0.0/33
	check_fails 2 'prefix length' tcpretrans --addr fd77::/
	check_fails 2 'at most 16' tcpretrans --addr "$(echo 10.77.0.{1..17})"
	check_fails 2 65535 tcpretrans --port 65536
	check_fails 2 'whole process' tcpretrans --tid $$
	check_fails 2 'unknown key' tcpretrans --by thread
}
