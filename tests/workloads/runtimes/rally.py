"""usage: rally.py TRIPS

Two threads on one CPU pass a byte back and forth, 30 frames deep. It prints what
tests/workloads/offwake/rally.c does. Each lap counts its switches, as the GIL adds some.
"""
import json
import os
import resource
import sys
import threading
import time

from gate import gate

LAP = 1024
laps = []


def descend(depth, stroke):
    return descend(depth - 1, stroke) if depth else stroke()


def switches():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_nvcsw + usage.ru_nivcsw


def serve():
    for _ in range(trips // LAP):
        began, before = time.process_time_ns(), switches()
        for _ in range(LAP):
            os.write(there[1], b"x")
            os.read(back[0], 1)
        laps.append((time.process_time_ns() - began) / (switches() - before))


def answer():
    for _ in range(trips // LAP * LAP):
        os.read(there[0], 1)
        os.write(back[1], b"x")


trips, there, back = int(sys.argv[1]), os.pipe(), os.pipe()
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
gate("ready")
threading.Thread(target=descend, args=(25, answer)).start()
descend(27, serve)
print(json.dumps({"switches": switches(), "best_lap_ns": min(laps)}), flush=True)
gate("done")
