#!/usr/bin/env bats
# runs-on: host
#
# Stalls in Debian's servers, beside what those say themselves. They listen on Unix sockets.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/container

JQ_LIBRARY=stalls

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	[[ -z ${POSTMASTER-} ]] || { kill -QUIT "$POSTMASTER" && wait_until gone "$POSTMASTER"; }
	stop_started
	[[ -z ${COVERED-} ]] || umount --lazy "$COVERED"
	[[ -z ${DATA-} ]] || rm -rf --one-file-system "$DATA"
}

redis() { redis-cli -s redis "$@"; }
has_saved() { redis info persistence | grep -q '^rdb_bgsave_in_progress:0'; }

@test "Redis under load: DEBUG SLEEP and KEYS are as in SLOWLOG, and the fork for BGSAVE is explained" {
	local server fork_us
	background redis-server --port 0 --unixsocket redis --save '' --enable-debug-command yes \
		--slowlog-log-slower-than 20000 >"$RUN.server"
	server=$!
	wait_until grep -qi 'Ready to accept' "$RUN.server"
	redis debug populate 600000 key 1000 >/dev/null
	redis slowlog reset >/dev/null
	trace_start stalls -t "$server" --no-inherit -m 2ms --format json
	background redis-benchmark -s redis -l -q -c 4 -t get >/dev/null
	redis debug sleep 0.2 >/dev/null
	redis keys '*y*y*' >/dev/null
	redis bgsave >/dev/null
	fork_us=$(redis info stats | sed -n 's/^latest_fork_usec:\([0-9]*\).*/\1/p')
	redis --json slowlog get >"$TRUTH"
	trace_stop
	redis shutdown nosave
	assert_jq "$OUT" 'def under($function): any(.causes[].user_stack[]; . == $function);
		def as_logged($command): ($truth[0][] | select(.[3][0] | ascii_downcase == $command)) as $entry
			| (.duration_ns | at_least($entry[2] * 1000 - 2e6)),
			(.causes | map(select(.cause.kind != "preempted")) | total(.blocked_ns)
				| at_most($entry[2] * 1020 + 2e6)),
			(.time | sub("\\.[0-9]+"; "") | fromdate | between($entry[1] - 2; $entry[1]));
		ended("redis-server")
		| (map(select(under("debugCommand"))) | (length | equals(1)),
			(.[0] | as_logged("debug"), (own_causes[0].wait_kind | equals("sleep")))),
		(map(select(under("keysCommand"))) | (length | equals(1)),
			(.[0] | as_logged("keys"), (.kind | equals("busy")), (.away_from.place | equals("its event loop")),
				(own_causes[0] | .cause.kind == "cpu" and .hops == [] | equals(true)))),
		(map(select(under("redisFork"))) | (length | equals(1)), (.[0].duration_ns | at_least($fork * 1000)))' \
		--slurp --argjson fork "$fork_us"
}

@test "node: a callback that blocks the event loop" {
	cat >blocked.js <<-'END'
		const now = () => Number(process.hrtime.bigint());
		setInterval(() => {}, 5);
		console.error('ready');
		process.stdin.once('data', () => setTimeout(() => {
			const from = now();
			while (now() - from < 3e8);
			console.log(JSON.stringify({from_ns: from, to_ns: now()}));
			setTimeout(() => console.error('done'), 50);
		}, 100));
	END
	workload_start node blocked.js
	trace_start stalls -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	assert_jq "$OUT" 'stalls | map(select(.tid == .pid and .start_ns <= $truth[0].from_ns and end_ns >= $truth[0].to_ns))
		| (length | equals(1)), (.[0] | (.away_from.place | equals("its event loop")),
			(own_causes | total(.blocked_ns) | at_most(3.5e8)), (own_causes[0].cause.kind | equals("cpu")))' --slurp
}

@test "PostgreSQL: a commit behind a slow fsync" {
	local found=(/usr/lib/postgresql/*/bin) tools
	[[ -w /dev/fuse ]] || skip "there is no /dev/fuse to mount with"
	tools=${found[-1]} DATA=$(realpath "$(mktemp -d /var/tmp/bpfprof-test.XXXXXX)")
	chown "$NOBODY" "$DATA"
	cd "$DATA"
	"${AS_NOBODY[@]}" "$tools/initdb" --no-sync --no-locale -A trust -U test "$DATA" >/dev/null
	COVERED=$DATA/pg_wal/000000010000000000000001
	background "$WORKLOADS/files/slow_sync" "$COVERED" "$RUN.slow" 2>"$RUN.fuse"
	wait_for_line "$RUN.fuse" mounted $!
	background "${AS_NOBODY[@]}" "$tools/postgres" -D "$DATA" -h '' -k "$DATA" >"$RUN.server" 2>&1
	POSTMASTER=$!
	wait_until grep -q 'ready to accept' "$RUN.server"
	trace_start stalls -p "$POSTMASTER" --format json
	"$tools/psql" -XAtq -h "$DATA" -U test postgres >"$RUN.times" <<-END
		create table t (n int);
		insert into t values (1);
		\! sleep 0.3; touch "$RUN.slow"
		\timing
		insert into t values (2);
		\! rm "$RUN.slow"
	END
	trace_stop
	assert_jq "$OUT" 'stalls | map(select(any(.user_stack[]; . == "XLogFlush") and (.title // "" | test(" test postgres"))))
		| (length | equals(1)), (.[0] | (.object.name | equals($wal)), (.wait_kind | equals("disk")),
			(own_causes | total(.blocked_ns) | between(2.98e8; $ms * 1e6 + 2e6)))' \
		--slurp --arg wal "$COVERED" --argjson ms "$(sed -n 's/^Time: \([0-9.]*\) ms.*/\1/p' "$RUN.times")"
}
