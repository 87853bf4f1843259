#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031

load helpers

setup() {
	common_setup
	need_bpf kmalloc
}

# Leaves a report of everything that happened while the workload ran.
observe() {
	start_rztool kmalloc --json "$@"
	finish_workload
	stop_rztool
}

# The same for the workload alone, whose exit ends the run.
observe_workload() {
	start_rztool kmalloc --json --pid "$WORKLOAD_PID" "$@"
	finish_workload
	await_rztool
}

# Without CAP_SYSLOG, /proc/kallsyms shows zeros.
hide_addresses() {
	RZTOOL_UNDER=(setpriv --bounding-set -syslog --inh-caps -syslog)
	"${RZTOOL_UNDER[@]}" grep -qm 1 '^0* T _stext' /proc/kallsyms ||
		skip "this kernel shows its addresses to everybody"
}

kernel_has() {
	grep -qw "$1" /proc/kallsyms
}

TOTAL_OF_16K='sum(.total.size_bytes.buckets[] | select(.[0] == 16384)[2])'

@test "kmalloc: 1,000 requests of 1,600 bytes take 2,048 each" {
	start_workload allocations vectors 1000 100
	observe_workload
	check 'row(.site == "iovec_from_user") | .count == 1000 and .requested_bytes == 1600000
		and .allocated_bytes == 2048000
		and (.size_bytes | .count == 1000 and .sum == 1600000 and .max == 1600
			and .buckets == [[1600, 1664, 1000]])'
	check '.total.allocated_bytes == sum(.rows[].allocated_bytes) and .notes == []'
}

@test "kmalloc: a large allocation counts once, whichever allocators are watched" {
	local options

	for options in '' --slab --pages '--slab --pages' '--pages --by stack'; do
		start_workload allocations vectors 1000 1024
		# shellcheck disable=SC2086
		observe_workload $options
		check 'row(.site == "iovec_from_user") | .count == 1000
			and .requested_bytes == 16384000 and .allocated_bytes == 16384000'
		check "$TOTAL_OF_16K == 1000"
	done
}

@test "kmalloc: a large kvmalloc counts once, for its caller" {
	start_workload allocations sysctl 200 10000
	observe_workload --by site,cache
	check 'row(.cache == "kmalloc-large") | .site == "proc_sys_call_handler"
		and .count == $truth.count and .requested_bytes == $truth.bytes
		and .allocated_bytes == $truth.count * 16384'
}

@test "kmalloc: --pages finds the pipe buffers that kmalloc alone misses" {
	start_workload allocations pipes 64
	observe_workload
	check '.total.allocated_bytes < $truth.bytes / 16'
	start_workload allocations pipes 64
	observe_workload --pages
	# Newer kernels allocate them in two places. The truth is piped too.
	check 'def is_buffer: (.site | contains("pipe")) and .cache == "pages";
		(.rows[0] | is_buffer)
		and (sum(.rows[] | select(is_buffer).allocated_bytes) - $truth.bytes | . == 0 or . == 4096)'
}

@test "kmalloc: pages that become slabs are not counted beside their objects" {
	start_workload allocations backlog 8000
	observe_workload --slab --pages
	check '.rows[0].cache == "kmalloc-2k" and .rows[0].count == $truth.count
		and sum(.rows[] | select(.cache == "pages").allocated_bytes) < 256 * 1024'
}

@test "kmalloc: --slab counts objects, with the name and sizes of their cache" {
	start_workload allocations files 1000
	observe_workload
	check '.total.count < 1000'
	start_workload allocations files 1000
	observe_workload --slab
	check 'row((.site | test("alloc_(empty_)?file"))
			and .requested_bytes == 1000 * $object) | .count == 1000
		and .allocated_bytes == 1000 * $size' \
		--argjson object "$(cat /sys/kernel/slab/filp/object_size)" \
		--argjson size "$(cat /sys/kernel/slab/filp/slab_size)"
	if kernel_has __traceiter_kmalloc_node; then
		check 'any(.rows[]; .cache == null) and any(.notes[]; test("which slab cache"))'
	else
		check 'row(.cache == "filp").count == 1000'
	fi
}

@test "kmalloc: an allocation in an interrupt does not belong to the process under it" {
	start_workload allocations connections 300
	observe --slab --by process,site
	check '. as $report | (row(.pid == $truth.pid and .site == "sk_prot_alloc").count | counted(300; $report))
		and ([sum(.rows[] | select(.comm == null and .pid == null and .site == "sk_prot_alloc").count), 300]
			| min | counted(300; $report))
		and all(.rows[]; .pid != 0) and any(.notes[]; test("interrupts"))'
	start_workload allocations connections 300
	observe_workload --slab --by site
	check 'row(.site == "sk_prot_alloc").count == 300'
}

@test "kmalloc: rztool is left out, and its tables never grow inside a hook" {
	start_workload allocations vectors 20000 100
	start_rztool kmalloc --json --slab --pages --by process,cgroup,cache,stack -i 100ms
	run awk '$1 == "map_flags:" { maps++; if ($2 ~ /[13579bdf]$/) growing++ }
		END { print (maps > 0), growing + 0 }' <(grep -hs . "/proc/$RZTOOL_PID/fdinfo/"*)
	assert_output '1 0'
	finish_workload
	stop_rztool
	check_all 'any(.[].rows[]; .pid == $truth.pid) and all(.[].rows[]; .pid != $self)' \
		--argjson self "$RZTOOL_PID"
}

@test "kmalloc: rows by process, comm, cgroup and cache" {
	make_cgroup v2
	start_workload allocations vectors 500 100 3
	echo "$WORKLOAD_PID" >"$CGROUP/cgroup.procs"
	observe --cgroup "$CGROUP" --by process,comm,cgroup,cache,site
	check '. as $report | .rows | map(select(.site == "iovec_from_user"))
		| (map(.comm) | sort) == ["allocations", "helper", "helper"]
		and (map(.pid) | unique | length) == 3 and any(.pid == $truth.pid)
		and all((.count | counted_in_race(500; $report)) and .cache == "kmalloc-2k"
			and (.cgroup | endswith($path)))' --arg path "$CGROUP_PATH"
}

@test "kmalloc: a stack runs from the system call to the site" {
	start_workload allocations vectors 1000 100
	observe_workload --by stack
	check 'row(.site == "iovec_from_user") | .count == 1000 and .stack[-1] == .site
		and (.stack | join(" ") | test("writev.*import_iovec")) and all(.stack[]; test("bpf|kmalloc|^0x") | not)'
}

@test "kmalloc: --over lists each large allocation once, with its process and stack" {
	measure kmalloc --over 16K --by comm -- sh -c 'allocations vectors 50 1023; allocations vectors 7 1024'
	check '.events | map(select(.site == "iovec_from_user")) | length == 7
		and all(.pid == $truth.pid and .tid == .pid and .comm == "allocations"
			and .size_bytes == 16384 and .allocated_bytes == 16384
			and .cache == "kmalloc-large" and .stack[-1] == .site)'
	check 'all(.events[]; .size_bytes >= 16384)'
}

@test "kmalloc: listed and dropped events add up" {
	start_workload allocations vectors 60000 100
	start_rztool kmalloc --json --pid "$WORKLOAD_PID" --over 1600 --top 1
	kill -STOP "$RZTOOL_PID"
	finish_workload
	kill -CONT "$RZTOOL_PID"
	await_rztool
	check '.lost.events_dropped > 0 and (.events | length) + .omitted.events + .lost.events_dropped
		== sum(.total.size_bytes.buckets[] | select(.[0] >= 1600)[2])'
}

@test "kmalloc: intervals add up while two CPUs allocate" {
	measure kmalloc -i 10ms -- allocations vectors 200000 100 2
	check_all 'length > 1 and (whole_run as $run
		| [.[].rows[] | select(.site == "iovec_from_user")] | sum(.[].count) as $count
		| ($count | counted_in_race($truth.count; $run))
		and sum(.[].requested_bytes) == $count * 1600
		and sum(.[].allocated_bytes) == $count * 2048)'
}

@test "kmalloc: a full table keeps the totals" {
	measure kmalloc --max-rows 16 --by process,stack -- allocations vectors 10 999 100
	check '. as $report | any(.rows[]; .other) and (.rows | length) <= 17
		and (sum(.total.size_bytes.buckets[] | select(.[0] <= 15984 and 15984 < .[1])[2])
			| counted_in_race(1000; $report))
		and .total.allocated_bytes == sum(.rows[].allocated_bytes)'
}

@test "kmalloc: hidden addresses keep the totals right, and a note says why" {
	hide_addresses
	start_workload allocations vectors 1000 1024
	observe_workload --by stack,cache
	check 'row(.cache == "kmalloc-large") | .count == 1000 and .allocated_bytes == 16384000'
	check 'all(.rows[]; .site == null and .stack == null) and any(.notes[]; test("CAP_SYSLOG"))'
}

@test "kmalloc: with hidden addresses, pages still count once" {
	hide_addresses
	if ! kernel_has bpf_snprintf; then
		check_fails 3 'CAP_SYSLOG' kmalloc --pages -d 0.1
		return
	fi
	start_workload allocations vectors 1000 1024
	observe_workload --pages
	check "$TOTAL_OF_16K == 1000"
	start_workload allocations backlog 8000
	observe_workload --pages
	check 'sum(.rows[] | select(.cache == "pages").allocated_bytes) < 256 * 1024'
	start_workload allocations pipes 8
	observe_workload --pages
	check 'row(.cache == "pages").allocated_bytes | near($truth.bytes; 0.02)'
}

@test "kmalloc: pids are those of a container" {
	RZTOOL_UNDER=(unshare -pf --mount-proc)
	measure kmalloc --by process,site -- allocations vectors 1000 100
	check 'row(.site == "iovec_from_user") | .pid == $truth.pid and .count == 1000'
}

@test "kmalloc: text fits 80 columns, and shows stacks below the rows" {
	start_workload allocations vectors 1000 100
	start_rztool kmalloc --pid "$WORKLOAD_PID" --slab --pages --by process,cache,stack --over 1K
	finish_workload
	await_rztool
	check_fits_80_columns
	grep -Eq 'kmalloc-2k +1000 +1.53M +1.95M' "$REPORT"
	grep -A 1 '^1\.' "$REPORT" | grep -q '^iovec_from_user'
}

@test "kmalloc: CSV and prom carry a stack as one value" {
	rztool kmalloc --by stack -f csv -o "$REPORT" -- allocations vectors 100 100
	grep -Eq ',iovec_from_user,"\[.*""iovec_from_user""\]",100,160000,204800,' "$REPORT"
	rztool kmalloc --by stack -f prom -o "$REPORT" -- allocations vectors 100 100
	grep -Eq '^rztool_kmalloc_allocated_bytes_total\{.*;iovec_from_user"\} 204800$' "$REPORT"
}

@test "kmalloc: it stays under 20 MiB resident" {
	start_rztool kmalloc --json --slab --pages -i 50ms
	eventually test -s "$REPORT"
	run awk '$1 == "VmHWM:" { print $2 }' "/proc/$RZTOOL_PID/status"
	stop_rztool
	((output > 0 && output < 20 * 1024))
}

@test "kmalloc: bad input is refused, and limits trip" {
	check_fails 2 'stack' kmalloc --by thread
	check_fails 2 '--over' kmalloc --over 10ms
	check_fails 2 '--sort' kmalloc --sort latency_ns
	run -5 rztool kmalloc --fail-if 'allocated_bytes>1M' -- allocations vectors 1000 100
	run -0 rztool kmalloc --fail-if 'max>1G' -- allocations vectors 1000 100
	become_nobody
	check_fails 3 'CAP_BPF' kmalloc
}
