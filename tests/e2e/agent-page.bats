#!/usr/bin/env bats
# runs-on: host
#
# The agent's pages in Chromium, on a simulated history. tests/browser/agent.js has the checks.

load ../lib/common
load ../lib/agent
load ../lib/browser

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	use_run agent
	simulate 100 1200
	export FROM TO
	background sleep 600
	agent_start -p "$!" --collect waits --data-dir history
	timeout 600 node "$REPO/tests/browser/agent.js" "$URL" "$TRUTH" >results 2>&1 || fail "$(<results)"
}

@test "the page opens without idle waits, under an axis of kinds and stalls" { passed opens; }
@test "a drag chooses a range, which the tabs keep" { passed drags; }
@test "a link to the last hour keeps that hour" { passed pins; }
@test "a mark on the axis leads to its stall" { passed stalls; }
@test "a filter narrows the page, and a waker leads beyond it" { passed filters; }
@test "a range is compared with another" { passed compares; }
@test "a download has what is on screen" { passed downloads; }
@test "every view fits a phone" { passed phone; }

@test "Firefox draws every view" {
	use_run
	in_firefox "$URL"/{,why,stalls}"?from=$FROM&to=$TO"
	assert_jq "$OUT" '(length | equals(3)), every(.columns >= 24), (.[0].graph_height | at_least(100))'
}
