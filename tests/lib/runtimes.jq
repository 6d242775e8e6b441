# Checks of script frames against a runtime's own stack traces, which $truth has. See common.jq.

include "common";

def function: sub(" \\([^ ]*:[0-9]+\\)$"; "");
def scripts: (.runtime.frames // "") as $letters
	| [.user_stack | to_entries[] | select($letters[.key:.key + 1] | IN("s", "l", "r")) | .value];
def calls($name): any(.user_stack[]; . == $name or startswith($name + " ("));

# The rows in which `$nap` itself slept, each with its script frames from there to the root.
def naps($nap; $kind; frames):
	.rows | map(select(.wait_kind == $kind and .waker.kind == "timer" and calls($nap))
		| {count, complete, frames: (scripts | frames)}
		| select(.frames | any(test("^(Maze.)?note ")) | not)
		| .frames |= .[map(startswith($nap + " (")) | index(true):]);

# No whole stack differs from the runtime's own, and so many distinct ones were compared.
def agree($truth; $least; frames):
	($truth | map({key: (.frames | frames | join(";")), value: true}) | from_entries) as $known
	| map(select(.complete).frames | join(";")) | unique
	| named("agreeing"; map(select($known[.])) | length | at_least($least)),
	  named("differing"; map(select($known[.] | not))[:1] | equals([]));

def mostly_whole: named("whole"; total(.count) as $all
	| map(select(.complete)) | total(.count) | at_least($all * 0.99));

def share_of($whole): total(.blocked_ns) / ($whole | total(.blocked_ns));
def root: (.hops | last) // .;

# Of why: the workers' time at a lock goes to the sleep of its holder, by the program's own names.
def lock_leads_to($waiter; $holder):
	(.rows[0] | (.wait_kind | equals("lock")), (.function | equals($waiter))),
	(.rows | map(select(.wait_kind == "lock" and .function == $waiter)) | . as $all
		| named("holder's"; map(select(root | .function == $holder and .wait_kind == "sleep"))
			| share_of($all | map(select(.cause.kind != "preempted"))) | at_least(0.8)));

# Of why: the threads whose names match are idle, and not ranked.
def rest($name): named($name;
	(.idle | some(.comm | test($name))),
	(.rows | map(select((.comm | test($name)) and .wait_kind != "cpu_queue")) | total(.blocked_ns)
		| at_most(1e8)));
