# Judges an offwake report against what its workloads measured (tests/workloads/offwake/claim.h).

include "common";

def on_host: (env.TEST_PLACE // "host") == "host";

def off_ns: .blocked_ns + .runq_ns;

def through($frame): select(.user_stack | index([$frame]));

# Stack patterns. A pattern lists a whole stack, leaf first, with `;` between its parts:
#
#	name		a frame; % stands for any text
#	name xN		that frame N times (or xMIN,MAX)
#	...		up to 12 frames of a library: whether they have names depends on debug files
#	<root>		the same, ending where a process or thread begins
#	<any>		anything

def frame_regex:
	explode | map(
		if . == 37 then "[^\t]*"
		elif . >= 33 and . < 48 or . == 63 or . >= 91 and . < 95 or . >= 123 then [92, .] | implode
		else [.] | implode end)
	| join("") + "\t";

def library_regex: "(?:(?!\\[(?!vdso)|0x)[^\t]+\t){0,12}";

# In a stripped libc, a thread starts in two frames without names: clone3 and start_thread.
def root_regex:
	"(?:_start|libc_start_main_stage2|_*(?:GI_+)?clone3?|thread_start|libc\\.so\\+0x[0-9a-f]+"
	+ "|libc\\.so\\.6\\+0x[0-9a-f]+\tlibc\\.so\\.6\\+0x[0-9a-f]+"
	+ "|runtime\\.(?:goexit|mstart|rt0_go|clone)(?:\\.abi0)?)\t";

def pattern_regex:
	split(";") | map(
		if . == "..." then library_regex
		elif . == "<root>" then library_regex + root_regex
		elif . == "<any>" then ".*"
		else split(" x") | "(?:\(.[0] | frame_regex)){\(.[1] // 1)}" end)
	| "\\A" + join("") + "\\z";

# @tsv is many times quicker than join, which counts in an emulated guest.
def fits_regex($regex): . + [""] | @tsv | test($regex);

def fits($pattern): fits_regex($pattern | pattern_regex);

def show_stack:
	if length > 24 then .[:12] + ["(\(length - 20) more)"] + .[-8:] else . end | join(";");

def show_row: "\(.count) x \(.state), \(off_ns) ns: \(.user_stack | show_stack)";

def show_largest: sort_by(-off_ns) | .[:2] | map(show_row) | join(" | ");

# A thread's time off the CPU lies between the least that it claims and the time that passed. Its
# rows may miss that by 3%. A preemption may fall on either side of its reading of the clock, so
# those count towards the lower bound only.
def lasts_as_claimed($claim):
	(total(off_ns) | at_least($claim.least_ns * 0.97)),
	(map(select(.state == $claim.state)) | total(off_ns) | at_most($claim.ns * 1.03));

# Some kernels keep a few events from BPF programs, so a wait may have no known waker if the report
# counts it. sound_losses bounds those, and allows none on Debian's kernels, which the guests run.
def waker_missed: .waker.kind == "none" and .waker.name == "unknown";

def own_losses: .losses | with_entries(select(.key | endswith("_missed") | not));

def is_waker($want):
	(.kind | equals($want.kind)),
	(("name", "pid", "tid") as $field | select($want[$field] | . and . != "" and . != 0)
		| .[$field] | equals($want[$field])),
	expect(.user_stack | fits($want.stack // ""); "has the stack \(.user_stack | show_stack)"),
	expect(.kernel_stack != []; "has no kernel stack");

def with_stack_of($claim): ($claim.stack | pattern_regex) as $regex | map(select(.user_stack | fits_regex($regex)));

# The input of these two is the rows of the claim's thread, of which $rows have the claim's stack.
# An emulated CPU can stand still for much of a brief wait.
def is_timed_right($claim; $rows):
	select(on_host or $claim.scene != "brief")
	| named("time (unfinished: \(map(select(.complete | not)) | show_largest))";
		$rows | lasts_as_claimed($claim));

# The wakeup for a lock that a thread has already got can come late, and hit its next sleep, which
# then goes on. Such waits are set aside only if the kernel has counted that many more.
def without_false_wakeups($claim):
	if map(select(.waker.kind == "task")) | total(.count) > ($claim.extra_blocks // 0) then .
	else map(select(.waker.kind != "task")) end;

def upholds($claim; $rows):
	($rows | map(select(.state == $claim.state and (.kernel_stack | @tsv | test($claim.kernel))))
		| without_false_wakeups($claim)) as $waits
	| if $rows == [] then "no stack fits \($claim.stack); the thread has: \(show_largest)"
	else
		($waits | total(.count)) as $count
		| expect($count == $claim.count; "\($count) waits, not \($claim.count): \(show_largest)"),
		(select(env.TIMES_APART | not) | is_timed_right($claim; $rows)),
		named("waker"; $waits[] | select(waker_missed | not).waker | is_waker($claim.waker))
	end;

def upholds($claim): upholds($claim; with_stack_of($claim));

def verdict($name; checks):
	[checks] as $results | ($results | map(select(. != true) | tostring) | unique) as $faults
	| "\($name) \(if $results == [] then "nothing was checked"
		elif $faults == [] then "ok" else $faults | join("; ") | tojson end)";

# With TIMES_APART in the environment, times get verdicts of their own, named time:PROGRAM:SCENE.
def claim_verdicts($truth):
	(.rows | reduce .[] as $row ({}; .["\($row.pid)/\($row.tid)"] += [$row])) as $threads
	| $truth[] | select(.scene) as $claim
	| ($threads["\(.pid)/\(.tid)"] // []) as $own | ($own | with_stack_of($claim)) as $rows
	| verdict("\(.program)/\(.scene)"; $own | upholds($claim; $rows)),
	(select(env.TIMES_APART and (on_host or .scene != "brief"))
		| verdict("time:\(.program):\(.scene)"; $own | is_timed_right($claim; $rows)));

# What holds for every report.

def sound_times:
	.duration_ns as $duration | .rows
	| named("the longest wait is one of the waits"; every(
		.max_ns <= off_ns and .max_ns * .count >= off_ns)),
	named("no thread waits for longer than the trace"; map(select(.tid > 0)) | group_by(.tid)
		| map({tid: .[0].tid, ns: total(off_ns), $duration}) | every(.ns <= $duration * 1.01)),
	named("a runnable thread is not blocked"; every(.state != "R" or .blocked_ns == 0));

def sound_stacks:
	.rows
	| named("unfinished stacks, and only those, are marked"; every(
		.user_stack == [] or .user_stack == ["[lost]"]
		or .complete == (.user_stack | .[-1] != "[truncated]"
			and (index(["[frames may be missing]"]) | not)))),
	([.[] | .kernel_stack[], .waker.kernel_stack[]] | unique
		| named("kernel frames have names"; every(startswith("0x") or . == "[unknown]" | not))),
	# An iterator that reads a target's memory holds its mmap_lock, and so can be a true waker.
	([.[] | .kernel_stack, .waker.kernel_stack
		| .[:(index("bpf_iter_run_prog") // (length + 1)) - 1][]] | unique
		| named("the tracer's frames are hidden"; every(
			startswith("bpf_prog_", "bpf_trace_run", "__bpf_trace_", "__traceiter_") | not)));

def sound_wakers:
	.rows | map(.waker)
	| named("only a task has a user stack or a pid"; every(
		.kind == "task" or (.user_stack == [] and (.pid // 0) == 0))),
	named("no idle task is a waker"; every(.name | startswith("swapper") | not)),
	named("an interrupt's stack leaves out what it interrupted"; every(.kind == "task" or
		(.kernel_stack - ["do_syscall_64", "el0_svc", "do_idle"] == .kernel_stack)));

def sound_losses:
	(.losses.waker_missed // 0) as $counted | .rows
	| (map(select(.state != "R")) | total(.count)) as $waits
	| named("unknown wakers are counted"; map(select(waker_missed)) | total(.count) | at_most($counted)),
	expect($counted <= 3 + if on_host then $waits * 0.03 else 0 end;
		"\($counted) unknown wakers, such as that of \(map(select(waker_missed))[0] | tojson)");

def sound: sound_times, sound_stacks, sound_wakers, sound_losses;

# Workloads whose truth is more than claims. Each yields nothing if its workload did not run.

def crowd_verdicts($truth):
	.rows as $rows | $truth[] | select(.member) as $member
	| ($rows | map(select(.tid == $member.tid))) as $own
	| ($own | map(select(.state == "R"))) as $preempted
	| ($truth | map(select(.thread == $member.tid and .state == "runnable"))[0]) as $bracket
	| def queued_as_told($scale): $own | total(.runq_ns)
		| if $bracket then named("against ftrace"; between($bracket.least_ns; $bracket.most_ns))
		else named("against schedstat"; . - $member.runq_ns | fabs | at_most($scale * 0.03)) end;
	if .member == "sleeper" then
		verdict("crowd/run_queue"; queued_as_told($own | map(through("doze")) | total(off_ns)))
	else
		verdict("crowd/preempted"; queued_as_told($member.runq_ns),
			named("count"; $preempted | total(.count) | at_least(40)),
			named("no waker"; $preempted | every(
				.waker.kind == "preempted" and .waker.kernel_stack == []))),
		verdict("crowd/\(.member)";
			named("whole"; $preempted | map(.user_stack) | every(
				fits("<any>;take_part;<root>"))),
			named("the caller is not skipped"; $preempted | map(.user_stack) | every(
				(index(["count_down"]) // index(["read_clock"])) as $at
				| $at == null or .[$at + 1] == "spin_in_\($member.member)")),
			named("stopped there"; $preempted | map(.user_stack) | some(
				if $member.member == "leaf" then .[0] == "count_down"
				else index(["read_clock"]) >= 2 and (.[0] | test("vdso|clock_gettime")) end)))
	end;

def edges_verdicts($truth):
	.duration_ns as $duration | .rows as $rows | $truth[] | select(.edges) as $edges
	| def one_wait($frame; $stack; checks):
		[$rows[] | select(.pid == $edges.edges and .state == "S") | through($frame)]
		| verdict("edges/\($frame)"; map(.count) | equals([1])),
		(.[] | verdict("edges/\($frame)";
			expect(.user_stack | fits($stack); show_row),
			(.kernel_stack | some(contains("futex"))), checks));
	def still_blocked: .waker | [.kind, .name] | equals(["none", "still blocked"]);
	one_wait("throughout"; "...;throughout;<root>"; still_blocked,
		(.blocked_ns | within($duration; 3), at_least($edges.throughout_ns))),
	one_wait("at_start"; "...;at_start;restless;<root>";
		(.waker | is_waker({kind: "task", tid: $edges.edges, stack: "...;ring;main;<root>"})),
		(.blocked_ns | at_least($edges.at_start_ns))),
	one_wait("at_end"; "...;at_end;restless;<root>"; still_blocked,
		(.blocked_ns | at_least($edges.at_end_ns))),
	verdict("edges/sum"; $rows | map(select(.tid == $edges.restless)) | total(off_ns)
		| within($duration; 3));

def verdicts($truth):
	verdict("report/sound"; sound), claim_verdicts($truth), crowd_verdicts($truth),
	edges_verdicts($truth);

def self_check_verdicts($truth):
	($truth[] | select(.rally)) as $rally
	| verdict("rally/self_check"; .self_check
		| (.disagreed | equals(0)), (.checked | at_least($rally.switches))),
	verdict("rally/switches"; .rows | map(select(.pid == $rally.rally))
		| (total(.count) | at_least($rally.switches)),
		(map(through("fan_out")) | total(.count) | at_most($rally.switches)));

# For a trace of everything in a guest. One line is no verdict, but the busiest interrupt's name.
def machine_verdicts($truth):
	.rows | [.[] | through("ask_device") | select(.state != "R")] as $requests
	| ($requests | map(select(.waker.kind == "irq"))) as $interrupted
	| verdict("machine/irq"; $interrupted
		| (total(.count) | at_least(1), at_least(($requests | total(.count)) * 0.9)),
		every(.waker.kernel_stack | any(. == "vring_interrupt"))),
	"machine/irq_name \($interrupted | max_by(.count) | .waker.name)",
	verdict("machine/no_idlers";
		every(.tid > 0 and .state != "I" and (.comm | startswith("swapper") | not)),
		([.[] | through("throughout")] | equals([])));
