"""What counting per cgroup adds to a context switch, beside perf stat --for-each-cgroup.

A process in each of 100 cgroups passes a byte on to the next, all on one CPU, so that every switch
is one between cgroups: the worst case for both tools. The cost is the CPU time of those processes.
"""
import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from harness import BPFPROF, Figures, best_of, require, running, tracer, wait_until, workload

SOFTWARE_EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults"


def cpu_ns(cgroup: Path) -> int:
    return int((cgroup / "cpu.stat").read_text().split("usage_usec")[1].split()[0]) * 1000


def removed(path: Path) -> bool:
    try:
        path.rmdir()
    except OSError:
        return False  # its process is still exiting
    return True


@contextmanager
def cgroups(count: int) -> Iterator[list[Path]]:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    root = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    top = Path(tempfile.mkdtemp(prefix="bpfprof-bench.", dir=root or sys.exit("mount cgroup v2")))
    paths = [top / str(number) for number in range(count)]
    try:
        for path in paths:
            path.mkdir()
        yield paths
    finally:
        for path in [*paths, top]:
            wait_until(lambda: not path.exists() or removed(path), f"{path} to empty")


@contextmanager
def perf_stat(events: str, paths: list[Path]) -> Iterator[None]:
    names = ",".join(f"{path.parent.name}/{path.name}" for path in paths)
    (orders, order), (answer, answers) = os.pipe(), os.pipe()
    with running([require("perf", "linux-perf"), "stat", "-a", "-e", events, "--for-each-cgroup",
                  names, "-o", os.devnull, "-D", -1, "--control", f"fd:{orders},{answers}"],
                 signal.SIGINT, pass_fds=(orders, answers), stderr=subprocess.DEVNULL):
        os.close(answers)
        os.write(order, b"enable\n")
        if not os.read(answer, 16):
            sys.exit("perf stat --for-each-cgroup failed; is the perf_event controller on v2?")
        yield
    for fd in orders, order, answer:
        os.close(fd)


@contextmanager
def bpfprof_stat(events: str, paths: list[Path], rounds: int) -> Iterator[None]:
    """Also checks that it did count: each cgroup has a row, with at least its switches."""
    with tempfile.TemporaryFile("w+") as out:
        with tracer([BPFPROF, "stat", "-e", events, "--per-cgroup", "--format", "json"],
                    stdout=out):
            yield
        out.seek(0)
        rows = [row for row in json.load(out)["rows"]
                if f"/{paths[0].parent.name}/" in row["cgroup"]]
    if len({row["cgroup"] for row in rows}) != len(paths) or any(
            row["count"] < rounds for row in rows if row["event"] == "context-switches"):
        sys.exit("bpfprof stat missed a cgroup, or some of its switches")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench stat", description=__doc__)
    parser.add_argument("--cgroups", type=int, default=100, help="(default: 100)")
    parser.add_argument("--events", default=SOFTWARE_EVENTS, help=f"(default: {SOFTWARE_EVENTS})")
    parser.add_argument("--rounds", type=int, default=15, help="(default: 15)")
    parser.add_argument("--laps", type=int, default=300,
                        help="through all cgroups, in a round (default: 300)")
    options = parser.parse_args()
    if min(options.cgroups - 1, options.rounds, options.laps) < 1:
        parser.error("--cgroups must be at least 2, and --rounds and --laps at least 1")

    with cgroups(options.cgroups) as paths:
        def under(counter: Callable[[], AbstractContextManager[None]]) -> Callable[[], float]:
            def measure() -> float:
                with workload("toucher", "--switch", options.laps, *paths) as ring, counter():
                    before = cpu_ns(paths[0].parent)
                    switches = int(ring.run()[0]["switches"])
                    return (cpu_ns(paths[0].parent) - before) / switches
            return measure

        best = best_of({"bare": under(nullcontext),
                        "perf": under(lambda: perf_stat(options.events, paths)),
                        "bpfprof": under(lambda: bpfprof_stat(options.events, paths,
                                                              options.laps))}, options.rounds)

    ours, theirs = best["bpfprof"] - best["bare"], best["perf"] - best["bare"]
    figures = Figures()
    figures.add(f"a switch among {options.cgroups} cgroups, uncounted", best["bare"], "ns")
    figures.add("added by perf stat --for-each-cgroup", theirs, "ns")
    figures.add("added by bpfprof stat --per-cgroup", ours, "ns")
    figures.add("bpfprof's part of perf's", ours / theirs if theirs > 0 else float("inf"),
                at_most=0.5, digits=2)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
