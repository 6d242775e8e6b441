#!/usr/bin/env bats
# runs-on: amd64-6.12 arm64-6.1
# also-on: amd64-6.1 arm64-6.12
# shellcheck disable=SC2016 # jq's variables
#
# bpfprof inside a real container, under Debian's default restrictions.

load ../lib/common
load ../lib/container

setup_file() { publish; }

@test "a crun container with two capabilities gets user and kernel names" {
	local bundle=$BATS_TEST_TMPDIR
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	assert_matches "$("${WITH_BOTH[@]}" head -n 1 /proc/kallsyms)" '^0{16} '

	use_run
	make_rootfs "$bundle/rootfs" "$BPFPROF" "$TENANT"
	make_bundle "$bundle" '["CAP_BPF", "CAP_PERFMON"]' '[]' \
		'["/app/bpfprof", "offwake", "-o", "/out/crun.json", "--", "/app/tenant"]'
	crun run --bundle "$bundle" profiler </dev/null >"$TRUTH" 2>"$ERR" || fail "$(<"$ERR")"
	assert_jq "$PUBLIC/out/crun.json" 'tenant_seen($truth[0]), lost_nothing'
}
