#!/usr/bin/env bats
# runs-on: host
#
# The HTML page in Chromium. tests/browser/page.js has the checks, and runs them all in one browser.
# Each also fails on any message in the console, and on any request.

load ../lib/common
load ../lib/views
load ../lib/browser

setup_file() {
	local name
	cd "$BATS_FILE_TMPDIR" || return
	use_run pages
	for name in waits wall hostile exec; do
		report -i "$DATA/$name.json" -o "$name.html"
	done
	report -i "$DATA/waits.json" --diff "$DATA/earlier.folded" -o diff.html
	report -i /dev/null -o empty.html
	echo "deep$(printf ';f%d' {1..5000}) 1" | report -i - -o deep.html
	printf '%s\n' 'app;a_first;needle 1000000' 'app;b;needle 3000000' 'app;c;needle 2000000' \
		'app;d 6000000' "app$(printf ';h%d' {1..236}) 20000" | report -i - -o awkward.html
	printf 'app;%s000000\n' 'close;flush 1' 'poll_old 4' 'same 5' >before.folded
	printf 'app;%s000000\n' 'close;flush 2' 'save;flush 3' 'same 5' |
		report -i - --diff before.folded -o twins.html
	timeout 600 node "$REPO/tests/browser/page.js" . >results 2>&1 || fail "$(<results)"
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
@test "Back, a reload and a link keep zoom, search and filter" { passed remembers; }
@test "a hairline does not make the graph tall" { passed hairline; }
@test "on a phone, figures have their names, and a tap shows details" { passed phone; }
@test "a thread is listed under each name that it had" { passed exec; }
@test "search sees the whole graph, starts at the largest, and narrows the table" { passed steps; }
@test "a stack from the table opens at its sleeper, with the focus" { passed opens; }
@test "a diff tells rows apart, and says what is new and what is gone" { passed twins; }
@test "a waker leads to its own waits" { passed follows; }

@test "Firefox draws the pages too" {
	use_run
	in_firefox "file://$BATS_FILE_TMPDIR"/{'waits.html#search=commit&thread=:worker',wall.html,diff.html,hostile.html}
	assert_jq "$OUT" '(.[0].text | contains("Matched 3.50 s, 87.5%")), (length | equals(4)),
		every(.graph_height > 50)'
}
