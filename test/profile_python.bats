#!/usr/bin/env bats
# Python's functions among the native frames. PYTHONS lists the interpreters: see make test-pythons.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load profile

SHOP=$BATS_TEST_DIRNAME/workloads/shop.py
read -ra INTERPRETERS <<<"${PYTHONS:-/usr/bin/python3}"

all_threads_sleep() {
	! grep -qv ') S ' "/proc/$1"/task/*/stat
}

# The frames of the program's own file, from the root. A method has its class from 3.11.
JQ_PRELUDE='def own: map(sub("^Cart\\."; "") | select(IN("<module> (shop.py)", "checkout", "größe", "total", "await_order", "await_checkout")));'$JQ_PRELUDE

@test "python: functions and native frames take turns as they call each other" {
	for python in "${INTERPRETERS[@]}"; do
		sample --by stack -- "$python" "$SHOP" 0.4
		check 'share((.stack | own) == ["checkout", "größe", "total"]; through("checkout")) >= 0.9
			and weight(through("checkout")) + missed >= 0.4 * 499 * 0.7 and .total.whole_stacks_pct >= 98
			and any(.rows[]; (.function | endswith("total")) and .module == "shop.py")'
		# sorted() is native, and calls its key back.
		check 'all(.rows[] | select(through("größe")).stack; index("größe") - index("checkout") > 1)'
	done
}

@test "python: a wait has its functions, whether it begins during the run or long before" {
	for python in "${INTERPRETERS[@]}"; do
		measure profile --off-cpu -- "$python" "$SHOP" 0.2
		check '.rows[0].stack | own == ["<module> (shop.py)", "await_checkout"]'
		start_workload "$python" "$SHOP" 0
		eventually all_threads_sleep "$WORKLOAD_PID"
		measure profile --off-cpu --pid "$WORKLOAD_PID" --duration 50ms
		check 'says("Linux 5.18") or ([.rows[].stack | own] | sort) == [["<module> (shop.py)", "await_checkout"], ["await_order"]]'
		measure threads --all --by ustack --pid "$WORKLOAD_PID" --duration 10ms
		check 'says("Linux 5.18") or ([.rows[].ustack | own] | sort) == [["<module> (shop.py)", "await_checkout"], ["await_order"]]'
		finish_workload
	done
}

# bats test_tags=host
@test "python: an unknown version gives native frames and a note" {
	cp /usr/bin/python3 python3.99
	address=0x$(nm --dynamic python3.99 | awk '$3 == "Py_Version" { print $1 }')
	offset=$(objdump --disassemble-all --file-offsets --start-address="$address" --stop-address=$((address + 1)) python3.99 |
		sed -n 's/.*(File Offset: \(0x.*\)):$/\1/p')
	# The third byte of the number is the minor version.
	printf '\143' | dd of=python3.99 bs=1 seek=$((offset + 2)) conv=notrunc status=none
	sample --by stack -- ./python3.99 "$SHOP" 0.2
	check 'says("python3.99 shows only native frames") and none(.rows[]; through("checkout"))
		and share(through("_PyEval_EvalFrameDefault"); true) >= 0.5'
}
