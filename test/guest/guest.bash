# What the guest scripts share: the table, and where things are cached.
# shellcheck shell=bash disable=SC2034

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
PROJECT=$(realpath "$HERE/../..")
CACHE=$(realpath -m "${GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rztool/guests}")
PATH=$PATH:/usr/sbin:/sbin

# The harness failed, not the command. env and timeout use the same status.
HARNESS_FAILED=125

die() {
	echo "${0##*/}: $*" >&2
	exit "$HARNESS_FAILED"
}

guest_names() {
	awk '/^[^#]/ { print $1 }' "$HERE/guests" | xargs
}

# choose_guest NAME: sets a variable for each column, and KERNEL to its folder in the cache.
choose_guest() {
	while read -r GUEST MACHINE SUITE SERIES CPUS SCOPE SETUP KERNEL_ARGUMENTS; do
		KERNEL=$CACHE/linux-$SERIES-$SUITE-$MACHINE
		[[ $GUEST != "$1" || $GUEST == '#' ]] || return 0
	done <"$HERE/guests"
	die "there is no guest '$1'; there are: $(guest_names)"
}

# A guest of another architecture cannot run this machine's programs, and has a root of its own.
is_foreign() {
	[[ $MACHINE != "$(dpkg --print-architecture)" ]]
}

# Named after its packages, so that a change to the list makes a new one.
foreign_root() {
	echo "$CACHE/root-$SUITE-$MACHINE-$(foreign_packages | cksum | cut -d ' ' -f 1)"
}

foreign_packages() {
	grep -v '^#' "$HERE/packages"
}

# need PROGRAM PACKAGE
need() {
	command -v "$1" >/dev/null || die "$1 is missing (Debian package: $2)"
}
