"""What offwake, why and wall cost: CPU for each context switch, time to start, and memory.

The cost of a switch is the CPU time of a workload that does nothing else, which includes the BPF
programs that run on its behalf, in its best lap of 1,024 switches, plus the tracers' own mean, less
the same untraced. The peers are offcputime and wakeuptime from libbpf-tools, together, since
each gives half of the answer.
"""
import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from harness import (BPFPROF, Figures, best_of, free_port, map_bytes, redis, require, running,
                     tracer, tracer_cpu_ns, tracer_peak_bytes, wait_until, workload)

MB = 1e6
CROWD = 1000
PEERS = "offcputime + wakeuptime"

# Attaches tracers to a process, until the stack is closed, and returns their pids.
Attach = Callable[[ExitStack, int], list[int]]


def nothing(stack: ExitStack, pid: int) -> list[int]:
    return []


def ours(*command: str, binary: str = BPFPROF) -> Attach:
    return lambda stack, pid: [stack.enter_context(tracer([binary, *command, "-p", pid])).pid]


def peers(stack: ExitStack, pid: int) -> list[int]:
    return [stack.enter_context(tracer([require(tool, "libbpf-tools"), "-p", pid], links)).pid
            for tool, links in (("offcputime", 1), ("wakeuptime", 2))]


def elsewhere(attach: Attach) -> Attach:
    """The same tracers, on another process, which sleeps."""
    return lambda stack, pid: attach(stack, stack.enter_context(workload("offwake/sleeper")).pid)


def ns_per_switch(attach: Attach, trips: int, paths: int) -> float:
    with workload("offwake/rally", trips, paths) as rally, ExitStack() as stack:
        tracers = attach(stack, rally.pid)
        before = sum(map(tracer_cpu_ns, tracers))
        truth, = rally.run()
        in_tracers = sum(map(tracer_cpu_ns, tracers)) - before
    return float(truth["best_lap_ns"] + in_tracers / truth["switches"])


def added_ns(figures: Figures, title: str, contenders: dict[str, Attach], paths: int,
             options: argparse.Namespace) -> dict[str, float]:
    """What each contender adds to a switch."""
    best = best_of({name: partial(ns_per_switch, attach, options.trips, paths)
                    for name, attach in {"": nothing, **contenders}.items()}, options.rounds)
    figures.add(f"{title}: a switch, with no tracer", best[""], "ns")
    for name in contenders:
        figures.add(f"{title}: added by {name}", best[name] - best[""], "ns")
    return {name: best[name] - best[""] for name in contenders}


def switches(figures: Figures, options: argparse.Namespace) -> None:
    contenders: dict[str, Attach] = {PEERS: peers}
    contenders |= {name: ours(name) for name in ("offwake", "wall")}
    if options.before:
        contenders["the other offwake"] = ours("offwake", binary=options.before)
    for paths, title, target in ((1, "one call path", 0.20), (64, "64 call paths", 0.20)):
        added = added_ns(figures, title, contenders, paths, options)
        figures.add(f"{title}: offwake's share of the peers' cost", added["offwake"] / added[PEERS],
                    at_most=target, digits=2)


def breakdown(figures: Figures, options: argparse.Namespace) -> None:
    """Each includes the one before. No wait is in state 64."""
    added_ns(figures, "64 call paths", {
        "the hooks alone": elsewhere(ours("offwake")),
        "and finding the thread": ours("offwake", "--state", "64"),
        "and sums, kernel stacks": ours("offwake", "-K"),
        "and user stacks": ours("offwake"),
    }, 64, options)


def bystander(figures: Figures, options: argparse.Namespace) -> None:
    contenders: dict[str, Attach] = {PEERS: peers, "offwake": ours("offwake"), "why": ours("why")}
    added = added_ns(figures, "untraced process",
                     {name: elsewhere(attach) for name, attach in contenders.items()}, 1, options)
    for name, target in ("offwake", 0.5), ("why", 1):
        figures.add(f"untraced process: {name}'s share of the peers' cost",
                    added[name] / added[PEERS], at_most=target, digits=2)


def seconds_to_tracing(*arguments: object) -> float:
    began = time.monotonic()
    with tracer([BPFPROF, "offwake", *arguments]):
        return time.monotonic() - began


def peak_bytes(pid: int, port: int) -> tuple[int, int]:
    """Resident and map memory for a trace of redis under load, making the report included."""
    with tracer([BPFPROF, "offwake", "-p", pid, "--interval", 2, "--format", "json"],
                stdout=subprocess.PIPE) as process:
        with running([require("redis-benchmark", "redis-tools"), "-h", "127.0.0.1", "-p", port,
                      "-n", 1_000_000, "-c", 2, "-t", "set"], stdout=subprocess.DEVNULL):
            assert process.stdout
            process.stdout.readline()
        sizes = tracer_peak_bytes(process.pid), map_bytes(process.pid)
        process.terminate()
        process.stdout.read()
        return sizes


def footprint(figures: Figures, options: argparse.Namespace) -> None:
    port = free_port()
    with redis(port) as pid:
        starts = [seconds_to_tracing("-p", pid) for _ in range(options.rounds)]
        resident, maps = peak_bytes(pid, port)
    figures.add("redis: time to Tracing, median", median(starts), "s", at_most=0.5, digits=2)
    figures.add("redis: peak resident memory", resident / MB, "MB", digits=1)
    figures.add("redis: BPF maps", maps / MB, "MB", digits=1)
    figures.add("redis: both", (resident + maps) / MB, "MB", at_most=64, digits=1)


@contextmanager
def sleeping_crowd() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(CROWD):
            last = stack.enter_context(running(["sleep", 600]))
        wait_until(lambda: ") S " in Path(f"/proc/{last.pid}/stat").read_text(), "the crowd")
        yield


def everything(figures: Figures, options: argparse.Namespace) -> None:
    """Runs in a pid namespace, so that "everything" is this benchmark's processes alone."""
    if os.getpid() != 1:
        figures.missed += subprocess.run(
            ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable, "-B", __file__,
             "everything", "--rounds", str(options.rounds)]).returncode != 0
        return
    with sleeping_crowd():
        starts = [seconds_to_tracing() for _ in range(options.rounds)]
    figures.add(f"everything, {CROWD:,} processes: time to Tracing, median", median(starts), "s",
                at_most=1, digits=2)


def run_parts(parser: argparse.ArgumentParser,
              *offered: Callable[[Figures, argparse.Namespace], None]) -> int:
    """Runs those that the command line names, and returns the exit status."""
    parts = {part.__name__: part for part in offered}
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="(default: 5)")
    parser.add_argument("--trips", type=int, default=100_000,
                        help="of two switches each, in a round (default: 100000)")
    parser.add_argument("--before", metavar="BINARY", help="another build to measure beside this")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(parts)}")
    if min(options.rounds, options.trips) < 1:
        parser.error("--rounds and --trips must be at least 1")

    figures = Figures()
    for name in options.parts or parts:
        parts[name](figures, options)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(run_parts(argparse.ArgumentParser(prog="scripts/bench offwake", description=__doc__),
                       switches, breakdown, bystander, footprint, everything))
