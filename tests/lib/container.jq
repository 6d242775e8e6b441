# Checks on an offwake report of tests/workloads/container/tenant.c.

include "common";

def through($function): map(select(any(.user_stack[]; . == $function)));

# The program's own frames, from the leaf up to main.
def own_frames: .user_stack | map(select(test("^tenant|^main$")));

def kernel_frames_named:
	any(.kernel_stack[]; test("nanosleep")) and all(.kernel_stack[]; test("^[A-Za-z_]"));

# Some kernels keep a few scheduler events from BPF programs. Debian's do not, so guests may not.
def losses_of_kernel:
	if env.TEST_PLACE // "host" | . == "host" then .losses | {waker_missed, switch_missed} else {} end;

def lost_nothing: (losses_of_kernel | keys) as $excused | .losses | keys - $excused | equals([]);

def napped($pid; $naps; $private):
	(losses_of_kernel.waker_missed // 0) as $missed
	| .rows | map(select(.pid == $pid and .waker.kind != "preempted")) | through("tenant_nap")
	| named("naps"; total(.count) | equals($naps)),
	  named("not by the timer"; total(select(.waker.kind != "timer").count) | at_most($missed)),
	  named("whole stacks"; every(.complete and .tid == $pid)),
	  named("user names"; every(own_frames | join(" ")
		| test("^tenant_nap \($private) tenant_work main$"))),
	  named("kernel names"; every(kernel_frames_named));

def was_rung($pid; $ringer):
	.rows | map(select(.pid == $pid and .waker.kind == "task")) | through("tenant_listen")
	| named("waker's ids"; every(.waker | .pid == $pid and .tid == $ringer)),
	  named("waker's stack"; every(.waker.user_stack | any(. == "tenant_ring")));

# Everything is there, under the ids that the tenant printed.
def tenant_seen($own): napped($own.pid; $own.naps; "tenant_private"), was_rung($own.pid; $own.ringer);

# The same without its file: the one static function has no name, rather than a neighbour's.
def tenant_seen_in_memory($own):
	napped($own.pid; $own.naps; "tenant\\+0x[0-9a-f]+"), was_rung($own.pid; $own.ringer);
