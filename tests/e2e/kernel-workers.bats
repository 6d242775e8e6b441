#!/usr/bin/env bats
# runs-on: host amd64-6.1
# also-on: arm64-6.12
#
# Threads that the kernel makes for a target.
# shellcheck disable=SC2016

load ../lib/common

@test "a worker of io_uring that starts during the trace is traced, even with --no-inherit" {
	local status=0
	use_run
	"$BPFPROF" offwake --no-inherit --format json -o "$OUT" -- "$WORKLOADS/faults/uring" "$RUN.fifo" \
		>"$TRUTH" 2>"$ERR" || status=$?
	((status != 77)) || skip "io_uring is not allowed here"
	assert_equal "$status" 0
	assert_jq "$OUT" '[.rows[] | select(.tid == $truth[0].tid and (.comm | startswith("iou-wrk")))] |
		map(.blocked_ns) | add >= $truth[0].ns * 0.99'
}
