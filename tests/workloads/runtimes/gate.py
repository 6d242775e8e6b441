"""The gate of tests/workloads/workload.h, for workloads in Python."""
import os
import sys


def gate(word):
    if "WORKLOAD_GATE" in os.environ:
        print(word, file=sys.stderr, flush=True)
        sys.stdin.readline()
