#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers
load devices
load sockets

# Waking a thread takes some milliseconds on a busy or emulated machine, which must stay under 5%.
DELAY_MS=150

# check_replies ENDPOINT CONDITION: over a connection from before the run. Both rows meet the condition.
check_replies() {
	start_service replies "$1" 4 "$DELAY_MS"
	watch_step
	check_reply_times server client
	check_sockets "all(.rows[]; $2)"' and (server | .pid == $truth.server and .comm == "server")
		and (client | .pid == $truth.client and .peer_pid == $truth.server and .connections == 1)
		and .total.requests == 2 * $truth.requests and .total.connects == 0'
	end_service
}

@test "sockets: TCP replies take as long as by the client's clock, over IPv4 and IPv6" {
	check_replies tcp:127.0.0.1 '.proto == "tcp" and .addr == "127.0.0.1" and .port == 7000'
	check_replies tcp:::1 '.proto == "tcp" and .addr == "::1" and .rtt_ns.count == 1'
}

@test "sockets: MPTCP has its replies and its listener's queue, as TCP does" {
	[[ -e /proc/sys/net/mptcp/enabled ]] || skip "the kernel lacks MPTCP"
	check_replies mptcp:127.0.0.1 '.proto == "tcp" and (.role == "client" or .accept_limit == 8)'
}

@test "sockets: UDP replies take as long as by the client's clock" {
	check_replies udp:127.0.0.1 '.proto == "udp" and .addr == "127.0.0.1" and .datagrams == 4'
	check_replies udp:::1 '.proto == "udp" and .addr == "::1" and .port == 7000'
}

@test "sockets: replies over Unix sockets take as long as by the client's clock" {
	check_replies unix:app.sock '.proto == "unix" and .path == "app.sock" and .port == null'
	check_replies unix:@app '.path == "@app"'
}

@test "sockets: a client in another namespace finds its server behind a wildcard address" {
	local server=$NETNS

	make_netns
	ip -n "$NETNS" link add wire type veth peer name wire netns "$server"
	ip -n "$NETNS" -batch - <<<$'link set wire up\naddress add 10.77.0.1/24 dev wire'
	ip -n "$server" -batch - <<<$'link set wire up\naddress add 10.77.0.2/24 dev wire'
	BIND=tcp::: CLIENT_NETNS=/run/netns/$NETNS start_service replies tcp:10.77.0.2 4 "$DELAY_MS"
	NETNS=$NETNS,$server watch_step
	check_reply_times server client
	check_sockets '(server | .addr == "::" and .netns == $there)
		and (client | .addr == "10.77.0.2" and .netns == $here and .peer_netns == $there
			and .peer_pid == $truth.server)' \
		--argjson here "$(stat -c %i "/run/netns/$NETNS")" \
		--argjson there "$(stat -c %i "/run/netns/$server")"
}

@test "sockets: short connections fold into their service, and --by flow has each" {
	for endpoint in tcp:127.0.0.1 unix:@app; do
		start_service visits "$endpoint" 300
		watch_step
		check_sockets 'all(server, client; .requests == 300 and .reply_ns.count == 300
				and .connects == 300 and .connections == 300 and .abandoned == 0)
			and client.connect_failures == 0 and client.pid == $truth.client
			and (client | .proto == "unix" or .connect_ns.count == 300)
			and client.connect_ns.sum < $truth.connecting_ns and .drops == []'
		end_service
	done
	start_service visits tcp:127.0.0.1 5
	watch_step --by flow
	check '[.rows[] | select(.requests == 1)] | group_by(.client_port)
		| length == 5 and all(map(.role) | sort == ["client", "server"])'
}

@test "sockets: a reply counts even if its server closes before it is read" {
	for endpoint in tcp:127.0.0.1 unix:@app; do
		start_service parting "$endpoint" "$DELAY_MS"
		watch_step
		check_sockets 'all(server, client; .reply_ns.count == $truth.requests
			and .requests == $truth.requests and .abandoned == 0 and .unanswered == 0)'
		end_service
	done
}

@test "sockets: peers that never sleep have every request over TCP and Unix sockets" {
	for race in 'tcp:127.0.0.1 300 500' 'unix:@app 500 500' 'unix:@app 500 1'; do
		# shellcheck disable=SC2086
		start_service racing $race
		watch_step
		check_sockets '. as $report | .lost.unmatched == null and all(server, client;
			(.requests | counted($truth.requests; $report)) and .reply_ns.count == .requests)'
		end_service
	done
}

@test "sockets: the UDP requests of peers that never sleep are counted or reported as lost" {
	for per_socket in 500 1; do
		start_service racing udp:127.0.0.1 500 "$per_socket"
		watch_step
		check_sockets 'sum(.lost[]) as $lost | all(server, client; .requests <= $truth.requests)
			and .total.requests + $lost >= 2 * $truth.requests and .total.requests > $truth.requests'
		end_service
	done
}

@test "sockets: a listener's workers share its row, and --by process splits it" {
	start_service pool tcp:127.0.0.1 4
	start_sockets --by service,process
	local by_worker=$RZTOOL_PID
	mv "$REPORT" workers
	watch_step
	check_sockets 'server | .pid == $truth.server and .worker_comm == "worker"
		and .requests == 6 and .connections == 4'
	RZTOOL_PID=$by_worker REPORT=workers
	stop_rztool
	check '[.rows[] | select(.comm == "worker").requests] | sort == [0, 1, 2, 3]'
}

@test "sockets: each interval has the open connections, idle or not, and only its own requests" {
	start_service pool tcp:127.0.0.1 8
	start_sockets --interval 50ms
	eventually has_reports 3
	step_workload
	eventually has_reports $(($(wc -l <"$REPORT") + 4))
	cp "$REPORT" before
	step_workload
	eventually reported '[.rows[].connections] == [4, 4]'
	stop_rztool
	check_all 'sum(.[].total.requests) == 2 * 28 and sum(.[].total.reply_ns.count) == 2 * 28'
	REPORT=before check_all 'all(.[:3][], .[-2:][]; [.rows[].connections] == [8, 8])'
}

@test "sockets: a request from before the run is unanswered, with its age, and lies unread as in ss" {
	start_service unanswered tcp:127.0.0.1 0 1000
	measure sockets --netns "$NETNS" --duration 200ms
	check_sockets '(.start | (.[:19] + "Z" | fromdate) + (.[19:23] | "0" + . | tonumber)) as $start
		| (($start - $truth.sent_at) * 1e9 + .duration_ns) as $age | .duration_ns as $window
		| all(server, client; .unanswered == 1 and .requests == 1 and .never_answered == 1
			and (.unanswered_ns | near($age; 0.05)) and (.waiting_ns | near($window; 0.05)))
		and (server | .unread_bytes == $unread and (.unread_ns | near($age; 0.05)))' \
		--argjson unread "$(socket_field 1 -t state established 'sport = 7000')"
}

@test "sockets: a request that is read and then given up is abandoned" {
	start_service unanswered tcp:127.0.0.1 1 200
	watch_step
	check_sockets 'client | .abandoned == 1 and .unanswered == 0 and .reply_ns.count == 0'
}

@test "sockets: a Unix request that a stopped server does not read is unanswered" {
	start_service unanswered unix:@app 0 100
	measure sockets --netns "$NETNS" --duration 200ms
	check_sockets 'all(server, client; .unanswered == 1) and server.unread_bytes == $unread' \
		--argjson unread "$(socket_field 2 -x state established src @app)"
}

@test "sockets: a query to port 53 without an answer waits, also one from before the run" {
	for age_ms in 0 100; do
		PORT=53 start_service unanswered udp:127.0.0.1 1 "$age_ms"
		if ((age_ms)); then
			measure sockets --netns "$NETNS" --duration 100ms
		else
			watch_step
		fi
		check_sockets 'client | .port == 53 and .unanswered == 1 and .waiting_ns >= 40e6
			and .peer_pid == $truth.server'
		step_workload
		end_service
	done
}

# The SYNs are sent again each second, so the kernel's count is read on both sides of the end.
@test "sockets: a full backlog has the queue of ss and the drops of /proc/net/netstat" {
	start_service backlog tcp:127.0.0.1 2 8
	start_sockets
	step_workload
	before=$(kernel_count netstat TcpExt ListenDrops)
	stop_rztool
	check_sockets '(server | .accept_queue == $queue and .accept_limit == $limit
			and .accept_wait_ns >= 50e6 and .overflows >= $before and .overflows <= $after)
		and $before >= 5 and client.connecting == $truth.refused and client.connects == $queue' \
		--argjson before "$before" --argjson after "$(kernel_count netstat TcpExt ListenDrops)" \
		--argjson queue "$(socket_field 2 -lt)" --argjson limit "$(socket_field 3 -lt)"
}

@test "sockets: a full Unix backlog has the queue of ss, and its callers' EAGAIN" {
	start_service backlog unix:@app 2 8
	watch_step
	check_sockets '(server | .accept_queue == $queue and .accept_limit == $limit)
		and (client | .connect_errors == {EAGAIN: $truth.refused} and .connects == 8
			and .peer_pid == $truth.server)' \
		--argjson queue "$(socket_field 2 -x state listening)" --argjson limit "$(socket_field 3 -x state listening)"
}

# check_errors ENDPOINT ERROR
check_errors() {
	measure sockets --netns "$NETNS" -- "${INSIDE[@]}" services connects "$1" 6
	check_sockets '$truth.error == $error and (client | .connect_errors == {($error): 6}
		and .connect_failures == 6 and .connect_ns.count == 0 and .comm == "client")' --arg error "$2"
}

@test "sockets: connects have their real error, whether they block or not" {
	check_errors tcp:127.0.0.1 ECONNREFUSED
	check_errors tcp:::1 ECONNREFUSED
	check_errors tcp:192.0.2.1 ENETUNREACH
	check_errors unix:missing.sock ENOENT
	measure sockets --netns "$NETNS" -- "${INSIDE[@]}" services clash tcp:127.0.0.1
	check_sockets 'client | .connects == 2 and .connect_errors == {EADDRNOTAVAIL: 1}'
}

@test "sockets: a datagram to a closed port has the error that ICMP gave" {
	grep -qa btf_trace_inet_sk_error_report /sys/kernel/btf/vmlinux ||
		skip "the kernel lacks the tracepoint inet_sk_error_report"
	check_errors udp:127.0.0.1 ECONNREFUSED
}

@test "sockets: a firewall's drops have their flow and its count, and the connects are pending" {
	"${INSIDE[@]}" nft 'add table inet wall
		add chain inet wall input { type filter hook input priority 0; }
		add rule inet wall input udp dport 7000 counter drop
		add rule inet wall input tcp dport 7000 drop'
	start_service datagrams udp:127.0.0.1 25
	watch_step
	check '(any(.notes[]; startswith("reason is null")) as $is_old | .drops | only
		| .count == $count and .dport == 7000 and .sport == null and .proto == "udp"
		and .reason == (if $is_old then null else "NETFILTER_DROP" end))' \
		--argjson count "$("${INSIDE[@]}" nft list ruleset | grep -oP 'packets \K\d+')"
	end_service
	start_service backlog tcp:127.0.0.1 8 3
	step_workload
	measure sockets --netns "$NETNS" --duration 100ms
	check_sockets '.duration_ns as $window | client | .connecting == 3 and .connects == 0
		and .connecting_ns > $window and (.connect_waiting_ns | near(3 * $window; 0.05))'
}

@test "sockets: a UDP socket's drops and queue are those of the kernel" {
	start_service datagrams udp:127.0.0.1 200
	watch_step
	check_sockets '$drops > 100 and sum(.drops[].count) == $drops and client.requests == 0
		and (server | .drops == $drops and .datagrams == 200 - $drops and .unread_bytes == $unread
			and .pid == $truth.server and .requests == 0)' \
		--argjson drops "$(kernel_count snmp Udp RcvbufErrors)" \
		--argjson unread "$(socket_field 2 -lu 'sport = 7000')"
}

@test "sockets: a sender without room is blocked for the whole run, and both sides are named" {
	for endpoint in tcp:127.0.0.1 unix:@app dgram:@log; do
		start_service flood "$endpoint"
		measure sockets --netns "$NETNS" --duration 500ms
		check_sockets '.duration_ns as $window | server.unread_bytes > 0
			and all(server, client; .not_reading == "server" and .sender_pid == $truth.client
				and (.zero_window_ns | near($window; 0.05)) and .requests == 0)'
		end_service
	done
}

@test "sockets: targets go by the process that uses a connection, and --peers adds its servers" {
	make_cgroup v2
	start_service pool tcp:127.0.0.1 2
	truth .client >"$CGROUP/cgroup.procs"
	for target in "--pid $(truth .client)" '--comm client' "--cgroup $CGROUP"; do
		# shellcheck disable=SC2086
		measure sockets --netns "$NETNS" --duration 10ms $target
		check '.rows | only | .role == "client" and .connections == 2 and .peer_pid == $truth.server'
	done
	measure sockets --netns "$NETNS" --duration 10ms --comm client --peers
	check_sockets 'server.outside_target and server.connections == 2 and .total.connections == 2'
	measure sockets --netns "$NETNS" --duration 10ms --by cgroup
	check_sockets 'client | .cgroup == $path and .connections == 2' --arg path "$CGROUP_PATH"
	measure sockets --netns "$NETNS" --duration 10ms --port 7001
	check '.rows == []'
	check_fails 2 'use --pid' sockets --tid 1
}

@test "sockets: a full table keeps the totals, and --over lists the slow replies" {
	start_service visits tcp:127.0.0.1 50
	watch_step --by flow --max-rows 10
	check '.total.requests == 100 and .total.connects == 100 and any(.rows[]; .other)
		and any(.notes[]; contains("table was full"))'
	end_service
	start_service replies tcp:127.0.0.1 3 50
	watch_step --over 50ms
	check '(.events | map(.role) | sort) == ["client", "client", "client", "server", "server", "server"]
		and sum(.events[].reply_ns) == .total.reply_ns.sum and all(.events[]; .port == 7000)'
}

@test "sockets: --light samples a busy service, and still has every reply of a slow one" {
	[[ -z ${GUEST:-} ]] || skip "emulation cannot send enough packets to be sampled"
	start_service replies tcp:127.0.0.1 5 300
	PORT=7001 "${INSIDE[@]}" services busy tcp:127.0.0.1 3>&- &
	at_end end_job $!
	watch_step --light
	check 'any(.notes[]; startswith("packets were very frequent")) and all(.rows[]; .estimated)
		and all(.rows[] | select(.port == 7001); .requests > 1000)
		and all(.rows[] | select(.port == 7000); .reply_ns.count == $truth.requests
			and (.reply_ns.sum | near($truth.waited_ns; 0.05)))'
}

@test "sockets: connections add up over rows and hosts, and not over intervals" {
	start_service pool tcp:127.0.0.1 8
	measure sockets --netns "$NETNS" --duration 300ms --interval 100ms
	check_all 'length > 1 and all(.[]; [.rows[].connections] == [8, 8] and .total.connections == 16)'
	jq -c '.host = ("a", "b")' "$REPORT" >hosts
	measure report hosts
	check '[.rows[].connections] == [8, 8, 8, 8] and .total.connections == 32'
	measure report hosts --by host
	check '[.rows[].connections] == [16, 16] and .total.connections == 32'
}

@test "sockets: text names what is wrong, and the other formats and report carry the rows" {
	start_service unanswered unix:$'@a\e[2J"b' 0 100
	rztool sockets --netns "$NETNS" --duration 200ms >"$REPORT"
	check_fits_80_columns
	run tr -s '\n ' ' ' <"$REPORT"
	assert_output --regexp "server \($(truth .server)\) on @a.*: 8B unread for .*1 request unanswered"
	refute_output --partial $'\e'
	run -0 rztool sockets --netns "$NETNS" --duration 10ms -f csv
	assert_line --regexp ',server,unix,'
	run -0 rztool sockets --netns "$NETNS" --duration 10ms -f prom
	assert_line --regexp '^rztool_sockets_unread_bytes\{.*role="server".*\} 8$'
	rztool sockets --netns "$NETNS" --duration 300ms --interval 100ms --json >intervals
	measure report intervals
	check_sockets 'server | .requests == 1 and .unanswered == 1 and .unread_bytes == 8
		and .connections == 1 and .unanswered_ns == $all[-1].total.unanswered_ns' --slurpfile all intervals
	run -0 rztool report intervals
	assert_output --partial 'unanswered for'
}
