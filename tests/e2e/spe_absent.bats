#!/usr/bin/env bats
# runs-on: host arm64-6.12
# shellcheck disable=SC2016 # the dollars are jq's
#
# The shipped binary on machines without SPE.

load ../lib/common
load ../lib/spe

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	[[ ! -e /sys/bus/event_source/devices/arm_spe_0 ]] || skip "this machine has SPE"
}

@test "record refuses before COMMAND starts, and leaves no file" {
	local cause="no SPE PMU"
	[[ $(uname -m) == aarch64 ]] || cause="not arm64"
	[[ $TEST_PLACE != arm64-* ]] || cause="SPE needs bare metal"
	assert_refused 3 "$cause" "$BPFPROF" spe record -e arm_spe_0/llc_miss/ -- touch started
	[[ ! -e started && ! -e perf.data ]]
}

@test "doctor says so too, and that record has not run on real hardware" {
	host_only
	use_run
	"$BPFPROF" doctor spe --format json >"$OUT"
	assert_jq "$OUT" '.rows[] | select(.feature == "spe") | (.status | equals("unavailable")),
		(.reason | test("no SPE PMU.*not yet run on real hardware")), (.remedy != "")'
}

@test "report works all the same" {
	generate perf.data records=500 functions=2 exotic
	report
	assert_jq "$OUT" 'has_symbols($truth[0])'
}
