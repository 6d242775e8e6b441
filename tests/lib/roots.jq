# Checks of why's roots against the workloads that time their own. See common.jq.

include "common";

def time_in(condition): map(select(condition)) | total(.blocked_ns);
def all_rows: .rows + .idle;
def own_queueing: .cause.kind == "preempted" and .hops == [];

# The rows of the time spent blocked in this function, which leaves out the run queue after it.
def blocked_in($function): map(select(.function == $function and (own_queueing | not)));

def slept_in($function): .cause.kind == "timer" and .hops[-1].function == $function;
def computed_in($function):
	.cause.kind == "cpu" and .cause.name == $function and any(.hops[-1].user_stack[]?; . == $function);
def unexplained: .cause.kind == "none";

def within_points($points; $want; $whole):
	expect((. - $want | fabs) * 100 <= $whole * $points;
	       "\(. * 100 / $whole)% is not within \($points) points of \($want * 100 / $whole)%");

# A time against its entry in what ledger.c prints. What that is unsure of may belong to any entry.
def as_in($ledger; entry): ($ledger | entry) as $sure
	| within_points(5; [([., $sure] | max), $sure + $ledger.unsure_ns] | min; $ledger.waited_ns);

def match_ledger($ledger):
	$ledger.waited_ns as $whole
	| named("in all"; total(.blocked_ns) | within($whole; 3)),
	named("sleeping"; time_in(slept_in("fetch")) | as_in($ledger; .sleeping_ns)),
	named("computing"; time_in(computed_in("crunch")) | as_in($ledger; .computing_ns)),
	named("queued"; time_in(.cause.kind == "preempted") | as_in($ledger; .queued_ns)),
	named("unexplained"; time_in(unexplained) | at_most($whole * 0.02));

def largest(condition): map(select(condition)) | max_by(.blocked_ns);

# The two lines that detours.c prints for a scene, as one.
def scene($name; $truth): $truth | map(select(.scene == $name)) | add;

# The waiter's own time on a run queue, after each false wakeup, is a row of its own.
def reaches_the_sleep($name; $truth):
	scene($name; $truth) as $scene | all_rows | blocked_in($name) | time_in(slept_in("fetch"))
	| named($name; between($scene.part_ns - $scene.queued_ns - $scene.ns * 0.05; $scene.ns));

# The time that a line of step.c gives to its sleep or its computing.
def worked_ns: .end_ns - .start_ns - .queued_ns;

# The durations in the first group of each match, in nanoseconds.
def durations($pattern):
	[match($pattern; "g").captures[0].string | split(" ")
		| (.[0] | tonumber) * {s: 1e9, ms: 1e6, us: 1e3, ns: 1}[.[1]]];
