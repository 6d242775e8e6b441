# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# What the tests of spe share. Load it after common.

SPE=$WORKLOADS/spe
JQ_LIBRARY=spe

# Writes the recording FILE, and its right answers to $TRUTH.
generate() { # FILE [SETTING...]
	use_run
	"$SPE/generate" "$@" >"$TRUTH"
}

# The JSON report goes to $OUT.
report() { # OPTION...
	"$BPFPROF" spe report --format json "$@" >"$OUT" 2>"$ERR"
}

needs_perf() { command -v perf >/dev/null || skip "perf is not installed"; }

# perf's tables for FILE must be those in $OUT.
assert_same_as_perf() { # FILE ITRACE [PERF_OPTION...]
	local ours theirs
	ours=$(jq -r '.rows[] | "\(.event) \(.samples) \(.dso) \(.symbol)"' "$OUT" | sort)
	theirs=$(perf report -i "$1" --stdio --itrace="$2" -n --sort dso,sym "${@:3}" 2>/dev/null |
		awk -F"'" '/^# Samples/ { event = $2 }
			/^ +[0-9]/ && event !~ /cycles/ { split($0, f, " "); print event, f[2], f[3], f[5] }' |
		sort)
	[[ $ours ]] || fail "there are no rows to compare" || return
	diff <(echo "$ours") <(echo "$theirs") >&2
}
