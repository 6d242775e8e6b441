#!/usr/bin/env bats
# runs-on: amd64-6.12 arm64-6.12
# also-on: arm64-6.1
# guest: SMP=1
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# One trace of all scenes, held against the records in the owners' own ring buffers.
# The guest has one CPU: one that takes turns with another seldom gets enough samples into a tick.

load ../lib/common
load ../lib/pmu

# perf would look at each of the kernel's modules and symbols, which takes a guest half a minute.
record() { # ARGUMENT...
	unshare --mount sh -ec 'mount -t tmpfs none /lib/modules; mount --bind /dev/null /proc/kallsyms
		exec "$@"' - perf record -q -N -B --no-bpf-event --sample-cpu "$@"
}

setup_file() {
	local scenes=(clock ringless napping)
	! has_pmu || scenes+=(cycles)
	use_run scenes
	limit_sample_rate 100000
	workload_start "$WORKLOADS/sampler" "${scenes[@]}"
	trace_start throttle --format json --strict
	"$WORKLOADS/sampler" clock=1000000 >"$RUN.before"
	limit_sample_rate 1000
	workload_run
	record -z -e cpu-clock -c 20000 -o - -- "$WORKLOADS/toucher" 1500 >"$RUN.data" 2>"$RUN.perf"
	trace_stop INT 4
	workload_end
	tail -n 1 "$OUT" >"$RUN.summary"
}

teardown_file() {
	stop_started
	restore_sample_rate
}

setup() { use_run scenes; }

# A stalled CPU can leave the workload with too few episodes.
# bats test_tags=timing
@test "counts, times and owner equal the owner's own records" {
	assert_jq "$OUT" '.[-1] as $summary | ($summary.losses | equals({})),
		(($truth[] | select(.throttles)) as $told | named($told.name;
			(map(select(.id == $told.id)) | (group_by(.event) | map(length)
					| equals([$told.throttles, $told.unthrottles])),
				(.[0].time - $told.first_ns | between(-5e7; 0)),
				every(.stream_id == $told.id and .cpu == 0), some(.tid == $told.pid)),
			($summary | row_of($told.name) | (.episodes | at_least(5), equals($told.throttles)),
				(.owner | equals({pid: $told.pid, comm: "sampler"})))))' --slurp
}

@test "time throttled is the owner's, but only while the event is scheduled" {
	assert_jq "$RUN.summary" '(told("clock") as $told | row_of("clock")
			| (.throttled_ns | within($told.throttled_ns; 10)),
			  (.lost_share | near($told.throttled_ns / $told.running_ns; 10))),
		(told("napping") as $told | row_of("napping").throttled_ns
			| between(1e6; $told.running_ns), at_most($told.throttled_ns))'
}

@test "of two events without a ring buffer only the fast one is throttled" {
	assert_jq "$RUN.summary" '(rows_of("slow") | equals([])),
		(row_of("fast") | ([.name, .ring_buffer] | equals(["cpu-clock", false])),
			(.lost_share | at_least(0.1)),
			(.lost_share - .throttled_ns / told("fast").running_ns | near(0; 5)))'
}

@test "it gives the limit before and after, the events throttled since, and a period that fits" {
	assert_jq "$RUN.summary" '.start_ns as $start | .duration_ns as $length |
		(.max_sample_rate | [.before, .after] | equals([100000, 1000])),
		(.max_sample_rate.changed_ns | between($start; $start + $length)),
		($before[0].throttles | equals(0)), (.rows | every(.id != $before[0].id)),
		(row_of("clock").suggested_period | equals(2000000))' --slurpfile before "$RUN.before"
	assert_matches "$(<"$ERR")" 'of sampler \(pid [0-9]+\).*its profile is biased'
	assert_contains "$("$WORKLOADS/sampler" clock=2000000)" '"throttles": 0,'
}

@test "-i on a piped, compressed file equals perf script, and the live trace of that perf" {
	cat >"$RUN.py" <<-'END'
		def throttle(*fields): print("throttle", *fields)
		def unthrottle(*fields): print("unthrottle", *fields)
	END
	perf script -i - -s "$RUN.py" <"$RUN.data" | grep throttle | sort >"$RUN.perf"
	"$BPFPROF" throttle -i - --format json <"$RUN.data" >"$RUN.read"
	assert_jq "$RUN.read" '(.[:-1] | (length | at_least(5)),
			(map([.event, .time, .id, .stream_id, .cpu, .pid, .tid] | join(" ")) | sort
				| equals($perf | rtrimstr("\n") | split("\n") | sort))),
		(.[-1].throttles | equals($live[0].rows | map(select(.owner.comm == "perf"))
			| total(.episodes)))' \
		--slurp --rawfile perf "$RUN.perf" --slurpfile live "$RUN.summary"
}

@test "live, a script is called for each event, with only the two capabilities where fentry works" {
	[[ $TEST_PLACE == amd64-6.12 ]] || skip "the same on every kernel"
	use_run script
	cat >"$RUN.py" <<-'END'
		seen = []
		def throttle(time, id, stream_id, cpu, pid, tid): seen.append(id)
		def trace_end(): print(len(seen))
	END
	TRACE_PREFIX=("${WITH_TWO_CAPABILITIES[@]}")
	workload_start "$WORKLOADS/sampler" clock
	trace_start throttle --script "$RUN.py" -p "$WORKLOAD_PID"
	"$WORKLOADS/sampler" clock >/dev/null
	workload_run
	workload_end
	trace_wait
	assert_jq "$OUT" 'at_least(5), equals($truth[0].throttles)'
}

@test "where only a kprobe would do, perf_event_paranoid=3 is named with what to grant" {
	[[ $TEST_PLACE == arm64-6.1 ]] || skip "it has fentry"
	assert_refused 3 'paranoid=3 blocks the kprobe on perf_log_throttle, so throttling cannot be '\
'watched live; grant CAP_SYS_ADMIN' "${WITH_TWO_CAPABILITIES[@]}" "$BPFPROF" throttle -D 1
}
