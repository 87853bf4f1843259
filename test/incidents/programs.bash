# What a case runs: Debian's servers, small programs of its own, and its users.
# shellcheck shell=bash

CACHE=$(realpath -m "$HERE/../../build/test/incidents")
export PYTHONPATH=$HERE PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 PGHOST=127.0.0.1 PGUSER=postgres
unset PGPORT http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NODE_OPTIONS JAVA_TOOL_OPTIONS

# cached KEY COMMAND...: sets CACHED to a folder, in which the command has run once.
cached() {
	local folder=$WORK/cached.$RANDOM

	CACHED=$CACHE/$(cksum <<<"$1" | tr ' ' -)
	[[ ! -d $CACHED ]] || return 0
	mkdir -p "$folder" "$CACHE"
	(cd "$folder" && "${@:2}") || fail "could not prepare: ${*:2:2}"
	mv "$folder" "$CACHED.$$"
	chmod -R go-w "$CACHED.$$"
	mv -T "$CACHED.$$" "$CACHED" 2>/dev/null || rm -r "$CACHED.$$"
}

# compile LANGUAGE SOURCE
compile() {
	case $1 in
	c) gcc -O1 -D_GNU_SOURCE -pthread -x c - -o program <<<"$2" ;;
	go) echo "$2" >main.go && CGO_ENABLED=0 go build -o program main.go ;;
	java) echo "$2" >Main.java && javac Main.java ;;
	*) return 1 ;;
	esac
}

# program LANGUAGE NAME <SOURCE: makes a command whose process has that name. Python has kit.py.
program() {
	local source

	source=$(cat)
	case $1 in
	python) printf '#!/usr/bin/python3\nfrom kit import *\n%s\n' "$source" >"bin/$2" ;;
	node | bash) printf '#!%s\n%s\n' "$(command -v "$1")" "$source" >"bin/$2" ;;
	java)
		cached "$(realpath "$(command -v java)") $source" compile "$1" "$source"
		mkdir -p jvm
		ln -s "$(command -v java)" "jvm/$2"
		printf '#!/bin/sh\nexec %s -Xmx128m -XX:-UsePerfData -Dsun.net.httpserver.nodelay=true -cp "%s" Main\n' \
			"$WORK/jvm/$2" "$CACHED" >"bin/$2"
		;;
	*)
		cached "$source" compile "$1" "$source"
		cp "$CACHED/program" "bin/$2"
		;;
	esac
	chmod +x "bin/$2"
}

# launch LANGUAGE UNIT [PORT|PATH] <SOURCE: makes a program, starts it, and waits until it listens.
launch() {
	program "$1" "${2##*/}"
	service "$2"
	[[ -z ${3:-} ]] || eventually has_listener "$3"
}

has_listener() {
	if [[ $1 == *[^0-9]* ]]; then
		[[ -S $1 ]]
	else
		[[ -n $(on_each_host ss -Hltun "sport = $1") ]]
	fi
}

# nginx_service UNIT ADDRESS:PORT SERVER_DIRECTIVES [HTTP_DIRECTIVES]
nginx_service() {
	local config=$WORK/${1##*/}.conf

	nginx_config "$WORK" 1 "${4:-} server { listen $2; $3 }" >"$config"
	service "$1" nginx -e stderr -c "$config"
	eventually has_listener "${2##*:}"
}

# redis_service UNIT [OPTION...]: on port 6379 of every address.
redis_service() {
	service "$1" redis-server --save '' --protected-mode no "${@:2}"
	eventually has_listener 6379
}

pack_cluster() {
	make_cluster "$PWD/data" && tar -cf cluster.tar -C data . && rm -r data
}

# postgres_service UNIT FOLDER [OPTION...]: on port 5432, with a new cluster in FOLDER/cluster.
postgres_service() {
	cached "$(postgres --version) $(id postgres)" pack_cluster
	mkdir -p "$2/cluster"
	tar -xf "$CACHED/cluster.tar" -C "$2/cluster"
	sync --file-system "$2"
	service "$1" "${AS_POSTGRES[@]}" postgres -D "$WORK/$2/cluster" -k "$WORK" "${@:3}"
	eventually pg_isready --quiet
}

# users COUNT ADDRESS [PYTHON_ARGUMENTS]: clients that record what they get; see `browse` in kit.py.
users() {
	launch python visitors <<<"browse($1, '$2', ${3:-})"
}
