#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# All that release 0.1.0 offered is still offered, and the files that it saved open whole.

load ../lib/common
load ../lib/spe
load ../lib/agent
load ../lib/release

JQ_LIBRARY=release

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	use_run
}

assert_same_members() { # FILE...
	local file
	for file; do
		assert_jq "$file" 'named($file; offers_members_of($old))' \
			--slurp --slurpfile old "$RELEASE/$file" --arg file "$file"
	done
}

assert_no_line_gone() { # RELEASED TODAY
	[[ -s $1 ]] || fail "$1 is empty" || return
	assert_equal "$(grep -vxFf "$2" "$1")" ''
}

@test "every command has its flags, with the same letters" {
	list_flags
	# A flag may have gained a letter.
	sed -E 's/ -. / /' flags.txt | cat - flags.txt >offered
	assert_no_line_gone "$RELEASE/flags.txt" offered
	"$BPFPROF" kwork --kwork irq --summary --use-bpf -b --help >/dev/null
	for command in offwake why wall; do "$BPFPROF" "$command" --self-check --help >/dev/null; done
}

@test "every trace has its JSON members, with the same types" {
	save_traces 2>"$ERR"
	simulate_machine
	"$SIMULATED" spe record --format json -e arm_spe_0/remote_access/ -- \
		sh -c 'until [ -e "$SIM_TRUTH" ]; do sleep 0.01; done' >spe-record.json 2>"$ERR"
	rm "$TRUTH"
	assert_same_members {offwake,why,wall,doctor,spe-record}.json stat{,-threads,-cpus}.json \
		kwork{,-latency,-timehist,-top}.json
}

@test "saved reports open whole, and in text" {
	local file
	for file in "$RELEASE"/*.json; do
		[[ $file != */spe-dump.json ]] || continue # a list of packets is no report
		"$BPFPROF" report -i "$file" --format json >"$OUT" 2>"$ERR"
		assert_jq "$OUT" 'named($file; keeps_values_of($old; []))' \
			--slurp --slurpfile old "$file" --arg file "${file##*/}"
		"$BPFPROF" report -i "$file" -o "$OUT" 2>"$ERR"
		[[ -s $OUT ]]
	done
}

@test "recordings give the same answers" {
	local file
	read_recordings 2>"$ERR"
	for file in {audit,throttle,spe-report,spe-dump}.json; do
		assert_jq "$file" 'named($file; keeps_values_of($old; ["message", "hint"]))' \
			--slurp --slurpfile old "$RELEASE/$file" --arg file "$file"
	done
	for file in {offwake,wall}.folded; do diff <(sort "$RELEASE/$file") <(sort "$file"); done
}

# Most losses cannot be brought about here, nor throttling, so this looks for their names.
@test "the names of losses and of the metrics of throttling are still in the program" {
	local name
	strings -n 3 -d "$BPFPROF" >texts
	for name in $(<"$RELEASE/losses.txt") perf_throttles_total \
		perf_event_{throttles,throttled_seconds}_total; do
		grep -q "$name\$" texts || fail "$name is gone"
	done
}

has_all_metrics() {
	"$WORKLOADS/kwork/load" cpu 0 file scratch syncs 2 flood 2 >/dev/null
	fetch /metrics && list_metrics "$BODY" && assert_no_line_gone "$RELEASE/metrics.txt" metrics.txt
}

@test "the agent has its metrics with their types and labels, and its routes with their formats" {
	local path route
	background "$STALL" shifts
	agent_start -p "$!"
	PATIENCE=20 wait_until has_all_metrics

	fetch /healthz
	assert_answer 200 ok
	for path in page offwake wall; do
		route=/debug/pprof/$path
		[[ $path != page ]] || route=/
		# The agent takes only a few profiles at once.
		curl --noproxy '*' -fsS --parallel --parallel-immediate --parallel-max 3 \
			-o "$path.default" "$URL$route?seconds=0.1" \
			-o "$path.#1" "$URL$route?seconds=0.1&format={json,folded,text,svg,html,pprof}"
	done
	gzip --test {offwake,wall}.default {page,offwake,wall}.pprof
	for path in page offwake wall; do
		[[ -e $path.folded && -e $path.text ]]
		assert_jq "$path.json" '.schema | equals(1)'
		grep -q '<svg' "$path.svg"
		grep -qi '<!doctype html' "$path.html"
	done
	grep -qi '<!doctype html' page.default
}
