# Checks of why on tests/workloads/hangs/hung. $truth has a line for each thread that hangs.

include "common";

def cycles: [.deadlocks[] | map(.comm) | sort] | sort;

def row_of($comm): [.rows[], .idle[] | select(.comm == $comm and .since != null)] | first;

def chain_of($comm): row_of($comm) | [.hops[].comm, .cause.name];

# The thread's object, and its holder with that one's ids, are as the workload says.
def waits_as_told($truth):
	. as $thread
	| ($truth[] | select(.comm == $thread.comm)) as $told
	| ([$truth[] | select(.comm == $told.holder) | {pid, tid, comm}] | first) as $holder
	| (.object.name | equals($told.object)),
	  if $told.holder == "[dead]" then .object.holder.comm | equals("[dead]")
	  else .object.holder | equals($holder) end;

def objects_as_told($truth):
	. as $report
	| $truth[] | select(.object != null) | .comm as $comm
	| $report | row_of($comm) // {comm: $comm} | waits_as_told($truth)
	| if . == true then . else "\($comm): \(.)" end;

# Each member waits for the next, and has its stack.
def cycles_as_told($truth):
	.deadlocks[] | . as $cycle | range(length) as $i | $cycle[$i]
	| waits_as_told($truth),
	  (.object.holder.tid | equals($cycle[($i + 1) % ($cycle | length)].tid)),
	  (.user_stack | some(test("^(take|join|file_locks|full_pipe)$")));

def all_scenes($truth):
	objects_as_told($truth),
	cycles_as_told($truth),
	(cycles | equals([["ab", "ba"], ["filler", "reaper"], ["flock", "ofd", "posix"],
		["joined", "joiner"], ["relocker"]])),
	(chain_of("reader") | equals(["writer", "inheritor", "sleeper", "still blocked"])),
	(row_of("reader").hops[2].user_stack | some(. == "keep_sleeping")),
	(chain_of("ab") | equals(["ba", "deadlock"])),
	(chain_of("timed") | equals(["untimed", "still blocked"])),
	(chain_of("orphan") | equals(["owner died"])),
	(chain_of("in_kernel") | equals(["splicer", "still blocked"])),
	(chain_of("hopeful") | equals(["still blocked"]));
