# What each command must do where a policy keeps root from loading BPF. Load it after helpers.
# shellcheck shell=bash disable=SC2016,SC2154

# check_bpf_is_refused CAUSE: each names it, and those that can do without BPF are still right.
check_bpf_is_refused() {
	local command

	measure doctor
	check '(.rows | map(select(.works).command)) == ["counters", "schedlat", "threads", "triage"]
		and all(.rows[] | select(.works | not); .status == 3 and (.reason | contains($cause)))
		and all(row(.command == "threads"), row(.command == "triage"); .limitation | contains($cause))
		and row(.command == "schedlat").limitation == null' --arg cause "$1"
	for command in $(jq -r '.rows[] | select(.works | not).command' "$REPORT"); do
		check_fails 3 "$1" "$command" -d 10ms
	done
	check_fails 3 "$1" syscalls --strict -d 10ms
	check_fails 3 "$1" triage --strict -d 10ms

	measure triage -d 100ms
	check 'row(.kind == "cpu_contention") | .not_checked == 1 and (.remark | contains($cause))' \
		--arg cause "$1"

	start_workload calls named 1 one
	eventually is_asleep "$WORKLOAD_PID"
	measure threads -d 200ms --all --by process,syscall --pid "$WORKLOAD_PID"
	check '(.rows | only | .pid == $pid and .syscall == "read")
		and any(.notes[]; contains("procfs") and contains($cause))' \
		--arg cause "$1" --argjson pid "$WORKLOAD_PID"
}
