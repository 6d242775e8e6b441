#!/usr/bin/env bats
# runs-on: amd64-6.12
# guest: APPEND=lockdown=integrity
# shellcheck disable=SC2016 # jq's variables
#
# Lockdown can only be raised, so these tests have a boot of their own, and their order matters.

load ../lib/common
load ../lib/container

LOCKDOWN=/sys/kernel/security/lockdown

setup_file() { publish; }

@test "integrity lockdown, as under Secure Boot, does not stop offwake" {
	assert_contains "$(<"$LOCKDOWN")" '[integrity]'
	use_run
	"$BPFPROF" offwake -o "$RUN.json" -- "$TENANT" >"$TRUTH"
	assert_jq "$RUN.json" 'tenant_seen($truth[0])'
}

@test "confidentiality lockdown gets exit 3 and one line, from offwake and from doctor" {
	echo confidentiality >"$LOCKDOWN"
	assert_refused 3 lockdown=integrity "$BPFPROF" offwake -- echo started
	ask_doctor
	assert_offwake_unavailable lockdown lockdown=integrity
}
