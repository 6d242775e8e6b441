"""Explain one run of a command twice: with bpfprof why, and here, from perf's recording.

Each names the roots of all the time in which the command's threads did not run, by the name of
the thread at the root and by kind. Fails if any root's shares are more than 3 points apart, or the
totals more than 3%. Needs root.
"""
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import BPFPROF

from .cases import CASES, Case, alias
from .past import Machine
from .recording import read_events, recording
from .walk import Roots, roots_of

POINTS = 3
WORTH_SHOWING = 0.2  # points


def by_family(roots: Roots) -> Roots:
    """Threads whose names differ only in their numbers are one, as are all kernel workers."""
    families: Roots = Counter()
    for (name, kind), ns in roots.items():
        families[re.sub(r"(?<=kworker)/.*|[-_/][\d*]+$", "", name), kind] += ns
    return families


def roots_in(report: dict[str, Any]) -> Roots:
    roots: Roots = Counter()
    for row in report["rows"] + report["idle"]:
        roots[[row, *row["hops"]][-1]["comm"], row["cause"]["kind"]] += row["blocked_ns"]
    return roots


def explain_twice(case: Case, home: Path) -> tuple[Roots, Roots]:
    """By why, and from perf."""
    program = alias(case.command[0], home / Path(str(case.command[0])).name)
    # A compiler cache would leave nothing to wait for, and a make above us has other jobs to run.
    environment = os.environ | {"CCACHE_DISABLE": "1", "MAKEFLAGS": ""}
    with recording(home):
        # perf knows only the kernel's names for Python's threads.
        why = subprocess.run([BPFPROF, "why", "--runtimes", "none", "-o", home / "why.json",
                              "--", program,
                              *map(str, case.command[1:])], env=environment, text=True,
                             stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if why.returncode:
        sys.exit(f"why or its command failed with status {why.returncode}:\n{why.stderr}")
    start, threads = Machine(read_events(home)).command(str(program))
    return (by_family(roots_in(json.loads((home / "why.json").read_text()))),
            by_family(roots_of(threads, start)))


def agree(case: Case, why: Roots, perf: Roots) -> bool:
    ratio = why.total() / perf.total()
    verdicts = [abs(ratio - 1) * 100 <= POINTS]
    print(f"{'':<28} {'why':>8} {'perf':>8}")
    print(f"{'seconds waited':<28} {why.total() / 1e9:8.3f} {perf.total() / 1e9:8.3f}",
          "" if verdicts[-1] else "DIFFER")
    for root, _ in (why + perf).most_common():
        ours, theirs = (100 * roots[root] / roots.total() for roots in (why, perf))
        verdicts.append(abs(ours - theirs) <= POINTS)
        if max(ours, theirs) >= WORTH_SHOWING:
            print(f"{root[0]:<17} {root[1]:<10} {ours:7.1f}% {theirs:7.1f}%",
                  "" if verdicts[-1] else "DIFFER")
    for root in case.expected:
        verdicts.append(why[root] > 0 and perf[root] > 0)
        if not verdicts[-1]:
            print(f"{root[0]:<17} {root[1]:<10} is MISSING")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/cross-check", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--keep", action="store_true",
                        help="keep each case's directory, with perf.data and why.json")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()!r}; choose from {', '.join(CASES)}")

    status = 0
    for name in options.cases or CASES:
        with ExitStack() as stack:
            home = Path(tempfile.mkdtemp(prefix="bpfprof-test."))
            if not options.keep:
                stack.callback(shutil.rmtree, home)
            print(f"== {name}", home if options.keep else "")
            case = stack.enter_context(CASES[name](home))
            status |= not agree(case, *explain_twice(case, home))
    return status


if __name__ == "__main__":
    sys.exit(main())
