# Whether a case really happened, by witnesses other than rztool.
#
# A case's `happened` judges a window of time. It may ask `users_saw` about the requests of that
# window, and may read GAIN, which is how much the case's `counter` rose in it.
# shellcheck shell=bash disable=SC2034

counter() {
	echo 0
}

open_window() {
	COUNTER_BEFORE=$(counter)
	WINDOW_START=$EPOCHREALTIME
}

close_window() {
	WINDOW_END=$EPOCHREALTIME
	GAIN=$(($(counter) - COUNTER_BEFORE))
}

# A window in which the services were still starting may never pass, so a new one opens at times.
await_onset() {
	local deadline=$((SECONDS + PATIENCE)) renewal=0

	while :; do
		if ((SECONDS >= renewal)); then
			open_window
			renewal=$((SECONDS + PATIENCE / 5))
		fi
		sleep 0.1
		close_window
		! happened || return 0
		((SECONDS < deadline)) || fail "it never began: $(describe_truth)"
	done
}

# A request that has no answer yet counts in the times with its age.
summarize_requests() {
	touch requests
	awk -v from="$WINDOW_START" -v to="$WINDOW_END" '
		function add(seconds) { count++; sum += seconds; if (seconds > worst) worst = seconds }
		NF == 2 && $2 < to { pending[$1] = $2 }
		NF == 4 && $3 < to { delete pending[$1]; if ($3 > from) { add($3 - $2); outcomes[$4]++ } }
		END {
			for (user in pending) add(to - pending[user])
			printf "served=%d, failed=%d, mean_ms=%d, worst_ms=%d\n", outcomes["served"],
				outcomes["failed"], count ? 1000 * sum / count : 0, 1000 * worst
		}' requests
}

# users_saw CONDITION: arithmetic on served, failed, mean_ms and worst_ms.
users_saw() {
	local served failed mean_ms worst_ms

	(($(summarize_requests), $1))
}

users_are_content() {
	users_saw "served > 0 && failed == 0 && mean_ms < ${GUEST:+20 * }50"
}

describe_truth() {
	echo "$(summarize_requests), gain=$GAIN"
}

# net_counter NAME: of both hosts, as nstat names it.
net_counter() {
	on_each_host nstat --ignore --noupdate --zeros "$1" | awk '!/^#/ { sum += $2 } END { print sum + 0 }'
}

firewall_hits() {
	nft list ruleset | grep -oP 'counter packets \K\d+'
}

# cgroup_counter UNIT CONTROLLER KEY_PATTERN FILE...: from the files that this version of cgroups has.
cgroup_counter() {
	(cd "$(hierarchy_of "$2")$(cgroup_of "$1")" && { cat "${@:4}" 2>/dev/null || true; }) |
		awk -v key="^($3)\$" '$1 ~ key { print $2; exit }'
}

oom_kills() {
	cgroup_counter "$1" memory oom_kill memory.oom_control memory.events
}

throttled_periods() {
	cgroup_counter "$1" cpu nr_throttled cpu.stat
}

cpu_ms() {
	awk '$1 == "usage_usec" { print int($2 / 1000) }' "$UNIFIED$(cgroup_of "$1")/cpu.stat"
}

run_queue_ms() {
	sed 's,.*,/proc/&/schedstat,' "$UNIFIED$(cgroup_of "$1")/cgroup.threads" | { xargs -r cat 2>/dev/null || true; } |
		awk '{ sum += $2 } END { print int(sum / 1e6) }'
}

resident_mb() {
	awk '/^VmRSS/ { print int($2 / 1024) }' "/proc/$1/status"
}

# count_lines PATTERN FILE
count_lines() {
	grep -cE -- "$1" "$2" || true
}
