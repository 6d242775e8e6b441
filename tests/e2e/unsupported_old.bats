#!/usr/bin/env bats
# runs-on: amd64-5.10
#
# A kernel from before the BPF features that bpfprof needs.

load ../lib/common
load ../lib/container

setup_file() { publish; }

@test "an old kernel gets exit 3 and one line that names one that works" {
	assert_refused 3 6.1 "$BPFPROF" offwake -- echo started
}

@test "so does a plain user, whom that kernel also limits in locked memory" {
	assert_refused 3 6.1 "${WITH_BOTH[@]}" "$BPFPROF" offwake -- echo started
}

@test "-v adds libbpf's log to the refusal" {
	run -3 "$BPFPROF" offwake -v -- true
	assert_contains "$output" libbpf:
	assert_contains "$output" 6.1
}

@test "doctor says the same" {
	ask_doctor
	assert_offwake_unavailable 'kernel 5\.10' '6\.1'
}
