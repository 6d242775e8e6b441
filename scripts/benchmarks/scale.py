"""How offwake's time and memory grow, at a usual size and at ten times that.

Time is bpfprof's own CPU time from start to report, and memory its peak resident size with its
maps. Ten times the work may take at most ten times either.
"""
import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import (BPFPROF, Figures, cpu_ns, map_bytes, mapped_map_bytes, require, running,
                     tracer, tracer_peak_bytes, wait_until, with_reader, workload)

MB = 1e6
SIZES = {"processes": 100, "threads": 1000, "stacks": 10_000}
TARGETS = {"100,000 stacks": (2, 150)}  # seconds and megabytes


@dataclass
class Cost:
    start_s: float
    cpu_s: float
    megabytes: float
    report: dict[str, Any]


def await_exit(pid: int) -> tuple[int, float]:
    """Its peak resident size and CPU time. wait4() would start from this script's size."""
    resident = reader_ns = 0
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(IndexError, OSError):  # it has given up its memory
            resident = max(resident, tracer_peak_bytes(pid))
            reader_ns = max(reader_ns, sum(map(cpu_ns, with_reader(pid)[1:])))
        time.sleep(0.005)
    return resident, (cpu_ns(pid) + reader_ns) / 1e9


def trace(pid: int, work: Callable[[], object], *options: object) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        with tracer([BPFPROF, "offwake", "-p", pid, "--format", "json", *options],
                    stdout=output) as process:
            start_s = time.monotonic() - began
            work()
            maps = map_bytes(process.pid) - mapped_map_bytes(process.pid)
            os.kill(process.pid, signal.SIGINT)
            resident, cpu_s = await_exit(process.pid)
        output.seek(0)
        return Cost(start_s, cpu_s, (resident + maps) / MB, json.load(output))


def show(figures: Figures, title: str, cost: Cost) -> None:
    most_s, most_mb = TARGETS.get(title, (None, None))
    figures.add(f"{title}: time to Tracing", cost.start_s, "s", digits=2)
    figures.add(f"{title}: CPU time", cost.cpu_s, "s", at_most=most_s, digits=2)
    figures.add(f"{title}: memory", cost.megabytes, "MB", at_most=most_mb)
    for name, count in cost.report["losses"].items():
        figures.add(f"{title}: {name}", count)


def measure(figures: Figures, kind: str, count: int) -> Cost:
    room = ["--stack-storage-size", 2 * count] if kind == "stacks" else []
    with workload("offwake/throng", kind, count) as throng:
        truth: list[dict[str, Any]] = []
        cost = trace(throng.pid, lambda: truth.extend(throng.run()), *room)
    title = f"{count:,} {kind}"
    show(figures, title, cost)
    seen = sum(row["count"] for row in cost.report["rows"]
               if row["complete"] and row["state"] == "S" and "nap" in row["user_stack"])
    figures.add(f"{title}: naps without a whole stack", 100 - 100 * seen / truth[0]["naps"], "%",
                at_most=1, digits=2)
    return cost


def large_library(figures: Figures) -> None:
    """llvm-as waits for its input deep inside libLLVM."""
    with running([require("llvm-as", "llvm"), "-o", os.devnull], stdin=subprocess.PIPE) as tool:
        wait_until(lambda: "pipe_read" in Path(f"/proc/{tool.pid}/wchan").read_text(), "llvm-as")
        library = next(line.split()[-1] for line in
                       Path(f"/proc/{tool.pid}/maps").read_text().splitlines() if "libLLVM" in line)
        cost = trace(tool.pid, lambda: None)
    title = f"libLLVM, {os.path.getsize(library) / MB:.0f} MB"
    show(figures, title, cost)
    figures.add(f"{title}: waits without a whole stack through it", sum(
        not row["complete"] or not any("llvm::" in frame for frame in row["user_stack"])
        for row in cost.report["rows"]) + (not cost.report["rows"]), at_most=0)


def main() -> int:
    argparse.ArgumentParser(prog="scripts/bench scale", description=__doc__).parse_args()
    figures = Figures()
    large_library(figures)
    for kind, count in SIZES.items():
        usual, large = measure(figures, kind, count), measure(figures, kind, 10 * count)
        figures.add(f"ten times the {kind}: CPU time grows by", large.cpu_s / usual.cpu_s, "x",
                    at_most=10, digits=1)
        figures.add(f"ten times the {kind}: memory grows by", large.megabytes / usual.megabytes,
                    "x", at_most=10, digits=1)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
