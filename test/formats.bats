#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154

load helpers

HOSTILE=($'a) S 1 (b' $'line\nbreak' $'\e[31mred' $'stray\xff\xc3' '=cmd|"x",y' 'back\slash' 'naïve 名前')
CLEANED='["a) S 1 (b", "line\\x0abreak", "\\x1b[31mred", "stray\\xff\\xc3", "=cmd|\"x\",y", "back\\slash", "naïve 名前"]'

setup() {
	common_setup
	need_bpf syscalls
}

hostile() {
	rztool syscalls --syscall getppid --by comm "$@" -- calls named 3 "${HOSTILE[@]}" >"$REPORT"
}

csv_as_json() {
	python3 -c 'import csv, json, sys
print(json.dumps(list(csv.DictReader(open(sys.argv[1], newline="", encoding="utf-8"), strict=True))))' "$1"
}

@test "formats: hostile names stay text in JSON" {
	hostile --json
	iconv -f utf-8 -t utf-8 "$REPORT" >/dev/null
	check "(.rows | map(.comm) | sort) == ($CLEANED | sort)"
}

@test "formats: hostile names stay one cell in text" {
	hostile
	iconv -f utf-8 -t utf-8 "$REPORT" >/dev/null
	refute grep -q $'\e' "$REPORT"
	assert_equal "$(awk 'NF == 7 && $2 == 3' "$REPORT" | wc -l)" "${#HOSTILE[@]}"
}

@test "formats: hostile names stay text in CSV, and no formula" {
	hostile -f csv
	csv_as_json "$REPORT" >parsed
	REPORT=parsed check "(map(.comm) | sort) == ($CLEANED | map(sub(\"^=\"; \"'=\")) | sort)"
}

@test "formats: Prometheus output of every command passes promtool" {
	hostile -f prom
	promtool check metrics <"$REPORT"
	assert_equal "$(grep -c '^rztool_syscalls_count_total{comm=.*} 3$' "$REPORT")" "${#HOSTILE[@]}"
	for command in 'syscalls --paths' 'runqlat --strict --by thread,cgroup,cpu' schedlat; do
		# shellcheck disable=SC2086
		rztool $command -f prom -- sh -c 'ls /no/such/file; scheduling threads 3 100' >"$REPORT" || (($? == 6))
		promtool check metrics <"$REPORT"
		assert_equal "$(grep -v '^#' "$REPORT" | sed 's/ [^ ]*$//' | sort | uniq -d)" ''
	done
}

@test "formats: Prometheus is cumulative, and the file is replaced whole" {
	start_workload calls named 100 one
	start_rztool syscalls -f prom -o metrics.prom -i 20ms --syscall getppid --comm one
	eventually test -s metrics.prom
	exec {old}<metrics.prom
	finish_workload
	eventually grep -qx 'rztool_syscalls_all_count_total 100' metrics.prom
	exec {later}<metrics.prom
	eventually test ! metrics.prom -ef "/dev/fd/$later"
	stop_rztool
	grep -qx 'rztool_syscalls_all_count_total 0' <&"$old"
	grep -qx 'rztool_syscalls_latency_seconds_bucket{syscall="getppid",abi="[a-z0-9_]*",le="+Inf"} 100' metrics.prom
	assert_equal "$(echo metrics.prom*)" metrics.prom
}

@test "formats: CSV has one header, flat distributions, and JSON in cells" {
	rztool syscalls -f csv -i 20ms --syscall newfstatat --errors -- \
		sh -c 'calls stat 5 /no/such/file; sleep 0.1; calls stat 7 /no/such/file' >table.csv
	assert_equal "$(grep -c $'\r$' table.csv)" "$(wc -l <table.csv)"
	csv_as_json table.csv >"$REPORT"
	check 'length > 1 and sum(.[].errnos | fromjson.ENOENT) == sum(.[].count | tonumber)
		and all(.[]; (.latency_ns_p99 | tonumber) > 0 and (.start | endswith("Z"))
			and sum(.latency_ns_buckets | fromjson[][2]) == (.latency_ns_count | tonumber))'
}

@test "formats: --table chooses what CSV carries, and a note names the rest" {
	local program=(--errors -- calls stat 5 /no/such/file)

	run -0 --separate-stderr rztool syscalls -f csv --paths "${program[@]}"
	[[ $stderr == *'--table paths'* ]]
	rztool syscalls -f csv --paths --table paths "${program[@]}" >table.csv
	csv_as_json table.csv >"$REPORT"
	check 'only | .path == "/no/such/file" and .count == "5"'
	rztool syscalls -f csv --over 0 "${program[@]}" >table.csv
	csv_as_json table.csv >"$REPORT"
	check 'length == 5 and all(.[]; .errno == "ENOENT" and .time >= .start)'
}

@test "formats: --sort and --top choose rows, and the rest are counted" {
	local program=(--syscall getppid --by comm -- sh -c 'calls named 30 b; calls named 10 c; calls named 20 a')

	measure syscalls --comm a --comm b --comm c --sort count --top 2 "${program[@]}"
	check '(.rows | map(.comm)) == ["b", "a"] and .omitted.rows == 1 and .total.count == 60'
	measure syscalls --comm a --comm b --comm c --sort comm "${program[@]}"
	check '(.rows | map(.comm)) == ["a", "b", "c"] and .omitted.rows == 0'
	run rztool syscalls --syscall getppid --by process -- calls processes 25 1
	assert_line '(5 more not shown; -n sets how many.)'
}

@test "formats: text fits 80 columns with every key, and --wide cuts nothing" {
	local path

	path=/no$(printf '/%020d' {1..8})
	rztool syscalls --paths --over 0 --by thread,cgroup,syscall -- calls stat 2 "$path" >"$REPORT"
	check_fits_80_columns
	run rztool syscalls --paths --wide -- calls stat 2 "$path"
	assert_output --partial "$path"
}

@test "formats: bars are Unicode only in a UTF-8 locale" {
	LC_ALL=en_US.UTF-8 run rztool syscalls -- calls named 100 one
	assert_output --partial '███'
	run rztool syscalls -- calls named 100 one
	assert_output --partial '###'
	refute_output --regexp $'[\x80-\xff]'
}

@test "formats: --expire drops the series of cgroups that have gone, and the sum stays" {
	local rows='^rztool_syscalls_count_total{'

	make_cgroup v2
	start_rztool syscalls --strict -f prom -o metrics -i 20ms --expire 100ms --syscall getppid \
		--cgroup "$CGROUP" --by cgroup
	for n in {1..20}; do
		mkdir "$CGROUP/job$n"
		sh -c 'echo $$ >"$1/cgroup.procs" && exec calls named 10 one' sh "$CGROUP/job$n" >/dev/null
		rmdir "$CGROUP/job$n"
	done
	eventually grep -qsx "${rows}other=\"true\"} 200" metrics
	stop_rztool
	assert_equal "$(grep -c "$rows" metrics)" 1
	grep -qx 'rztool_syscalls_all_count_total 200' metrics
	check_fails 2 '--expire needs -f prom and -i' syscalls --expire 1m
}

@test "formats: the manual's node_exporter recipe writes no more rows than it says" {
	local line

	need_bpf runqlat
	make_cgroup v2
	mkdir "$CGROUP"/job{1..300}
	read -ra line < <(sed -n '/^rztool runqlat --by cgroup/ { N; s/\\\n//; s/^rztool //; p }' \
		"$BATS_TEST_DIRNAME/../docs/scripting.md")
	start_rztool "${line[@]}" -i 100ms -o metrics --cgroup "$CGROUP"
	sh -c 'for job in "$1"/job*; do echo $$ >"$job/cgroup.procs"; sleep 0.001; done' sh "$CGROUP"
	stop_rztool
	run grep -c '^rztool_runqlat_count_total{cgroup=' metrics
	((output > 0 && output <= 200))
	grep -q '^rztool_runqlat_count_total{other="true"}' metrics
}
