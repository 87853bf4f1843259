#!/usr/bin/env bats
# The input of `rztool report`: files as people keep them, damaged ones, and wrong ones.
# shellcheck disable=SC2016,SC2154
# bats file_tags=host

load helpers

setup() {
	common_setup
	"$BATS_TEST_DIRNAME/saved/fleet.py" 2 2 | sed 's/"api"/"ap\\"}é🙂"/' >clean
	rztool report --json clean >wanted
}

# Standard input must give the same report as the clean file.
check_same() {
	rztool-sanitized report --json >"$REPORT" 2>"$ERRORS"
	cmp "$REPORT" wanted
}

@test "saved files: line ends, marks, blank lines and encodings change nothing" {
	sed 's/$/\r/' clean | check_same
	tr '\n' '\r' <clean | check_same
	tr -d '\n' <clean | check_same
	sed 's/^/\xef\xbb\xbf/' clean | check_same
	sed 's/^/\n \t\n  /' clean | check_same
	iconv -f UTF-8 -t UTF-16 clean | check_same
	[[ ! -s $ERRORS ]]
}

@test "saved files: what jq makes of them changes nothing" {
	jq . clean | check_same
	jq --sort-keys --tab --ascii-output . clean | check_same
	jq --slurp . clean | sed 's/$/\r/' | check_same
	jq -c '.start |= sub("T00:00"; "T05:30") | .start |= sub("Z"; "+05:30")' clean | check_same
	jq --slurp --compact-output . clean | check_same
	[[ ! -s $ERRORS ]]
}

@test "saved files: warnings and time stamps among the reports change nothing" {
	sed 'i rztool: note: something {"odd": [1]} happened' clean | check_same
	[[ ! -s $ERRORS ]]
	jq . clean | sed '5i rztool: warning: lost (skipped): 2 times' | check_same
	sed 's/^/Dec 25 10:00:00 db rztool[77]: /' clean | check_same
	sed '2i Warning: Permanently added db2 to the list of known hosts.' clean | check_same
	grep -q '^rztool: warning: standard input:2: skipped a line.*Permanently added' "$ERRORS"
}

@test "saved files: members of a later release are passed on" {
	jq -c '.later = {buckets: [[1, 2, 3], [64, 68, 1000]]}' clean | measure report
	check '.later == {buckets: [[1, 2, 3], [64, 68, 1000]]}'
}

@test "saved files: a cut report gives a warning, and all the others" {
	head -n 3 clean | rztool report --json >wanted
	for cut in 2 30 5000; do
		head -c -"$cut" clean | check_same
		grep -q 'standard input:4: this report is cut short' "$ERRORS"
	done
	jq . clean | head -n -20 | check_same
	{ head -c -99 clean; head -c 4096 /dev/zero; } | check_same
	# A run that was killed, and then another that appended.
	{ tail -n 1 clean | head -c 700; echo; head -n 3 clean; } | check_same
	grep -q 'standard input:1: this report is cut short' "$ERRORS"
	head -c -99 clean >cut.json
	run -6 rztool report --strict cut.json
	head -c 99 clean >cut.json
	check_fails 2 'no whole report in cut.json' report cut.json
}

@test "saved files: whole reports are read around zeros, binary data and other JSON" {
	around() {
		{ "$@" && head -n 2 clean && "$@" && tail -n 2 clean && "$@"; } >damaged
		check_same <damaged
		grep -q '^rztool: warning: standard input:1: ' "$ERRORS"
	}
	around echo '{"level": "info", "message": "rotated"}'
	around printf '\377\001{{"\n{\n\002}\n{x}\376"]'
	around gzip -cn clean
	around head -c 5000 /dev/zero
	run -6 rztool report --strict damaged
	for seed in {1..6}; do
		around python3 -c "import random, sys; sys.stdout.buffer.write(b'.' + random.Random($seed).randbytes(9000))"
	done
	# Truncating a log that is still written leaves a hole as long as the log was.
	truncate -s 100M holed
	cat clean >>holed
	check_same <holed
	check_same < <(cat holed)
	{ yes | head -c 20M && cat clean; } >wordy
	check_same <wordy
	head -c 4096 /dev/zero >crashed
	rztool report --json clean crashed | cmp - wanted
}

@test "saved files: a report is read wherever on its line another was cut" {
	triage=$BATS_TEST_DIRNAME/samples/schema1/triage.json
	head -n 1 clean | rztool report --json >wanted
	# The reports within one of triage are none of their own, whichever end it has lost.
	for cut in $(seq 1 37 "$(($(stat -c %s "$triage") - 2))"); do
		head -c "$cut" "$triage" && head -n 1 clean
		tail -c "+$((cut + 1))" "$triage" | tr -d '\n' && head -n 1 clean
	done >spliced
	rztool-sanitized report --json --each spliced 2>"$ERRORS" | uniq -c >counted
	assert_equal "$(cut -c 9- counted)" "$(cat wanted)"
	assert_equal "$(awk '{ print $1 }' counted)" "$(wc -l <spliced)"
	{ jq . "$triage" | head -c 999 && head -n 1 clean | jq .; } | check_same
	{ jq -S . "$triage" | head -n 20 && head -n 1 clean | jq -S .; } | check_same
	{ jq . "$triage" | head -n 20 | sed 's/^/db2: /' && head -n 1 clean | jq . | sed 's/^/db1: /'; } | check_same
	{ head -n 1 clean && tail -n 1 clean | sed 's/"count":/"count"/'; } | check_same
	grep -q 'standard input:2: this report is not valid JSON' "$ERRORS"
}

@test "saved files: the names that pdsh gave hold across damage" {
	sed 's/^/web7: /' clean >named
	rztool report --json --each named >wanted
	{ head -n 1 named && head -c 333 named && sed -n 2p named && printf '\0\0' && sed -n 3p named &&
		printf '\1x' && sed -n 4p named; } | rztool-sanitized report --json --each | cmp - wanted
}

@test "saved files: a report of any size is read whole, and so is its merge" {
	event='{"time":"2026-12-25T00:00:00.000Z","pid":1,"comm":"'$(printf '%0200d' 0)'","latency_ns":1}'
	{
		head -n 1 clean | sed 's/}$/,"events":[/' | tr -d '\n'
		yes "$event" | head -n 260000 | paste -sd , | tr -d '\n'
		echo ']}'
	} >large
	(ulimit -v 614400 && rztool report --json large <(tail -n 1 clean) >merged)
	(($(stat -c %s merged) > 64 << 20))
	assert_equal "$(rztool report -f csv merged | wc -l)" 260001
	# One bad entry leaves out its report, and not only the rest of that.
	{ head -c 5M large | sed 's/}[^}]*$/},{"pid"}]}\n/' && cat clean; } | check_same
	grep -q ':1: this report is not valid JSON' "$ERRORS"
}

@test "saved files: a wrong file is refused, with its name and line" {
	sed '3s/"schema":1/"schema":2/' clean >newer
	check_fails 2 'newer:3: the report has schema 2' report newer
	sed '2s/"runqlat"/"future"/' clean >unknown
	check_fails 2 "unknown:2: this rztool has no command 'future'" report unknown
	jq . clean | sed '9s/:/::/' >broken
	check_fails 2 'broken:9: not valid JSON' report broken
	printf '\n{"name": "package"}\n' >other.json
	check_fails 2 'other.json:2: this JSON is no report' report clean other.json
	rztool report clean >text
	check_fails 2 'text:1: no report, only text' report text
	gzip -k clean
	check_fails 2 'clean.gz:1: this is not text' report clean.gz
	check_fails 2 '/dev/zero:1: this is not text' report /dev/zero
	check_fails 2 'no whole report in /dev/null' report /dev/null
	check_fails 2 'cannot open missing: No such file' report missing
	check_fails 2 'Is a directory' report .
}

@test "saved files: values that rztool never writes are refused" {
	refuse() {
		jq -c "if input_line_number == 2 then $1 else . end" clean >odd
		check_fails 2 "odd:2: $2" report odd
	}
	refuse '.rows[1].count = -1' 'rows[1]: count: expected a whole number'
	refuse '.total.latency_ns.count += 1' 'total: latency_ns: its buckets do not add up'
	refuse '.total.latency_ns.buckets[0][0] += 1' "total: latency_ns: bucket 0 is not on rztool's grid"
	refuse '.start = "yesterday"' "'start' is missing or not"
	refuse 'del(.rows)' "'rows' is missing"
	jq -c '.total.count = 1e19' clean >odd
	check_fails 2 'odd:3: a merged sum would pass 2^64' report odd
}

@test "saved files: endless input is refused at a limit of depth or size" {
	check_fails 2 ':1: nested deeper than 32 levels' report <(yes '{"a":' | tr -d '\n')
	check_fails 2 ':1: a report may have 64 MiB at most' report <(printf '{"a":"' && yes | tr -d '\n')
	check_fails 2 ':1: no report in 64 MiB of JSON' report <(printf '{"a":[' && yes 1, | tr -d '\n')
	check_fails 2 'no report in 16 MiB of text' report <(yes)
	check_fails 2 'no report in 16 MiB of text' report <(yes '{}')
	check_fails 2 'this is not text' report /dev/urandom
}

@test "saved files: damaged samples are read or refused, and never crash" {
	for by in comm process; do
		for host in a b; do sed "s/^/$host: /" "$BATS_TEST_DIRNAME/samples/schema1/top.json"; done |
			rztool report --json --by "$by" >"$by.json"
	done
	"$BATS_TEST_DIRNAME/saved/damage.py" rztool-sanitized 150 "$BATS_TEST_DIRNAME"/samples/*/*.json ./*.json
}
