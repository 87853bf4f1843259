#!/bin/sh
# Installs the Debian or Ubuntu packages that the given make goals need.
set -eu

packages='gcc libc6-dev binutils clang libbpf-dev libelf-dev zlib1g-dev libjansson-dev libiberty-dev'
packages="$packages liblzma-dev"
programs=
for goal; do
	case $goal in
	test | test-* | stress)
		packages="$packages bats bats-assert bats-support check pkg-config jq zsh fish"
		packages="$packages util-linux fdisk bsdutils procps strace python3 kmod mount"
		packages="$packages iproute2 nftables e2fsprogs xfsprogs btrfs-progs fuse3 bindfs dmsetup"
		programs="$programs perf"
		packages="$packages git curl lintian dpkg-dev"
		packages="$packages pdsh libxml2-utils openssh-client libwrap0"
		programs="$programs sshd ld.gold"
		packages="$packages sqlite3 xz-utils libc6-dbg"
		programs="$programs chromium"
		packages="$packages systemtap-sdt-dev lld mold"
		programs="$programs promtool prometheus-node-exporter"
		packages="$packages redis-tools wrk fio stress-ng"
		programs="$programs nginx redis-server postgres node go javac"
		;;
	lint | format) packages="$packages clang-format clang-tidy shellcheck mandoc check" ;;
	dist) packages="$packages lld llvm" ;;
	deb) packages="$packages dpkg-dev" ;;
	bench | bench-*)
		packages="$packages libbpf-tools bpftrace jq util-linux iproute2 nftables"
		packages="$packages redis-tools procps strace qemu-system-x86 cpio xz-utils kmod e2fsprogs"
		packages="$packages sysstat wrk python3"
		programs="$programs perf nginx redis-server postgres"
		;;
	esac
	[ "$goal" != test-debian ] || packages="$packages debootstrap lld llvm"
	[ "$goal" != test-kernels ] ||
		packages="$packages qemu-system-x86 qemu-system-arm cpio xz-utils lld llvm"
done

if ! command -v apt-get >/dev/null; then
	echo "make deps needs apt-get; docs/install.md lists what the build needs." >&2
	exit 1
fi

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
is_offered() { apt-cache policy "$1" | grep -q 'Candidate: [0-9]'; }

wanted=
for package in $packages; do
	is_installed "$package" || wanted="$wanted $package"
done
[ -n "$(lib/packaging/find-bpftool.sh)" ] || wanted="$wanted @bpftool"
for folder in /usr/sbin /usr/lib/postgresql/*/bin; do
	PATH=$PATH:$folder
done
for program in $programs; do
	command -v "$program" >/dev/null || [ -x "build/tools/$program" ] || wanted="$wanted @$program"
done
[ -n "$wanted" ] || exit 0

export DEBIAN_FRONTEND=noninteractive LC_ALL=C
# One unreachable third-party source should not stop the rest.
apt-get update -qq || echo "Some package lists could not be updated; going on." >&2

# unpack PACKAGE PROGRAM [FOLDER]: installing these packages would start a server.
unpack() (
	mkdir -p build/tools
	cd build/tools
	apt-get download -qq -o APT::Sandbox::User=root "$1"
	dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --strip-components=3 ".${3:-/usr/bin}/$2"
	rm "$1"_*.deb
)

# Since OpenSSH 9.8 the server is several programs, and on Debian it needs one more library.
unpack_sshd() (
	mkdir -p build/tools
	cd build/tools
	apt-get download -qq -o APT::Sandbox::User=root openssh-server
	dpkg-deb --extract openssh-server_*.deb openssh
	rm openssh-server_*.deb
	ln -sf openssh/usr/sbin/sshd sshd
	! is_offered libwtmpdb0 || apt-get install -y -qq --no-install-recommends libwtmpdb0
)

# Debian's redis-server is a link to a program of redis-tools, which looks at the name it was run by.
link_redis_server() {
	mkdir -p build/tools
	ln -sf /usr/bin/redis-check-rdb build/tools/redis-server
}

# postgres does not run as root, so it cannot be unpacked into a checkout that only root may enter.
# It is installed without the cluster that the package would create and start.
install_postgres() (
	setting=/etc/postgresql-common/createcluster.d/rztool.conf
	trap 'rm -f "$setting"' EXIT
	mkdir -p "${setting%/*}"
	echo 'create_main_cluster = off' >"$setting"
	apt-get install -y -qq --no-install-recommends postgresql
)

# Releases differ in which package holds these programs.
set --
for package in $wanted; do
	case $package in
	@bpftool) if is_offered bpftool; then set -- "$@" bpftool; else set -- "$@" linux-tools-generic; fi ;;
	@perf) if is_offered linux-perf; then set -- "$@" linux-perf; else set -- "$@" linux-tools-generic; fi ;;
	@promtool) if is_offered promtool; then set -- "$@" promtool; else unpack prometheus promtool; fi ;;
	@ld.gold) set -- "$@" binutils-gold ;;
	@chromium) ! is_offered chromium || set -- "$@" chromium ;; # Ubuntu has it only as a snap
	@sshd) unpack_sshd ;;
	@nginx) unpack nginx nginx /usr/sbin ;;
	@redis-server) link_redis_server ;;
	@postgres) install_postgres ;;
	@node) set -- "$@" nodejs ;;
	@go) set -- "$@" golang-go ;;
	@javac) set -- "$@" default-jdk-headless ;;
	@*) unpack "${package#@}" "${package#@}" ;;
	*) set -- "$@" "$package" ;;
	esac
done
[ $# -eq 0 ] || apt-get install -y -qq --no-install-recommends "$@"
