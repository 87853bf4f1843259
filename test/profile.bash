# What the suites of profile share. Load it after helpers.
# shellcheck shell=bash disable=SC2016,SC2034

WORKLOADS=$BUILD/test/workloads

JQ_PRELUDE='
	def self($name): [.rows[] | select(.function == $name).samples] | add // 0;
	def says($words): any(.notes[]; contains($words));
	def through($name): .stack | index([$name]) != null;
	def weight(condition): [.rows[] | select(condition) | .samples // .blocked_ns] | add // 0;
	def has_run($frames): .stack | index($frames) != null;
	def is_whole: .stack[0] | IN("[truncated]", "[unknown]") | not;
	def share(part; all): weight(all) as $all | if $all > 0 then weight(all and part) / $all else 0 end;
	def missed: .lost.samples_missed // 0;
	def has_share($hot; $warm): (self("hot") + self("warm")) as $both
		| (self("hot") / $both - $hot / ($hot + $warm) | fabs) <= 0.04 + missed / $both;'$JQ_PRELUDE

setup() {
	common_setup
	need_bpf profile
}

# sample ARGUMENT...: often enough for a short workload.
sample() {
	measure profile --rate 499 "$@"
}

# check_named FUNCTION MODULE
check_named() {
	check 'row(.function == $function and .module == $file).samples > 0' \
		--arg function "$1" --arg file "$2"
}

# offset_of FUNCTION FILE: where in the file its code starts.
offset_of() {
	objdump --file-offsets --disassemble="$1" "$2" | sed -n "s/.* <$1> (File Offset: \(0x.*\)):$/\1/p"
}

build_id_of() {
	readelf --notes "$1" | awk '/Build ID/ { print $3 }'
}
