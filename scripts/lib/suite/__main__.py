"""Build and run the tests: all of them, or only the given places, files and directories."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from . import REPO, UsageError, batch, plan
from .batch import Outcome
from .tap import Tally

CPUS = len(os.sched_getaffinity(0))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/test", description=__doc__,
                                     epilog=f"places: {' '.join(plan.PLACES)}")
    parser.add_argument("selection", nargs="*", metavar="PLACE|FILE")
    parser.add_argument("-f", "--filter", default="", metavar="REGEX",
                        help="only the bats tests whose names match")
    parser.add_argument("-j", "--jobs", type=int, default=min(CPUS, 4), metavar="N",
                        help="places to run at once (default: %(default)s)")
    parser.add_argument("--lint", action="store_true",
                        help="also run scripts/lint, whose failure counts as a failed test")
    arguments = parser.parse_intermixed_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def build(batches: list[plan.Batch]) -> bool:
    targets: dict[str, set[str]] = {}
    for each in batches:
        targets.setdefault(plan.arch_of(each.place), {"workloads"}).update(
            str(file.program(each.place)) if file.is_unit else "all" for file in each.files)
    # Under `make check`, that make's variables and job server are not for these builds.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    for arch, names in sorted(targets.items()):
        print(f"Building for {arch}", flush=True)
        make = ["make", "--silent", f"-j{CPUS}", f"ARCH={arch}", "say=", *sorted(names)]
        if subprocess.run(make, cwd=REPO, env=environment).returncode:
            return False
    return True


def run_all(batches: list[plan.Batch], name_filter: str, jobs: int) -> list[Outcome]:
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(lambda each: batch.run(each, name_filter), batches))
    finally:
        pool.shutdown(cancel_futures=True)


def print_matrix(outcomes: list[Outcome]) -> None:
    row = "| {:12} | {:24} | {:>6} | {:>6} | {:>7} | {:>7} |".format
    print(flush=True)
    print(row("Place", "Kernel", "Passed", "Failed", "Skipped", "Seconds"))
    print(row(*("-" * width for width in (12, 24, 6, 6, 7, 7))))
    for place in plan.PLACES:
        if here := [outcome for outcome in outcomes if outcome.place == place]:
            tally = total(here)
            print(row(place, max(outcome.kernel for outcome in here), tally.passed, tally.failed,
                      tally.skipped, round(sum(outcome.seconds for outcome in here))))
    print(flush=True)


def total(outcomes: list[Outcome]) -> Tally:
    tally = Tally()
    for outcome in outcomes:
        tally.add(outcome.tally)
    return tally


def main() -> int:
    arguments = parse_arguments()
    batches = plan.batches(arguments.selection)
    if build(batches):
        outcomes = run_all(batches, arguments.filter, arguments.jobs)
        print_matrix(outcomes)
        tally = total(outcomes)
        if not tally.passed + tally.failed + tally.skipped:
            tally.fail("no test ran; check --filter")
    else:
        tally = Tally()
        tally.fail("the build")
    if arguments.lint and subprocess.run([REPO / "scripts/lint"]).returncode:
        tally.fail("scripts/lint")
    print(*tally.remarks, tally, sep="\n")
    return 1 if tally.failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except UsageError as error:
        print(f"test: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
