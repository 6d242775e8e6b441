# usage: awk [-v asleep='TID...'] -f brackets.awk EARLY LATE
#
# The least and the most time that each thread can have spent in each state, as lines of JSON.
# EARLY and LATE are ftrace's records of the same switches and wakeups. A tracepoint calls its
# probes in the order in which they were attached, so whatever a probe between those two reads
# from the clock lies between their stamps, however long the CPU is held up there.

function value_of(name) {
	match($0, " " name "=[^ ]+")
	return substr($0, RSTART + length(name) + 2, RLENGTH - length(name) - 2)
}

# The early record stands before a thread's Nth change, and the late one after it.
function enter(tid, state, change) {
	if (now[late, tid] == "" && !/ sched_wakeup_new: /)
		return
	now[late, tid] = state
	change = ++changes[late, tid]
	stamps[late, tid, change] = microseconds + late
	states[tid, change] = state
	threads[tid]
}

function tell(tid, state, change, least, most, ns) {
	for (change = 1; change < changes[1, tid]; change++) {
		if (states[tid, change] != state)
			continue
		most += stamps[1, tid, change + 1] - stamps[0, tid, change] + 1
		ns = stamps[0, tid, change + 1] - stamps[1, tid, change] - 1
		# A thread can be joined before its last run ends.
		if (ns > 0 && states[tid, change + 1] != "dead")
			least += ns
	}
	printf "{\"thread\":%d,\"state\":\"%s\",\"least_ns\":%.0f,\"most_ns\":%.0f}\n",
		tid, state, least * 1000, most * 1000
}

BEGIN {
	for (i = split(asleep, tids); i > 0; i--)
		now[0, tids[i]] = now[1, tids[i]] = "blocked"
}

/^#/ { next }

{
	late = FILENAME == ARGV[2]
	match($0, /[0-9]+\.[0-9]+: sched_/)
	microseconds = substr($0, RSTART, RLENGTH - length(": sched_")) * 1000000
}

/ sched_wakeup_new: / { enter(value_of("pid"), "runnable") }

/ sched_wakeup: / && now[late, value_of("pid")] == "blocked" { enter(value_of("pid"), "runnable") }

/ sched_switch: / {
	left = value_of("prev_state")
	enter(value_of("prev_pid"), left ~ /^R/ ? "runnable" : left ~ /^[XZ]/ ? "dead" : "blocked")
	enter(value_of("next_pid"), "running")
}

END {
	for (tid in threads) {
		tell(tid, "running")
		tell(tid, "runnable")
		tell(tid, "blocked")
	}
}
