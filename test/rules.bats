#!/usr/bin/env bats
# triage's rules, applied again to the saved reports of test/incidents. They need no root.
# shellcheck disable=SC2016

load helpers

# bats file_tags=host

INCIDENTS=$BATS_TEST_DIRNAME/incidents

# judge_saved NAME [FILTER]: the verdict on a saved report, which jq may change first.
judge_saved() {
	zcat "$INCIDENTS/reports/$1.json.gz" | jq "${2:-.}" >saved
	judge saved >"$REPORT"
}

# check_cases FILE...: each of these cases has a saved report, on which the rules are right.
check_cases() {
	local file name verdict wrong=()

	for file; do
		name=$(basename "$file" .case)
		judge_saved "$name"
		verdict=$("$INCIDENTS/run" --check "$file" "$REPORT") || wrong+=("$name: $verdict")
	done
	((${#wrong[@]} == 0)) || fail "$(printf '%s\n' "${wrong[@]}")"
}

@test "rules: the first finding of every incident is its cause" {
	local files

	mapfile -t files < <(grep -L '^KINDS=none' "$INCIDENTS"/cases/*.case)
	((${#files[@]} > 50))
	check_cases "${files[@]}"
}

@test "rules: no healthy load has a finding" {
	check_cases "$INCIDENTS"/cases/healthy-*.case
}

@test "rules: no verdict depends on the name of a program" {
	local name

	for name in chain-of-four redis-lua-loop nginx-read-limit postgres-many-slow-queries healthy-postgres-steady; do
		judge_saved "$name"
		jq -c '.findings | map([.kind, .victim.pid, .symptom_of])' "$REPORT" >expected
		judge_saved "$name" 'walk(if type == "object" then with_entries(
			if (.key | endswith("comm")) and .value then .value |= (explode | reverse | implode) else . end) else . end)'
		check '(.findings | map([.kind, .victim.pid, .symptom_of])) == $expected[0]' --slurpfile expected expected
	done
}

@test "rules: a root has its symptoms under it, and its chain leads to the culprit" {
	judge_saved chain-of-four
	check '(.findings | map([.victim.comm, .symptom_of])) == [["gateway", null], ["nginx", 1], ["visitors", 2]]
		and all(.findings[].chain.root; .comm == "pricing" and .activity == "timer")'
}

@test "rules: a blocking pop is a lead, and counts as no finding" {
	judge_saved healthy-redis-replicates
	check '.total.count == 0 and any(.leads[]; .kind == "slow_peer" and .culprit.comm == "redis-server")'
}

@test "rules: a kind whose report is missing is not called clear" {
	judge_saved chain-of-four 'del(.reports.sockets)'
	check 'row(.kind == "slow_peer") | .not_checked == 1 and .count == null'
}

# Neither can be staged from inside a machine.
@test "rules: stolen time and interrupts name their CPU" {
	judge_saved healthy-proxy-chain '.reports.top.per_cpu[0] += {cpu: 5, steal_pct: 40}'
	check '.findings | only | .kind == "cpu_steal" and .evidence.cpu == 5'
	judge_saved healthy-proxy-chain '.reports.top.per_cpu[0] += {cpu: 6, irq_pct: 85, irq_source: "eth0-rx-3"}'
	check '.findings | only | .kind == "irq_load" and .evidence.cpu == 6 and .evidence.source == "eth0-rx-3"'
}
