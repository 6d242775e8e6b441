"""What script frames add to the cost of a context switch, and what sampling goroutines takes.

The cost of a switch is measured as in the benchmark of offwake, with 30 script frames a side.
"""
import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

from harness import BPFPROF, REPO, Figures, best_of, require, tracer, tracer_cpu_ns, workload
from offwake import PEERS, Attach, nothing, ours, peers, run_parts
from why import traced

SCRIPTS = REPO / "tests/workloads/runtimes"
GOROUTINES = 10_000
SECONDS = 10


def ns_per_switch(attach: Attach, command: list[object]) -> float:
    on_one_cpu = [require("taskset", "util-linux"), "-c", max(os.sched_getaffinity(0))]
    with workload(str(on_one_cpu[0]), *on_one_cpu[1:], *command) as rally, ExitStack() as stack:
        tracers = attach(stack, rally.pid)
        before = sum(map(tracer_cpu_ns, tracers))
        truth, = rally.run()
        in_tracers = sum(map(tracer_cpu_ns, tracers)) - before
    return float(truth["best_lap_ns"] + in_tracers / truth["switches"])


def compare(figures: Figures, options: argparse.Namespace, name: str, *command: object) -> None:
    contenders = {"": nothing, PEERS: peers, "offwake": ours("offwake")}
    best = best_of({key: partial(ns_per_switch, attach, [*command, options.trips])
                    for key, attach in contenders.items()}, options.rounds)
    figures.add(f"{name}: a switch, with no tracer", best[""], "ns")
    for key in (PEERS, "offwake"):
        figures.add(f"{name}: added by {key}", best[key] - best[""], "ns")
    figures.add(f"{name}: offwake's share of the peers' cost",
                (best["offwake"] - best[""]) / (best[PEERS] - best[""]), at_most=0.7, digits=2)


def python(figures: Figures, options: argparse.Namespace) -> None:
    compare(figures, options, "Python", "/usr/bin/python3", "-B", SCRIPTS / "rally.py")


def java(figures: Figures, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as classes:
        subprocess.run([require("javac", "openjdk-17-jdk-headless"), "-d", classes,
                        SCRIPTS / "Rally.java", SCRIPTS / "Gate.java"], check=True)
        compare(figures, options, "Java", "java", "-XX:-UsePerfData", "-cp", classes, "Rally")


def node(figures: Figures, options: argparse.Namespace) -> None:
    compare(figures, options, "node", require("node", "nodejs"), SCRIPTS / "rally.js")


def native(figures: Figures, options: argparse.Namespace) -> None:
    """A program without a runtime is to pay nothing, though Python wakes it and so is known.

    Only the hooks' time counts, as the loader reads that Python once.
    """
    def best_lap_ns(attach: Attach, paths: int) -> float:
        return traced(attach, "offwake/rally", options.trips, paths)[1]["best_lap_ns"]

    contenders = {"": nothing, "all": ours("offwake"),
                  "none": ours("offwake", "--runtimes", "none")}
    for paths, title in ((1, "native, one call path"), (64, "native, 64 call paths")):
        best = best_of({name: partial(best_lap_ns, attach, paths)
                        for name, attach in contenders.items()}, options.rounds)
        figures.add(f"{title}: added without runtimes", best["none"] - best[""], "ns")
        figures.add(f"{title}: added for runtimes", best["all"] - best["none"], "ns")
        figures.add(f"{title}: in times the cost without",
                    (best["all"] - best[""]) / (best["none"] - best[""]), at_most=1.02, digits=3)


def goroutines(figures: Figures, options: argparse.Namespace) -> None:
    with workload("runtimes/parked", GOROUTINES) as parked, \
            tracer([BPFPROF, "offwake", "-p", parked.pid]) as process:
        time.sleep(1)
        before = tracer_cpu_ns(process.pid)
        time.sleep(SECONDS)
        figures.add(f"sampling {GOROUTINES} goroutines",
                    100 * (tracer_cpu_ns(process.pid) - before) / (SECONDS * 1e9), "% of a CPU",
                    at_most=2, digits=2)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench runtimes", description=__doc__)
    return run_parts(parser, python, java, node, native, goroutines)


if __name__ == "__main__":
    sys.exit(main())
