#!/usr/bin/env bats
# Builds that need a Debian mirror: on Debian 13, and for the other machine.
# shellcheck disable=SC2016,SC2034

BUILD=${BUILD:-$BATS_TEST_DIRNAME/../../build}
load ../helpers

PROJECT=$BATS_TEST_DIRNAME/../..

on_debian_13() {
	"$BATS_TEST_DIRNAME/run" trixie "$@"
}

@test "debian 13: make deps run builds without a warning, and every program of that binary is right" {
	on_debian_13 find build -mindepth 1 -delete
	run -0 on_debian_13 make deps run
	assert_line --regexp '^count [1-9]'
	refute_line --regexp '\.[cho]\b.*warning:'
	run on_debian_13 ldd build/rztool
	assert_output --partial 'statically linked'
	on_debian_13 build/rztool doctor --json >"$REPORT"
	check '(.rows | length) >= 13 and all(.rows[]; .works and .limitation == null)'

	mkdir build
	on_debian_13 cat build/rztool | install /dev/stdin build/rztool
	(($(stat -c %s build/rztool) <= 4000000))
	ln -s "$BUILD/test" build
	# A bats of its own, which must not see the variables and functions of this one.
	env -i PATH=/usr/sbin:/usr/bin BUILD="$PWD/build" ${CI:+"CI=$CI"} bats "$PROJECT/test/loading.bats" 3>&-
}

@test "debian 13: it has the packages of every goal" {
	on_debian_13 sh -c 'echo "APT::Get::Simulate true;" >/tmp/simulate.conf'
	run -0 on_debian_13 env APT_CONFIG=/tmp/simulate.conf \
		lib/packaging/install-deps.sh test test-kernels test-debian lint bench stress dist
	assert_line --regexp '^Inst qemu-system-arm '
}

@test "dist: it leaves a static binary for each machine, and their checksums" {
	env -u MAKEFLAGS -u MAKELEVEL make --silent --directory "$PROJECT" dist \
		BUILD="$(realpath --relative-to "$PROJECT" "$BUILD")"
	name=rztool-$(rztool --version | awk 'NR == 1 { print $2 }')
	cd "$BUILD/dist"
	assert_equal "$(echo *)" "SHA256SUMS $name-aarch64 $name-x86_64"
	run -0 sha256sum --check --strict SHA256SUMS
	assert_output "$name-aarch64: OK
$name-x86_64: OK"
	for machine in aarch64:AArch64 x86_64:X86-64; do
		run readelf --wide --file-header --program-headers --dynamic "$name-${machine%:*}"
		assert_line --regexp "Machine: .*${machine#*:}"
		refute_line --regexp 'INTERP|NEEDED'
	done
	"./$name-$(uname -m)" syscalls --json --syscall getppid -- calls named 9 one >"$REPORT"
	check '.total.count == 9'
}
