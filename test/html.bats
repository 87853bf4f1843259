#!/usr/bin/env bats
# -f html, on saved reports and on runs, and runs whose intervals are merged afterwards.
# shellcheck disable=SC2016

load helpers

FLEET=$BATS_TEST_DIRNAME/saved/fleet.py
SAMPLES=$BATS_TEST_DIRNAME/samples/schema1

# on_page XPATH
on_page() {
	xmllint --xpath "$1" "$REPORT"
}

# events_in CAPTION: the sum of the counts that the boxes of that plot show when pointed at.
events_in() {
	on_page "//figure[starts-with(figcaption, '$1')]//rect/title/text()" | awk '/ to / { sum += $NF } END { print sum }'
}

# bats test_tags=host
@test "html: the histogram and the heat map hold every event, however many intervals" {
	"$FLEET" 3 4 | rztool report -f html >"$REPORT"
	assert_equal "$(events_in 'Events by latency')" 4800
	assert_equal "$(events_in 'Heat map')" 4800
	assert_equal "$(on_page 'count(//table/tbody/tr)')" 30
	"$FLEET" 1 1000 | rztool report -f html >"$REPORT"
	assert_equal "$(events_in 'Heat map')" 400000
	(($(stat -c %s "$REPORT") < 2000000))
}

# bats test_tags=host
@test "html: one page has every command, needs nothing else, and keeps names as text" {
	jq -c '.host = "</title><script>" | .rows[0].comm = "<img src=x>\"&\u001b"' "$SAMPLES/runqlat.json" >hostile
	rztool report -f html hostile "$SAMPLES"/{syscalls,counters}.json >"$REPORT"
	assert_equal "$(on_page '//section/@id' | xargs)" 'id=runqlat id=syscalls id=counters'
	assert_equal "$(on_page 'count(//script | //link | //@src | //@href[not(starts-with(., "#"))])')" 0
	assert_equal "$(on_page 'string(//tbody/tr/td[2])')" '<img src=x>"&\x1b'
	run -1 grep -E 'https?:|url\(|@import' "$REPORT"
}

@test "html: a run writes one page for all its intervals, and still tests its limits" {
	need_bpf syscalls
	run -5 rztool syscalls -f html -o "$REPORT" -i 5ms --syscall getppid --fail-if 'count>0' -- calls named 9000 one
	assert_equal "$(on_page 'count(/html)')" 1
	count=$(on_page 'string(//dt[. = "count"]/../dd)')
	[[ $count == 9000 || ($count -lt 9000 && $count -ge 8100 && $(on_page 'string(//p[@class = "lost"])') == *skipped*) ]]
}

# bats test_tags=host
@test "html: counters get a time line" {
	rztool counters -e sched.context_switches -i 20ms -f html -o "$REPORT" -d 1
	assert_equal "$(on_page 'count(//figure[starts-with(figcaption, "sched.context_switches")])')" 1
}

# bats test_tags=host
@test "html: every command that measures can write it" {
	local commands

	commands=$(rztool doctor --json | jq -er '.rows[] | select(.works).command')
	for command in $commands; do
		rztool "$command" -f html -- true >"$REPORT"
		assert_equal "$(on_page 'string(//section/@id)')" "$command"
	done
}

anonymous_kib() {
	awk '$1 == "RssAnon:" { print $2 }' "/proc/$RZTOOL_PID/status"
}

@test "html: a run stays within --max-rows while processes come and go, and its total is exact" {
	need_bpf syscalls
	cp "$(type -P calls)" passing
	churn() {
		for ((i = 0; i < $1; i++)); do ./passing named 3 passing >/dev/null; done
	}
	start_rztool syscalls -f html --comm passing --syscall getppid --by process --over 0 --max-rows 50 -i 20ms -d 10m
	churn 500
	before=$(anonymous_kib)
	churn 1500
	# Kept whole, these rows and events take 3 MiB.
	(($(anonymous_kib) - before < 1024))
	stop_rztool
	count=$(on_page 'string(//dt[. = "count"]/../dd)')
	[[ $count == 6000 ]] || assert_regex "$count $(on_page 'string(//p[@class = "lost"])')" '^59.. .*skipped'
	rows='//h3[. = "Rows"]/following-sibling::div[1]//tbody/tr'
	column="count($rows/../../thead//th[. = 'COUNT']/preceding-sibling::th) + 1"
	assert_equal "$(on_page "sum($rows/td[$column])")" "$count"
	(($(on_page "count($rows)") <= 51))
	assert_regex "$(on_page '//p[@class = "note"]')" 'largest events are listed.*more rows than --max-rows'
}

@test "report: the intervals of a run merge to the workload's own count" {
	need_bpf syscalls
	rztool syscalls --json -i 2ms --by thread,syscall --syscall getppid -- calls named 50000 one >intervals
	measure report --by syscall intervals
	check '. as $report | (.rows | only | .syscall == "getppid" and (.count | counted(50000; $report)))
		and .duration_ns == ($parts | map(.duration_ns) | add) and none(.notes[]; contains("overlap"))' \
		--slurpfile parts intervals
}
