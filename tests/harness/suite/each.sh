#!/bin/bash
# Run test files in turn, on the host or in a guest, between marks that batch.py reads.
#
# usage: each.sh FILTER FILE...     FILTER is a regular expression for the names of bats tests

FILE_SECONDS=900

filter=$1
shift
# Timing a test starts two processes, which counts in a guest.
timing=
[[ $TEST_PLACE != host ]] || timing=--timing
export CMOCKA_MESSAGE_OUTPUT=TAP
# timeout gives each file a process group of its own, which Ctrl-C would miss.
trap 'kill "$!"; wait; exit 130' INT TERM

echo "@@kernel $(uname -r)"
for file; do
	command=("$file")
	[[ $file != *.bats ]] || command=(bats --tap ${timing:+"$timing"} ${filter:+--filter "$filter"} "$file")
	echo "@@begin $file"
	timeout --verbose --kill-after 10 "$FILE_SECONDS" "${command[@]}" </dev/null 2>&1 &
	wait "$!"
	printf '\n@@end %d\n' "$?"
done
