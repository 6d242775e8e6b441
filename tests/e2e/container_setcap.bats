#!/usr/bin/env bats
# runs-on: amd64-6.12
# shellcheck disable=SC2016,SC2034 # jq's variables; settings of the helpers
#
# File capabilities let the caller trace, and reach no file that it could not reach before, even
# where the administrator granted far too many. Such a binary is made only in a guest.

load ../lib/common
load ../lib/container

TOO_MANY=cap_bpf,cap_perfmon,cap_dac_override,cap_dac_read_search,cap_fowner,cap_chown
TOO_MANY+=,cap_sys_ptrace,cap_checkpoint_restore,cap_sys_admin,cap_setuid

setup_file() {
	publish
	export MODEST=$PUBLIC/modest VAULT=$PUBLIC/vault
	cp "$BPFPROF" "$MODEST"
	setcap cap_bpf,cap_perfmon=p "$MODEST"
	setcap "$TOO_MANY=ep" "$BPFPROF"
	mkdir -m 755 "$VAULT"
	echo precious >"$VAULT/file"
	install -m 600 /sys/kernel/btf/vmlinux "$VAULT/btf"
}

@test "setcap cap_bpf,cap_perfmon=p is enough to trace" {
	use_run
	"${AS_NOBODY[@]}" "$MODEST" offwake -o "$PUBLIC/out/report.json" -- "$TENANT" >"$TRUTH"
	assert_jq "$PUBLIC/out/report.json" 'tenant_seen($truth[0])'
	assert_equal "$(stat -c %u "$PUBLIC/out/report.json")" "$NOBODY"
}

@test "-o writes nowhere that the caller cannot" {
	local path
	ln -s "$VAULT/file" "$PUBLIC/out/link"
	for path in "$VAULT/file" "$VAULT/new" "$PUBLIC/out/link"; do
		assert_refused 1 'Permission denied' "${AS_NOBODY[@]}" "$BPFPROF" offwake -o "$path" -- true
	done
	assert_equal "$(<"$VAULT/file")" precious
	assert_equal "$(ls -A "$VAULT")" $'btf\nfile'
}

@test "--btf reads no file that the caller cannot" {
	assert_refused 1 'Permission denied' \
		"${AS_NOBODY[@]}" "$BPFPROF" offwake --btf "$VAULT/btf" -- true
}

@test "no name comes from a file that the caller cannot read, and COMMAND has no capability" {
	workload_start "$(private_tenant 0)"
	TRACE_PREFIX=("${AS_NOBODY[@]}")
	trace_start offwake -p "$WORKLOAD_PID" -o "$PUBLIC/out/root.json" -- \
		sh -c 'grep ^Cap /proc/self/status; exec sleep infinity'
	wait_for_line "$OUT" CapAmb "$TRACER_PID"
	workload_run
	trace_stop
	assert_jq "$PUBLIC/out/root.json" 'tenant_seen_in_memory($truth[0])'
	assert_equal "$(grep -c -E '^Cap(Inh|Prm|Eff|Amb):\s0{16}$' "$OUT")" 4
}
