#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034
# bats file_tags=host

load helpers

PROJECT=$BATS_TEST_DIRNAME/..

# Without the options and jobs of the make that runs the tests.
make_in() {
	env -u MAKEFLAGS -u MAKELEVEL -u BUILD make --silent --directory "$@"
}

# check_measures BINARY
check_measures() {
	"$1" runqlat -d 1 --json >"$REPORT"
	check '.command == "runqlat" and .duration_ns >= 1e9 and .total.count > 0'
}

@test "packaging: the binary is static, hardened, and at most 4 MB" {
	(($(stat -c %s "$BUILD/rztool") <= 4000000))
	run readelf --wide --file-header --program-headers --dynamic "$BUILD/rztool"
	refute_line --regexp 'INTERP|NEEDED|TEXTREL|LOAD .* RWE'
	assert_line --regexp 'FLAGS_1.* NOW PIE'
	assert_line --regexp 'GNU_STACK .* RW '
	assert_line --partial GNU_RELRO
	run objdump --disassemble=show_endpoint "$BUILD/rztool.debug"
	assert_line --partial __stack_chk_fail
	assert_line --regexp 'printf_chk'
}

@test "packaging: a clone builds, installs, works from there, and uninstalls" {
	git clone --quiet "file://$(realpath "$PROJECT")" clone
	# Distributions link dynamically; the static binary is tested from the package.
	make_in clone install STATIC=0 CFLAGS=-Og DESTDIR="$PWD/a root" PREFIX=/opt/rz
	prefix="$PWD/a root/opt/rz"
	mv clone gone

	run ldd "$prefix/bin/rztool"
	assert_line --partial libbpf.so
	check_measures "$prefix/bin/rztool"
	diff -r gone/man "$prefix/share/man/man1"
	cmp gone/completions/rztool.bash "$prefix/share/bash-completion/completions/rztool"
	cmp gone/completions/_rztool "$prefix/share/zsh/site-functions/_rztool"
	cmp gone/completions/rztool.fish "$prefix/share/fish/vendor_completions.d/rztool.fish"

	touch "$prefix/bin/other"
	make_in gone uninstall DESTDIR="$PWD/a root" PREFIX=/opt/rz
	assert_equal "$(find "$PWD/a root" -type f)" "$prefix/bin/other"

	mv gone clone
	make_in clone CFLAGS=-Og
	run ldd clone/build/rztool
	assert_output --partial 'statically linked'
}

# copy_project: into ./copy, where the C compiler only notes when it starts and ends. With MEET set,
# it waits until a second one has started.
copy_project() {
	mkdir copy
	cp -a "$PROJECT"/{Makefile,lib,cmd,bpf,test} copy
	install /dev/stdin compiler <<-END
		#!/bin/bash
		[[ \$* == *' -c '* ]] || exec cc "\$@"
		echo start >>"$PWD/steps"
		while [[ -n \${MEET:-} && \$(grep -c start "$PWD/steps") == 1 ]] && ((SECONDS < $PATIENCE)); do
			sleep 0.01
		done
		touch "\${@: -1}"
		echo end >>"$PWD/steps"
	END
	OBJECTS=(build/obj/lib/base/{error,text}.o)
	QUICKLY=(env -u MAKEFLAGS -u MAKELEVEL -u BUILD make --directory copy GENERATED_HEADERS= CC="$PWD/compiler")
}

@test "packaging: make is parallel, unless the user gives -j" {
	need_two_cpus
	copy_project
	MEET=1 "${QUICKLY[@]}" "${OBJECTS[@]}"
	assert_equal "$(xargs <steps)" 'start start end end'

	echo 'jobs: ; @echo $(filter -j%,$(MAKEFLAGS))' >>copy/Makefile
	ask=(--directory copy --silent jobs)
	run env -u MAKELEVEL -u MAKEFLAGS make -j37 "${ask[@]}"
	assert_output -j37
	run env -u MAKELEVEL MAKEFLAGS=-j37 make "${ask[@]}"
	assert_output -j37
}

@test "packaging: make prints a short line for a file, the command with V=1, and nothing with -s" {
	copy_project
	run "${QUICKLY[@]}" --no-print-directory "${OBJECTS[0]}"
	assert_output '  CC      lib/base/error.c'
	run "${QUICKLY[@]}" -B V=1 "${OBJECTS[0]}"
	assert_line --regexp 'compiler .*-Wall .* -c lib/base/error.c'
	run "${QUICKLY[@]}" -B -s "${OBJECTS[0]}"
	assert_output ''
}

@test "packaging: deps and clean end before the next goal is looked at" {
	copy_project
	"${QUICKLY[@]}" "${OBJECTS[0]}"
	printf '#!/bin/sh\nsleep 0.3\necho "deps $*" >>../steps\n' >copy/lib/packaging/install-deps.sh
	rm steps
	"${QUICKLY[@]}" deps clean "${OBJECTS[0]}"
	assert_equal "$(xargs <steps)" "deps clean ${OBJECTS[0]} start end"
	assert [ -e "copy/${OBJECTS[0]}" ]

	echo 'exit 1' >>copy/lib/packaging/install-deps.sh
	run -2 "${QUICKLY[@]}" deps clean
	assert [ -e "copy/${OBJECTS[0]}" ]
}

@test "packaging: demangle.h may be where Fedora has it, and is missed if it is nowhere" {
	mkdir -p include/bpf
	touch include/{bpf/libbpf,libelf,zlib,jansson,lzma}.h
	tools=(env CC='cc -nostdinc -I include' CLANG=true BPFTOOL=true STATIC=0
		"$PROJECT/lib/packaging/check-tools.sh")
	run -1 "${tools[@]}"
	assert_line --partial libiberty-dev
	touch include/demangle.h
	run -0 "${tools[@]}"
}

@test "packaging: the Debian package passes lintian, has the notices, installs and works" {
	make_in "$PROJECT" deb BUILD="$(realpath --relative-to "$PROJECT" "$BUILD")"
	package=$BUILD/rztool_$(rztool --version | awk 'NR == 1 { print $2 }')_$(dpkg --print-architecture).deb
	lintian --allow-root --fail-on error "$package"

	mkdir root
	dpkg --root "$PWD/root" --log /dev/null --path-include '*' --install "$package"
	check_measures root/usr/bin/rztool
	zcmp root/usr/share/man/man1/rztool.1.gz "$PROJECT/man/rztool.1"
	grep -q 'Permission is hereby granted' root/usr/share/doc/rztool/copyright
	for library in libc6 libbpf libelf zlib1g libjansson libiberty liblzma; do
		grep -qi copyright "root/usr/share/doc/rztool/notices/$library"
	done
	dpkg --root "$PWD/root" --log /dev/null --purge rztool
	assert [ ! -e root/usr/bin/rztool ]
}

scrape() {
	nsenter --target "$EXPORTER_PID" --net curl --silent --fail --noproxy '*' \
		http://127.0.0.1:9100/metrics >scraped && grep -qx "$1" scraped
}

has_own_network() {
	[[ ! /proc/$1/ns/net -ef /proc/self/ns/net ]]
}

@test "packaging: node-exporter serves the file that -f prom keeps up to date" {
	mkdir textfiles
	unshare --net sh -c 'ip link set lo up && exec "$@"' - prometheus-node-exporter \
		--web.listen-address 127.0.0.1:9100 --collector.disable-defaults --collector.textfile \
		--collector.textfile.directory textfiles 2>exporter.log 3>&- &
	EXPORTER_PID=$!
	at_end end_job "$EXPORTER_PID"
	eventually has_own_network "$EXPORTER_PID"

	start_workload calls named 100 one
	start_rztool syscalls --strict -f prom -o textfiles/syscalls.prom -i 50ms --syscall getppid --comm one
	eventually scrape 'rztool_syscalls_all_count_total 0'
	finish_workload
	eventually scrape 'rztool_syscalls_all_count_total 100'
	grep -qx 'node_textfile_scrape_error 0' scraped
	grep -q '^rztool_syscalls_latency_seconds_bucket{.*syscall="getppid",le="+Inf"} 100$' scraped
}
