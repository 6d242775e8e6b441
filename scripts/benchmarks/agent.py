"""What the agent costs under a ping-pong load, and whether its ceiling holds.

The cost is not taken from the agent. It is what each context switch of the load takes more than
without the agent, times their number, plus the CPU time of the agent's process.
It is a mean over several seconds, as the agent may watch for only a part of each.

A machine's speed drifts within seconds by more than the agent costs. So a switch is measured in
laps of similar work without switches, which the load does in between. The median lap is taken, so
that the agent's interrupts count against the switches and do not cancel out.
"""
import argparse
import os
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import IO

from harness import (BPFPROF, WORKLOADS, Figures, free_port, read_back, running, tracer,
                     tracer_cpu_ns)

CPUS = os.cpu_count() or 1
SETTLE_S = 5
BARE_S = 3
TRACED_S = 8
TOLERANCE = 1.5
DEEP = 500
PACED_US = 9200


@dataclass
class Agent:
    pid: int
    port: int

    def get(self, path: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=60) as answer:
            return bytes(answer.read())

    def metrics(self) -> dict[str, float]:
        lines = self.get("/metrics").decode().splitlines()
        return {name.removeprefix("bpfprof_"): float(value) for name, _, value in
                (line.rpartition(" ") for line in lines if not line.startswith("#"))}


@contextmanager
def agent(options: Sequence[object]) -> Iterator[Agent]:
    port = free_port()
    with tracer([BPFPROF, "agent", "--listen", f"127.0.0.1:{port}", *options]) as process:
        yield Agent(process.pid, port)


@contextmanager
def cgroup() -> Iterator[Path]:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    root = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None)
    path = Path(tempfile.mkdtemp(prefix="bpfprof.", dir=root or sys.exit("mount cgroup v2 first")))
    try:
        yield path
    finally:
        for directory, _, _ in os.walk(path, topdown=False):
            os.rmdir(directory)


def inside(group: Path, *command: object) -> list[object]:
    return ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', group, *command]


@dataclass
class Stretch:
    """What the load did for some seconds."""
    elapsed_ns: int
    switches: int
    lap_ns: float
    laps_per_switch: float


def follow(log: IO[str], seconds: float) -> Stretch:
    began = time.monotonic_ns()
    time.sleep(seconds)
    whole_lines = read_back(log).split("\n")[:-1]
    numbers = ([int(word) for word in line.split()] for line in whole_lines if line[0].isdigit())
    at, cpu, count, lap = zip(*(line for line in numbers if line[0] >= began))
    laps = sum((cpu[i] - cpu[i - 1]) / lap[i] for i in range(1, len(at)))
    switches = count[-1] - count[0]
    return Stretch(at[-1] - at[0], switches, (cpu[-1] - cpu[0]) / laps, laps / switches)


@dataclass
class Cost:
    percent: float
    own_percent: float  # by the agent's own counters
    added_ns: float
    rate: float
    share: float
    watched: float


def own_seconds(metrics: dict[str, float]) -> float:
    return sum(value for name, value in metrics.items() if "_cpu_seconds_total" in name)


def measure(group: Path, log: IO[str], options: Sequence[object]) -> Cost:
    before = follow(log, BARE_S)
    with tempfile.TemporaryDirectory() as home, \
            agent(["--cgroup", group, "--data-dir", f"{home}/history", *options]) as it:
        time.sleep(SETTLE_S)
        first = it.metrics()
        began, loader = time.monotonic_ns(), tracer_cpu_ns(it.pid)
        traced = follow(log, TRACED_S)
        last = it.metrics()
        elapsed, loader = time.monotonic_ns() - began, tracer_cpu_ns(it.pid) - loader
    bare = (before.laps_per_switch + follow(log, BARE_S).laps_per_switch) / 2
    added_ns = (traced.laps_per_switch - bare) * traced.lap_ns
    per_ns = traced.switches / traced.elapsed_ns
    return Cost(100 * (added_ns * per_ns + loader / elapsed) / CPUS,
                1e11 * (own_seconds(last) - own_seconds(first)) / elapsed / CPUS,
                added_ns, 1e9 * per_ns, last["stack_share_ratio"], last["watched_ratio"])


def ping_pong(figures: Figures, rounds: int, options: Sequence[object],
              at_most: float | None = None, rest_us: int = 0, depth: int = 0) -> None:
    """The load rests for `rest_us` after every hundred trips."""
    command = [WORKLOADS / "agent/stall", "gauged", rest_us, depth]
    with cgroup() as group, tempfile.TemporaryFile("w+") as log, \
            running(inside(group, *command), stdout=log):
        costs = [measure(group, log, options) for _ in range(rounds)]
    print(f"{'paced' if rest_us else 'flat out'}, depth {depth}:", *options, flush=True)
    figures.add("  switches", median(cost.rate for cost in costs), "/s")
    figures.add("  added to each", median(cost.added_ns for cost in costs), "ns")
    figures.add("  share with stacks", median(cost.share for cost in costs), digits=4)
    figures.add("  part that is watched", median(cost.watched for cost in costs), digits=3)
    # Noise can take the cost from outside below zero, so this one has to meet the target too.
    figures.add("  cost by its own count", median(cost.own_percent for cost in costs), "%",
                at_most, digits=2)
    figures.add("  cost in the best round", min(cost.percent for cost in costs), "%", digits=2)
    figures.add("  cost in the worst round", max(cost.percent for cost in costs), "%", digits=2)
    figures.add("  cost", median(cost.percent for cost in costs), "%", at_most, digits=2)


def hold_ceilings(figures: Figures, rounds: int) -> None:
    ping_pong(figures, rounds, ["--max-overhead", 1], TOLERANCE)
    ping_pong(figures, rounds, ["--max-overhead", 1], TOLERANCE, PACED_US, DEEP)


def without_ceiling(figures: Figures, rounds: int) -> None:
    ping_pong(figures, rounds, ["--max-overhead", 100])
    ping_pong(figures, rounds, ["--max-overhead", 1, "--no-pauses"])


def usual_host(figures: Figures, rounds: int) -> None:
    """With 20,000 switches a second."""
    ping_pong(figures, rounds, [], 0.5, PACED_US)
    ping_pong(figures, rounds, ["--max-overhead", 0.4], 0.5, PACED_US)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {"ceiling": hold_ceilings, "unbounded": without_ceiling, "usual": usual_host}
    parser.add_argument("part", nargs="?", choices=parts, help="(default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    figures = Figures()
    for name in [options.part] if options.part else parts:
        parts[name](figures, options.rounds)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
