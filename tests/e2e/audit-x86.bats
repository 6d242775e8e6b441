#!/usr/bin/env bats
# runs-on: amd64-6.12
# also-on: amd64-6.1
#
# No x86 guest has a PMU, so the driver's hooks can be attached here but never fire.

load ../lib/common

@test "every hook attaches, and a quiet machine has no finding" {
	use_run
	"$BPFPROF" pmu-sched-audit -D 0.1 --format json --strict >"$OUT" 2>"$ERR"
	assert_jq "$OUT" '[.source, .findings, .losses] | equals(["hooks", [], {}])'
	assert_equal "$(grep -c warning "$ERR")" 1
	assert_contains "$(<"$ERR")" 'no hardware PMU'
}
