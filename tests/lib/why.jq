# Checks on the reports of why and wall. See common.jq.

include "common";

def truth_of($scene; $truth): first($truth[] | select(.scene == $scene)) // error("no scene \($scene)");
def waiting_in($function): .rows | map(select(.function == $function));
def traced(condition): map(select(condition)) | total(.blocked_ns);
def slept_in($function): .cause.kind == "timer" and .hops[-1].function == $function;
def computed_in($function): .cause.kind == "cpu" and .hops[-1].function == $function;

def sound_causes:
	named("rows are ranked"; .rows | map(-.blocked_ns) | equals(sort)),
	# A new thread has its creator's name until it has had a CPU for long enough to take its own.
	named("no thread is its own cause"; .rows | every(.comm as $comm
		| $comm == "pool" or all(.hops[]; .comm != $comm or (.wait_kind | IN(null, "cpu_queue")))));

# The part of a scene that has one cause. It was at least `part_ns` long, and is no more than all.
def part_of($scene): between($scene.part_ns * 0.9; $scene.ns * 1.03);

# `share` of the sleep must be reached. A busy kernel may leave a packet to ksoftirqd.
def relay_traced($truth; $share):
	truth_of("relay"; $truth) as $t | waiting_in("ask")
	| named("traced to the sleep"; traced(slept_in("look_it_up"))
		| between(($t.slept_ns - $t.queued_ns) * $share; $t.asked_ns)),
	named("all is accounted for"; total(.blocked_ns)
		| between(($t.asked_ns - $t.queued_ns) * 0.95; $t.asked_ns * 1.01)),
	named("the hops"; map(select(slept_in("look_it_up")))[0].hops
		| (map(.comm) | equals(["relay-1", "relay-2", "relay-3", "relay-4"])),
		(map(.pid) | equals($t.pids)),
		(map(.function) | equals(["pass_on", "pass_on", "pass_on", "look_it_up"])),
		(map(.wait_kind) | equals(["network", "network", "pipe", "sleep"])));

def time_of($tid; states): .rows | map(select(.tid == $tid and (.state | IN(states)))) | total(.ns);

# `slack` is what a thread may spend between its last look at the clock and its end.
# The scheduler does not read its clock again between a wakeup and the switch that follows, so its
# account of the queue may be off by what a hypervisor took meanwhile.
def lives_add_up($truth; $percent; $slack):
	def less_stolen($want; $stolen): . - ([([. - $want, 0] | max), $stolen] | min);
	def near($want; $life): . - $want | between(-$life * $percent / 100; $life * $percent / 100 + $slack);
	($truth | length | equals(5)), ($truth[] as $t
		| named("life of \($t.tid)"; time_of($t.tid; "running", "runnable", "blocked")
			| near($t.life_ns; $t.life_ns)),
		named("running \($t.tid)"; time_of($t.tid; "running")
			| less_stolen($t.cpu_ns; $t.stolen_ns) | near($t.cpu_ns; $t.life_ns)),
		named("runnable \($t.tid)"; time_of($t.tid; "runnable")
			| less_stolen($t.runq_ns; $t.stolen_ns) | near($t.runq_ns; $t.life_ns)));

# The truth has the workload's lines, and those of brackets.awk. Wide brackets would prove nothing.
def lives_lie_in_brackets($truth):
	($truth | map(select(.state))) as $brackets
	| ($brackets | map(.thread) | unique | equals([$truth[].tid | values] | sort)),
	named("brackets are narrow"; $brackets | total(.most_ns) as $most | total(.least_ns) | at_least($most * 0.8)),
	($brackets[] as $b | named("\($b.state) \($b.thread)";
		time_of($b.thread; $b.state) | between($b.least_ns; $b.most_ns)));
