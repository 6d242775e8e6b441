# Checks on an offwake report of tests/workloads/container/tenant.c.

include "common";

def through($function): map(select(any(.user_stack[]; . == $function)));

# The program's own frames, from the leaf up to main.
def own_frames: .user_stack | map(select(test("^tenant|^main$")));

def kernel_frames_named:
	any(.kernel_stack[]; test("nanosleep")) and all(.kernel_stack[]; test("^[A-Za-z_]"));

# A nap is two rows where it was preempted on its way to sleep, so only the timer's are counted.
def naps_of($pid): .rows | map(select(.pid == $pid and .waker.kind == "timer")) | through("tenant_nap");

def napped($pid; $naps; $private):
	naps_of($pid)
	| named("naps"; total(.count) | equals($naps)),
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
