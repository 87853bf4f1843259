# Debian's nginx, redis and postgres for one test. Load it after helpers.
#
# Each start_ function returns once its server listens on 127.0.0.1, and the server ends with the
# test. SERVER_UNDER may hold a command to run it under, which must exec it and leave it in this
# network namespace. A server's files and its log are in SERVER_FOLDER.
# shellcheck shell=bash disable=SC2034

PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH
AS_POSTGRES=(setpriv --reuid postgres --regid postgres --clear-groups)

is_listening() {
	[[ -n $(ss -Hltn "sport = $1") ]]
}

# Prints a port that no socket has, below those that the kernel gives to clients.
free_port() {
	local port

	while port=$((20000 + RANDOM % 10000)) && [[ -n $(ss -Hatun "sport = $port") ]]; do :; done
	echo "$port"
}

# Servers give up root, and then cannot enter the test's own folder.
make_server_folder() {
	SERVER_FOLDER=$(mktemp -d /tmp/rztool-test.XXXXXX)
	at_end eventually rm -rf "$SERVER_FOLDER"
	chmod 777 "$SERVER_FOLDER"
}

# Ends a server and its workers. It is stopped first, so that it starts no new ones.
end_server() {
	jobs -p | grep -qx "$1" || return 0
	kill -STOP "$1" 2>/dev/null || true
	pkill -KILL --parent "$1" || true
	end_job "$1"
}

listens_or_has_ended() {
	is_listening "$1" || [[ ! -d /proc/$2 ]]
}

# start_server PORT COMMAND...: sets SERVER_PID.
start_server() {
	env --chdir "$SERVER_FOLDER" "${SERVER_UNDER[@]}" "${@:2}" </dev/null &>"$SERVER_FOLDER/log" 3>&- &
	SERVER_PID=$!
	at_end end_server "$SERVER_PID"
	eventually listens_or_has_ended "$1" "$SERVER_PID"
	is_listening "$1" || fail "the server did not start: $(cat "$SERVER_FOLDER/log")"
}

# nginx_config FOLDER WORKERS HTTP_DIRECTIVES: prints a configuration that writes only to FOLDER.
nginx_config() {
	local kind

	echo "daemon off; worker_processes $2; pid $1/nginx.pid; error_log stderr crit;"
	echo "events { worker_connections 2048; } http { access_log off; root $1;"
	for kind in client_body proxy fastcgi scgi uwsgi; do
		echo "${kind}_temp_path $1/$kind;"
	done
	echo "$3 }"
}

# start_nginx [SERVER_DIRECTIVES [WORKERS]]: sets NGINX_PORT, NGINX_PID and NGINX_WORKER, the first.
start_nginx() {
	make_server_folder
	NGINX_PORT=$(free_port)
	nginx_config "$SERVER_FOLDER" "${2:-1}" "server { listen 127.0.0.1:$NGINX_PORT; ${1:-return 200 ok;} }" \
		>"$SERVER_FOLDER/nginx.conf"
	start_server "$NGINX_PORT" nginx -e stderr -c "$SERVER_FOLDER/nginx.conf"
	NGINX_PID=$SERVER_PID
	eventually pgrep --parent "$NGINX_PID" >/dev/null
	NGINX_WORKER=$(pgrep --oldest --parent "$NGINX_PID")
}

# start_redis [OPTION...]: sets REDIS_PORT and REDIS_PID.
start_redis() {
	make_server_folder
	REDIS_PORT=$(free_port)
	start_server "$REDIS_PORT" redis-server --bind 127.0.0.1 --port "$REDIS_PORT" --save '' "$@"
	REDIS_PID=$SERVER_PID
}

# make_cluster FOLDER: a server that is killed would leave its segments in /dev/shm, so these are files.
make_cluster() {
	env --chdir / "${AS_POSTGRES[@]}" initdb --no-sync --auth trust --no-locale --pgdata "$1" >/dev/null
	echo 'dynamic_shared_memory_type = mmap' >>"$1/postgresql.conf"
}

# remove_postgres_segment ID: postgres always has one System V segment, which outlives a kill.
remove_postgres_segment() {
	ipcrm --shmem-id "$1" 2>/dev/null
}

# start_postgres [OPTION...]: sets POSTGRES_PID, and exports what psql and pgbench need to reach it.
start_postgres() {
	make_server_folder
	make_cluster "$SERVER_FOLDER/data"
	PGPORT=$(free_port)
	export PGHOST=127.0.0.1 PGPORT PGUSER=postgres
	start_server "$PGPORT" "${AS_POSTGRES[@]}" postgres -D "$SERVER_FOLDER/data" -h "$PGHOST" \
		-k "$SERVER_FOLDER" "$@"
	POSTGRES_PID=$SERVER_PID
	eventually pg_isready --quiet
	at_end remove_postgres_segment "$(awk 'NR == 7 { print $2 }' "$SERVER_FOLDER/data/postmaster.pid")"
}
