"""How fast `spe report` is beside `perf report`, and how much memory it takes.

Both make the same nine tables by symbol from the same generated recording, which lies in the page
cache. Memory is the peak resident set, and so more than the heap.
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import BPFPROF, WORKLOADS, Figures, best_of, require

MB = 1e6
RECORD_BYTES = 64

# The small program's table is complete after a few megabytes, so there any growth is the file's.
PROGRAMS = {
    "80 functions, threads from switches": ["functions=40", "no-context", "cpu-wide"],
    "4,000 functions": ["functions=2000"],
}


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def measure(command: Sequence[object], output: Path) -> Cost:
    """time(1) stands between, as a child of Python would start with Python's peak."""
    with tempfile.NamedTemporaryFile("r") as peak, output.open("w") as out:
        start = time.monotonic()
        done = subprocess.run([require("time", "time"), "-f", "%M", "-o", peak.name,
                               *map(str, command)], stdout=out, stderr=subprocess.PIPE, text=True)
        seconds = time.monotonic() - start
        if done.returncode:
            sys.exit(f"{command[0]} failed:\n{done.stderr}")
        return Cost(seconds, int(peak.read()) * 1024)


class Recording:
    def __init__(self, directory: Path, megabytes: int, settings: list[str]) -> None:
        self.path, self.output = directory / "perf.data", directory / "output"
        self.truth = json.loads(subprocess.check_output(
            [WORKLOADS / "spe/generate", self.path, "chunk=1000000",
             f"records={int(megabytes * MB) // RECORD_BYTES}", *settings]))
        with self.path.open() as file:
            os.fsync(file.fileno())  # or writing it back would compete with the contenders

    def report(self, *options: str) -> Cost:
        return measure([BPFPROF, "spe", "report", "--strict", "-i", self.path, *options],
                       self.output)

    def perf_report(self) -> Cost:
        return measure([require("perf", "linux-perf"), "report", "-i", self.path, "--stdio", "-n",
                        "--itrace=fmtbaM", "--sort", "dso,sym"], self.output)

    def checked_report(self) -> Cost:
        cost = self.report("--format", "json")
        ours, true = ({(row["event"], row["symbol"]): row["samples"] for row in rows} for rows in
                      (json.loads(self.output.read_text())["rows"], self.truth["symbols"]))
        if ours != true:
            sys.exit("spe report's counts are not the true ones")
        return cost


def compare(figures: Figures, directory: Path, settings: list[str], rounds: int) -> int:
    """Returns bpfprof's peak memory."""
    recording = Recording(directory, 200, settings)
    peaks: dict[str, int] = {}

    def seconds(name: str) -> float:
        cost = recording.perf_report() if name == "perf" else recording.report("--top", "0")
        peaks[name] = cost.peak_bytes
        return cost.seconds

    best = best_of({name: partial(seconds, name) for name in ("bpfprof", "perf")}, rounds)
    figures.add("  200 MB: perf report", best["perf"], "s", digits=2)
    figures.add("  200 MB: spe report", best["bpfprof"], "s", digits=2)
    figures.add("  200 MB: spe report's share of perf's time", best["bpfprof"] / best["perf"],
                at_most=0.083, digits=3)
    figures.add("  200 MB: perf's memory", peaks["perf"] / MB, "MB")
    figures.add("  200 MB: memory, all rows as text", peaks["bpfprof"] / MB, "MB", at_most=64)
    peak = recording.checked_report().peak_bytes
    figures.add("  200 MB: memory, all rows as JSON", peak / MB, "MB", at_most=64, digits=1)
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--large", type=int, default=2000, metavar="MB",
                        help="the size of the second file, which goes into TMPDIR; 0 for none")
    arguments = parser.parse_args()
    figures = Figures()
    for index, (name, settings) in enumerate(PROGRAMS.items()):
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as directory:
            peak = compare(figures, Path(directory), settings, arguments.rounds)
            if not arguments.large:
                continue
            cost = Recording(Path(directory), arguments.large, settings).checked_report()
        size = f"  {arguments.large:,} MB"
        figures.add(f"{size}: spe report", cost.seconds, "s", digits=2)
        figures.add(f"{size}: memory, all rows as JSON", cost.peak_bytes / MB, "MB", at_most=64,
                    digits=1)
        figures.add(f"{size}: growth", (cost.peak_bytes - peak) / MB, "MB",
                    at_most=None if index else 1, digits=1)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
