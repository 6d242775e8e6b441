# For kwork's tests. The workload's own object is the first line of the truth.
include "common";

def rows($name): [.rows[] | select(.name == $name)];
def count_of($name): rows($name) | total(.count);

# The line of /proc/interrupts or /proc/softirqs that a row belongs to; null for none.
def proc_line:
	if .type == "softirq" then (if .detail then null else .name end)
	elif .type == "irq" then .detail // (.irq | tostring)
	else null end;

# The lines that tests/workloads/kwork/counted saw, each with the report's count as `ours`.
# A shared line's handlers are all called each time, so any one of them has its count.
def beside_proc($truth):
	.rows as $rows
	| [$truth[] | select(.line) | . as $line
	   | select(.line | test("^(NMI|PMI|TLB|HYP|MC[EP]|ERR|Err|MIS|PI[NW]|NPI|RTR|VPMI)$") | not)
	   | [$rows[] | select(.cpu == $line.cpu and proc_line == $line.line)] as $mine
	   | . + {ours: (if $mine[0].irq then $mine | map(.count) | max else $mine | total(.count) end)}];

def on_host: ($ENV.TEST_PLACE // "host") == "host";

# The trace is longer than the inner window and shorter than the outer one, however busy the machine
# is. Outside the guests, the kernel may withhold up to 1% of the events.
def agrees_with_proc($truth; $least):
	beside_proc($truth) | map(select(.inner >= $least))
	| some(.line == "NET_RX"), some(.line != "NET_RX"),
	  every(.ours >= (if on_host then .inner * 0.99 else .inner - 1 end) and .ours <= .outer);

def fits_in_elapsed:
	.duration_ns as $elapsed
	| named("each CPU's rows"; .rows | group_by(.cpu) | map(total(.total_ns)) | every(. <= $elapsed));

# The newest kernels can preempt a hook, and then skip the next worker's.
def preempted_hooks:
	if $ENV.TEST_PLACE // "" | endswith("-latest") then .losses.recursion_misses // 0 else 0 end;

# The kernel skips an event whose program is running. Outside the guests, it may withhold others,
# which leaves a few runs in a thousand unpaired.
def nothing_lost:
	(if on_host then 10 + (.rows | total(.count)) / 100 else preempted_hooks end) as $excused
	| named("unpaired"; .losses.unpaired // 0 | at_most($excused)),
	  named("losses"; .losses | del(.recursion_misses, .unpaired) | equals({}));

def is_sorted(key):
	map(key) | if length < 2 then "only \(length) to put in order"
	else expect(. == sort; "out of order: \(.[:20])") end;

# By nearest rank, of a sorted array.
def percentile($percent): .[(length * $percent / 100 | ceil) - 1];

# Of timehist's output, slurped.
def events: map(select(.event == "run"));
def summary: .[-1];
def identity: [.type, .name, .irq, .detail, .origin, .cpu];

def rows_agree_with_events:
	(events | group_by(identity)
	 | map({key: (.[0] | identity | tojson), value: (map(.runtime_ns) | sort)}) | from_entries) as $exact
	| (events | length) as $events
	| [summary.rows[] | . + {exact: ($exact[identity | tojson] // [])}]
	# A run that ends while the CPUs are turned, one by one, can be in one and not in the other.
	| named("runs that are in the rows or the events alone";
		total(.count - (.exact | length) | fabs) + $events - total(.exact | length)
		| at_most($events / 100)),
	  named("the load's work items"; map(select(.name == "aio_fsync_work"))
		| every(.count == (.exact | length))),
	  (map(select(.count == (.exact | length) and .count > 0))
	   | named("busy rows"; map(select(.count >= 100)) | length | at_least(2)),
	     named("max"; every(.max_ns == .exact[-1])),
	     named("p50"; every(.exact as $exact | .p50_ns | within($exact | percentile(50); 7))),
	     named("p99"; every(.exact as $exact | .p99_ns | within($exact | percentile(99); 7))));

# Of one CPU's events: a softirq's time and that of all that ran inside it make up its span.
def softirqs_are_exclusive:
	[foreach .[] as $run ({inner: []};
		if $run.type == "irq" or $run.detail then {inner: (.inner + [$run])}
		else {inner: [], outer: $run, inside: [.inner[] | select(.start_ns > $run.start_ns)]} end;
		select(.outer.type == "softirq" and .inside != []))]
	| every(.outer.runtime_ns + (.inside | total(.runtime_ns)) == .outer.end_ns - .outer.start_ns);
