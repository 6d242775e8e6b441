"""Build and run the tests: all of them, or only the given places, files and directories."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread

from guests import HOST_ARCH, GuestError, images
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
    parser.add_argument("--all", action="store_true",
                        help="also in the places of each file's also-on line")
    parser.add_argument("--lint", action="store_true",
                        help="also run scripts/lint, whose failure counts as a failed test")
    arguments = parser.parse_intermixed_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def fetch(batches: list[plan.Batch]) -> None:
    """Fills the cache while the build runs. A failure is told by the guest that meets it."""
    with suppress(GuestError):
        for place in sorted({each.place for each in batches}, reverse=True):
            arch, _, kernel = place.partition("-")
            if arch == plan.HOST:
                continue
            if arch != HOST_ARCH:
                images.sysroot(arch)
            images.emulator("")
            images.busybox(arch)
            images.quick_jq(arch)
            images.kernel(arch, kernel)


def build(batches: list[plan.Batch]) -> bool:
    targets: dict[str, set[str]] = {}
    for each in batches:
        wanted = targets.setdefault(plan.arch_of(each.place), {"workloads"})
        for file in each.files:
            wanted.update([str(file.program(each.place)) if file.is_unit else "all"], file.builds)
    # Under `make check`, that make's variables and job server are not for these builds.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    for arch, names in sorted(targets.items()):
        print(f"Building for {arch}", flush=True)
        make = ["make", "--silent", f"-j{CPUS}", f"ARCH={arch}", "say=", *sorted(names)]
        if subprocess.run(make, cwd=REPO, env=environment).returncode:
            return False
    return True


def run_all(batches: list[plan.Batch], arguments: argparse.Namespace) -> list[Outcome]:
    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        return list(pool.map(lambda each: batch.run(each, arguments.filter), batches))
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


def test(batches: list[plan.Batch], arguments: argparse.Namespace) -> Tally:
    outcomes = run_all(batches, arguments)
    print_matrix(outcomes)
    tally = total(outcomes)
    tally.remarks += [line for outcome in outcomes for line in outcome.second_tries]
    tally.remarks += [line for outcome in outcomes for line in outcome.failures]
    if not tally.passed + tally.failed + tally.skipped:
        tally.fail("no test ran; check --filter")
    return tally


def test_and_lint(batches: list[plan.Batch], arguments: argparse.Namespace) -> Tally:
    """The linters get the CPU time that the tests leave."""
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(["chrt", "--idle", "0", REPO / "scripts/lint"], stdout=log,
                              stderr=log) as lint:
            tally = test(batches, arguments)
        log.seek(0)
        print(log.read(), end="")
    if lint.returncode:
        tally.fail("scripts/lint")
    return tally


def main() -> int:
    arguments = parse_arguments()
    batches = plan.batches(arguments.selection, arguments.all)
    Thread(target=fetch, args=[batches], daemon=True).start()
    if build(batches):
        tally = (test_and_lint if arguments.lint else test)(batches, arguments)
    else:
        tally = Tally()
        tally.fail("the build")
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
