#!/usr/bin/env bats
# --unit, --container and --pod, and their keys. The cgroups are real and have each runtime's
# layout; the runtimes' files are fixtures, which rztool sees as /run and /var.
# shellcheck disable=SC2016,SC2034

load helpers
load devices

setup() {
	common_setup
	need_bpf top
	make_cgroup v2
	mkdir run var
	RZTOOL_UNDER=(unshare --mount sh -c 'mount --rbind "$0/var" /var && mount --rbind "$0/run" /run &&
		exec "$@"' "$PWD")
	UID_OF_POD=$(cat /proc/sys/kernel/random/uuid)
	POD=kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${UID_OF_POD//-/_}.slice
}

SECRET='"process": {"env": ["PASSWORD=hunter2"], "rlimits": [{"hard": 18446744073709551615}]}'

new_id() {
	ID=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
}

# write_file PATH TEXT
write_file() {
	mkdir -p "$(dirname "$1")"
	echo "$2" >"$1"
}

# start_in PATH: a process in that cgroup, below the test's own, that makes 100 calls when released.
start_in() {
	mkdir -p "$CGROUP/$1"
	start_workload calls named 100 caller
	echo "$WORKLOAD_PID" >"$CGROUP/$1/cgroup.procs"
}

# Each of these starts a container, and leaves its id in ID.
docker_run() {
	new_id
	write_file "var/lib/docker/containers/$ID/config.v2.json" "{\"Name\": \"/$1\", $SECRET}"
	start_in "system.slice/docker-$ID.scope"
}

# containerd_run NAMESPACE POD CONTAINER [FOLDER]
containerd_run() {
	new_id
	write_file "run/${4:-containerd}/io.containerd.runtime.v2.task/k8s.io/$ID/config.json" "{$SECRET,
		\"annotations\": {\"io.kubernetes.cri.sandbox-namespace\": \"$1\",
		\"io.kubernetes.cri.sandbox-name\": \"$2\", \"io.kubernetes.cri.container-name\": \"$3\"}}"
	start_in "$POD/cri-containerd-$ID.scope"
}

next_pod() {
	UID_OF_POD=$(cat /proc/sys/kernel/random/uuid)
	POD=${POD%-pod*}-pod${UID_OF_POD//-/_}.slice
}

# check_named NAMESPACE POD CONTAINER: the latest container, in JSON's spelling.
check_named() {
	measure top --duration 1ms --container "${ID:0:10}" --by container,process
	check '.rows | only | [.namespace, .pod, .container, .container_id, .pid] == [$names[], $id, $pid]
		and (has("cgroup") | not)' \
		--argjson names "[$1, $2, $3]" --arg id "$ID" --argjson pid "$WORKLOAD_PID"
	run ! grep hunter2 "$REPORT"
}

@test "names: the files of containerd, k3s, CRI-O and the kubelet name pods and containers" {
	containerd_run shop api-7d9f api
	check_named '"shop"' '"api-7d9f"' '"api"'
	next_pod
	containerd_run edge proxy-0 envoy k3s/containerd
	check_named '"edge"' '"proxy-0"' '"envoy"'

	next_pod && new_id
	write_file "run/containers/storage/overlay-containers/$ID/userdata/config.json" "{$SECRET, \"annotations\":
		{\"io.kubernetes.pod.namespace\": \"db\", \"io.kubernetes.pod.name\": \"pg-0\",
		\"io.kubernetes.container.name\": \"postgres\"}}"
	mkdir -p "$CGROUP/$POD/crio-conmon-$ID.scope"
	start_in "$POD/crio-$ID.scope"
	check_named '"db"' '"pg-0"' '"postgres"'

	# The cgroupfs driver, and a file name that is cut at 255 bytes.
	next_pod && new_id
	long=$(printf 'x%.0s' {1..200})
	name=${long}_batch_job-runner-$ID
	write_file "var/log/containers/${name:0:251}.log" ''
	start_in "kubepods/burstable/pod$UID_OF_POD/$ID"
	check_named '"batch"' "\"$long\"" '"job-runner"'
}

@test "names: the files of Docker and Podman name containers, and others go by their ids" {
	docker_run web
	check_named null null '"web"'

	new_id
	write_file var/lib/containers/storage/overlay-containers/containers.json \
		"[{\"id\": \"0\", \"names\": [\"other\"]}, {\"id\": \"$ID\", \"names\": [\"cache\"], $SECRET}]"
	start_in "machine.slice/libpod-$ID.scope/container"
	check_named null null '"cache"'

	new_id
	write_file "var/lib/docker/containers/$ID/config.v2.json" '{"Name": "/cut sho'
	start_in "docker/$ID"
	check_named null null "\"${ID:0:12}\""

	start_in "lxc.payload.box$$/system.slice/cron.service"
	measure top --duration 1ms --container "box$$" --by container,unit
	check '.rows | only | .container == $name and .container_id == null and .unit == "cron.service"' \
		--arg name "box$$"
}

@test "names: a unit is chosen with or without its suffix and escapes, and rows join its cgroups" {
	start_in "team$$.slice/my\\x2dapp$$.service/one"
	start_in "team$$.slice/my\\x2dapp$$.service/two"
	start_in "team$$.slice/other.service"
	for name in "my-app$$" "my\\x2dapp$$.service"; do
		measure top --duration 1ms --unit "$name" --by unit
		check '.rows | only | .unit == $unit and .threads == 2 and .state == "sleeping"' \
			--arg unit "my-app$$.service"
	done
	measure threads --all --duration 50ms --unit "team$$.slice" --by unit
	check '.rows | map(.unit) | sort == [$unit, "other.service"]' --arg unit "my-app$$.service"
	run --separate-stderr rztool top --duration 1ms --unit "team$$.slice"
	assert_line --index 0 --partial ", unit team$$.slice"
}

@test "names: a pod's calls are counted exactly, by pod and by container, and saved rows regroup" {
	containerd_run shop api-7d9f api
	first=$TO_WORKLOAD
	containerd_run shop api-7d9f sidecar
	second=$TO_WORKLOAD
	next_pod
	containerd_run shop api-0000 api
	start_rztool syscalls --json --strict --syscall getppid --pod shop/api-7d9f --by container
	finish_workload
	printf x >&"$first"
	printf x >&"$second"
	eventually grep -q 'populated 0' "$CGROUP/cgroup.events"
	stop_rztool
	check '.rows | map([.pod, .container, .count]) | sort == [["api-7d9f", "api", 100], ["api-7d9f", "sidecar", 100]]'
	mv "$REPORT" saved
	rztool report saved --by pod --json >"$REPORT"
	check '.rows | only | .namespace == "shop" and .pod == "api-7d9f" and .count == 200 and (has("container") | not)'
}

@test "names: every command with the key cgroup has the others, and takes the targets" {
	containerd_run shop api-7d9f api
	for command in runqlat syscalls biosize fslat kmalloc profile threads waits sockets; do
		"${RZTOOL_UNDER[@]}" rztool "$command" --duration 1ms --pod api-7d9f --by unit,container,pod \
			--format csv >"$REPORT" 2>"$ERRORS" || fail "$command: $(cat "$ERRORS")"
		grep -q ',unit,namespace,pod,container,container_id,' "$REPORT" || fail "$command: $(cat "$REPORT")"
	done
	measure schedlat --duration 1ms --container api-7d9f/api
	measure counters --duration 10ms --pod api-7d9f --event pressure
	measure account --duration 10ms --pod api-7d9f
}

is_reported() {
	reported 'any(.rows[]; .pid == $pid)' --argjson pid "$WORKLOAD_PID"
}

@test "names: a container and a pod are followed when they are replaced" {
	docker_run web
	containerd_run db pg-0 postgres
	start_rztool top --json --interval 50ms --container web --pod pg-0
	docker_run unrelated
	stranger=$WORKLOAD_PID
	docker_run web
	eventually is_reported
	next_pod
	containerd_run db pg-0 postgres
	eventually is_reported
	stop_rztool
	check_all '[.[].rows[].pid] | unique | length == 4 and index($pid) == null' --argjson pid "$stranger"
}

@test "names: one that matches nothing, or two things, is an error that lists the near ones" {
	containerd_run shop api-7d9f api
	next_pod
	containerd_run test api-7d9f api
	start_in "billing$$.service"
	check_fails 2 "Did you mean 'billing$$.service'?" top --unit "biling$$.service"
	check_fails 2 'shop/api-7d9f' top --pod api
	check_fails 2 "'api-7d9f' could be" top --pod api-7d9f
	check_fails 2 "unknown container 'apo'" top --container apo
	check_fails 2 'the name is empty' top --container ''
}

@test "names: a name from a file stays text" {
	docker_run 'evil\u001b[2J'
	run --separate-stderr "${RZTOOL_UNDER[@]}" rztool top --duration 1ms --container "$ID" --by container
	assert_output --partial 'evil\x1b[2J'
	check_fails 2 'evil\x1b[2J' top --container evil
}

@test "names: a runtime's folder that does not answer costs the names in it, and no more" {
	mount_fuse files var/lib/docker
	docker_run web
	docker=$ID
	containerd_run shop api-7d9f api
	kill -STOP "$DAEMON"
	measure top --duration 1ms --cgroup "$CGROUP" --by container
	check '(.rows | map(.container) | sort) == ([$id, "api"] | sort)
		and any(.notes[]; contains("files do not answer"))' --arg id "${docker:0:12}"
}

@test "names: a quota is told by the pod that has it" {
	make_cgroup cpu
	write_file "var/log/pods/shop_api-7d9f_$UID_OF_POD/api/0.log" ''
	pod=$CGROUP/pod$UID_OF_POD
	[[ ! -f $CGROUP/cgroup.subtree_control ]] || echo +cpu >"$CGROUP/cgroup.subtree_control"
	mkdir "$pod"
	limit_cgroup "$pod" 10000 50000
	start_workload shortages spin 60
	echo "$WORKLOAD_PID" >"$pod/cgroup.procs"
	start_rztool runqlat --json --pid "$WORKLOAD_PID"
	step_workload
	stop_rztool
	check '.rows[0].throttled_by | only | .cgroup_name == "pod shop/api-7d9f"'
}
