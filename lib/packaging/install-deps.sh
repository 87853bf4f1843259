#!/bin/sh
# Installs the Debian or Ubuntu packages that the given make goals need.
set -eu

packages='gcc libc6-dev binutils clang libbpf-dev libelf-dev zlib1g-dev libzstd-dev libjansson-dev'
programs=
for goal; do
	case $goal in
	test | test-*)
		packages="$packages bats bats-assert bats-support check pkg-config jq zsh fish"
		packages="$packages util-linux bsdutils procps strace python3 kmod mount"
		packages="$packages iproute2 nftables e2fsprogs xfsprogs btrfs-progs fuse3 bindfs dmsetup"
		programs="$programs promtool"
		;;
	lint | format) packages="$packages clang-format clang-tidy shellcheck mandoc check" ;;
	bench) packages="$packages libbpf-tools bpftrace jq util-linux iproute2 nftables" ;;
	esac
	[ "$goal" != test-kernels ] ||
		packages="$packages qemu-system-x86 qemu-system-arm cpio xz-utils lld llvm"
done

if ! command -v apt-get >/dev/null; then
	echo "make deps needs apt-get; the README lists the packages for Fedora." >&2
	exit 1
fi

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
is_offered() { apt-cache policy "$1" | grep -q 'Candidate: [0-9]'; }

wanted=
for package in $packages; do
	is_installed "$package" || wanted="$wanted $package"
done
[ -n "$(lib/packaging/find-bpftool.sh)" ] || programs="$programs bpftool"
for program in $programs; do
	[ "$program" = promtool ] && command -v promtool >/dev/null && continue
	wanted="$wanted @$program"
done
[ -n "$wanted" ] || exit 0

export DEBIAN_FRONTEND=noninteractive LC_ALL=C
# One unreachable third-party source should not stop the rest.
apt-get update -qq || echo "Some package lists could not be updated; going on." >&2

# Releases differ in which package holds these programs.
set --
unpack_promtool=
for package in $wanted; do
	case $package in
	@bpftool) if is_offered bpftool; then set -- "$@" bpftool; else set -- "$@" linux-tools-generic; fi ;;
	@promtool) if is_offered promtool; then set -- "$@" promtool; else unpack_promtool=yes; fi ;;
	*) set -- "$@" "$package" ;;
	esac
done
[ $# -eq 0 ] || apt-get install -y -qq --no-install-recommends "$@"

# Installing the prometheus package would start a server, and the tests need only its checker.
if [ -n "$unpack_promtool" ] && [ ! -x build/tools/promtool ]; then
	mkdir -p build/tools
	cd build/tools
	apt-get download -qq prometheus
	dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=3 ./usr/bin/promtool
	rm prometheus_*.deb
fi
