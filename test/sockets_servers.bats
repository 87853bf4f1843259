#!/usr/bin/env bats
# sockets on Debian's nginx, redis and postgres.
# shellcheck disable=SC2016,SC2034

load helpers
load servers
load sockets

setup() {
	common_setup
	need_bpf sockets
}

@test "sockets: redis has the client's reply times, and redis-benchmark's count" {
	start_redis --hz 500
	start_workload env PORT="$REDIS_PORT" services call tcp:127.0.0.1 $'BLPOP nothing 0.15\r\n' 4
	start_rztool sockets --json --port "$REDIS_PORT"
	step_workload
	stop_rztool
	check_reply_times server client
	check_sockets 'server.pid == $pid and client.peer_pid == $pid' --argjson pid "$REDIS_PID"
	finish_workload
	start_rztool sockets --json --port "$REDIS_PORT"
	redis-benchmark -p "$REDIS_PORT" -c 4 -n 2000 -t get -q >/dev/null
	stop_rztool
	# It first asks for two settings at once.
	check_sockets '. as $report | all(server, client; .reply_ns.count | counted(2001; $report))'
}

@test "sockets: nginx waits for its upstream, and its worker is the caller" {
	start_redis
	start_nginx "location / { proxy_pass http://127.0.0.1:$REDIS_PORT; proxy_read_timeout 300ms; }"
	kill -STOP "$REDIS_PID"
	start_workload env PORT="$NGINX_PORT" services call tcp:127.0.0.1 \
		$'HEAD / HTTP/1.1\r\nHost: test\r\n\r\n' 2
	start_rztool sockets --json --port "$NGINX_PORT,$REDIS_PORT"
	step_workload
	stop_rztool
	check_reply_times 'row(.comm == "client")' "row(.role == \"server\" and .port == $NGINX_PORT)"
	check '(row(.pid == $master) | .role == "server" and .worker_pid == $worker)
		and (row(.pid == $worker) | .peer_pid == $redis and .abandoned == 2 and .connects == 2)
		and (row(.pid == $redis) | .accept_queue == 2 and .unread_bytes > 0)' \
		--argjson master "$NGINX_PID" --argjson worker "$NGINX_WORKER" --argjson redis "$REDIS_PID"
}

@test "sockets: postgres has psql's own times, over TCP and its Unix socket" {
	start_postgres
	for host in 127.0.0.1 "$SERVER_FOLDER"; do
		start_rztool sockets --json --comm postgres --over 100ms
		psql --no-psqlrc --host "$host" -c 'select pg_sleep(0)' -c '\timing on' -c 'select pg_sleep(0.3)' >timing
		stop_rztool
		check '([.rows[] | select(.pid == $pid and .requests > 0)] | only
				| .role == "server" and .worker_pid != $pid and .connects == 1)
			and ([.events[] | select(.port == $port or (.path // "" | startswith($folder)))]
				| last.reply_ns | near($ms * 1e6; 0.05))' \
			--argjson pid "$POSTGRES_PID" --argjson port "$PGPORT" --arg folder "$SERVER_FOLDER" \
			--argjson ms "$(awk '$1 == "Time:" { print $2 }' timing)"
	done
}
