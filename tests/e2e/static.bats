#!/usr/bin/env bats
# runs-on: host arm64-6.1

load ../lib/common
load ../lib/agent

@test "the static binary needs no library, and traces" {
	assert_matches "$(ldd "$STATIC" 2>&1 || true)" 'statically linked|not a dynamic'
	run --separate-stderr "$STATIC" offwake -f -- sleep 0.2
	assert_equal "$status" 0
	assert_matches "$output" '__libc_start_main;.*;clock_nanosleep;'
}
