#!/usr/bin/env bats
# What a release wrote, every later one must still write. SAVE_SAMPLES=1 saves a new command's.
# shellcheck disable=SC2016

load helpers
load devices

SAMPLES=$BATS_TEST_DIRNAME/samples/schema1

# Other processes are none of a sample's business.
OWN_CULPRITS='walk(if type == "object" and has("blamed")
	then .blamed |= map(select(.comm | IN("backup", "api", "indexer"))) else . end)'

# check_sample COMMAND ARGUMENT...: the JSON fields, CSV columns and metric names are all still there.
check_sample() {
	local sample=$SAMPLES/$1

	measure "$@"
	rztool "$1" -f csv "${@:2}" 2>/dev/null | head -n 1 | tr -d '\r' | tr , '\n' >names
	rztool "$1" -f prom "${@:2}" 2>/dev/null | awk '$2 == "TYPE" { print $3, $4 }' >>names
	if [[ -n ${SAVE_SAMPLES:-} && ! -e $sample.json ]]; then
		jq -c "$OWN_CULPRITS" "$REPORT" >"$sample.json"
		cp names "$sample.names"
	fi
	# What this kernel cannot give is null, and a note says so.
	nulls=$(jq -r '[.notes[] | capture("^(?<name>\\w+) is null").name] + ["^$"] | join("|")' "$REPORT")
	check 'def fields: [paths as $path | select(getpath($path) != null)
			| [($path | map(strings) | join(".")), (getpath($path) | type)]
			| select(.[0] | test("^(lost|notes|in_flight|bursts|reports)\\b.") | not)
			| select(.[0] | IN("notes", "in_flight", "bursts") | not)] | unique;
		($sample[0] | fields) - fields | map(select(.[0] | test($nulls) | not))
		| if . == [] then true else error("missing: \(.)") end' \
		--slurpfile sample "$sample.json" --arg nulls "$nulls"
	run grep -vE "$nulls" <(grep -vxFf names "$sample.names")
	assert_output ''
}

@test "samples: runqlat" {
	need_bpf runqlat
	need_realtime
	check_sample runqlat -- scheduling neighbour 2 5
}

@test "samples: syscalls" {
	need_bpf syscalls
	check_sample syscalls --paths --errors --by process,syscall -- calls stat 3 /no/such/file
}

@test "samples: schedlat" {
	check_sample schedlat --by thread -- scheduling spin 50
}

@test "samples: biosize" {
	need_bpf biosize
	make_loop 1M
	check_sample biosize --device "$LOOP" -- blocks run "$LOOP" write 3 4096
}

@test "samples: fslat" {
	need_bpf fslat
	check_sample fslat --op read --mount /proc --by process,mount,op -- head -c 1 /proc/version
}

@test "samples: tcpretrans" {
	need_bpf tcpretrans
	make_netns
	check_sample tcpretrans --netns "$NETNS" --duration 10ms
}

@test "samples: sockets" {
	need_bpf sockets
	make_netns
	# In this order, because the server outlives its client for a moment, and would accept.
	check_sample sockets --netns "$NETNS" -- ip netns exec "$NETNS" \
		sh -c 'services connects tcp:127.0.0.1 1 && services visits tcp:127.0.0.1 3'
}

@test "samples: profile" {
	need_bpf profile
	check_sample profile --top 2 -- stacks shares 150 50
}

@test "samples: waits" {
	need_bpf waits
	check_sample waits --by process,wait,waker --comm waiter -- waiters pairs tcp
}

@test "samples: kmalloc" {
	need_bpf kmalloc
	check_sample kmalloc --top 1 -- allocations vectors 100 100
}

@test "samples: counters" {
	check_sample counters -e cpu.busy -- scheduling spin 200
}

@test "samples: threads" {
	check_sample threads --all --comm sleep --by thread,user,state,syscall,wchan,kstack -- sleep 0.5
}

@test "samples: top" {
	need_bpf top
	check_sample top --overhead -- consumers brief 2 50
}

@test "samples: account" {
	need_bpf account
	check_sample account --by process,action --over 0 -- sh -c 'read -r line </etc/passwd; marks handover'
}

@test "samples: triage" {
	need_bpf triage
	check_sample triage -- incidents descriptors 20 server
}
