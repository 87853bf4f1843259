#!/usr/bin/env bats
# Programs with the marks of rztool.h.
# shellcheck disable=SC2016,SC2034

load helpers
load devices
load browser

setup() {
	common_setup
	need_bpf account
}

# `own` is what the workload says of an event. Its clock also counts waits for a CPU.
ACTIONS='def own: $truth[.id | tostring];
	def in_subsystem($name): .subsystems[$name] | .cpu_ns + .blocked_ns;
	def costs($ns): own.cost_ns as $cost | $ns <= $cost * 1.1 and $ns + .runq_ns >= $cost * 0.9;
	def in_calls($names): sum(.calls[] | select(.syscall | test($names)).time_ns);
	def events($name): .events | map(select(.action == $name));
	def good: events("good") | length > 0 and all(.[]; .latency_ns >= 30e6 and .latency_ns <= own
		and .wall_ns == .latency_ns and .syscalls <= 1 and .subsystems.sleep.blocked_ns > 0);
	def losses: .lost | del(.skipped);'

INCLUDE=$BATS_TEST_DIRNAME/../lib/include

@test "account: each planted cost lands in the right subsystem of the right request" {
	need_realtime
	make_filesystem ext4 64M
	measure account --over 0 -- chrt --fifo 1 server mixed "$MOUNT" 3
	check "$ACTIONS"'(.events | length) == 12 and losses == {} and .total.count == 12
		and all(.events[]; .action == own.name and .values.calls == own.calls
			and (own.latency_ns as $ns | .latency_ns | near($ns; 0.1))
			and .wall_ns == .latency_ns and .unaccounted_ns < .wall_ns * 0.02 and .paused_ns > 0)'
	check "$ACTIONS"'all(events("list")[]; costs(.subsystems.filesystem.cpu_ns)
		and .calls[0].syscall == "newfstatat" and .disk_write_bytes == 0)'
	check "$ACTIONS"'all(events("commit")[]; costs(in_subsystem("filesystem") + in_subsystem("block"))
		and costs(in_calls("^(fsync|write)$")) and .disk_write_bytes >= own.calls * 4096)'
	check "$ACTIONS"'all(events("fetch")[]; costs(in_subsystem("filesystem") + in_subsystem("block"))
		and costs(in_calls("^(pread|fadvise)")) and .disk_read_bytes >= own.calls * 64 * 4096 * 0.9)
		and row(.action == "fetch").subsystems.block.blocked_ns > 0'
	check "$ACTIONS"'all(events("retry")[]; costs(in_subsystem("sleep")))
		and all(.events[] | select(.action != "retry"); in_subsystem("sleep") == 0)'
	check '. as $report | all(.rows[]; .count == 3 and .latency_ns.count == 3 and (.action as $name
		| .kernel_ns == sum($report.events[] | select(.action == $name).kernel_ns)))'
}

@test "account: the tail is compared with the median" {
	need_realtime
	measure account --by action -- chrt --fifo 1 server tail "$PWD" 200
	check 'row(.action == "page") | .count == 200 and .tail_count == 2 and .median_count == 20
		and (.tail_summary | test("^the slowest 1% spend [0-9.]+m?s more in filesystem calls, mostly newfstatat$"))
		and .tail_parts.filesystem.median_ns == 0
		and (.tail_parts.filesystem.tail_ns + .tail_parts.runq.tail_ns
			| near($truth["51"].cost_ns + $truth["151"].cost_ns; 0.1))'
	run rztool report "$REPORT"
	assert_output --partial 'more in filesystem calls, mostly newfstatat'
	assert_line --regexp '^page, median [0-9.]+[mun]?s$'
	run rztool report --format html "$REPORT"
	assert_output --partial 'page: the tail against the median'
}

@test "account: an action moves between threads, and carries values" {
	measure account --over 0 -- marks handover
	check "$ACTIONS"'losses == {} and (.events | only | .id == 7 and .values == { user: 42, rows: 250 }
		and .latency_ns <= $truth.latency_ns and .wall_ns == .latency_ns and .paused_ns >= 120e6
		and .blocked_ns <= $truth.slept_ns and .blocked_ns + .kernel_ns + .runq_ns >= 85e6
		and .unaccounted_ns < .wall_ns * 0.02)'
}

@test "account: an action keeps the time of every kind of call, however many it makes" {
	without_skips measure account --over 0 -- marks varied
	check '.events | only | (.calls | length) >= 16
		and sum(.calls[].time_ns) >= .kernel_ns - .subsystems.memory.cpu_ns'
}

@test "account: marks that do not pair and a death mid-action are lost, and spoil no other" {
	measure account --over 0 -- marks unpaired
	check "$ACTIONS"'losses == { unmatched: 6 } and good and .in_flight == []
		and [.events[] | [.action, .id]] == [["good", 1], ["good", 2], ["across", 3], ["good", 4]]'
	run rztool account --by action --strict -- marks unpaired
	assert_failure 6
}

@test "account: more open actions than fit are lost" {
	measure account --over 0 --max-rows 16 -- marks crowd 100
	check "$ACTIONS"'row(.action == "crowd").count == 16 and losses == { no_memory: 84, unmatched: 84 } and good'
}

@test "account: marks that overflow the ring are lost, with the actions that they may belong to" {
	start_workload marks storm 20000
	start_rztool account --json --over 20ms --pid "$WORKLOAD_PID" --interval 100ms
	kill -STOP "$RZTOOL_PID"
	step_workload
	kill -CONT "$RZTOOL_PID"
	eventually reported '.lost.events_dropped > 0'
	finish_workload
	await_rztool
	check_all "$ACTIONS"'{ events: [.[].events[]] } | good and events("long") == []'
	# Each mark of the storm is reported or lost, and so is the long action.
	check_all '2 * sum(.[].rows[] | select(.action == "storm").count) + sum(.[].lost.events_dropped) == 40001'
}

@test "account: a running program's actions stream, and an open one is in flight" {
	start_workload marks hang
	start_rztool account --json --over 1ms --pid "$WORKLOAD_PID" --interval 50ms
	step_workload
	eventually reported 'any(.events[]; .action == "good" and .pid == $pid)' --argjson pid "$WORKLOAD_PID"
	eventually reported 'any(.in_flight[]; .action == "stuck" and .id == 2 and .age_ns > 1e8)'
	stop_rztool
	check_all "$ACTIONS"'sum(.[].total.count) == 1 and all(.[]; losses == {}) and (last.in_flight | length) == 1'
}

@test "account: a retransmit belongs to the action that sent, not to the one that runs" {
	make_netns
	ip netns exec "$NETNS" nft 'add table inet loss
		add chain inet loss input { type filter hook input priority 0; }
		add rule inet loss input tcp dport 7000 meta length > 500 numgen inc mod 1000 == 0 drop'
	measure account --by process --over 0 --marks "$(command -v marks)" -- ip netns exec "$NETNS" marks lossy 7000
	check "$ACTIONS"'(events("sends") | only | .retransmits >= 1 and .tcp_sent_bytes == 500)
		and (events("receives") | only | .retransmits == 0 and .tcp_received_bytes == 500
			and .subsystems.network.blocked_ns > 0)
		and .total.retransmits >= 1 and .rows[0].comm == "marks"'
}

@test "account: workqueue items are timed, and charged to the action that queued them" {
	make_loop 1M
	without_skips measure account --over 0 -- marks queues "$LOOP" 20
	# Older kernels hand the request to the block layer's worker first, which queues the loop's item.
	item='(loop_.*workfn|blk_mq_run_work_fn)'
	check "$ACTIONS"'def loop: [.work[] | select(.function | test("^\($item)$"))];
		(row(.action == "writes") | sum(loop[].count) == 20 and sum(.work[].count) == .work_items
			and .work_run_ns == sum(.work[].run_ns) and .work_wait_ns == sum(.work[].wait_ns)
			and .work_run_ns + .work_wait_ns < $truth.ns)
		and row(.action == "rests").work == []
		and all(events("writes")[]; sum(loop[].count) == 1 and (loop[0] | .run_ns > 0 and .wait_ns > 0)
			and loop[0].wait_ns < .latency_ns)' --arg item "$item"
	without_skips measure account -- marks queues "$LOOP" 20
	run rztool report "$REPORT"
	assert_line --regexp "^ +20 +[0-9.]+[mun]?s +[0-9.]+[mun]?s  $item\$"
}

@test "account: disk_write_bytes is what /proc/PID/io books, and differs from the device as documented" {
	make_filesystem ext4 64M
	# Or a kernel thread would be zeroing its inode tables meanwhile.
	mount -o remount,noinit_itable "$MOUNT"
	measure account --by action -- marks writes "$MOUNT" "/sys/block/${LOOP#/dev/}/stat"
	check '(.rows | length) == 5 and all(.rows[]; .disk_write_bytes == $truth[.action].booked)'
	# The filesystem's own blocks come on top.
	check 'def mib: . / 1048576 | floor;
		.rows | map({ key: .action, value: [.disk_write_bytes, $truth[.action].device | mib] }) | from_entries
		== { buffered: [4, 4], direct: [4, 4], overwritten: [4, 4], overwritten_direct: [12, 12], deleted: [4, 0] }'
}

@test "account: a program reads the costs of its own actions alone, or under lockdown none" {
	without_skips measure account --over 0 -- marks own
	if is_locked_down; then
		check 'all($truth[][]; . == 0) and .total.count == 4 and any(.notes[]; contains("lockdown"))'
		return
	fi
	check '$truth | .plain.syscalls >= 100 and .plain.syscalls <= 102 and .shared.sleep_ns + .shared.runq_ns >= 29e6
		and .shared.paused_ns >= 30e6 and all(.stranger[], .twice[]; . == 0)'
	check '[.events[] | select(.action != "unasked")] | length == 3 and all(.[];
		(. + (.subsystems | with_entries(.key += "_ns" | .value |= .cpu_ns + .blocked_ns)) + { result: 1 }) as $event
		| $truth[.action] | to_entries | all(.[]; .value == $event[.key]))'
}

# bats test_tags=host
@test "account: without rztool, an action's costs are not measured" {
	marks own >"$REPORT"
	check_all 'add | length == 5 and all(.[][]; . == 0)'
}

# bats test_tags=host
@test "account: a program built with the header of 0.1.0 is measured as before" {
	cat >released.c <<-'END'
		#include <rztool.h>
		#include <unistd.h>
		int main(void)
		{
			rztool_begin("released", 9);
			rztool_value(9, "items", -3);
			rztool_pause();
			getppid();
			rztool_switch(9);
			getppid();
			rztool_end(9);
			return 0;
		}
	END
	gcc -O2 -Wl,-z,now "-I$BATS_TEST_DIRNAME/samples/0.1.0" released.c -o released
	without_skips measure account --over 0 -- ./released
	check '.lost == {} and (.events | only | .action == "released" and .id == 9 and .values == { items: -3 }
		and .syscalls == 1 and .paused_ns > 0)'
}

# bats test_tags=host
@test "account: in a browser, a range of latency is compared with the rest, and a part filters it" {
	measure account --over 0 -- marks modes
	check 'sum(.latency_parts[].count) == 100 and sum(.latency_parts[].user_ns // 0) == .total.user_ns
		and (.events as $events | all(.latency_parts | group_by([.action, .from_ns])[]; .[0] as $cell | sum(.[].count)
			== ($events | map(select(.action == $cell.action and .latency_ns >= $cell.from_ns and .latency_ns < $cell.to_ns)) | length)))'
	cp "$REPORT" saved
	jq -c '.host = "another"' saved | rztool report -f html --top 1 saved - >"$REPORT"
	xmllint --noout "$REPORT"
	in_browser 1280 'const explorer = document.querySelector(".explorer"), chart = explorer.querySelector(".chart");
		const look = () => ({ bars: [...chart.children].map(bar => +bar.title.split(": ")[1]),
			counts: explorer.querySelector("[aria-live]").textContent.match(/[0-9]+/g).slice(0, 2).map(Number),
			sleep: [...explorer.querySelectorAll("tr")].map(row => [...row.cells].map(cell => cell.textContent))
				.find(row => row[0] == "sleep") });
		const point = (type, bar) => chart.dispatchEvent(new PointerEvent(type,
			{ clientX: chart.children[bar].getBoundingClientRect().left + 2 }));
		const part = explorer.querySelector("[name=largest]");
		point("pointerdown", chart.children.length - 1);
		point("pointermove", [...chart.children].findIndex(bar => bar.title.startsWith("16.8ms")));
		point("pointerup", 0);
		const dragged = look();
		part.value = [...part.options].find(option => option.text == "sleep").value;
		part.dispatchEvent(new Event("change"));
		return { dragged, filtered: look(), images: document.images.length };' >seen
	cp saved "$REPORT"
	check '[.events[] | select(.latency_ns >= 16777216)] as $slow
		| (sum($slow[].subsystems.sleep | .cpu_ns + .blocked_ns) / ($slow | length) / 1e6) as $ms
		| ([.events[] | select(.subsystems.sleep.blocked_ns > .runq_ns)] | length) as $sleepers | $seen[0]
		| (.dragged | (.bars | add) == 200 and .counts == [2 * ($slow | length), 200 - 2 * ($slow | length)]
			and (.sleep[1] | rtrimstr("ms") | tonumber | near($ms; 0.01)) and .sleep[2] == "0")
		and (.filtered.bars | add) == 2 * $sleepers and $sleepers > 0 and .images == 0' --slurpfile seen seen
}

@test "account: a program without marks is said to have none" {
	measure account --by action -- true
	check '.rows == [] and any(.notes[]; startswith("no marks were found"))'
}

@test "account: marks behind a script are found once it runs, and a note says so" {
	printf '#!/bin/sh\nexec marks "$@"\n' >script
	chmod +x script
	mkfifo input
	exec {input}<>input
	RZTOOL_UNDER=(env WORKLOAD_HOLDS=1 sh -c 'exec "$@" <input' -)
	start_rztool account --json --by action --interval 50ms -- ./script hang
	eventually reported 'any(.notes[]; contains("found only once it ran"))'
	printf xx >&"$input"
	await_rztool
	check_all 'sum(.[].rows[] | select(.action == "good").count) == 1'
}

# bats test_tags=host
@test "account: odd names, ids and values stay valid in every format" {
	measure account --over 0 -- marks odd
	check '.events | .[0].action == null and .[1].action == "\\x1b[2J\"\\x0a\\xff"
		and (.[2] | (.action | length) == 47 and .id == null and .id_hex == "fffffffffffffffe"
			and (.values | keys) == ["a", "b", "c", "d"])'
	# jq would round them.
	values='"values":{"a":0,"b":-1,"c":-9223372036854775808,"d":9223372036854775807}'
	grep -qF "$values" "$REPORT"
	rztool report --json "$REPORT" | grep -F "$values"
	rztool report --format html "$REPORT" | grep -F 'b<small> -1<'
	check '.lost.no_memory == 1'
	rztool account --by action -f prom -- marks odd >exported 2>/dev/null
	promtool check metrics <exported
	rztool account --over 0 -- marks odd >"$REPORT" 2>/dev/null
	check_fits_80_columns
	run cat "$REPORT"
	assert_output --partial 0xfffffffffffffffe
	assert_output --partial b=-1
	refute_output --partial $'\033'
}

# bats test_tags=host
@test "account: the header is clean C99 and C++11, and works in a shared library" {
	local strict=(-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror "-I$INCLUDE")

	cat >library.c <<-'END'
		#include <rztool.h>
		#ifdef __cplusplus
		#define SHARED inline
		extern "C" int handle(int id);
		#else
		#define SHARED static
		int handle(int id);
		#endif
		SHARED void finish(uint64_t id) { struct rztool_costs costs; rztool_switch(id); rztool_end_costs(id, &costs); }
		int handle(int id)
		{
			uint64_t wide = id > 0 ? 5 : 6;

			rztool_begin("library", wide);
			rztool_value(wide, "offset", -2 * id);
			rztool_pause();
			finish(wide);
			return 0;
		}
	END
	echo 'int handle(int id); int main(void) { return handle(1); }' >main.c
	for compiler in 'gcc -std=c99 -O0' 'clang -xc++ -std=c++11 -O0' 'clang -std=c99 -O2'; do
		# shellcheck disable=SC2086
		$compiler "${strict[@]}" -fPIC -shared library.c -o libmarked.so
		[[ -e main ]] || gcc main.c -L. -lmarked -Wl,-rpath,'$ORIGIN' -o main
		measure account --over 0 -- sh -c 'exec ./main'
		check '.events | only | .action == "library" and .id == 5 and .values.offset == -2'
	done
	gcc -DRZTOOL_DISABLE "${strict[@]}" -fPIC -shared library.c -o libmarked.so
	check_fails 2 'has no marks' account --marks libmarked.so
}

# bats test_tags=host
@test "account: another language's probes work, with a semaphore and arguments anywhere" {
	cat >other.c <<-'END'
		#define _SDT_HAS_SEMAPHORES 1
		#include <sys/sdt.h>
		#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
		SEMAPHORE rztool_begin_semaphore, rztool_value_semaphore, rztool_end_semaphore;
		int main(int count, char **words)
		{
			int id = 40 + count;
			const char *name = words[1];

			if (!rztool_begin_semaphore)
				return 1;
			STAP_PROBE2(rztool, begin, name, id);
			STAP_PROBE3(rztool, value, id, name, 9);
			STAP_PROBE1(rztool, end, id);
			return 0;
		}
	END
	for level in -O0 -O2; do
		gcc "$level" other.c -o other
		measure account --over 0 -- ./other query
		check '.events | only | .action == "query" and .id == 42 and .values.query == 9'
	done
}
