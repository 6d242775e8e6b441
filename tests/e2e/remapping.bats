#!/usr/bin/env bats
# runs-on: host amd64-6.1 amd64-6.12
#
# Stacks of a process whose memory areas another thread is changing.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

assert_naps_are_whole() { # [OPTION...]
	use_run
	cast "$PROGRAMS/remapper" 2000
	profile_cast "$@"
	assert_jq "$OUT" '.rows | map(select(.tid == $truth[0].napper and .state == "S"
			and any(.kernel_stack[]; contains("nanosleep"))))
		| (total(.count) | at_least(1000)),
		(map(select(.user_stack | fits("...;pause_ns;nap;main;<root>") | not) | show_row)
			| equals([]))'
}

@test "stacks are whole while another thread maps and unmaps memory" {
	assert_naps_are_whole
}

@test "so are those that the loader walks" {
	assert_naps_are_whole --unwind copy
}
