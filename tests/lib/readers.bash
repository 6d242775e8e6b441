# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# Readers that do not read. Load it after common.

# Makes the FIFO $PIPE, which is full of empty lines and which nobody reads.
stall_pipe() {
	use_run
	PIPE=$RUN.pipe
	mkfifo "$PIPE"
	exec {HOLDER}<>"$PIPE"
	yes '' | dd of="$PIPE" bs=4096 iflag=fullblock oflag=nonblock status=none 2>/dev/null || true
}

# Has COMMAND read $PIPE from now on, into $OUT; READER is its pid. Call it once bpfprof has it open.
resume_pipe() { # COMMAND...
	background "$@" <"$PIPE" >"$OUT" {HOLDER}>&-
	READER=$!
	exec {HOLDER}>&-
}

# As trace_start, with stdout in $PIPE.
trace_into_pipe() { # ARGUMENT...
	OUT=$PIPE trace_start "$@" {HOLDER}>&-
}

links() { cat "/proc/$TRACER_PID"/fdinfo/* 2>/dev/null | grep -c ^link_id || true; }
is_attached() { (($(links) > 0)); }
is_detached() { (($(links) == 0)); }

has_taken_signals() { grep -q '^ShdPnd:.0*$' "/proc/$TRACER_PID/status" || gone "$TRACER_PID"; }

# Two of a kind that are pending count as one, so this waits until bpfprof has read it.
signal_tracer() { kill -"$1" "$TRACER_PID" && wait_until has_taken_signals; }
