#!/usr/bin/env bats
# -f html, on saved reports and on runs, and runs whose intervals are merged afterwards.
# shellcheck disable=SC2016

load helpers
load browser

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
	assert_equal "$(on_page 'count(//link | //@src | //@href[not(starts-with(., "#"))] | //script[contains(., "img")])')" 0
	assert_equal "$(on_page 'string(//tbody/tr/td[2])')" '<img src=x>"&\x1b'
	run -1 grep -E 'https?:|url\(|@import' "$REPORT"
}

# incident: two hosts' reports of triage, in which one finding comes and goes, with hostile names.
incident() {
	for host in a b; do
		for second in 0 1 2 3; do
			jq -c --arg host "$host<b>" --arg start "2026-12-25T00:00:0$second.000Z" '.host = $host | .start = $start | .duration_ns = 1e9
				| del(.reports) | .findings[0] += {time: $start, summary: "</p><img src=x onerror=alert(1)>"}
				| if $start[18:19] == "2" then .findings = [] else . end' "$SAMPLES/triage.json"
		done
	done
}

# bats test_tags=host
@test "html: the page opens with the verdict, once, and a time line that marks it" {
	incident | TZ=UTC rztool report -f html >"$REPORT"
	assert_equal "$(on_page 'count(//div[contains(@class, "finding")])')" 1
	assert_regex "$(on_page 'string(//section[1]/div[1][contains(@class, "verdict")])')" \
		'^1. syscall_errors on a<b> and b<b> from 00:00:00.0 to 00:00:04.0, on and off</p><img src=x'
	assert_equal "$(on_page '(//figure)[1]//rect[@class = "c3"]/title/text()' | xargs)" \
		'00:00:00 until 00:00:02 00:00:03 until 00:00:04'
	assert_equal "$(on_page 'count(//*[@id = substring((//figure)[1]//a/@href, 2)])')" 1
}

# bats test_tags=host
@test "html: in a browser, tables sort by value and filter, and names stay text" {
	{ incident && "$FLEET" 3 2; } >saved
	rztool report -f html saved >"$REPORT"
	in_browser 1280 'const table = document.querySelector("#runqlat table");
		const header = name => [...table.tHead.rows[0].cells].find(cell => cell.textContent == name);
		const shown = () => [...table.tBodies[0].rows].filter(row => row.offsetHeight)
			.map(row => row.cells[0].textContent + " " + row.cells[2].textContent);
		const filter = document.querySelector("#runqlat input");
		header("MAX").firstChild.click();
		const falling = shown();
		header("MAX").firstChild.click();
		const rising = shown();
		filter.value = "DB2 cron";
		filter.dispatchEvent(new Event("input"));
		return { falling, rising, filtered: shown(), images: document.images.length };' >seen
	rztool report --json --command runqlat saved >"$REPORT"
	# Maxima range from microseconds to milliseconds, and the page rounds them to three digits.
	check '(.rows | map({key: "\(.host) \(.comm)", value: .latency_ns.max}) | from_entries) as $max
		| def rises: map($max[.]) | length == 30 and ([.[:-1], .[1:]] | transpose | all(.[]; .[0] <= .[1] * 1.01));
		$seen[0] | (.rising | rises) and (.falling | reverse | rises) and .filtered == ["db2 cron"] and .images == 0' \
		--slurpfile seen seen
}

# bats test_tags=host
@test "html: in a browser, no table is cut off on a laptop, and no plot on a phone" {
	jq -c '.rows[0].comm = "a-long-name-" * 20' "$SAMPLES/runqlat.json" >long
	{ incident && "$FLEET" 1 3; } | rztool report -f html - long "$SAMPLES"/{account,counters,fslat,syscalls,top}.json >"$REPORT"
	cut_off='document.querySelectorAll("details").forEach(details => details.open = true);
		return [...document.querySelectorAll(wanted)].filter(box => box.scrollWidth - box.clientWidth > 1)
			.map(box => box.textContent.slice(0, 40));'
	assert_equal "$(in_browser 1280 "const wanted = 'html, figure, .scroll'; $cut_off")" '[]'
	assert_equal "$(in_browser 375 "const wanted = 'html, figure'; $cut_off")" '[]'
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

# bats test_tags=host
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
