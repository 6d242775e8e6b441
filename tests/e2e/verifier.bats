#!/usr/bin/env bats
# runs-on: amd64-6.1 arm64-6.1
#
# How near each BPF program comes to the verifier's limits on the oldest kernel that bpfprof runs on.
# The table stays in build/test-logs/verifier-PLACE.txt.

load ../lib/common

# The verifier allows 1,000,000 instructions and 512 bytes.
MOST_INSTRUCTIONS=700000
MOST_STACK_BYTES=480

TABLE=$REPO/build/test-logs/verifier-$TEST_PLACE.txt
ROW='%-44s %-16s %-32s %12s %6s\n'

# Each of these sets constants that decide which code the verifier has to go through.
COMMANDS=(
	'offwake'
	'why --self-check -p 1'
	'stalls -p 1'
	'wall'
	'agent --listen 127.0.0.1:0'
	'kwork top --by-origin -p 1'
	'kwork timehist -g'
	'stat --per-cgroup -e faults'
	'throttle'
	'pmu-sched-audit'
)

# shellcheck disable=SC2059 # ROW is the format
@test "no program is near the limit of instructions or of stack" {
	local command object program instructions bytes near=() loaded=$BATS_TEST_TMPDIR/lines
	use_run
	mkdir -p "${TABLE%/*}"
	printf "$ROW" COMMAND OBJECT PROGRAM INSTRUCTIONS STACK >"$TABLE"
	for command in "${COMMANDS[@]}"; do
		: >"$loaded"
		# shellcheck disable=SC2086 # several words
		VERIFIER_TABLE=$loaded LD_PRELOAD=$WORKLOADS/verifier.so "$BPFPROF" $command -D 0.001 \
			>/dev/null 2>"$ERR" || fail "$command failed:" "$(<"$ERR")"
		[[ -s $loaded ]] || fail "$command loaded no program"
		refute_contains "$(<"$ERR")" 'left out'
		while read -r object program instructions bytes; do
			printf "$ROW" "$command" "$object" "$program" "$instructions" "$bytes"
			((instructions > 0 && instructions <= MOST_INSTRUCTIONS && bytes <= MOST_STACK_BYTES)) ||
				near+=("$command: $program has $instructions instructions and $bytes bytes of stack")
		done <"$loaded" >>"$TABLE"
	done
	((${#near[@]} == 0)) || fail "${near[@]}"
}
