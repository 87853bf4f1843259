#!/usr/bin/env bats
# waits, against the waiters' own clocks and against scenes whose cause is known.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load devices
load servers

setup() {
	common_setup
	need_bpf waits
}

JQ_PRELUDE='def chain(condition): [.chains[] | select(condition)] | max_by(.lost_ns);
	def path: [.hops[] | "\(.comm) \(.wait)"] + ["\(.root.comm) \(.root.activity)"];'$JQ_PRELUDE

# await_report EXPRESSION ARGUMENT...: leaves in $REPORT the first interval of which it is true.
await_report() {
	start_rztool waits --json --interval 400ms "${@:2}"
	eventually reported "$1"
	stop_rztool
	jq -cs --slurpfile truths "$TRUTH" "$JQ_PRELUDE first(.[] | select($1))" "$REPORT" >first
	mv first "$REPORT"
}

# The text of $REPORT, on one line.
told() {
	rztool report "$REPORT" | tr -s '\n ' ' '
}

# Call it after starting those who will hang, so that it thaws first.
thaw_at_end() {
	at_end thaw
}

thaw() {
	fsfreeze --unfreeze "$MOUNT" 2>/dev/null
}

@test "waits: each kind has its count, its waker and the time by the waiter's own clock" {
	measure waits --by process,wait,object,waker -- waiters pairs futex pipe unix tcp udp flock fcntl signal
	check '. as $report | $truth | length == 8 and all(to_entries[]; .key as $way | .value as $own
		| {futex: ["futex", "^0x"], pipe: ["pipe", "^pipe:"], unix: ["socket", "^socket:"],
			tcp: ["socket", "^tcp:127.0.0.1:\($own.port)$"], udp: ["socket", "^udp:127.0.0.1:\($own.port)$"],
			flock: ["file_lock", "/flock$"], fcntl: ["file_lock", "/fcntl$"], signal: ["signal", "^$"]}[$way] as [$wait, $object]
		| $report | row(.pid == $own.pid and .wait == $wait)
		| .count == $own.count and .waker_pid == $own.waker and .waker_comm == "partner"
			and (.object // "" | test($object)) and (.blocked_ns.sum | near($own.blocked_ns; 0.05)))'
	check 'chain(.pid == $truth.flock.pid) | path == ["waiter file_lock", "partner timer", "partner timer"]'
}

@test "waits: an event loop that times out and resumes has one wait for each reply" {
	measure waits --by process,wait,object,waker --over 1ms -- waiters pairs epoll poll select
	check '. as $report | $truth | length == 3 and all(.[]; . as $own
		| ($report | row(.pid == $own.pid and (.syscall // "" | test("poll|select")))
			| .reason == "reply" and .object == "tcp:127.0.0.1:\($own.port)" and .waker_pid == $own.waker
			and .count == $own.count and (.blocked_ns.sum | near($own.blocked_ns; 0.05)))
		and ([$report.events[] | select(.pid == $own.pid and .wait == "socket")]
			| length == $own.count and all(.object | endswith("->127.0.0.1:\($own.port)"))))'
}

@test "waits: a reply that comes just after a timeout ends the same wait" {
	for way in epoll poll select; do
		: >"$TRUTH"
		PROMPT=1 measure waits --by process,wait,waker -- waiters pairs "$way"
		check '$truth[] as $own | row(.pid == $own.pid and .wait == "socket")
			| .count == $own.count and .waker_pid == $own.waker and .reason == "reply"'
	done
}

@test "waits: a brief wait between two timeouts does not end the wait that resumes" {
	BLINKS=1 measure waits --by process,wait --over 100us -- waiters pairs epoll
	# On a slow machine some of them are not brief.
	check '$truth.epoll as $own | [.events[] | select(.pid == $own.pid and .wait != "socket")] as $long
		| row(.pid == $own.pid and .wait == "socket").count
		| . >= $own.count and . <= $own.count + ($long | length)'
}

@test "waits: the task that a timer interrupts is never the waker" {
	measure waits -- waiters timers
	check '[.rows[] | select(.comm == "waiter" and (.wait | IN("disk", "filesystem") | not))]
		| all(.waker_pid == null and .idle) and sum(.[].count) == $truth.count
		and (sum(.[].blocked_ns.sum) | near($truth.blocked_ns; 0.05))
		and (map(.wait) | unique) == ["futex", "signal", "timer"]'
}

@test "waits: brief waits are all counted, sampled or not, also across reports" {
	for option in --interval=100ms --strict; do
		: >"$TRUTH"
		measure waits "$option" -- waiters brief 5000
		# A sleep that is over before the thread has left its CPU is a switch, but may not count as a wait.
		check_all 'sum(.[].rows[] | select(.wait == "timer").count) | near($truth.sleeps; 0.02)'
	done
}

@test "waits: a chain that began earlier leads out of the target, to a frozen filesystem" {
	make_filesystem ext4 8M
	touch "$MOUNT/dump"
	fsfreeze --freeze "$MOUNT"
	thaw_at_end
	start_workload waiters chain "$PWD/app.lock" "$MOUNT/dump"
	thaw_at_end
	await_report '.chains[0].root.reason == "frozen"' --pid "$(truth .front)"
	check '.duration_ns as $window | all(.rows[]; .pid == $truth.front) and (.chains[0]
		| path == ["front socket", "api file_lock", "backup filesystem", "backup filesystem"]
		and [.hops[].pid] == [$truth.front, $truth.api, $truth.backup] and .certain and (.idle | not)
		and [.hops[:2][].object] == ["tcp:127.0.0.1:\($truth.port)", $lock]
		and [.root.mount, .root.device] == [$mount, $device] and .lost_ns < $window * 1.01)' \
		--arg lock "$PWD/app.lock" --arg mount "$MOUNT" --arg device "${LOOP##*/}"
	assert_regex "$(told)" "front \($(truth .front)\) lost [0-9.]+m?s waiting on tcp:127.0.0.1:$(truth .port) for api \
\($(truth .api)\), which waited on the lock of $PWD/app.lock for backup \($(truth .backup)\), which was in .*frozen filesystem"
}

@test "waits: every format shows the chain, and keeps names as text" {
	start_workload waiters chain "$PWD/<b>;"$'\e'
	target=(--pid "$(truth .front),$(truth .api)" --duration 300ms)
	rztool waits "${target[@]}" >"$REPORT"
	assert_equal "$(grep -c ' lost ' "$REPORT")" 1
	assert_regex "$(tr -s '\n ' ' ' <"$REPORT")" '<b>;\\x1b for backup \([0-9]+\), which was (busy on|waiting for) a CPU'
	run rztool waits "${target[@]}" -f folded
	assert_line --regexp "^front-[0-9]+;socket tcp:[0-9.:]+;api;file_lock .*<b>:.x1b;backup;(cpu|runq) [0-9]+$"
	rztool waits "${target[@]}" -f svg | xmllint --xpath 'count(//*[starts-with(text(), "backup")]) > 0' - | grep -qx true
	rztool waits "${target[@]}" -f html >page
	assert_equal "$(xmllint --xpath '//figure[starts-with(figcaption, "Who waits")]//g/text/text()' page | cut -d' ' -f1 | xargs)" \
		'backup api front'
	assert_equal "$(xmllint --xpath 'count(//figure//b)' page)" 0
	run rztool waits "${target[@]}" -f csv --table chains
	assert_line --partial ",api,"
	run rztool waits "${target[@]}" -f prom
	assert_line --regexp '^rztool_waits_blocked_seconds_sum\{.*wait="file_lock".*waker_comm="backup".*\} [0-9.]*[1-9]'
}

@test "waits: rows go by unit, and a unit is a target" {
	make_cgroup v2
	unit=waits-$RANDOM.service
	mkdir "$CGROUP/$unit"
	start_workload waiters chain "$PWD/app.lock"
	truth .api >"$CGROUP/$unit/cgroup.procs"
	measure waits --unit "$unit" --by unit,wait --duration 200ms
	check '(.rows | only | [.unit, .wait] == [$unit, "file_lock"]) and .chains[0].root.pid == $truth.backup' --arg unit "$unit"
}

@test "waits: a root that its CPU quota holds back is throttled" {
	make_cgroup cpu
	limit_cgroup "$CGROUP" 2000 50000
	start_workload waiters chain "$PWD/app.lock"
	truth .backup >"$CGROUP/cgroup.procs"
	measure waits --pid "$(truth .api)" --duration 500ms
	check '.duration_ns as $window | .chains[0] | path == ["api file_lock", "backup throttled"] and (.lost_ns | near($window; 0.05))'
}

@test "waits: cycles of mutexes, and of a pipe and a child, are deadlocks" {
	start_workload waiters deadlocks
	measure waits --comm waiters --comm parent --comm child --duration 200ms
	check '[.in_flight[] | select(.deadlock and (.tid | IN($truth.cycles[][]))) | [.tid, .waker_tid]] | sort
		== ($truth.cycles | . + map(reverse) | sort)'
	check 'none(.in_flight[]; .tid == $main and .deadlock)' --argjson main "$WORKLOAD_PID"
	check 'chain(.pid == $truth.cycles[1][0]) | .deadlock and .certain and path[:2] == ["parent child", "child pipe"]'
	assert_regex "$(told)" 'This is a deadlock'
}

@test "waits: a mutex and a convoy lead to their sleeping holder, and a pool is idle" {
	start_workload waiters threads mutex convoy pool
	measure waits --comm mutex --comm convoy --comm pool --duration 1s
	check 'all(chain(.comm == "mutex"), chain(.comm == "convoy");
		.wait == "futex" and .certain and .threads >= $truth.threads - 1 and .root.activity == "timer"
		and .root.pid == .pid and .hops[0].reason == {mutex: "lock", convoy: "convoy"}[.comm])'
	check '[.rows[] | select(.comm == "pool")] | sum(.[] | select(.idle).blocked_ns.sum) > 0.95 * sum(.[].blocked_ns.sum)'
	run rztool waits --comm pool --duration 200ms
	assert_line --partial 'Idle waits, left out'
	run rztool waits --comm pool --duration 200ms --all
	refute_line --partial 'Idle waits'
	assert_line --regexp ' pool +futex '
}

@test "waits: a lock in the kernel names its holder" {
	grep -qw __tracepoint_contention_begin /proc/kallsyms || grep -qa contention_begin /sys/kernel/btf/vmlinux ||
		skip "the kernel has no tracepoints for locks"
	make_filesystem ext4 8M
	start_workload waiters writers "$MOUNT/file"
	fsfreeze --freeze "$MOUNT"
	thaw_at_end
	start_rztool waits --json --pid "$WORKLOAD_PID" --interval 200ms
	step_workload
	eventually reported '[.in_flight[] | select(.age_ns > 1e8 and .state == "uninterruptible")] | length == 2'
	stop_rztool
	check_all 'last | (.in_flight[] | select(.wait == "kernel_lock") | [.tid, .waker_tid] | sort) == ($truth.writers | sort)'
	check_all 'any(.[].chains[]; .wait == "kernel_lock" and .hops[0].reason == "mutex" and .root.reason == "frozen")'
}

@test "waits: fsync waits for its disk, and nobody is its waker" {
	make_filesystem ext4 8M
	measure waits --strict --by process,wait,object,waker -- dd if=/dev/zero of="$MOUNT/dump" bs=1M count=2 conv=fsync status=none
	check 'row(.syscall == "fsync" and .wait == "disk") | .reason == "fsync" and .count > 0 and .waker_pid == null
		and [.object, .fstype, .device, .idle] == [$file, "ext4", $device, false]' --arg file "$MOUNT/dump" --arg device "${LOOP##*/}"
}

@test "waits: a dead FUSE mount leads to its stopped daemon" {
	mount_fuse lower fuse
	kill -STOP "$DAEMON"
	eventually grep -q '^State:.T' "/proc/$DAEMON/status"
	stat fuse/file &>/dev/null 3>&- &
	at_end end_job $!
	at_end end_job "$DAEMON"
	await_report 'any(.chains[]; .lost_pct > 90)' --pid $!
	check '.chains[0] | .wait == "filesystem" and .hops[0].reason == "server" and .certain
		and .root.pid == $daemon and .root.activity == "stopped"' --argjson daemon "$DAEMON"
}

@test "waits: a peer that no process here owns is remote" {
	make_netns
	ip -n "$NETNS" link add near type veth peer name far
	ip -n "$NETNS" address add 192.0.2.1/24 dev near
	ip -n "$NETNS" link set near up
	ip -n "$NETNS" link set far up
	ip -n "$NETNS" neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev near
	ip netns exec "$NETNS" bash -c 'exec 4<>/dev/tcp/192.0.2.2/80' 3>&- &
	at_end end_job $!
	await_report 'any(.chains[]; .wait == "socket")' --pid $!
	check 'chain(.wait == "socket") | .hops[0].reason == "connect"
		and (.root | [.activity, .pid, .object] == ["remote", null, "tcp:192.0.2.2:80"])'
}

@test "waits: a small table keeps the totals exact" {
	measure waits --max-rows 2 --comm waiter -- waiters pairs futex pipe unix tcp
	check '(.rows | length) <= 3 and any(.rows[]; .other) and sum(.rows[].count) == .total.count
		and (.total.blocked_ns.sum | near(sum($truth[].blocked_ns); 0.05)) and any(.notes[]; contains("table was full"))'
}

@test "waits: a full ring loses no wait from the counts, and says what it could not list" {
	start_workload bash -c 'echo ready; read -r -n 1; exec waiters brief 20000'
	start_rztool waits --json --pid "$WORKLOAD_PID" --over 0
	kill -STOP "$RZTOOL_PID"
	finish_workload
	kill -CONT "$RZTOOL_PID"
	await_rztool
	check '(.total.count | near($truth.sleeps; 0.02)) and .lost.events_dropped > 0
		and (.events | length) + .lost.events_dropped >= .total.count'
}

# bats test_tags=host
@test "waits: a client waits for nginx, which waits for an upstream that is stopped" {
	start_nginx
	upstream=$NGINX_WORKER upstream_port=$NGINX_PORT
	start_nginx "location / { proxy_pass http://127.0.0.1:$upstream_port; }"
	kill -STOP "$upstream"
	curl --silent --max-time 60 "http://127.0.0.1:$NGINX_PORT/" 3>&- &
	at_end end_job $!
	await_report 'any(.chains[]; .lost_pct > 90)' --pid $!
	check '.chains[0] | [.hops[:2][] | .reason, .object] == ["reply", "tcp:127.0.0.1:\($edge)", "reply", "tcp:127.0.0.1:\($port)"]
		and .hops[1].pid == $worker and [.root.pid, .root.activity, .certain] == [$upstream, "stopped", true]' \
		--arg edge "$NGINX_PORT" --arg port "$upstream_port" --argjson worker "$NGINX_WORKER" --argjson upstream "$upstream"
}

# bats test_tags=host
@test "waits: a slow command of redis holds its client up, and a blocking pop does not" {
	start_redis --enable-debug-command yes
	measure waits -- redis-cli -p "$REDIS_PORT" debug sleep 0.4
	check '.chains[0] | path == ["redis-cli socket", "redis-server timer", "redis-server timer"]
		and .certain and (.lost_ns | near(4e8; 0.2))'
	measure waits -- redis-cli -p "$REDIS_PORT" blpop jobs 0.4
	check '.chains[0] | .idle and (.certain | not) and .root.pid == $redis' --argjson redis "$REDIS_PID"
}

# bats test_tags=host
@test "waits: a query of postgres that waits for a lock is held up, and an idle session is not" {
	start_postgres
	mkfifo commands
	psql --quiet --no-align --tuples-only <commands >holder 3>&- &
	at_end end_job $!
	exec {commands}>commands
	echo 'select pg_backend_pid() from pg_advisory_lock(1);' >&"$commands"
	eventually test -s holder
	psql --command 'select pg_advisory_lock(1)' 3>&- &
	client=$!
	at_end end_job "$client"
	find_backend() {
		backend=$(psql --no-align --tuples-only --command 'select pid from pg_locks where not granted')
		[[ $backend ]]
	}
	eventually find_backend
	measure waits --pid "$client,$backend,$(<holder)" --duration 300ms
	check '(chain(.pid == $client) | .certain and .root.pid == $backend)
		and all(.rows[]; .idle == (.pid == $holder))' \
		--argjson client "$client" --argjson backend "$backend" --argjson holder "$(<holder)"
}

@test "waits: --stacks puts the waiter's functions before its chain, also of a wait that began earlier" {
	start_workload waiters chain "$PWD/app.lock"
	measure waits --stacks --pid "$(truth .front),$(truth .api)" --duration 500ms
	check 'any(.rows[]; .pid == $truth.front and (.chain | join(";") | test(";main;.*;await_answer;.*;socket tcp:[^;]*;api;")))'
	check 'row(.pid == $truth.api) | .chain | join(";") | test("flock;.*;file_lock [^;]*;backup;")'
}
