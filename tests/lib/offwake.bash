# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016
#
# Runs offwake on workloads that print claims, and judges the report with offwake.jq. One run of jq
# writes a verdict for each scene, named PROGRAM/SCENE; tests then only look verdicts up.

JQ_LIBRARY=offwake
PROGRAMS=$WORKLOADS/offwake

# A busy host stops an emulated CPU for milliseconds at any instruction. Waits must dwarf that.
if in_guest; then export WORKLOAD_DOZE_MS=300; fi

# Holds a workload at its gate, as one of those that the next run_cast lets go.
cast() { # COMMAND...
	local run=$RUN RUN TRUTH
	RUN=$run.${#CAST_PIDS[@]} TRUTH=$run.${#CAST_PIDS[@]}.truth
	workload_start "$@"
	CAST_PIDS+=("$WORKLOAD_PID") CAST_GATES+=("$GATE")
}

cast_pids() {
	local IFS=,
	echo "${CAST_PIDS[*]}"
}

# The first few may take turns. The others work all at once.
# shellcheck disable=SC2120
run_cast() { # [IN_TURN=0]
	local i
	for i in "${!CAST_PIDS[@]}"; do
		echo >&"${CAST_GATES[i]}"
		((i >= ${1:-0})) || wait_for_line "$RUN.$i.log" 'done' "${CAST_PIDS[i]}"
	done
	for i in "${!CAST_PIDS[@]}"; do wait_for_line "$RUN.$i.log" 'done' "${CAST_PIDS[i]}"; done
	for i in "${!CAST_PIDS[@]}"; do echo "$(<"$RUN.$i.truth")"; done >"$TRUTH"
}

# The JIT scene leaves its map behind, as runtimes do.
remove_perf_maps() {
	local line
	while read -r line; do
		[[ ! $line =~ \"scene\":\"jit\",\"pid\":([0-9]+) ]] ||
			rm -f "/tmp/perf-${BASH_REMATCH[1]}.map"
	done <<<"$(grep '"jit"' "$TRUTH")"
}

# MORE_VERDICTS may hold a filter that yields further ones.
judge() {
	remove_perf_maps
	jq -r -L "$TESTS_LIB" --slurpfile truth "$TRUTH" \
		"include \"common\"; include \"offwake\"; verdicts(\$truth)${MORE_VERDICTS:+, $MORE_VERDICTS}" \
		"$OUT" >"$RUN.verdicts"
}

# Traces the cast, which is already running, while it works.
profile_cast() { # [OPTION...]
	trace_start offwake --format json -p "$(cast_pids)" "$@"
	run_cast
	trace_stop
	judge
}

# Traces a workload from its first instruction.
profile_command() { # [OPTION...] -- COMMAND...
	[[ ${RUN-} ]] || use_run
	timeout "$PATIENCE" "$BPFPROF" offwake -o "$OUT" --format json "$@" >"$TRUTH" 2>"$ERR" \
		</dev/null || fail "bpfprof failed:" "$(<"$ERR")"
	judge
}

# Each GLOB must match the name of a verdict, and every verdict that it matches must be ok.
assert_verdicts() { # GLOB...
	local faults
	faults=$(trap - DEBUG && list_faults "$@") # bats's trap would run at each line
	[[ -z $faults ]] || fail "$(sort -u <<<"$faults")" "bpfprof's stderr: $(<"$ERR")"
}

list_faults() {
	local glob line lines found
	mapfile -t lines <"$RUN.verdicts"
	for glob; do
		found=
		for line in "${lines[@]}"; do
			# shellcheck disable=SC2053
			[[ ${line%% *} == $glob ]] || continue
			found=1
			[[ ${line#* } == ok ]] || echo "$line"
		done
		[[ $found ]] || echo "no verdict is called $glob"
	done
}
