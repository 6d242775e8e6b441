#!/usr/bin/env bats
# runs-on: host
#
# Debug files from a debuginfod server on loopback. The traced program is stripped, and only the
# server has its names.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
	objcopy --only-keep-debug "$PROGRAMS/sleeper" sleeper.debug
	strip -o sleeper "$PROGRAMS/sleeper"
	ID=$(readelf -n sleeper | sed -n 's/.*Build ID: //p')
	export DEBUGINFOD_CACHE_PATH=$BATS_TEST_TMPDIR/cache
	unset http_proxy all_proxy ALL_PROXY
}

serve() { # WAY
	background python3 "$REPO/tests/workloads/unwind/debug_server.py" "$1" "$ID" sleeper.debug >server.log
	wait_for_line server.log http:// $!
	URL=$(head -n 1 server.log)
}

assert_unnamed() { # LOSS_FILTER
	assert_jq "$OUT" "(.rows | some(.user_stack | fits(\"...;sleeper+0x% x4;<any>\"))),
		(.rows | every(.user_stack | index([\"doze\"]) == null)), (own_losses | keys | $1)"
}

@test "names come from the server in DEBUGINFOD_URLS, and nothing is asked without it" {
	serve answering
	profile_command -- ./sleeper
	assert_unnamed 'equals([])'
	assert_equal "$(<server.log)" "$URL"

	cast ./sleeper
	DEBUGINFOD_URLS=$URL trace_start offwake --format json -p "$(cast_pids)"
	run_cast
	wait_until test -e "cache/$ID/debuginfo"
	trace_stop
	judge
	assert_verdicts sleeper/sleep
}

@test "a server that never answers costs names, but neither waits nor the report" {
	serve silent
	DEBUGINFOD_URLS=$URL profile_command -- ./sleeper
	assert_unnamed 'equals(["debuginfod_unfinished"])'
}

@test "a file of another build is not used" {
	objcopy --only-keep-debug "$PROGRAMS/sleeper-static" sleeper.debug
	serve answering
	DEBUGINFOD_URLS=$URL profile_command -- ./sleeper
	assert_unnamed '. - ["debuginfod_unfinished"] | equals([])'
}

@test "the static build says that it cannot fetch" {
	serve answering
	BPFPROF=$WORKLOADS/../../bpfprof-static DEBUGINFOD_URLS=$URL profile_command -- ./sleeper
	assert_unnamed 'equals(["debuginfod_failed"])'
}
