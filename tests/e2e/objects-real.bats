#!/usr/bin/env bats
# runs-on: host
#
# Objects in Debian's servers, beside what strace and ss say. Each test has networks of its own.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/container

JQ_LIBRARY=objects

has_own_network() { [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }

# HERE and THERE are commands that run another at 10.0.0.1, and at 10.0.0.7 and 10.0.0.8.
setup() {
	local here there
	use_run
	background unshare --net sleep infinity && here=$!
	background unshare --net sleep infinity && there=$!
	wait_until has_own_network "$here"
	wait_until has_own_network "$there"
	HERE=(nsenter -t "$here" --net) THERE=(nsenter -t "$there" --net)
	"${HERE[@]}" ip -batch - <<-END || skip "needs veth"
		link add near type veth peer name far netns $there
		address add 10.0.0.1/24 dev near
		link set near up
		link set lo up
	END
	"${THERE[@]}" ip -batch - <<-END
		address add 10.0.0.7/24 dev far
		address add 10.0.0.8/24 dev far
		link set far up
	END
}

teardown() {
	[[ -z ${POSTMASTER-} ]] || { kill -QUIT "$POSTMASTER" && wait_until gone "$POSTMASTER"; }
	stop_started
	[[ -z ${DATA-} ]] || rm -rf --one-file-system "$DATA"
}

is_listening() { [[ $("${HERE[@]}" ss -Hltn) ]]; }

@test "nginx waits for the slow upstream of two" {
	local upstream nginx
	for upstream in '10.0.0.7 0.02' '10.0.0.8 0.3'; do
		# shellcheck disable=SC2086 # two words
		background "${THERE[@]}" python3 "$REPO/tests/workloads/objects/upstream.py" $upstream \
			>"$RUN.$upstream"
		wait_for_line "$RUN.$upstream" ready $!
	done
	cd "$BATS_TEST_TMPDIR"
	cat >nginx.conf <<-END
		daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off; client_body_temp_path .; proxy_temp_path .;
			fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			upstream both { server 10.0.0.7; server 10.0.0.8; }
			server { listen 127.0.0.1:80; location / { proxy_pass http://both; } }
		}
	END
	background "${HERE[@]}" nginx -p "$PWD" -c nginx.conf -e stderr && nginx=$!
	wait_until is_listening
	trace_start why -p "$nginx" --format json
	"${HERE[@]}" curl -sf --noproxy '*' 'http://127.0.0.1/[1-6]'
	trace_stop
	assert_jq "$OUT" '.rows | (on("tcp 10.0.0.8:80") | total(.blocked_ns) | at_least(0.6e9)),
		(on("tcp 10.0.0.7:80") | every(.object.side == "client")),
		(on("tcp 10.0.0.8:80")[0].sentence | test("^nginx waited .* tcp 10.0.0.8:80")),
		(map(select(.object.side == "client"))[0].object.name | equals("tcp 10.0.0.8:80"))'
}

@test "PostgreSQL waits for its WAL file, and its client for the server" {
	local found=(/usr/lib/postgresql/*/bin) tools psql wal
	tools=${found[-1]} DATA=$(mktemp -d /var/tmp/bpfprof-test.XXXXXX)
	[[ $(stat -fc %T "$DATA") != tmpfs ]] || skip "needs a disk"
	chown "$NOBODY" "$DATA"
	cd "$DATA"
	"${AS_NOBODY[@]}" "$tools/initdb" --no-sync --no-locale -A trust -U test "$DATA" >/dev/null
	echo 'host all all 10.0.0.0/24 trust' >>pg_hba.conf
	background "${THERE[@]}" "${AS_NOBODY[@]}" "$tools/postgres" -D "$DATA" -h 10.0.0.7 -k '' \
		>"$RUN.server" 2>&1
	POSTMASTER=$!
	wait_until grep -q 'ready to accept' "$RUN.server"
	psql=("${HERE[@]}" "$tools/psql" -XAtq -h 10.0.0.7 -U test postgres)
	wal=$("${psql[@]}" -c 'create table t (n int)' -c 'select pg_walfile_name(pg_current_wal_lsn())')
	printf 'insert into t values (%d);\n' {1..100} >"$RUN.sql"
	trace_start offwake --objects -p "$POSTMASTER" --format json
	"$BPFPROF" why -o "$RUN.client" --format json -- "${psql[@]}" -f "$RUN.sql" 2>"$RUN.log"
	trace_stop
	assert_jq "$OUT" '.rows | map(select(any(.user_stack[]; . == "XLogFlush") and .state == "D"
			and any(.user_stack[]; test("fdatasync"))))
		| every(.object.name == $wal), (total(.count) | at_least(10))' \
		--arg wal "$(realpath "pg_wal/$wal")"
	assert_jq "$RUN.client" '.rows | on("tcp 10.0.0.7:5432") | every(.comm == "psql"),
		some(.hops[0].object.name == $wal)' --arg wal "$(realpath "pg_wal/$wal")"
}

is_blocked() { "${THERE[@]}" redis-cli -s "$1" info clients | grep -q ^blocked_clients:1; }

@test "Redis and its client wait on what strace and ss show" {
	local server client watcher peer log
	[[ $(stat -fc %T "$BATS_TEST_TMPDIR") != tmpfs ]] || skip "needs a disk"
	cd "$BATS_TEST_TMPDIR"
	background "${THERE[@]}" redis-server --bind 10.0.0.7 --protected-mode no --unixsocket redis \
		--save '' --appendonly yes --appendfsync always >"$RUN.server"
	server=$!
	wait_until grep -qi 'Ready to accept' "$RUN.server"
	background "${HERE[@]}" redis-cli -h 10.0.0.7 blpop queue 0 >/dev/null && client=$!
	wait_until is_blocked redis
	read -r _ _ _ _ peer < <("${HERE[@]}" ss -Htn)
	background strace -yy -e fdatasync -o "$RUN.calls" -p "$server" 2>"$RUN.strace" && watcher=$!
	wait_for_line "$RUN.strace" 'strace: Process' "$watcher"
	trace_start offwake --objects -p "$server,$client" --format json
	"${HERE[@]}" redis-cli -h 10.0.0.7 -r 10 -i 0.02 incr count >/dev/null
	trace_stop
	kill "$watcher"
	wait_until gone "$watcher"
	log=$(sed -n 's/^fdatasync([0-9]*<\(.*\)>).*/\1/p' "$RUN.calls" | sort -u)
	assert_jq "$OUT" '.rows | (map(select(.pid == $client)) | every(.object.name == "tcp \($peer)")),
		(map(select(.state == "D" and any(.user_stack[]; test("fdatasync"))))
			| every(.object.name == $log)),
		(on("tcp 10.0.0.1") | every(.wait_kind == "poll" and .object.side == "server"))' \
		--argjson client "$client" --arg peer "$peer" --arg log "$log"
}
