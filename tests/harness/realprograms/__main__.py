"""Profile real servers under loopback load, and check that their stacks are whole and right.

Fails if under 99% of a server's waits, by count or by time, have a whole user stack; if the
self-check finds a disagreement; or if a stack differs from gdb's in any frame. Needs root.
"""
import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness import BPFPROF, read_back, running, tracer, wait_until

from .oracle import Oracle
from .programs import PROGRAMS, Program
from .roots import Roots
from .versions import RUNTIMES, check_versions

Json = dict[str, Any]

GAP = "[frames may be missing]"
WHOLE_PERCENT = 99
MIN_WAITS = 500  # with fewer, the load has not arrived


@contextmanager
def profile(pid: int, *options: str) -> Iterator[Json]:
    """The report, filled in when the block ends."""
    report: Json = {}
    with tempfile.TemporaryFile("w+") as out:
        # A loader that is kept from a CPU drops the first copies of stacks, and counts them.
        # So it goes before whatever else the machine is running.
        with tracer(["nice", "-n", -20, BPFPROF, "offwake", "-p", pid, "--self-check",
                     "--format", "json", *options], stdout=out):
            yield report
        out.seek(0)
        report.update(json.load(out))


@contextmanager
def load(program: Program) -> Iterator[None]:
    with tempfile.TemporaryFile("w+") as log, \
            running(program.load, stdout=subprocess.DEVNULL, stderr=log) as client:
        yield
        if client.poll():
            sys.exit(f"the load failed:\n{read_back(log)}")


def sleeps(pid: int) -> int:
    """How often the threads of a process have blocked; 0 if one has just exited."""
    try:
        return sum(int(status.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])
                   for status in Path(f"/proc/{pid}/task").glob("*/status"))
    except OSError:
        return 0


def check_share(name: str, report: Json, roots: Roots) -> list[str]:
    def is_whole(row: Json) -> bool:
        stack = row["user_stack"]
        # JIT code that is preempted before it has made its frame hides its caller, and says so.
        in_prologue = row["state"] == "R" and GAP in stack[:3] and GAP not in stack[3:]
        return bool((row["complete"] or in_prologue) and stack and stack[-1] in roots)

    def whole_percent(rows: list[Json], weight: Callable[[Json], int]) -> float:
        return 100 * sum(map(weight, filter(is_whole, rows))) / max(sum(map(weight, rows)), 1)

    # A thread that has yet to run has no user stack to find.
    rows = [row for row in report["rows"] if row["kernel_stack"] != ["[new thread]"]]
    waits = sum(row["count"] for row in rows)
    by_count = whole_percent(rows, lambda row: int(row["count"]))
    by_time = whole_percent(rows, lambda row: int(row["blocked_ns"] + row["runq_ns"]))
    print(f"{name}: {waits} waits, whole by count {by_count:.2f}%, by time {by_time:.2f}%")
    if waits < MIN_WAITS:
        return [f"only {waits} waits were seen"]
    if min(by_count, by_time) >= WHOLE_PERCENT:
        return []
    broken: Counter[str] = Counter()
    for row in rows:
        broken[";".join(row["user_stack"][-5:])] += 0 if is_whole(row) else row["count"]
    return [f"under {WHOLE_PERCENT}% of the waits have a whole stack",
            f"  losses: {report['losses']}",
            *(f"  {count} end in: {end}" for end, count in broken.most_common(3) if count)]


def check_self(name: str, reports: list[Json]) -> list[str]:
    checked, disagreed = (sum(report["self_check"][key] for report in reports)
                          for key in ("checked", "disagreed"))
    print(f"{name}: the self-check disagreed on {disagreed} of {checked} stacks")
    for report in reports:
        for way in {"cached", "fresh"} & set(report["self_check"]):
            print(f"{name}: {way}: {';'.join(report['self_check'][way])}")
    return [] if checked and not disagreed else ["the self-check failed"]


def check_against_gdb(name: str, report: Json, oracle: Oracle) -> list[str]:
    faults = []
    for tid, frames in oracle.stacks:
        stopped = [row["user_stack"] for row in report["rows"]
                   if row["tid"] == tid and row["state"] in ("t", "T")]
        if not any(oracle.agrees(frames, names) for names in stopped):
            theirs = [frame.name or hex(frame.pc) for frame in frames]
            nearest = max(stopped or [[]], key=lambda names: len(set(names) & set(theirs)))
            faults.append(f"thread {tid} differs\n  gdb:     {theirs}\n  nearest: {nearest}")
    compared = [tuple(frame.pc for frame in oracle.reliable(frames)) for _, frames in oracle.stacks]
    print(f"{name}: gdb agrees on {len(compared) - len(faults)} of {len(compared)} stacks "
          f"({len(set(compared))} distinct, {sum(map(len, compared))} frames)")
    return sorted(set(faults)) if any(compared) else ["gdb saw no frames"]


def check(name: str, seconds: float, stops: int, runtimes: str) -> list[str]:
    with PROGRAMS[name]() as program:
        with ExitStack() as clients:
            with profile(program.pid, "--runtimes", runtimes) as loaded:
                enough = sleeps(program.worker()) + MIN_WAITS
                clients.enter_context(load(program))
                wait_until(lambda: sleeps(program.worker()) >= enough, "the load", 0.05)
                time.sleep(seconds)
            worker = program.worker()
            # gdb knows only native frames.
            with profile(worker, "--runtimes", "none") as stopped:
                oracle = Oracle(worker, stops)
    roots = Roots([mapping.path for mapping in oracle.mappings])
    return (check_share(name, loaded, roots) + check_self(name, [loaded, stopped]) +
            check_against_gdb(name, stopped, oracle))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/real-programs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"any of {', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=5, help="of load for each (default: 5)")
    parser.add_argument("--stops", type=int, default=30, help="by gdb, of each (default: 30)")
    parser.add_argument("--runtimes", choices=("all", "none"), default="all",
                        help="whose frames a whole stack must have too (default: all)")
    parser.add_argument("--versions", nargs="*", choices=RUNTIMES, metavar="RUNTIME",
                        help="in place of the servers, test every version of these runtimes: "
                             f"{', '.join(RUNTIMES)} (default: all)")
    options = parser.parse_args()
    if options.versions is not None:
        return not check_versions(options.versions)
    if unknown := set(options.names) - set(PROGRAMS):
        parser.error(f"there is no program {unknown.pop()!r}; choose from {', '.join(PROGRAMS)}")
    if not (0 < options.seconds <= 120 and 0 < options.stops <= 500):
        parser.error("--seconds takes up to 120 and --stops up to 500, both above 0")

    failed = False
    for name in options.names or PROGRAMS:
        for fault in check(name, options.seconds, options.stops, options.runtimes):
            print(f"{name}: FAILED: {fault}")
            failed = True
    return failed


sys.exit(main())
