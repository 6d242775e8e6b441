#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # for the inner shell
#
# COMMAND gets nothing of bpfprof's.

load ../lib/common
load ../lib/container

CAP_PERFMON=38 CAP_BPF=39

setup_file() { publish; }

status_field() { # STATUS_TEXT NAME
	awk -v name="$2:" '$1 == name { print $2 }' <<<"$1"
}

@test "a plain user's COMMAND has no capability" {
	local seen set
	seen=$("${WITH_BOTH[@]}" "$BPFPROF" offwake -o /dev/null -- cat /proc/self/status)
	assert_equal "$(status_field "$seen" Uid)" "$NOBODY"
	for set in CapInh CapPrm CapEff CapAmb; do
		assert_equal "$set $(status_field "$seen" "$set")" "$set 0000000000000000"
	done
}

@test "root's COMMAND stays root, less CAP_BPF and CAP_PERFMON" {
	local seen ours set
	seen=$(setpriv --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon \
		"$BPFPROF" offwake -o /dev/null -- cat /proc/self/status)
	ours=0x$(status_field "$(</proc/self/status)" CapEff)
	assert_equal "$(status_field "$seen" Uid)" 0
	for set in CapPrm CapEff; do
		assert_equal "$set $((0x$(status_field "$seen" "$set")))" \
			"$set $((ours & ~(1 << CAP_BPF | 1 << CAP_PERFMON)))"
	done
	assert_equal "$(status_field "$seen" CapAmb)" 0000000000000000
}

@test "COMMAND has the caller's descriptors and none of bpfprof's" {
	local show=(bash -c 'ls /proc/$$/fd; cat <&42') seen
	seen=$("$BPFPROF" offwake -o "$BATS_TEST_TMPDIR/report.json.gz" -p $$ -t $$ -- "${show[@]}" 42<<<passed)
	assert_equal "$seen" "$("${show[@]}" 42<<<passed)"
	assert_contains "$seen" passed
}

@test "COMMAND has the caller's limits and signal mask" {
	local show=(grep -h -E '^(Max|SigBlk|SigIgn)' /proc/self/limits /proc/self/status)
	ulimit -S -n 512
	assert_equal "$("$BPFPROF" offwake -o /dev/null -- "${show[@]}")" "$("${show[@]}")"
}
