"""What naming objects adds to the cost of a context switch, for each way of waiting.

All of that is spent in the hooks, so only the workload's own time counts: its best lap, in the
median round.
"""
import argparse
import sys
from functools import partial
from statistics import median

from harness import Figures, interleave
from offwake import Attach, nothing, ours, run_parts
from why import traced

# On a Unix socket, a read also wakes the other end, so the number of switches depends on timing.
WAYS = ("pipe", "tcp", "poll", "epoll")


def best_lap_ns(attach: Attach, trips: int, way: str) -> float:
    return traced(attach, "offwake/rally", trips, 1, way)[1]["best_lap_ns"]


def compare(figures: Figures, options: argparse.Namespace, command: str, without: Attach,
            with_objects: Attach) -> None:
    contenders = {"": nothing, "off": without, "on": with_objects}
    for way in WAYS:
        laps = interleave({name: partial(best_lap_ns, attach, options.trips, way)
                           for name, attach in contenders.items()}, options.rounds)
        usual = {name: median(values) for name, values in laps.items()}
        off, on = usual["off"] - usual[""], usual["on"] - usual[""]
        figures.add(f"{way}: a switch, with no tracer", usual[""], "ns")
        figures.add(f"{way}: added by {command} without objects", off, "ns")
        figures.add(f"{way}: added by {command} with objects", on, "ns")
        figures.add(f"{way}: {command} with objects, in times without", on / off, at_most=1.15,
                    digits=2)


def why(figures: Figures, options: argparse.Namespace) -> None:
    compare(figures, options, "why", ours("why", "--no-objects"), ours("why"))


def offwake(figures: Figures, options: argparse.Namespace) -> None:
    compare(figures, options, "offwake", ours("offwake"), ours("offwake", "--objects"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench objects", description=__doc__)
    return run_parts(parser, why, offwake)


if __name__ == "__main__":
    sys.exit(main())
