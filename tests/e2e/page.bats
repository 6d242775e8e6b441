#!/usr/bin/env bats
# runs-on: host
#
# The HTML page in Chromium. tests/browser/page.js has the checks, and runs them all in one browser.
# Each also fails on any message in the console, and on any request.

load ../lib/common
load ../lib/views

setup_file() {
	local name
	cd "$BATS_FILE_TMPDIR" || return
	use_run pages
	for name in waits wall hostile; do
		report -i "$DATA/$name.json" -o "$name.html"
	done
	report -i "$DATA/waits.json" --diff "$DATA/earlier.folded" -o diff.html
	report -i /dev/null -o empty.html
	echo "deep$(printf ';f%d' {1..5000}) 1" | report -i - -o deep.html
	timeout 600 node "$REPO/tests/browser/page.js" . >results 2>&1 || fail "$(<results)"
}

passed() { # CHECK
	has_line "$BATS_FILE_TMPDIR/results" "passed: $1" ||
		fail "$(grep -A 12 "^failed: $1" "$BATS_FILE_TMPDIR/results")"
}

@test "the page draws sleepers and wakers, with tooltips, top waits and losses" { passed draws; }
@test "clicks zoom in and out, from the graph and from the table" { passed zooms; }
@test "search marks frames and adds them up, by text or by pattern" { passed searches; }
@test "the filter picks a pool or one thread" { passed filters; }
@test "the keyboard alone reaches and zooms every frame" { passed keyboard; }
@test "a wall profile has three colours and a table of threads" { passed wall; }
@test "a diff shows changes, and what is gone" { passed diff; }
@test "hostile names stay text in the page" { passed hostile; }
@test "an empty profile works, and so does a stack of 5,000 frames" { passed extremes; }
