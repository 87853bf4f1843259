#!/usr/bin/env bats
# The checks that the other suites rely on can themselves fail.
# shellcheck disable=SC2016
# bats file_tags=host

load helpers
load triage

@test "assertions: counted allows a small shortfall, and only one that was reported" {
	echo '{"lost": {"skipped": 1000000}}' >"$REPORT"
	check '. as $report | all(1000, 900; counted(1000; $report)) and none(1001, 899, 0; counted(1000; $report))'
	check '. as $report | (250 | counted_in_race(1000; $report)) and (249 | counted_in_race(1000; $report) | not)'
	check '(999 | counted(1000; {})) == false and (998 | counted(1000; {lost: {skipped: 1}})) == false'
	run ! check '. as $report | null | counted(1000; $report)'
}

@test "assertions: all refuses an empty list, and an empty report fits no columns" {
	echo '{"rows": []}' >"$REPORT"
	run ! check 'all(.rows[]; .count == 1)'
	run ! check '.rows | all(.count == 1)'
	check 'none(.rows[]; .count == 1)'
	: >"$REPORT"
	run ! check_all 'all(.[]; .count == 1)'
	run ! check_fits_80_columns
}

# judge FINDING OTHERS: whether it may stand beside what was staged, given what others used.
judge() {
	jq -n "{findings: [$1], reports: {runqlat: {rows: [{pid: 7}]}}}" >"$REPORT"
	check "$FINDINGS"' unexplained == []' --argjson others "$2"
}

@test "assertions: a finding of triage that was not staged needs the kernel's word for it" {
	local quiet='{"cpu_ns": 1e7, "disk_ns": 1e7}' busy='{"cpu_ns": 1e9, "disk_ns": 1e9}'
	local outsider='{kind: "cpu_contention", time_lost_ns: 3e8, culprit: {pid: 8}}'
	local stall='{kind: "fs_stall", time_lost_ns: 3e8, evidence: {}}'

	judge "$outsider" "$busy"
	judge "$stall" "$busy"
	run ! judge "$outsider" "$quiet"
	run ! judge "$stall" "$quiet"
	run ! judge "$outsider | .culprit.pid = 7" "$busy"
	run ! judge "$stall | .evidence.device = \"loop3\"" "$busy"
	run ! judge "$stall | .kind = \"hung\"" "$busy"
}

@test "assertions: the lint names each form that cannot fail, and passes its sound twin" {
	local form faulty=('! true' '[[ -e a ]] && [[ -e b ]]' 'run rztool; refute_output a' 'echo $(check true)'
		'check true || true' 'check true | cat' 'rztool | promtool check metrics' 'rztool || skip' wait
		"check '.lost.skipped"" or false'" "check '.count + (.lost"".skipped // 0) > 1'")
	local sound=('run ! true' '! true || fail' '[[ -e a && -e b ]]' 'run -0 rztool; refute_output a'
		"sh -c '; ! true; wait; '")

	for form in "${faulty[@]}"; do
		printf 'f() {\n%s\n}\n' "${form//; /$'\n'}"$'\nrefute false' >suite
		run -1 "$BATS_TEST_DIRNAME/check-assertions" suite
		assert_output --regexp '^suite:2: '
	done
	for form in "${sound[@]}"; do
		printf 'f() {\n%s\n}\n' "${form//; /$'\n'}"$'\nrefute false' >suite
		"$BATS_TEST_DIRNAME/check-assertions" suite
	done
}
