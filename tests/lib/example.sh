#!/bin/bash
# Stands in for bpfprof in the manual's examples: runs it, and interrupts it once it is tracing.

log=$(mktemp -p .)
env --default-signal=INT "$BPFPROF" "$@" <&0 2>"$log" &
while kill -0 $! 2>/dev/null && ! grep -q ^Tracing "$log"; do sleep 0.02; done
sleep 0.1
! grep -q ^Tracing "$log" || kill -INT $! 2>/dev/null
wait $!
status=$?
cat "$log" >&2
exit $status
