#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # for jq and the inner shell
#
# Missing privileges and missing BTF: exit 3 and one line, before COMMAND starts.

load ../lib/common
load ../lib/container

WITHOUT_SYS=(unshare --mount sh -c 'umount --lazy /sys && exec "$@"' sh)

setup_file() { publish; }

# COMMAND would print, and assert_refused allows no output.
assert_cannot_trace() { # PART PREFIX...
	assert_refused 3 "$1" "${@:2}" "$BPFPROF" offwake -- echo started
}

@test "CAP_BPF alone: CAP_PERFMON is named, with the words for docker and Kubernetes" {
	local part
	for part in CAP_PERFMON '--cap-add PERFMON' Kubernetes capabilities.add; do
		assert_cannot_trace "$part" "${WITH_BPF[@]}"
	done
}

@test "CAP_PERFMON alone: CAP_BPF is named" {
	assert_cannot_trace CAP_BPF "${WITH_PERFMON[@]}"
}

@test "neither capability: both are named, for a plain user and for a container's root" {
	local part
	for part in CAP_BPF CAP_PERFMON; do
		assert_cannot_trace "$part" "${AS_NOBODY[@]}"
		assert_cannot_trace "$part" setpriv --bounding-set -bpf,-perfmon,-sys_admin
	done
}

@test "capabilities in a user namespace do not count, and that is said" {
	assert_cannot_trace 'user namespace' unshare --user --map-root-user
}

@test "without /sys, the mount and --btf are named" {
	assert_cannot_trace '/sys is not mounted' "${WITHOUT_SYS[@]}"
	assert_cannot_trace --btf "${WITHOUT_SYS[@]}"
}

@test "without /sys, --btf FILE makes it work" {
	use_run
	cp /sys/kernel/btf/vmlinux "$RUN.btf"
	"${WITHOUT_SYS[@]}" "$BPFPROF" offwake --btf "$RUN.btf" -o "$RUN.json" -- "$TENANT" >"$TRUTH"
	assert_jq "$RUN.json" 'tenant_seen($truth[0])'
}

@test "a --btf file that is missing, empty, cut short or something else is named" {
	local file
	cd "$BATS_TEST_TMPDIR"
	: >empty
	head -c 100000 /sys/kernel/btf/vmlinux >short
	for file in missing empty short "$TENANT"; do
		assert_refused 1 "$file" "$BPFPROF" offwake --btf "$file" -- echo started
	done
}

@test "libbpf's log shows with -v, and only then" {
	run -0 "$BPFPROF" offwake -o /dev/null -- true
	refute_contains "$output" libbpf
	run -0 --separate-stderr "$BPFPROF" offwake -v --format json -- true
	# shellcheck disable=SC2154 # set by run
	assert_contains "$stderr" libbpf:
	refute_contains "$output" libbpf:
}
