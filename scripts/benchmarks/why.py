"""What why costs: CPU for each context switch, memory in a long run, and time as a convoy grows.

The cost of a switch is measured as in the benchmark of offwake, but the tracers' own CPU time
includes their child processes and lasts until they have exited. So work that why leaves for its
report counts too. What a tracer needs to start and stop with nothing to do is taken off.
"""
import argparse
import json
import os
import resource
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from harness import (BPFPROF, Figures, Workload, best_of, cpu_ns, map_bytes, mapped_map_bytes,
                     peak_rss_bytes, tracer, workload)
from offwake import MB, PEERS, Attach, added_ns, nothing, ours, peers, run_parts

SWITCHES_A_SECOND = 200_000


def family(pid: int) -> list[int]:
    """A process and all that descend from it."""
    children: list[str] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has exited
            children += listing.read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def reaped_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def stop_and_count(stack: ExitStack, tracers: list[int]) -> float:
    """Ends the tracers, and returns all the CPU time that they and their children have had."""
    reaped = reaped_cpu_ns()
    children = sum(cpu_ns(child) for pid in tracers for child in family(pid)[1:])
    own = 0
    for pid in tracers:
        os.kill(pid, signal.SIGINT)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        own += cpu_ns(pid)
    stack.close()
    # Reaping a tracer counts only the children that it has reaped itself.
    return max(reaped_cpu_ns() - reaped, own + children)


def traced(attach: Attach, name: str, *arguments: object,
           work: bool = True) -> tuple[float, dict[str, float]]:
    """The tracers' CPU time from when they were live, and what the workload measured."""
    with workload(name, *arguments) as program, ExitStack() as stack:
        tracers = attach(stack, program.pid)
        before = sum(cpu_ns(member) for pid in tracers for member in family(pid))
        truth = program.run()[0] if work else {}
        in_tracers = stop_and_count(stack, tracers) - before
    return in_tracers, truth


def idle_ns(attach: Attach, name: str, *arguments: object) -> float:
    return min(traced(attach, name, *arguments, work=False)[0] for _ in range(2))


def ns_per_switch(attach: Attach, trips: int, paths: int, idle: float) -> float:
    in_tracers, truth = traced(attach, "offwake/rally", trips, paths)
    return truth["best_lap_ns"] + max(in_tracers - idle, 0) / truth["switches"]


def switches(figures: Figures, options: argparse.Namespace) -> None:
    contenders = {"": nothing, PEERS: peers, "why": ours("why")}
    idle = {name: idle_ns(attach, "offwake/rally") for name, attach in contenders.items()}
    for paths, title in ((1, "one call path"), (64, "64 call paths")):
        best = best_of({name: partial(ns_per_switch, attach, options.trips, paths, idle[name])
                        for name, attach in contenders.items()}, options.rounds)
        figures.add(f"{title}: a switch, with no tracer", best[""], "ns")
        for name in (PEERS, "why"):
            figures.add(f"{title}: added by {name}", best[name] - best[""], "ns")
        figures.add(f"{title}: why's share of the peers' cost",
                    (best["why"] - best[""]) / (best[PEERS] - best[""]), at_most=0.30, digits=2)


def start_rings(stack: ExitStack, seconds: int) -> list[Workload]:
    """One on each of two CPUs, as a slow CPU cannot make all the switches alone."""
    allowed = os.sched_getaffinity(0)
    cpus, rings = sorted(allowed)[:2], []
    for cpu in cpus:
        os.sched_setaffinity(0, {cpu})
        rings.append(stack.enter_context(
            workload("why/ring", seconds, SWITCHES_A_SECOND // len(cpus))))
    os.sched_setaffinity(0, allowed)
    return rings


def memory(figures: Figures, options: argparse.Namespace) -> None:
    """The peaks of the loader and its children, which include making the report, and its maps."""
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor() as pool, ExitStack() as stack:
        rings = start_rings(stack, options.seconds)
        pids = ",".join(str(ring.pid) for ring in rings)
        with tracer([BPFPROF, "why", "-p", pids, "--format", "json"], stdout=output) as why:
            rate = sum(truth["switches"] / truth["ns"] * 1e9
                       for truth, in pool.map(Workload.run, rings))
            maps, mapped = map_bytes(why.pid), mapped_map_bytes(why.pid)
            members = family(why.pid)
            os.kill(why.pid, signal.SIGINT)
            while not os.waitid(os.P_PID, why.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                for pid in members:
                    with suppress(IndexError, OSError):  # it has given up its memory
                        peaks[pid] = peak_rss_bytes(pid)
                time.sleep(0.002)
        output.seek(0)
        report = json.load(output)
    title, resident = f"{options.seconds} s", sum(peaks.values())
    waited = sum(row["blocked_ns"] for row in report["rows"] + report["idle"])
    lost = sum(row["blocked_ns"] for row in report["rows"] + report["idle"]
               if row["cause"]["kind"] == "none")
    figures.add(f"{title}: switches a second", rate)
    figures.add(f"{title}: short of {SWITCHES_A_SECOND:,} by",
                max(100 - 100 * rate / SWITCHES_A_SECOND, 0), "%", at_most=2, digits=1)
    figures.add(f"{title}: unexplained", 100 * lost / waited, "%", digits=1)
    figures.add(f"{title}: peak resident memory", resident / MB, "MB", digits=1)
    figures.add(f"{title}: BPF maps", maps / MB, "MB", digits=1)
    figures.add(f"{title}: of those, resident too", mapped / MB, "MB", digits=1)
    figures.add(f"{title}: in all", (resident + maps - mapped) / MB, "MB", at_most=150, digits=1)


def convoy_seconds(threads: int) -> float:
    return traced(ours("why"), "why/convoy", threads, 10, 50, 50)[0] / 1e9


def convoy(figures: Figures, options: argparse.Namespace) -> None:
    """Each thread takes ten turns, so ten times the threads make ten times the waits. Each wait
    then spans ten times the turns, and a walk without a memory would take a hundred times as long.
    """
    sizes = {f"{threads:,} threads": threads for threads in (100, 300, 1000)}
    best = best_of({name: partial(convoy_seconds, threads) for name, threads in sizes.items()},
                   options.rounds)
    for name in sizes:
        figures.add(f"convoy of {name}: the loader's CPU time", best[name] * 1e3, "ms")
    small, medium, large = best.values()
    figures.add("convoy: 1,000 threads, in times the cost of 100", large / small, at_most=10,
                digits=1)
    # The fixed cost of a report drops out of these slopes. Quadratic growth would give 3.25.
    figures.add("convoy: a thread past 300, in times the cost of one past 100",
                (large - medium) / 700 / ((medium - small) / 200), digits=2)


def offwake(figures: Figures, options: argparse.Namespace) -> None:
    """Plain offwake is to pay nothing for why."""
    if not options.before:
        print("offwake: left out, as --before names no other build")
        return
    for paths, title in ((1, "one call path"), (64, "64 call paths")):
        added = added_ns(figures, title, {"this offwake": ours("offwake"),
                                          "the other": ours("offwake", binary=options.before)},
                         paths, options)
        figures.add(f"{title}: this offwake, in times the other's cost",
                    added["this offwake"] / added["the other"], at_most=1.05, digits=2)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench why", description=__doc__)
    parser.add_argument("--seconds", type=positive, default=600,
                        help="for which memory runs (default: 600)")
    return run_parts(parser, switches, memory, convoy, offwake)


if __name__ == "__main__":
    sys.exit(main())
