#!/usr/bin/env bats
# Merging, comparing and printing saved reports. test/saved_files.bats has the forms of the input.
# shellcheck disable=SC2016,SC2154
# bats file_tags=host

load helpers

SAMPLES=$BATS_TEST_DIRNAME/samples/schema1
FLEET=$BATS_TEST_DIRNAME/saved/fleet.py

# A merged distribution against the figures of the single values.
MATCHES='def matches($exact): . as $merged
	| all("count", "sum", "max", "buckets"; $merged[.] == $exact[.])
	and all("p50", "p90", "p99", "p999"; . as $p | $merged[$p] | near($exact[$p]; 0.032));'

# Events of one millisecond have no order, and notes say how many reports made them.
UNORDERED='del(.. | .notes?) | walk(if type == "array" then sort else . end)'

@test "report: every saved sample comes back as it was, without root" {
	become_nobody
	for sample in "$BATS_TEST_DIRNAME"/samples/*/*.json; do
		"${RZTOOL_UNDER[@]}" rztool report --json --each <"$sample" >"$REPORT"
		# A column that was added since is null, or left out. Without the sum, jq 1.7 would
		# print 100 and 100.0 differently.
		plain='del(.. | nulls) | (.. | numbers) += 0'
		diff <(jq -S "$plain" "$sample") <(jq -S "$plain" "$REPORT")
	done
}

@test "report: every sample prints in every format, with the names that its command wrote" {
	for sample in "$BATS_TEST_DIRNAME"/samples/*/*.json; do
		rztool report "$sample" | grep -v 'Next: ' >"$REPORT"
		check_fits_80_columns
		rztool report -f html "$sample" | xmllint --noout -
		rztool report -f prom "$sample" >exported
		promtool check metrics <exported
		{
			rztool report -f csv "$sample" | head -n 1 | tr -d '\r' | tr , '\n'
			awk '$2 == "TYPE" { print $3, $4 }' exported
		} >names
		run grep -vxFf names "${sample%.json}.names"
		assert_output ''
	done
}

@test "report: every sample merges with another host's, and that again with a third's" {
	for sample in "$BATS_TEST_DIRNAME"/samples/*/*.json; do
		for host in a b c; do sed "s/^/$host: /" "$sample" >"$host"; done
		rztool-sanitized report --json a b c >"$REPORT"
		check '.hosts == ["a", "b", "c"] and .host == null and .merged_reports == 3
			and .duration_ns == $one[0].duration_ns
			and (.total.count // .total.samples // 0) == 3 * ($one[0].total | .count // .samples // 0)' \
			--slurpfile one "$sample"
		rztool report --json a b | rztool report --json - c >in-steps
		diff <(jq -S "$UNORDERED" "$REPORT") <(jq -S "$UNORDERED" in-steps)
		rztool-sanitized report --by host -f html a b c | xmllint --noout -
		run -0 rztool-sanitized report --diff a b
		assert_line 'Nothing changed.'
	done
}

@test "report: merging in any grouping equals one merge of all, for every command" {
	for command in $(rztool doctor --json | jq -r '.rows[].command'); do
		[[ -e $SAMPLES/$command.json ]] || fail "$command has no sample"
	done
	"$BATS_TEST_DIRNAME/saved/groupings.py" rztool "${SEED:-1}" "${ROUNDS:-2}" "$SAMPLES"/*.json
}

@test "report: levels are each host's latest, also of reports that were merged before" {
	at() {
		jq -c --arg host "$1" --arg start "2026-12-25T00:00:0$2.000Z" --argjson threads "$3" \
			'. + {$host, $start} | .rows |= .[:1] | (.total, .rows[0]).threads = $threads' "$SAMPLES/top.json"
	}
	{ at a 0 1 && at b 0 20 && at a 2 300; } | rztool report --json --by comm >first
	{ at a 1 4000 && at b 1 50000; } | rztool report --json --by comm >second
	measure report --strict first second
	check '.total.cpus == 4 and .total.threads == 50300 and .rows[0].threads == 50300
		and .duration_ns == 3 * $one[0].duration_ns' --slurpfile one "$SAMPLES/top.json"
	check_fails 2 'overlap in time' report --strict first <(at a 2 1)
	# As the first release merged them.
	jq -c 'del(.merge_state, (.. | .host_levels?))' first second | measure report
	check '.total.cpus == 4 and any(.notes[]; contains("an earlier rztool"))'
	jq -c '.merge_state.hosts |= .[:1]' first >odd
	check_fails 2 "'merge_state' is missing or not" report odd
}

@test "report: hangs with the same keys are as many as one report saw" {
	jq -c '(.in_flight = ([10, 20] | map({pid: 1, age_ns: .}))),
		(.start = "2026-12-26T00:00:00.000Z" | .in_flight = ([40, 30] | map({pid: 1, age_ns: .})))' \
		"$SAMPLES/biosize.json" | measure report
	check '.in_flight | map(.age_ns) == [40, 30]'
}

@test "report: a process keeps a row for each name, if it was saved so" {
	jq -c '.rows |= .[:1] | .comm_is_key = true | ., (.start = "2026-12-26T00:00:00.000Z" | .rows[0].comm = "new")' \
		"$SAMPLES/runqlat.json" | measure report
	check '(.rows | length) == 2 and .comm_is_key'
}

@test "report: profiles of different rates get equal width for equal time" {
	# One second in 1,000 samples, and three in 150.
	profile() {
		jq -c --arg name "$1" --argjson samples "$2" --argjson cpu_ns "$3" '.host = $name | .omitted = {}
			| .total = {$samples, $cpu_ns} | .rows = [{function: $name, module: "m"} + .total]' "$SAMPLES/profile.json" >flat
		jq -c '.rows[0] += {stack: [.host], kernel_frames: 0}' flat >"$1.stacks"
		jq -c '(.total, .rows[0]) |= (.samples_inclusive = .samples)' flat >"$1.functions"
	}
	profile quick 1000 1e9
	profile slow 150 3e9
	rztool report --json ./*.stacks | rztool report -f folded >lines 2>"$ERRORS"
	assert_equal "$(xargs <lines)" 'quick 1000000000 slow 3000000000'
	grep -q 'different rates' "$ERRORS"
	for format in svg html; do
		rztool report -f "$format" ./*.stacks | grep -q '<title>slow (.*75.00%)'
	done
	run -0 --separate-stderr rztool report ./*.functions
	assert_output --regexp 'slow .* 75\.0 +75\.0.*quick .* 25\.0 +25\.0'
	run -0 rztool report --diff quick.functions slow.functions
	assert_output --partial 'compare cpu_ns'
	refute_line --regexp '^samples '
	# At one rate, stacks keep their samples.
	profile slow 3000 3e9
	assert_equal "$(rztool report -f folded ./*.stacks 2>&1 | xargs)" 'quick 1000 slow 3000'
}

@test "report: threads and counters of different rates are weighed by time, or say that they are not" {
	jq -c '.duration_ns = 1e9 | (.total, .rows[0]).samples = 100,
		(.host = "slow" | .rows[0].kstack = ["slow"] | (.total, .rows[0]).samples = 5)' "$SAMPLES/threads.json" >run
	assert_equal "$(rztool report -f folded --by kstack run 2>/dev/null | awk '{ print $NF }' | xargs)" '1000000000 1000000000'
	jq -c '.rows[0].samples = 20, (.host = "quick" | .rows[0].samples = 200)' "$SAMPLES/counters.json" | measure report
	check '.notes | only | contains("the rates differ")'
}

@test "report: merged percentiles are those of all the single waits" {
	"$FLEET" 5 9 "$TRUTH" >fleet
	measure report fleet
	check "$MATCHES"'(.total.latency_ns | matches($truth.all)) and .total.count == $truth.all.count
		and .duration_ns == 9e9 and .start == "2026-12-25T00:00:00.000Z" and .notes == []'
	tac fleet | rztool report --json | cmp - "$REPORT"
}

@test "report: pids of different hosts stay apart, and names join them" {
	"$FLEET" 3 2 >fleet
	measure report fleet
	check '(.rows | length) == 30 and (.rows | map(select(.pid == 100).host) | sort) == ["db1", "db2", "db3"]
		and all(.rows[]; .count == 80) and (.total.blamed | length) == 3'
	measure report --by comm --sort comm --top 2 fleet
	check '(.rows | map([.comm, .count, .pid, .host])) == [["api", 240, null, null], ["backup", 240, null, null]]
		and .omitted.rows == 8 and .total.count == 2400'
	run -0 rztool report --by comm fleet
	assert_output --partial 'CPU held by backup (101) on db3'
}

@test "report: --by host puts the odd machine first, and names it" {
	"$FLEET" 6 3 "$TRUTH" >fleet
	measure report --by host fleet
	check "$MATCHES"'.rows[0].host == "db3" and (.rows | length) == 6
		and all(.rows[]; .host as $host | .latency_ns | matches($truth[$host]))
		and (.notes | only | startswith("db3 stands out"))'
	# It takes the totals, so rows that --top cut are not missed.
	rztool report --json --each --top 1 fleet | rztool report --json --by host | cmp - "$REPORT"
	grep -v db3 fleet | measure report --by host
	check '.notes == []'
}

@test "report: real pdsh names the hosts, and one that fails costs only a warning" {
	"$FLEET" 3 4 "$TRUTH" >fleet
	for n in 1 2 3; do grep "db$n" fleet | sed "s/db$n/localhost/" >"web$n.json"; done
	pdsh -R exec -w 'web[1-4]' cat %h.json 2>&1 | rztool report --json --by host >"$REPORT" 2>"$ERRORS"
	check "$MATCHES"'.hosts == ["web1", "web2", "web3"] and (.rows[0] | .host == "web3" and (.latency_ns | matches($truth.db3)))'
	grep -q 'warning: .*web4' "$ERRORS"
}

@test "report: a line too long for pdsh is named as lost" {
	"$FLEET" 40 1 | rztool report --json | jq -c '.host = "big"' >web1.json
	"$FLEET" 1 1 >web2.json
	pdsh -R exec -w 'web[1-2]' cat %h.json >gathered
	run -6 rztool report --strict --json -o "$REPORT" gathered
	assert_output --partial 'lacks its start'
	check '.host == "web2"'
}

@test "report: --fail-if tests the total, each host, or each report" {
	"$FLEET" 4 3 >fleet
	run -0 rztool report fleet --fail-if 'count>4800' --fail-if 'p50>50us'
	run -5 rztool report fleet --fail-if 'count>=4800'
	run -5 rztool report fleet --by host --fail-if 'p50>50us'
	assert_output --regexp 'tripped at .* on db3'
	run -0 rztool report fleet --each --fail-if 'count>400'
	run -5 rztool report fleet --each --fail-if 'p50>50us'
	check_fails 2 "Did you mean 'count'?" report fleet --fail-if 'cuont>1'
	jq -c '.total.throttled_ns = null' fleet >unmeasured
	run -4 rztool report unmeasured --fail-if 'throttled_ns>0'
	run -5 rztool report "$SAMPLES/counters.json" --by host --fail-if 'cpu.busy.max>90'
	run -0 rztool report "$SAMPLES/counters.json" --fail-if 'cpu.busy.mean<90'
	run -4 rztool report "$SAMPLES/counters.json" --fail-if 'cpu.idle.max>90'
}

# at_second N FILTER: the sample of triage as a report of one second from then, changed by FILTER.
at_second() {
	jq -c --arg start "2026-12-25T00:00:$(printf %02d "$1").000Z" \
		".start = \$start | .duration_ns = 1e9 | del(.reports) | ${2:-.} | .findings[].time = \$start" "$SAMPLES/triage.json"
}

@test "report: one incident is one finding, with its spans and hosts, told by its worst report" {
	{
		at_second 0 && at_second 1 '.findings[0] += {time_lost_ns: 5e8, summary: "the worst"}'
		at_second 2 '.findings = []' && at_second 3
	} | sed 's/^/a: /' >a
	{ at_second 1 && at_second 2 '.findings[0].victim.comm = "another"'; } | sed 's/^/b: /' >b
	measure report a b
	check '(.findings | map([.rank, .hosts, .reports, .time_lost_ns])) == [[1, ["a", "b"], 4, 5e8 + 3 * 10360], [2, ["b"], 1, 10360]]
		and (.findings[0] | .summary == "the worst" and .host == "a"
			and [.first_seen, .time, .last_seen | .[17:19]] == ["00", "01", "04"]
			and (.spans | map(.host + .start[17:19] + .end[17:19])) == ["a0002", "a0304", "b0102"])'
	rztool report --json b | rztool report --json a - | cmp - "$REPORT"
	TZ=UTC run -0 rztool report a b
	assert_line '1. syscall_errors on a and b from 00:00:00.0 to 00:00:04.0, on and off'
	measure report --by host a b
	check '(.findings | map(.hosts)) == [["a"], ["b"], ["b"]]'
}

@test "report: merged findings are ranked anew, each symptom after its cause" {
	make='def finding($rank; $kind; $lost; $cause): .findings[0] + {$rank, $kind, time_lost_ns: $lost, symptom_of: $cause};'
	{
		at_second 0 "$make"' .findings = [finding(1; "tcp_loss"; 500; null), finding(2; "tcp_loss"; 400; null)]'
		at_second 1 "$make"' .findings = [finding(1; "hung"; null; null), finding(2; "fs_stall"; 900; 1)]'
		at_second 2 "$make"' .findings = [finding(1; "cpu_burst"; 20; null), finding(2; "cpu_contention"; 10; 1)]'
		at_second 3 "$make"' .findings = [finding(1; "cpu_contention"; 20; null), finding(2; "cpu_burst"; 5; 1)]'
	} | measure report
	check '(.findings | map([.rank, .kind, .time_lost_ns, .symptom_of])) == [[1, "hung", null, null], [2, "fs_stall", 900, 1],
		[3, "tcp_loss", 500, null], [4, "tcp_loss", 400, null], [5, "cpu_contention", 30, null], [6, "cpu_burst", 25, null]]'
}

@test "report: merged findings say what only some reports checked" {
	at_second 0 | sed 's/^/a: /' >run
	at_second 0 '.findings = [] | (.rows[] | select(.kind == "tcp_loss")) += {count: null, not_checked: 1, remark: "why"}' |
		sed 's/^/b: /' >blind
	run -0 rztool report run blind
	assert_line 'Checked in only some reports: tcp_loss.'
	refute_output --partial 'Not checked'
	run -0 rztool report blind
	assert_line 'Not checked: tcp_loss: why.'
}

@test "report: rates are averaged over time and add over hosts, and peaks keep their moment" {
	jq -c '(.duration_ns = 1e9 | (.total, .rows[0]).cpu_pct = 100),
		(.duration_ns = 3e9 | .start = "2026-12-26T00:00:00.000Z" | (.total, .rows[0]).cpu_pct = 20)' \
		"$SAMPLES/schedlat.json" >run
	measure report run
	check '.total.cpu_pct == 40 and .rows[0].cpu_pct == 40 and .duration_ns == 4e9'
	sed 's/^/other: /' run | measure report --by comm run -
	check '.total.cpu_pct == 80 and (.rows | only).cpu_pct == 80'
	jq -c '(.duration_ns = 1e9 | .rows[0] += {mean: 10, max: 12, total: 1, buckets: [[10, 11, 4]]}),
		(.duration_ns = 3e9 | .start = "2026-12-26T00:00:00.000Z"
		| .rows[0] += {mean: 30, max: 31, total: 2, buckets: [[30, 31, 3]], max_at: .start})' \
		"$SAMPLES/counters.json" | measure report
	check '.rows[0] | .mean == 25 and .total == 3 and .p50 == 10 and .p99 >= 30 and .max == 31
		and .max_at == "2026-12-26T00:00:00.000Z"'
}

@test "report: what cannot be merged is refused, with the reason" {
	"$FLEET" 2 1 >fleet
	rztool report --json --by comm fleet >by-comm
	check_fails 2 'syscalls.json:1: a report of syscalls cannot be merged with those of runqlat' \
		report fleet "$SAMPLES/syscalls.json"
	check_fails 2 'saved by process, and cannot be split by cpu' report --by cpu fleet
	check_fails 2 'by-comm:1: its rows are by comm, and those before it by process' report fleet by-comm
	check_fails 2 'cannot be split again' report --by host by-comm
	check_fails 2 "Did you mean 'host'?" report --by hots fleet
	check_fails 2 'cannot be compared' report --diff fleet "$SAMPLES/syscalls.json"
	check_fails 2 'different keys' report --diff "$SAMPLES/fslat.json" <(rztool report -j --by op "$SAMPLES/fslat.json")
	measure report --command syscalls fleet "$SAMPLES/syscalls.json"
	check '.command == "syscalls"'
}

@test "report: what makes a merge less than exact is said" {
	"$FLEET" 1 2 >run
	measure report run run
	check '.total.count == 1600 and .duration_ns == 2e9 and (.notes | only | contains("overlap in time"))'
	check_fails 2 'run:1: reports of db1 overlap' report --strict run run
	rztool report --json --each --top 3 run | measure report
	check '.total.count == 800 and .omitted.rows == 14 and (.notes | only | contains("--top"))'
	jq -c '.lost.skipped = 2 | .rows[0].future = 1' run >lossy
	run -6 rztool report --strict --json -o "$REPORT" lossy
	check '.lost == {skipped: 4} and (.notes | only | contains("future"))'
}

@test "report: --each gives one CSV, whose header is that of the rows" {
	"$FLEET" 1 3 | rztool report --json --each --by comm | jq -c 'if .start | endswith("00.000Z") then .rows = [] else . end' >run
	rztool report --each -f csv run >"$REPORT"
	assert_equal "$(cut -d , -f 1,2 "$REPORT" | sed 's/,[^c].*\|,c[ar].*//' | uniq -c | xargs)" \
		'1 start,comm 10 2026-12-25T00:00:01.000Z 10 2026-12-25T00:00:02.000Z'
}

@test "report: --diff gives each row and percentile, across a restart" {
	"$FLEET" 3 2 "$TRUTH" >fleet
	grep db1 fleet >before
	grep db3 fleet | jq -c '.host = "db1" | .rows[].pid += 50 | .rows[1].comm = "restore"' >after
	measure report --diff before after
	check 'def line(name): map(select(.field == name)) | only;
		.command == "diff" and .of == "runqlat"
		and (.totals | line("latency_ns.p99") | (.before | near($truth.db1.p99; 0.032))
			and (.after | near($truth.db3.p99; 0.032)) and .change == .after - .before)
		and (.totals | line("count") | .change == 0 and .change_pct == 0)
		and (.rows | map(select(.comm == "api")) | line("latency_ns.p50").change_pct > 500)
		and (.rows | map(select(.comm == "backup")) | line("count").after == 0 and line("latency_ns.p99").after == null)'
	rztool report --diff before after >"$REPORT"
	check_fits_80_columns
	grep -qE '^restore +count +0 +80 +new$' "$REPORT"
	grep -qE '^backup +count +80 +0 +gone$' "$REPORT"
	run -5 rztool report --diff before after --fail-if 'p99>20%'
	run -0 rztool report --diff after before --fail-if 'p99>20%' --fail-if 'max>1ms'
	run -5 rztool report --diff after before --fail-if 'p50<-50us'
	rztool report --diff -f html before after | xmllint --noout -
}

@test "report: memory does not grow with the input" {
	# 55 MB go through 24 MB of address space.
	"$FLEET" 20 300 | (ulimit -v 24576 && rztool report --json >"$REPORT")
	check '.merged_reports == 6000 and .total.count == 6000 * 400 and (.rows | length) == 200'
}

@test "report: a signal gives the reports so far, and a closed pipe ends it" {
	mkfifo pipe
	exec {writer}<>pipe
	rztool report --json --each pipe >"$REPORT" 3>&- &
	reader=$!
	at_end end_job "$reader"
	"$FLEET" 1 1 >&"$writer"
	eventually reported '.host == "db1"'
	kill -TERM "$reader"
	wait "$reader"
	yes "$("$FLEET" 1 1)" | timeout "$PATIENCE" rztool report --each | head -n 1
	assert_equal "${PIPESTATUS[1]}" 0
}

@test "report: options that do not go together are refused" {
	cp "$SAMPLES/runqlat.json" run
	check_fails 2 'takes two files' report --diff run
	check_fails 2 'cannot take --each' report --each -f html run
	check_fails 2 'needs -f csv' report --table rows run
	check_fails 2 "unknown table 'events'" report -f csv --table events run
	check_fails 2 'is also read' report run -o ./run
	cmp run "$SAMPLES/runqlat.json"
}
