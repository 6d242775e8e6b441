# shellcheck shell=bash
#
# A truth for the time that threads spend in each state, from ftrace. Only for guests.
#
# The scheduler's own account is no truth there. It dates a wakeup, and the switch that follows, by
# one early reading of its clock, and an emulated CPU can be held up for long after that.

INSTANCES=/sys/kernel/tracing/instances

# Call it with `early` before bpfprof attaches, and with `late` after. FIELD is comm or pid.
record_states() { # INSTANCE FIELD VALUE...
	local instance=$INSTANCES/$1 field=$2 value switches='' wakeups=''
	for value in "${@:3}"; do
		[[ $field == pid ]] || value=\"$value\"
		switches+="${switches:+ || }prev_$field == $value || next_$field == $value"
		wakeups+="${wakeups:+ || }$field == $value"
	done
	mkdir "$instance"
	echo mono >"$instance/trace_clock"
	echo "$switches" >"$instance/events/sched/sched_switch/filter"
	echo "$wakeups" >"$instance/events/sched/sched_wakeup/filter"
	echo "$wakeups" >"$instance/events/sched/sched_wakeup_new/filter"
	echo sched_switch sched_wakeup sched_wakeup_new >"$instance/set_event"
}

# Adds the brackets to the truth: of the threads that began meanwhile, and of those that are named.
add_brackets() { # [TID_THAT_WAS_ASLEEP...]
	awk -v asleep="$*" -f "$TESTS_LIB/brackets.awk" "$INSTANCES"/{early,late}/trace >>"$TRUTH"
	rmdir "$INSTANCES"/{early,late}
}
