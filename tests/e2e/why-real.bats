#!/usr/bin/env bats
# runs-on: host
#
# Root causes in Debian's PostgreSQL and Redis, each started here on loopback.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/container

JQ_LIBRARY=why

setup() {
	use_run
	PORT=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
}

teardown() {
	[[ -z ${POSTMASTER-} ]] || { kill -QUIT "$POSTMASTER" && wait_until gone "$POSTMASTER"; }
	stop_started
	[[ -z ${DATA-} ]] || rm -rf --one-file-system "$DATA"
}

start_postgres() {
	local found=(/usr/lib/postgresql/*/bin)
	TOOLS=${found[-1]} DATA=$(mktemp -d /tmp/bpfprof-test.XXXXXX)
	chown "$NOBODY" "$DATA"
	cd "$DATA" || return
	"${AS_NOBODY[@]}" "$TOOLS/initdb" --no-sync --no-locale -A trust -U test "$DATA" >/dev/null
	background "${AS_NOBODY[@]}" "$TOOLS/postgres" -D "$DATA" -h 127.0.0.1 -p "$PORT" -k '' \
		--fsync=off >"$RUN.server" 2>&1
	POSTMASTER=$!
	PSQL=("$TOOLS/psql" -XAtq -h 127.0.0.1 -p "$PORT" -U test postgres)
	wait_until grep -q 'ready to accept' "$RUN.server"
}

someone_awaits() { # EVENT
	[[ $("${PSQL[@]}" -c "select 1 from pg_stat_activity where wait_event = '$1'") ]]
}

@test "a query that waits for a row lock is traced to the backend that held it" {
	local holder
	start_postgres
	"${PSQL[@]}" -c 'create table t as select 1 as n'
	trace_start why -p "$POSTMASTER" --format json
	mkfifo "$RUN.holder"
	exec {holder}<>"$RUN.holder"
	background "${PSQL[@]}" <"$RUN.holder" >"$RUN.holder.out"
	echo 'begin; update t set n = 2; select pg_backend_pid();' >&"$holder"
	wait_until test -s "$RUN.holder.out"
	background "${PSQL[@]}" -c 'select pg_backend_pid()' -c 'update t set n = 3' >"$RUN.waiter.out"
	local waiter=$!
	wait_until someone_awaits transactionid
	# Long enough for the waiter to wake on its deadlock timer, and wait again.
	echo 'select pg_sleep(2) \; commit;' >&"$holder"
	wait "$waiter"
	trace_stop
	assert_jq "$OUT" '.rows | map(select(.wait_kind == "lock" and .pid == $waiter))
		| (traced(.hops[0].pid == $holder) as $held | total(.blocked_ns) | within($held; 1)),
		(traced(.cause.kind == "timer" and any(.hops[0].user_stack[]?; . == "pg_sleep")) | at_least(1.8e9))' \
		--argjson holder "$(head -1 "$RUN.holder.out")" --argjson waiter "$(<"$RUN.waiter.out")"
}

@test "a client of Redis with appendfsync always is traced to the fsync" {
	[[ $(stat -fc %T "$BATS_TEST_TMPDIR") != tmpfs ]] || skip "needs a disk"
	background redis-server --bind 127.0.0.1 --port "$PORT" --dir "$BATS_TEST_TMPDIR" --save '' \
		--appendonly yes --appendfsync always >"$RUN.server"
	local server=$!
	wait_until grep -q 'Ready to accept' "$RUN.server"
	"$BPFPROF" why -o "$OUT" --format json -- \
		redis-benchmark -h 127.0.0.1 -p "$PORT" -c 1 -n 1000 -t set -q >/dev/null 2>"$ERR"
	# Of the time in which the server itself was blocked: how long it computes is another matter.
	assert_jq "$OUT" '.rows | map(select(.hops[0].pid == $server
			and (.hops[0].wait_kind | IN(null, "cpu_queue", "cpu_limit") | not)))
		| traced(.hops[0] | .wait_kind == "disk" and any(.user_stack[]; test("fdatasync"))) as $synced
		| total(.blocked_ns) | at_least(1e6), within($synced; 10)' --argjson server "$server"
}
