#!/usr/bin/env bats
# runs-on: host

load ../lib/common

@test "scripts/demo shows the sleep in my_slow_f, and the wait for the lock held across it" {
	run -0 --separate-stderr "$REPO/scripts/demo" -f
	assert_matches "$output" $'(^|\n)reloader;[^\n]*;reload_config;my_slow_f;[^\n]*;\\[timer\\] '
	assert_matches "$output" $'(^|\n)demo;[^\n]*;read_config;[^\n]*;--;[^\n]*;reload_config;'
}
