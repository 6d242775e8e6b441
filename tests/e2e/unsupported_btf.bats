#!/usr/bin/env bats
# runs-on: host
# also-on: arm64-6.1
# shellcheck disable=SC2016 # for jq and the inner shell
#
# /sys is there but has no BTF, as under a kernel built without it or a runtime that masks it.

load ../lib/common
load ../lib/container

WITHOUT_BTF=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' sh)

setup_file() { publish; }

@test "no BTF gets exit 3 and one line with the kernel option, from offwake and from doctor" {
	assert_refused 3 CONFIG_DEBUG_INFO_BTF "${WITHOUT_BTF[@]}" "$BPFPROF" offwake -- echo started
	ask_doctor "${WITHOUT_BTF[@]}"
	assert_offwake_unavailable BTF --btf
}

@test "--btf FILE makes it work" {
	use_run
	cp /sys/kernel/btf/vmlinux "$RUN.btf"
	"${WITHOUT_BTF[@]}" "$BPFPROF" offwake --btf "$RUN.btf" -o "$RUN.json" -- "$TENANT" >"$TRUTH"
	assert_jq "$RUN.json" 'tenant_seen($truth[0])'
}
