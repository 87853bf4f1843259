#!/usr/bin/env bats
# The recipes of docs/report.md, as they are printed there.
# shellcheck disable=SC2016
# bats file_tags=host

load helpers

MANUAL=$BATS_TEST_DIRNAME/../docs/report.md

# stand_in NAME SCRIPT
stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
	chmod +x "bin/$1"
}

setup() {
	common_setup
	need_bpf runqlat
	mkdir bin
	# Each run measures a short program of its own, in place of the whole machine for seconds.
	stand_in rztool "[ \$1 = report ] || set -- \"\$@\" -- sleep 0.05; exec '$BUILD/rztool' \"\$@\""
	stand_in sudo 'exec "$@"'
	stand_in as-host 'exec unshare --uts sh -c "hostname $1 && $2"'
	PATH=$PWD/bin:$PATH
}

# Writes the paragraph of a shell block that has this text to the file `recipe`.
take_recipe() {
	sed -n '/^```sh$/,/^```$/ { s/^```.*//; p }' "$MANUAL" | awk -v RS= -v text="$1" 'index($0, text)' >recipe
	[[ -s recipe ]] || fail "the manual has no recipe with: $1"
}

# run_recipe [COMMAND...]: with job control, on a terminal where someone has typed ahead.
run_recipe() {
	mkfifo keys
	exec {keys}<>keys
	echo >&"$keys"
	run -0 timeout "$PATIENCE" "$@" script -qec 'bash -me recipe' /dev/null <keys
}

hosts_shown() {
	grep -oE '^(db|worker)[0-9]' <<<"$output" | sort -u | xargs
}

# The server has a network, accounts and keys of its own. It is host dbN at 127.0.0.N.
start_sshd() {
	local sshd part

	sshd=$(realpath "$(command -v sshd)")
	mkdir -p home/.ssh
	ssh-keygen -q -t ed25519 -N '' -f host_key
	ssh-keygen -q -t ed25519 -N '' -f home/.ssh/id_ed25519
	cp home/.ssh/id_ed25519.pub home/.ssh/authorized_keys
	echo "db? $(cat host_key.pub)" >home/.ssh/known_hosts
	for n in {1..6}; do printf 'Host db%d\nHostName 127.0.0.%d\nHostKeyAlias db%d\n' "$n" "$n" "$n"; done >home/.ssh/config
	printf '%s\n' "root:*:0:0::$PWD/home:/bin/sh" 'sshd:*:65534:65534::/:/bin/false' >passwd
	stand_in enter 'set -- $SSH_CONNECTION; exec as-host "db${3##*.}" "$SSH_ORIGINAL_COMMAND"'
	printf '%s\n' "HostKey $PWD/host_key" "ForceCommand $PWD/bin/enter" "SetEnv PATH=$PWD/bin:/usr/bin:/bin" \
		'StrictModes no' 'PidFile none' 'AuthenticationMethods publickey' >sshd_config
	for n in {1..6}; do echo "ListenAddress 127.0.0.$n"; done >>sshd_config
	for part in session auth; do
		[[ ! -x ${sshd%/sbin/*}/lib/openssh/sshd-$part ]] ||
			echo "Sshd${part}Path ${sshd%/sbin/*}/lib/openssh/sshd-$part" >>sshd_config
	done
	unshare --net --mount sh -ec 'ip link set lo up; mount --bind passwd /etc/passwd
		mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd
		exec "$0" -De -f "$PWD/sshd_config"' "$sshd" 2>sshd.log 3>&- &
	at_end end_job $!
	BESIDE_SSHD=(env -u SSH_AUTH_SOCK nsenter --target $! --net --mount --wd="$PWD")
	eventually awk '/listening/ { n++ } END { exit n < 6 }' sshd.log
}

@test "recipes: the ssh loop runs in the background of a terminal" {
	start_sshd
	take_recipe 'for host in'
	run_recipe "${BESIDE_SSHD[@]}"
	assert_equal "$(hosts_shown)" 'db1 db2 db3'
}

@test "recipes: pdsh gathers a fleet over ssh" {
	start_sshd
	take_recipe pdsh
	run_recipe "${BESIDE_SSHD[@]}"
	assert_equal "$(hosts_shown)" 'db1 db2 db3 db4 db5 db6'
}

# There is no cluster here. The stand-in attaches, and reads its input, when kubectl says that it does.
@test "recipes: the kubectl loop attaches without reading the terminal" {
	stand_in kubectl '[ "$1" = debug ] || exec printf "node/worker%d\n" 1 2
		case " $* " in *" -i "*) read -r _ ;; *" --attach "*) ;; *) exit ;; esac
		all=$*
		exec as-host "${2#node/}" "${all#* -- chroot /host }"'
	echo '{}' >unrelated.json
	take_recipe kubectl
	run_recipe
	assert_equal "$(hosts_shown)" 'worker1 worker2'
}

@test "recipes: a saved run is merged, listed and plotted" {
	take_recipe run.json
	cp "$BATS_TEST_DIRNAME"/samples/schema1/{triage,runqlat,counters}.json .
	cp recipe first
	take_recipe incident.html
	cat first >>recipe
	run_recipe
	assert_line --regexp '^sleep +[0-9]'
	assert_line --regexp '^start,.*,comm,'
	assert_equal "$(xmllint --xpath '//section/@id' run.html | xargs)" id=runqlat
	assert_regex "$(xmllint --xpath '//section/@id' incident.html | xargs)" '^id=triage .* id=runqlat id=counters$'
}
