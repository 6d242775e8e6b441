#!/usr/bin/env bats
# runs-on: host
#
# The scripts that judge everything else must be able to fail.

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
