#!/usr/bin/env bats
# A frame has its right name, or plainly none.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load profile

# bats test_tags=host
@test "names: .gnu_debuglink leads to the symbols, unless that file is of another build" {
	# Without a build ID, the link's checksum is all that tells.
	for keeps_id in yes no; do
		mkdir -p "$keeps_id/.debug"
		cp "$WORKLOADS/stacks-pie" full
		[[ $keeps_id == yes ]] || objcopy --remove-section .note.gnu.build-id full
		objcopy --only-keep-debug full "$keeps_id/.debug/app.debug"
		objcopy --strip-all --add-gnu-debuglink "$keeps_id/.debug/app.debug" full "$keeps_id/app"
		sample -- "$keeps_id/app" deep 1 60
		check_named hot app
		objcopy --only-keep-debug "$WORKLOADS/stacks.so" "$keeps_id/.debug/app.debug"
		sample -- "$keeps_id/app" deep 1 60
		check_named "[app+$(offset_of hot full)]" app
	done
}

# bats test_tags=host
@test "names: MiniDebugInfo gives them, and a damaged one costs only a note" {
	objcopy --only-keep-debug "$WORKLOADS/stacks-pie" full
	objcopy --strip-all --keep-symbol hot full mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$WORKLOADS/stacks-pie" app
	sample -- ./app deep 1 60
	check_named hot app
	truncate --size -40 mini.xz
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$WORKLOADS/stacks-pie" damaged
	sample -- ./damaged deep 1 60
	check_named "[damaged+$(offset_of hot "$WORKLOADS/stacks-pie")]" damaged
	check 'says("the symbols of damaged cannot be read")'
}

# bats test_tags=host
@test "names: functions without symbols stay apart, and a symbol without a size names only its own" {
	objcopy --strip-all --keep-symbol by_register "$WORKLOADS/frames" app
	sample --by stack -- ./app kinds 30
	# main lies before that symbol, and others after it.
	check 'any(.rows[]; has_run([$kinds, "by_register", $burn])) and any(.rows[]; has_run([$kinds, $large, $burn]))
		and all(.rows[] | select(through("by_register")); (.stack | indices("by_register") | length) == 1
			and has_run([$kinds, "by_register"]))
		and (.modules | map(select(.module == "app")) | only | .build_id == $id)' \
		--arg kinds "[app+$(offset_of kinds "$WORKLOADS/frames")]" --arg id "$(build_id_of app)" \
		--arg burn "[app+$(offset_of burn "$WORKLOADS/frames")]" \
		--arg large "[app+$(offset_of large_frame "$WORKLOADS/frames")]"
}

# check_eras FILLER_MIB
check_eras() {
	start_workload frames recompile 250 "$1"
	at_end rm -f "/tmp/perf-$WORKLOAD_PID.map"
	start_rztool profile --json --by stack --rate 499 --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '. as $report | all("early", "late"; . as $era | $report
		| share(.function == "\($era)_code"; through("\($era)_era") and .module == "[jit]") >= 0.6
		and all(.rows[] | select(through("\($era)_era") and .module == "[jit]");
			(.function | IN("\($era)_code", "[jit]")) and through("main")))'
}

@test "names: generated code has the name that its address had at the time" {
	check_eras 0
}

# bats test_tags=host
@test "names: a perf map of 300 MiB is read to its end" {
	check_eras 300
}

# bats test_tags=host
@test "names: text that was moved to huge pages keeps them" {
	sample --by stack -- node --use-largepages=on --eval 'const object = { ...Array(2000).fill(1) };
		while (process.cpuUsage().user < 400e3) JSON.stringify(object)'
	check 'share(.stack | any(test("Json.*Stringif")); true) >= 0.3'
}

# bats test_tags=host
@test "names: two programs with one inode number, size and time each have their own" {
	truncate --size 128M image
	mkfs.btrfs --quiet image >/dev/null
	mkdir mounted
	mount -o loop image mounted
	at_end umount "$PWD/mounted"
	for name in one two; do
		btrfs --quiet subvolume create "mounted/$name"
		objcopy --redefine-sym "hot=$name" "$WORKLOADS/stacks" "$name"
		truncate --size 4M "$name"
		cp "$name" "mounted/$name/$name"
		touch --date @1 "mounted/$name/$name"
	done
	assert_equal "$(stat -c '%i %s %Y' mounted/one/one)" "$(stat -c '%i %s %Y' mounted/two/two)"
	sample -- sh -c 'mounted/one/one deep 1 60; mounted/two/two deep 1 60'
	check_named one one
	check_named two two
}

@test "names: a process whose main thread has exited still leads to its files" {
	mkdir private
	start_workload unshare --mount sh -ec 'mount -t tmpfs none private && cp "$0" private/hidden.so &&
		exec frames headless 100 private/hidden.so' "$WORKLOADS/stacks.so"
	eventually grep -q '^State:.Z' "/proc/$WORKLOAD_PID/status"
	start_rztool profile --json --rate 499 --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check_named hot hidden.so
	check 'row(.function == "survivor").samples_inclusive > 0'
}
