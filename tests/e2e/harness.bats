#!/usr/bin/env bats
# runs-on: host
#
# The scripts that judge everything else must be able to fail.
# shellcheck disable=SC2016 # scripts for another shell

load ../lib/common

verdict() { # EXIT_STATUS_OR_None TAP_LINE...
	PYTHONPATH=$REPO/tests/harness python3 -B -c 'import ast, sys; from suite.tap import judge
print(judge(sys.argv[2:], ast.literal_eval(sys.argv[1]), expected=4))' "$@"
}

@test "passes, failures and skips are counted, from bats and from cmocka" {
	assert_equal "$(verdict 1 1..3 'ok 1 a' 'not ok 2 b' '# ok 9' 'ok 3 c # skip why')" \
		'1 passed, 1 failed, 1 skipped'
	assert_equal "$(verdict 0 1..1 'ok 1 - a' '# ok - one' 1..1 'not ok 1 # SKIP b')" \
		'1 passed, 0 failed, 1 skipped'
}

@test "tests that never ran have failed, and so has a file that ends badly" {
	assert_equal "$(verdict 0 1..3 'ok 1 a')" '1 passed, 2 failed, 0 skipped'
	assert_equal "$(verdict None)" '0 passed, 4 failed, 0 skipped'
	assert_equal "$(verdict None 1..1 'ok 1 a')" '1 passed, 1 failed, 0 skipped'
	assert_equal "$(verdict 139 1..1 'ok 1 a')" '1 passed, 1 failed, 0 skipped'
}

# Runs a batch whose command is this test's: a shell script for each try, which stands for the place.
tries() { # PLACE SCRIPT...
	PYTHONPATH=$REPO/tests/harness python3 -B - "$BATS_TEST_TMPDIR" "$@" <<-'END'
		import sys
		from pathlib import Path
		from suite import batch, plan
		batch.LOGS, place, scripts = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
		batch._command = lambda _, names, console: [
		    "sh", "-c", "echo @@begin f; " + scripts.pop(0), names, str(console)]
		source = '# bats test_tags=timing\n@' + 'test "slow (1.5 s)" {\n}\n@' + 'test "exact" {\n}'
		file = plan.TestFile(Path("f"), frozenset(), (), 2, (), plan.timing_tests(source))
		outcome = batch.run(plan.Batch(place, (), [file]), "")
		print(f"{outcome.tally}; {len(outcome.second_tries)} again")
	END
}

SLOW_FAILS='echo 1..2; echo "not ok 1 slow (1.5 s) in 9ms"; echo ok 2 exact; echo @@end 1'

@test "a guest runs a failed test that is tagged timing once more, alone, and says so" {
	local only_slow='echo 1..1; printf "%s\n" "slow (1.5 s)" exact "slow (1x5 s)" | grep -E "$0" |
		sed "s/^/ok 1 /"; echo @@end 0'
	run -0 tries arm64-6.1 "$SLOW_FAILS" "$only_slow"
	assert_contains "$output" 'second try: arm64-6.1 f: slow (1.5 s)'
	assert_contains "$output" 'f: 1 passed, 0 failed'
	assert_equal "${lines[-1]}" '2 passed, 0 failed, 0 skipped; 1 again'

	local again
	for again in 'echo 1..1; echo not ok 1 slow; echo @@end 1' 'echo 1..0; echo @@end 0' \
		'echo 1..1; echo "ok 1 slow # skip"; echo @@end 0' 'exit 125'; do
		run -0 tries arm64-6.1 "$SLOW_FAILS" "$again"
		assert_matches "${lines[-1]}" '^1 passed, [12] failed, 0 skipped; 1 again'
	done
}

@test "there is no second try on the host, for another test, or after an oops or a crash" {
	local first
	run -0 tries host "$SLOW_FAILS"
	assert_equal "${lines[-1]}" '1 passed, 1 failed, 0 skipped; 0 again'
	for first in 'echo 1..2; echo "ok 1 slow (1.5 s)"; echo not ok 2 exact; echo @@end 1' \
		"${SLOW_FAILS/echo ok 2/echo not ok 2}" "${SLOW_FAILS/echo ok 2 exact;/}" \
		"$SLOW_FAILS; exit 125" "$SLOW_FAILS"'; echo "Oops: 0002 [#1]" >"$1"'; do
		run -0 tries arm64-6.1 "$first"
		assert_matches "${lines[-1]}" ', [12] failed, 0 skipped; 0 again'
	done
}

@test "a frame without a name is a root only in code that has no caller" {
	local start main
	read -r start main < <(nm "$WORKLOADS/demo" | awk '{ at[$3] = $1 } END { print at["_start"], at["main"] }')
	run -0 env PYTHONPATH="$REPO/tests/harness" python3 -B -c 'import sys
from realprograms.roots import Roots
print(*(frame in Roots([sys.argv[1]]) for frame in sys.argv[2:]))' "$WORKLOADS/demo" \
		"demo+0x$start" _start "demo+0x$main" "other+0x$start" main
	assert_equal "$output" 'True True False False False'
}

@test "an include that points up, and an architecture test outside arch/, are found" {
	local layers=(awk -f "$REPO/scripts/lib/layers.awk")
	cd "$BATS_TEST_TMPDIR"
	mkdir -p user/{sys,new}
	printf '#include "%s"\n' base/log.h sys/caps.h abi/types.h >user/sys/good.c
	printf '%s\n' '#include "sym/elf.h"' '#include "../cmd/x.h"' '#ifdef __aarch64__' >user/sys/bad.c
	cp user/sys/good.c user/new

	run -0 "${layers[@]}" user/sys/good.c
	run -1 "${layers[@]}" user/sys/bad.c user/new/good.c
	assert_equal "$(cut -d ' ' -f 1 <<<"$output" | xargs)" \
		'user/sys/bad.c:1: user/sys/bad.c:2: user/sys/bad.c:3: user/new/good.c:1:'
}

@test "peers may not include each other" {
	cd "$BATS_TEST_TMPDIR"
	mkdir -p user/{waits,out}
	printf '#include "%s"\n' waits/rows.h stacks/store.h kwork/totals.h >user/waits/feed.c
	printf '#include "%s"\n' loader/probes.h model/report.h >user/out/json.c

	run -1 awk -f "$REPO/scripts/lib/layers.awk" user/waits/feed.c user/out/json.c
	assert_equal "$(cut -d ' ' -f 1 <<<"$output" | xargs)" 'user/waits/feed.c:3: user/out/json.c:1:'
}
