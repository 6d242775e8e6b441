#!/usr/bin/env bats
# runs-on: host
#
# Options and formats. Many tracers watch one run of a workload, each with options of its own.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

tid_of() { # NAME
	grep -lx "$1" "/proc/$WORKLOAD_PID"/task/*/comm | cut -d/ -f5
}

watch() { # RUN OPTION...
	use_run "$1"
	trace_start offwake "${@:2}"
	TRACERS[$1]=$TRACER_PID
	ln -s medley.truth "$TRUTH"
}

setup_file() {
	local -A TRACERS
	local name
	use_run medley
	workload_start "$PROGRAMS/medley"
	local target=(-p "$WORKLOAD_PID") json=(-p "$WORKLOAD_PID" --format json)

	watch json "${json[@]}"
	watch tids --format json -t "$(tid_of brief),$(tid_of reader)"
	watch comm --format json --comm "medley-$WORKLOAD_PID"
	watch alone "${json[@]}" --no-inherit
	watch user-threads "${json[@]}" -u
	watch kernel-threads "${json[@]}" -k
	watch user-stacks "${json[@]}" -U
	watch kernel-stacks "${json[@]}" -K
	watch least "${json[@]}" -m 500000
	watch most "${json[@]}" -M 500000
	watch state "${json[@]}" --state 2
	watch interval "${json[@]}" --interval 0.25
	watch folded "${target[@]}" -f
	watch delimited "${target[@]}" --format folded -d
	watch text "${target[@]}"
	watch top "${target[@]}" --top 2

	use_run medley
	workload_run
	for name in "${!TRACERS[@]}"; do
		use_run "$name"
		TRACER_PID=${TRACERS[$name]} trace_stop
	done
	stop_started
}

judged() { use_run "$1" && judge; }

truth_us() { jq --arg scene "$1" 'select(.scene == $scene) | .ns / 1000 | round' "$TRUTH"; }

@test "JSON is one line with the documented fields" {
	judged json
	assert_verdicts report/sound 'medley/*'
	assert_equal "$(wc -l <"$OUT")" 1
	assert_jq "$OUT" '([.schema, .command, own_losses] | equals([1, "offwake", {}])),
		([.duration_ns, (.rows[] | .pid, .tid, .count, .blocked_ns, .runq_ns, .max_ns)]
			| every(type == "number" and . == floor and . >= 0)),
		(.rows | every([.comm, .complete, .user_stack, .kernel_stack | type]
			== ["string", "boolean", "array", "array"])),
		(.rows | map(.waker) | every(
			["kind", "name", "pid", "tid", "user_stack", "kernel_stack"] - keys == [] and
			(.kind | IN("task", "timer", "irq", "softirq", "preempted", "none")))),
		([.rows[] | through("doze") | select(.state == "S")] as $dozes
			| ($dozes | map(.comm) | contains(["brief", "lengthy"])),
			($dozes | map(select(.comm == "brief")) | every(.max_ns >= 9700000)))'
}

@test "-t traces those threads only, and still sees who woke them" {
	judged tids
	assert_verdicts medley/{brief,reader}
	assert_jq "$OUT" '.rows | map(.comm) | unique | equals(["brief", "reader"])'
}

@test "--comm traces by name, and follows children" {
	judged comm
	assert_verdicts medley/{main,vfork,child}
	assert_jq "$OUT" '.rows | every(.comm | test("^(medley-|brief$|lengthy$|reader$)"))'
}

@test "--no-inherit leaves out children, but not threads" {
	judged alone
	assert_verdicts medley/{main,brief,lengthy}
	assert_jq "$OUT" '.rows | map(.pid) | unique | length | equals(1)'
}

@test "-u keeps user threads, and -k leaves them out" {
	judged user-threads
	assert_verdicts 'medley/*'
	use_run kernel-threads
	assert_jq "$OUT" '.rows | equals([])'
}

@test "-U gives user stacks only, and -K kernel stacks only" {
	use_run user-stacks
	assert_jq "$OUT" '.rows | every(.kernel_stack + .waker.kernel_stack == []),
		some(.comm == "reader" and (.user_stack | fits("...;reader;<root>")) and
			(.waker.user_stack | fits("...;lengthy;<root>"))),
		some(.comm == "brief" and .waker.kind == "timer")'
	use_run kernel-stacks
	assert_jq "$OUT" '.rows | every(.user_stack + .waker.user_stack == []),
		some(.comm == "reader" and (.kernel_stack | any(contains("pipe_read"))) and
			(.waker.kernel_stack | any(contains("pipe_write"))))'
}

@test "-m and -M choose waits by their length in microseconds" {
	judged least
	assert_verdicts medley/lengthy
	assert_jq "$OUT" '.rows | every(off_ns / .count >= 5e8)'
	judged most
	assert_verdicts medley/{brief,main}
	assert_jq "$OUT" '.rows | every(.max_ns <= 5e8)'
}

@test "--state 2 keeps a parent in vfork, and not an ordinary sleeper" {
	judged state
	assert_verdicts medley/vfork
	assert_jq "$OUT" '.rows | every(.state == "D")'
}

@test "--interval gives each report its own part of a wait, and loses no time between them" {
	use_run interval
	assert_jq "$OUT" '(length | at_least(3)),
		(map(.duration_ns) | sort | .[length / 2 | floor] | within(25e7; 20)),
		(.[] | select(.rows != []) | .duration_ns as $duration | .rows | group_by(.tid)
			| map(total(off_ns)) | max | at_most($duration * 1.01)),
		([.[].rows[]] as $rows | $truth[] as $claim | named($claim.scene; $rows
			| map(select(.tid == $claim.tid and (.user_stack | fits($claim.stack))))
			| lasts_as_claimed($claim)))' --slurp
}

@test "-f folds sleeper and waker around --, in microseconds" {
	local f='[^;]+;' line
	use_run folded
	run -1 grep -Ev '^[^;]+(;[^;]+)*;--(;[^;]+)+ [0-9]+$' "$OUT"
	line=$(grep -E "^reader;($f)+reader;receive_byte;($f)+[a-z_]*pipe_read;($f)+--;($f)+lengthy " "$OUT")
	assert_matches "$line" "--;($f)+[a-z_]*pipe_write;($f)+send_byte;lengthy;($f)+lengthy [0-9]+$"
	assert_within "${line##* }" "$(truth_us reader)" 3
	grep -Eq "^brief;($f)+brief;doze;($f)+--;($f)+\[timer\] " "$OUT"
	assert_matches "$(<"$OUT")" ";_start;($f)+main;gate;($f)+--;\[still blocked\] [0-9]+"
	refute_contains "$(<"$OUT")" ';-;'
}

@test "-d puts a delimiter between user and kernel frames" {
	local f='[^;]+;'
	use_run delimited
	assert_matches "$(grep '^reader;.*receive_byte.*lengthy' "$OUT")" \
		"read;-;($f)+--;($f)+-;[_A-Za-z]*write;"
}

@test "text ranks the waits, with share, count, mean and longest, and has no colour in a file" {
	local text shares
	use_run text
	text=$(<"$OUT")
	assert_matches "$text" '% +[0-9.]+ m?s in [0-9]+ waits, mean [0-9.]+ ms, longest [0-9.]+ m?s'
	# A wait whose wakeup the kernel withheld has a row of its own, and so has a preemption.
	assert_equal "$(awk '/% .* mean / { count = $5 } /sleeper +brief .*state S/ { getline
		if (/> doze/) sum += count } END { print sum }' "$OUT")" 10
	assert_matches "$text" 'sleeper +reader .*woken by +lengthy .*send_byte'
	assert_matches "$text" 'woken by +\[timer\]'
	refute_contains "$text$(<"$ERR")" $'\e'
	shares=$(sed -n 's/^ *\([0-9.]*\)% .* mean .*/\1/p' "$OUT")
	assert_equal "$shares" "$(sort -rn <<<"$shares")"
}

@test "--top shortens the text, and the shares still add up" {
	use_run top
	assert_equal "$(grep -c ' sleeper ' "$OUT")" 2
	assert_within "$(awk '$1 ~ /%$/ { sum += $1 } END { printf "%d", sum * 10 }' "$OUT")" 1000 1
}
