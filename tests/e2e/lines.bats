#!/usr/bin/env bats
# runs-on: host
#
# --lines adds to the text of frames, and changes nothing that is concluded from them.

load ../lib/common

# Go's idle threads sleep in runtime.notesleep, whose source file is called lock_futex.go.
@test "an idle Go thread waits for a condition, though its source file names a lock" {
	use_run
	"$BPFPROF" offwake --lines --runtimes none --format json -o "$OUT" -- "$WORKLOADS/offwake/go" >/dev/null 2>"$ERR"
	"$BPFPROF" report -i "$OUT" --format json >"$RUN.again" 2>/dev/null
	local file
	for file in "$OUT" "$RUN.again"; do
		assert_jq "$file" '[.rows[] | select(.state == "S") |
			select(any(.user_stack[]; startswith("runtime.notesleep (lock_futex.go:"))) |
			select(any(.kernel_stack[]; contains("futex"))) | .wait_kind] | unique == ["condition"]'
	done
}
