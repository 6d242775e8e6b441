#!/usr/bin/env bats
# runs-on: host
#
# Code that is not a plain mapping of an ELF file, and code whose place other code takes.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/offwake

FILES=$WORKLOADS/files

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	[[ -z ${WORKLOAD_PID-} ]] || rm -f "/tmp/perf-$WORKLOAD_PID.map"
}

trace_scene() { # ARGUMENT...
	workload_start "$FILES/homes" "$@"
	trace_start offwake --format json -p "$WORKLOAD_PID"
	workload_run
	trace_stop
}

# Each PATTERN must fit the stack of a nap, and every nap must fit one of them.
assert_naps() { # PATTERN...
	assert_jq "$OUT" '[.rows[] | select(.kernel_stack | any(contains("nanosleep"))).user_stack
		| map(select(. != "[frames may be missing]"))] as $naps | ($all | split(" ")) as $patterns
		| ($patterns[] as $pattern | $naps | named($pattern; some(fits($pattern)))),
		($naps | every(. as $nap | $patterns | any(. as $pattern | $nap | fits($pattern))))' \
		--arg all "$*"
}

assert_no_file_is_blamed() {
	assert_jq "$OUT" '.losses | .damaged_files, .unreadable_files | equals(null)'
}

@test "a program that has moved its code to anonymous memory keeps its names and rules" {
	trace_scene moved
	assert_naps '...;nap;move_text;main;<root>'
	assert_no_file_is_blamed
}

@test "other code in the place of a program's own gets none of its names" {
	trace_scene overwritten
	assert_jq "$OUT" '(.losses.unreadable_files | equals(1)), ([.rows[].user_stack[]] | every(. != "nap"))'
}

@test "JIT code in a memfd and in shared memory is named from the perf map" {
	trace_scene shared
	assert_naps '...;nap;in_memfd;...' '...;nap;in_shared;...'
	assert_no_file_is_blamed
}

@test "ELF files inside an archive have their own names and rules" {
	{
		printf '%-65536s' 'an archive'
		cat "$FILES/in_ash.so"
	} >archive
	truncate -s 256K archive
	cat "$FILES/in_elm.so" >>archive
	trace_scene archive archive 0x10000 0x40000
	assert_naps '...;nap;in_'{ash,elm}';enter;run_member;main;<root>'
	assert_no_file_is_blamed
}

# bpfprof looks for the first plugin only when the second has taken its address.
@test "a plugin is not named as the one of the same size and time that took its address" {
	cp "$FILES"/in_{ash,elm}.so .
	truncate -s 100K in_ash.so in_elm.so
	touch -r in_ash.so in_elm.so
	workload_start "$FILES/homes" plugins ./in_ash.so ./in_elm.so
	trace_start offwake --format json -p "$WORKLOAD_PID"
	kill -STOP "$TRACER_PID"
	workload_run
	kill -CONT "$TRACER_PID"
	trace_stop
	assert_naps '...;nap;in_'{ash,elm}';enter;run_plugin;main;<root>'
}

# Only the sleeps have stacks that are known in good time. A preemption makes a new one at any moment.
SLEEPS='def sleeps: .[].rows[] | select(.state == "S") | .user_stack
	| (index("nap") // index("other_nap") // empty) as $at | .[$at:$at + 2];'

has_slept_in() { jq -se --arg name "$1" "$SLEEPS"'any(sleeps; .[1] == $name)' "$OUT" >/dev/null 2>&1; }

@test "new JIT code at an old address renames no earlier wait, and names the later ones" {
	workload_start "$FILES/homes" replaced
	trace_start offwake --format json --interval 0.1 -p "$WORKLOAD_PID"
	for name in first second third; do
		workload_go
		wait_until has_slept_in "$name"
	done
	trace_stop
	assert_jq "$OUT" "$SLEEPS"'[sleeps] | unique
		| equals([["nap", "first"], ["nap", "second"], ["other_nap", "third"]])' --slurp
}
