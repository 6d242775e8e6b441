"""What the agent costs under a ping-pong load, and whether its ceiling holds.

The cost is not taken from the agent. It is what each context switch of the load takes more than
without the agent, times their number, plus the CPU time of the agent's process.
It is a mean over several seconds, as the agent may watch for only a part of each.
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

from harness import (BPFPROF, WORKLOADS, Figures, cpu_ns, free_port, running, tracer,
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


def switches(pid: int) -> int:
    return sum(int(line.split()[1]) for status in Path(f"/proc/{pid}/task").glob("*/status")
               for line in status.read_text().splitlines() if "ctxt_switches" in line)


def ns_per_switch(pid: int, seconds: float) -> float:
    time_before, count_before = cpu_ns(pid), switches(pid)
    time.sleep(seconds)
    return (cpu_ns(pid) - time_before) / max(switches(pid) - count_before, 1)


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


def measure(group: Path, load: int, options: Sequence[object]) -> Cost:
    bare = ns_per_switch(load, BARE_S)
    with tempfile.TemporaryDirectory() as home, \
            agent(["--cgroup", group, "--data-dir", f"{home}/history", *options]) as it:
        time.sleep(SETTLE_S)
        first = it.metrics()
        began, count, loader = time.monotonic_ns(), switches(load), tracer_cpu_ns(it.pid)
        traced = ns_per_switch(load, TRACED_S)
        last = it.metrics()
        elapsed, count = time.monotonic_ns() - began, switches(load) - count
        loader = tracer_cpu_ns(it.pid) - loader
    added = traced - (bare + ns_per_switch(load, BARE_S)) / 2
    return Cost(100 * (added * count + loader) / elapsed / CPUS,
                1e11 * (own_seconds(last) - own_seconds(first)) / elapsed / CPUS,
                added, 1e9 * count / elapsed, last["stack_share_ratio"], last["watched_ratio"])


def ping_pong(figures: Figures, rounds: int, options: Sequence[object],
              at_most: float | None = None, rest_us: int = 0, depth: int = 0) -> None:
    """The load rests for `rest_us` after every hundred trips."""
    command = [WORKLOADS / "agent/stall", "volley", 86400, rest_us, depth]
    with cgroup() as group, running(inside(group, *command)) as load:
        costs = [measure(group, load.pid, options) for _ in range(rounds)]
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
