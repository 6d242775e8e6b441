"""What naming objects adds to the cost of a context switch, for each way of waiting.

The cost of a switch is measured as in the benchmark of why.
"""
import argparse
import sys
from functools import partial

from harness import Figures, best_of
from offwake import Attach, nothing, ours, run_parts
from why import idle_ns, traced

WAYS = ("pipe", "unix", "tcp", "poll", "epoll")


def ns_per_switch(attach: Attach, trips: int, way: str, idle: float) -> float:
    in_tracers, truth = traced(attach, "offwake/rally", trips, 1, way)
    return truth["best_lap_ns"] + max(in_tracers - idle, 0) / truth["switches"]


def compare(figures: Figures, options: argparse.Namespace, command: str, without: Attach,
            with_objects: Attach) -> None:
    contenders = {"": nothing, "off": without, "on": with_objects}
    idle = {name: idle_ns(attach, "offwake/rally") for name, attach in contenders.items()}
    for way in WAYS:
        best = best_of({name: partial(ns_per_switch, attach, options.trips, way, idle[name])
                        for name, attach in contenders.items()}, options.rounds)
        off, on = best["off"] - best[""], best["on"] - best[""]
        figures.add(f"{way}: a switch, with no tracer", best[""], "ns")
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
