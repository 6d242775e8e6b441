# Checks of stalls, on all lines of its JSON as one list. See common.jq.

include "common";

def stalls: map(select(.event == "stall"));
def ended($comm): stalls | map(select(.comm == $comm and (.ongoing | not)));
def summary: map(select(.event == "summary")) | last;
def end_ns: .start_ns + .duration_ns;

def adds_up: (.causes | total(.blocked_ns)) == .duration_ns;

# A busy machine adds waits for a CPU to any stall.
def own_causes: .causes | map(select(.cause.kind != "preempted"));
def root_function: own_causes[0] | (.hops | last) // . | .function;

# $truth has the jobs of tests/workloads/stalls/crowds that were slow after all.
def is_false($truth): (own_causes | total(.blocked_ns)) as $own | . as $stall
	| $own >= 1e8 and all($truth[]; .tid != $stall.tid or .from_ns > ($stall | end_ns)
		or .to_ns < $stall.start_ns or .to_ns - .from_ns < $own - 1e7);

# The kernel may withhold the event of a wakeup, and then the stall has to say so.
def is_unexplained: own_causes[0].cause.kind == "none";

def lies_within($request): .start_ns >= $request.sent_ns - 2e6 and end_ns <= $request.next_ns + 2e6;

def is_planted($request):
	($request.next_ns - $request.sent_ns < $request.planted_ns * 1.08) as $undisturbed
	| (lies_within($request) | equals(true)),
	  (.duration_ns | at_least(($request.to_ns - $request.from_ns) * 0.9 - 2e6)),
	  (.kind | if $undisturbed then equals($request.kind) else true end),
	  (if .kind == "busy" then (.start_ns | at_most($request.from_ns + 2e6)),
		(end_ns | at_least($request.to_ns - 2e6)) else true end),
	  (if is_unexplained then true else root_function | equals($request.root) end);

# $truth has the slow requests of tests/workloads/stalls/planted.
def planted_are_found($truth; $count):
	ended("server") as $told | ($truth | map(select(.planted_ns > 0))) as $planted
	| ($planted | length | equals($count)),
	  ($planted[] as $request | named("the \($request.root) at \($request.from_ns)";
		$told | map(select(.start_ns < $request.to_ns and end_ns > $request.from_ns + 1e7))
		| (length | equals(1)), (.[] | is_planted($request)))),
	  named("unexplained"; $told | map(select(is_unexplained)) | length | at_most($count / 10)),
	  named("really slow"; $told | every(. as $stall | $truth | any(. as $request | $stall | lies_within($request)))),
	  named("causes"; stalls | every(adds_up));
