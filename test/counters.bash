# What the suites of counters share.
# shellcheck shell=bash disable=SC2016,SC2034

DEFINITIONS='
	def counter($name; $device): row(.name == $name and .device == $device);
	def counter($name): counter($name; null);
	def seconds: (.[:19] + "Z" | fromdate) + ("0" + .[19:23] | tonumber);
	def says($text): any(.notes[]; contains($text));'

expect() {
	check "$DEFINITIONS $1" "${@:2}"
}

# watch_workload OPTION...: measures the workload that holds, until it holds again.
watch_workload() {
	start_rztool counters --json "$@"
	step_workload
	stop_rztool
}

in_new_netns() {
	make_netns
	RZTOOL_UNDER=(ip netns exec "$NETNS")
}

# fake_proc NAME: rztool finds the file ./NAME in place of /proc/NAME.
fake_proc() {
	RZTOOL_UNDER=(unshare --mount sh -c 'mount --bind "$0" "/proc/$0" && exec "$@"' "$1")
}

has_lines() {
	(($(wc -l <"$REPORT") >= $1))
}

await_reports() {
	eventually has_lines $(($(wc -l <"$REPORT") + 2))
}

# In one write, so that no sample finds the file empty.
rewrite() {
	printf '%s\n' "$2" | dd of="$1" conv=notrunc status=none
}
