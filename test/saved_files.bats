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
	check_fails 2 'no report in 16 MiB of text' report <(yes)
}

@test "saved files: damaged samples are read or refused, and never crash" {
	"$BATS_TEST_DIRNAME/saved/damage.py" rztool-sanitized 150 "$BATS_TEST_DIRNAME"/samples/*/*.json
}
