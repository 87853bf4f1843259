#!/usr/bin/env bats
# Whole stacks, in code that has no frame pointers.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load profile
load servers

# The C library's own frames tell that a stack has reached its start, whatever rztool says of it.
check_reaches_start() {
	check 'def is_user: (.stack | length) > .kernel_frames;
		def has_start: .stack[:3] | any(IN("__libc_start_main", "__libc_start_main_impl", "clone3", "__clone3", "clone", "__clone", "thread_start"));
		share(has_start; is_user) >= 0.98 and (share(is_whole; true) * 100 - .total.whole_stacks_pct | fabs) < 0.01'
}

# check_server TARGET_OPTION VALUE CLIENT...: on the CPU and off it.
check_server() {
	start_rztool profile --json --by stack --rate 997 "$1" "$2"
	"${@:3}" >/dev/null
	stop_rztool
	check '.total.samples >= 30'
	check_reaches_start
	start_rztool profile --json --off-cpu "$1" "$2"
	"${@:3}" >/dev/null
	stop_rztool
	check_reaches_start
}

# bats test_tags=host
@test "unwinding: the stacks of Debian's redis are whole" {
	start_redis
	check_server --pid "$REDIS_PID" redis-benchmark -p "$REDIS_PORT" -n 8000 -t set,get,lpush,zadd -q
	check 'any(.rows[]; has_run(["main", "aeMain"]) and through("epoll_wait"))'
}

# bats test_tags=host
@test "unwinding: the stacks of Debian's nginx are whole" {
	start_nginx
	check_server --pid "$NGINX_WORKER" wrk -t 1 -c 4 -d 1 "http://127.0.0.1:$NGINX_PORT/"
	check 'any(.rows[]; through("ngx_master_process_cycle") and through("ngx_process_events_and_timers"))'
}

# bats test_tags=host
@test "unwinding: the stacks of Debian's postgres are whole, in backends that start during the run" {
	make_cgroup v2
	SERVER_UNDER=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP")
	start_postgres -c fsync=off
	pgbench --initialize --quiet 2>/dev/null
	check_server --cgroup "$CGROUP" pgbench --no-vacuum --client 2 --transactions 500
	check 'any(.rows[]; through("PostmasterMain") and through("PostgresMain"))'
}

@test "unwinding: it passes signals, the vDSO, stubs, and frames that are realigned, large or odd" {
	sample --by stack -- frames kinds 120
	check '. as $report | all("raises", "asks_the_time", "calls_stubs", "realigned", "large_frame", "by_register";
		. as $name | $report | share(is_whole and has_run(["main", "kinds"]); through($name)) == 1)'
	check 'share(has_run(["[signal]", "handler", "burn"]) or has_run(["__restore_rt", "handler", "burn"])
			or has_run(["__kernel_rt_sigreturn", "handler", "burn"]); through("raises")) >= 0.8
		and any(.rows[]; .module == "[vdso]" and through("asks_the_time"))
		and share(is_whole; through("in_thread")) == 1 and share(is_whole; through("handler") | not) >= 0.98'
	# The first stack at each address in the handler ends with the signal stack, and says so.
	check 'weight(has_run(["kinds", "on_other_stack", "raises"])) > weight(through("raises")) / 4
		and all(.rows[] | select(through("handler")); through("main") or .stack[0] == "[truncated]")'
}

@test "unwinding: a library that takes the address of another has its own name and frames" {
	cp "$WORKLOADS/stacks.so" first.so
	cp "$WORKLOADS/stacks.so" second.so
	sample --by stack -- frames plugins 150 ./first.so ./second.so
	check '$truth.same_address and weight(.module == "first.so") > 0 and weight(.module == "second.so") > 0
		and all(.rows[] | select(.module == "first.so" and is_whole); through("first_plugin"))
		and none(.rows[]; .module == "second.so" and through("first_plugin"))
		and share(through("plugins"); .module == "second.so") >= 0.9'
}

# bats test_tags=host
@test "unwinding: without tables it follows frame pointers, and without either it says where it was cut" {
	for form in stacks-pie stacks-frameless; do
		objcopy --rename-section .eh_frame=.gone "$WORKLOADS/$form" "$form"
		# The version of .eh_frame_hdr, which only exceptions read.
		offset=$(readelf --wide --segments "$form" | awk '$1 == "GNU_EH_FRAME" { print $2 }')
		[[ -z $offset ]] || printf '\0' | dd of="$form" bs=1 seek=$((offset)) conv=notrunc status=none
	done
	sample --by stack -- ./stacks-pie deep 3 100
	check 'share(has_run(["descend", "descend", "descend", "hot"]) and through("__libc_start_main"); .function == "hot") >= 0.9'
	sample --by stack -- ./stacks-frameless deep 3 100
	check 'share(is_whole; .function == "hot") == 0 and weight(.function == "hot") > 0
		and .total.whole_stacks_pct < 20 and says("cut short in stacks-frameless")'
}

# bats test_tags=host
@test "unwinding: a damaged table costs only the callers of its own frames" {
	cp "$WORKLOADS/stacks.so" damaged.so
	read -r size offset < <(objdump --section-headers damaged.so | awk '$2 == ".eh_frame" { print $3, $6 }')
	yes $'\017\377' | head -c $((0x$size)) | dd of=damaged.so bs=1 seek=$((0x$offset)) conv=notrunc status=none
	sample --by stack -- frames plugins 100 ./damaged.so "$WORKLOADS/stacks.so"
	check 'weight(.function == "hot" and .module == "damaged.so") > 0
		and share(has_run(["main", "plugins", "run_library", "hot"]); .module == "stacks.so") >= 0.9'
}

@test "unwinding: a stripped Go program has its names, its frameless leaves' callers, and whole stacks" {
	# Each sample copies 32 KiB until the program has been read, which takes long under emulation.
	measure profile --rate 199 --by stack -- gophers
	check 'share(.stack[:4] == ["runtime.goexit", "runtime.main", "main.main", "main.caller"]; .function == "main.cold") >= 0.9
		and .total.whole_stacks_pct >= 95 and (says("no symbol") | not)'
	check 'all(.rows[] | select(through("runtime.goexit")); is_whole)'
	measure profile --off-cpu -- gophers
	check 'any(.rows[]; .stack[0] == "runtime.mstart" and through("runtime.sysmon")) and .total.whole_stacks_pct >= 95'
}

# bats test_tags=host
@test "unwinding: it passes through Node's and Java's generated code, and the notes give their flags" {
	echo 'function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
		require("fs").symlinkSync(`/tmp/perf-${process.pid}.map`, process.argv[2]);
		while (process.cpuUsage().user < 400e3) fib(20)' >fib.js
	sample --by stack -- node fib.js unused
	flags=$(jq -r '.notes[] | capture("`node (?<flags>[^`]*)`").flags' "$REPORT")
	# shellcheck disable=SC2086
	sample --by stack -- node $flags fib.js node.map
	rm "$(readlink node.map)"
	check 'share(through("node::Start"); .function | test("fib .*fib.js")) >= 0.95'

	cat >Fib.java <<-'END'
		public class Fib {
			static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
			public static void main(String[] arguments) { for (int i = 0; i < 100; i++) fib(30); }
		}
	END
	javac Fib.java
	sample --by stack -- java Fib
	flags=$(jq -r '[.notes[] | scan("-XX:\\+\\w+")] | join(" ")' "$REPORT")
	# shellcheck disable=SC2086
	sample --by process,stack -- java $flags Fib
	rm "/tmp/perf-$(jq '.rows[0].pid' "$REPORT").map"
	check 'share(through("JavaMain"); .function | contains("Fib.fib")) >= 0.95'
}
