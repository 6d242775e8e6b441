"""What stalls costs: CPU for each switch beside why, memory in a long run, and its delay.

The cost of a switch is measured as in the benchmark of why.
"""
import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from harness import (BPFPROF, WORKLOADS, Figures, best_of, map_bytes, mapped_map_bytes, running,
                     tracer, tracer_peak_bytes, workload)
from offwake import MB, Attach, nothing, ours, run_parts
from why import idle_ns, positive, traced


def ns_per_switch(attach: Attach, trips: int, way: str, idle: float) -> float:
    in_tracers, truth = traced(attach, "offwake/rally", trips, 1, way)
    return truth["best_lap_ns"] + max(in_tracers - idle, 0) / truth["switches"]


def once_calm(*command: str) -> Attach:
    """stalls hooks system calls for its first two seconds, and then only while a thread is busy."""
    def attach(stack: ExitStack, pid: int) -> list[int]:
        tracers = ours(*command)(stack, pid)
        time.sleep(2.5)
        return tracers

    return attach


def switches(figures: Figures, options: argparse.Namespace) -> None:
    contenders = {"": nothing, "why": once_calm("why"), "stalls": once_calm("stalls"),
                  "hooked": once_calm("stalls", "-m", "99ms")}
    idle = {name: idle_ns(attach, "offwake/rally") for name, attach in contenders.items()}
    for way in ("pipe", "epoll"):
        best = best_of({name: partial(ns_per_switch, attach, options.trips, way, idle[name])
                        for name, attach in contenders.items()}, options.rounds)
        why, stalls = best["why"] - best[""], best["stalls"] - best[""]
        figures.add(f"{way}: added to a switch by why", why, "ns")
        figures.add(f"{way}: added to a switch by stalls", stalls, "ns")
        figures.add(f"{way}: stalls, in times why's cost", stalls / why, at_most=1, digits=2)
        figures.add(f"{way}: the same while system calls are hooked",
                    (best["hooked"] - best[""]) / why, digits=2)


def delay(figures: Figures, options: argparse.Namespace) -> None:
    """From the end of each of 50 stalls to its line in a pipe, and its error in time and length."""
    with workload("stalls/planted", "epoll") as program, ThreadPoolExecutor() as pool:
        with tracer([BPFPROF, "stalls", "-p", program.pid, "--format", "json"],
                    stdout=subprocess.PIPE) as stalls:
            lines = pool.submit(lambda: [(time.monotonic_ns(), json.loads(line))
                                         for line in stalls.stdout or []])
            planted = [request for request in program.run() if request["planted_ns"]]
            time.sleep(1)
            stalls.terminate()
            told = [(at, line) for at, line in lines.result() if line.get("comm") == "server"]
    nearest = [min((line for _, line in told),
                   key=lambda line: abs(int(line["start_ns"] - request["from_ns"])))
               for request in planted]
    figures.add("stalls that were told", len(told))
    figures.add("longest delay after a stall's end",
                max(at - line["start_ns"] - line["duration_ns"] for at, line in told) / 1e6, "ms",
                at_most=200)
    figures.add("largest error in time",
                max(abs(line["start_ns"] - request["from_ns"])
                    for line, request in zip(nearest, planted)) / 1e6, "ms", at_most=2, digits=2)
    figures.add("largest error in length",
                max(abs(line["duration_ns"] - request["to_ns"] + request["from_ns"])
                    for line, request in zip(nearest, planted)) / 1e6, "ms", at_most=2.4, digits=2)


def memory(figures: Figures, options: argparse.Namespace) -> None:
    """Each second a new server process answers 1,000 quick requests and two slow ones."""
    loop = 'while :; do "$0" epoll 1000 2; sleep 0.7; done'
    peaks = []
    with running(["sh", "-c", loop, WORKLOADS / "stalls/planted"],
                 stdout=subprocess.DEVNULL) as load, \
            tracer([BPFPROF, "stalls", "-p", load.pid, "--format", "json"]) as stalls:
        for _ in range(3):
            time.sleep(options.seconds / 3)
            peaks.append(tracer_peak_bytes(stalls.pid) + map_bytes(stalls.pid)
                         - mapped_map_bytes(stalls.pid))
    figures.add(f"{options.seconds} s: peak memory, with maps", peaks[-1] / MB, "MB", at_most=100,
                digits=1)
    figures.add(f"{options.seconds} s: its growth in the last third",
                100 * (peaks[-1] / peaks[-2] - 1), "%", at_most=2, digits=1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench stalls", description=__doc__)
    parser.add_argument("--seconds", type=positive, default=3600,
                        help="for which memory runs (default: 3600)")
    return run_parts(parser, switches, delay, memory)


if __name__ == "__main__":
    sys.exit(main())
