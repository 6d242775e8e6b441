"""What the agent costs under a ping-pong load, and whether its ceiling holds.

The cost is not taken from the agent. It is what each context switch of the load takes more than
without the agent, times their number, plus the CPU time of the agent's process.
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
SAMPLE_S = 0.25
SAMPLES = 12
TOLERANCE = 1.5
DEEP = 500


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


def ns_per_switch(pid: int) -> float:
    def sample() -> float:
        time_before, count_before = cpu_ns(pid), switches(pid)
        time.sleep(SAMPLE_S)
        return (cpu_ns(pid) - time_before) / max(switches(pid) - count_before, 1)

    return median(sample() for _ in range(SAMPLES))


@dataclass
class Cost:
    percent: float
    own_percent: float  # by the agent's own counters
    added_ns: float
    rate: float
    share: float


def own_seconds(metrics: dict[str, float]) -> float:
    return sum(value for name, value in metrics.items() if "_cpu_seconds_total" in name)


def measure(group: Path, load: int, options: Sequence[object]) -> Cost:
    bare = ns_per_switch(load)
    with agent(["--cgroup", group, *options]) as it:
        time.sleep(SETTLE_S)
        first = it.metrics()
        began, count, loader = time.monotonic_ns(), switches(load), tracer_cpu_ns(it.pid)
        traced = ns_per_switch(load)
        last = it.metrics()
        elapsed, count = time.monotonic_ns() - began, switches(load) - count
        loader = tracer_cpu_ns(it.pid) - loader
    added = traced - (bare + ns_per_switch(load)) / 2
    return Cost(100 * (added * count + loader) / elapsed / CPUS,
                1e11 * (own_seconds(last) - own_seconds(first)) / elapsed / CPUS,
                added, 1e9 * count / elapsed, last["stack_share_ratio"])


def ping_pong(figures: Figures, ceiling: float, rounds: int, pause_us: int = 0,
              depth: int = 0, judged: bool = True) -> float:
    """Returns the cost. With a pause, the load rests so long after every hundred trips."""
    command = [WORKLOADS / "agent/stall", "volley", 86400, pause_us, depth]
    with cgroup() as group, running(inside(group, *command)) as load:
        costs = [measure(group, load.pid, ["--max-overhead", ceiling]) for _ in range(rounds)]
    title = f"{'paced' if pause_us else 'flat out'}, depth {depth}, --max-overhead {ceiling:g}"
    figures.add(f"{title}: switches", median(cost.rate for cost in costs), "/s")
    figures.add(f"{title}: added to each", median(cost.added_ns for cost in costs), "ns")
    figures.add(f"{title}: share with stacks", median(cost.share for cost in costs), digits=4)
    figures.add(f"{title}: cost by its own count", median(cost.own_percent for cost in costs), "%",
                digits=2)
    percent = median(cost.percent for cost in costs)
    figures.add(f"{title}: cost", percent, "%", TOLERANCE * ceiling if judged else None, digits=2)
    return percent


def hold_ceilings(figures: Figures, rounds: int) -> None:
    """No ceiling can hold below the cost of exact totals, so that is measured and shown first.

    Only deep stacks cost so much more than the totals that an agent without a ceiling would fail.
    """
    ping_pong(figures, 100, rounds, judged=False)
    least = ping_pong(figures, 0.001, rounds, judged=False)
    ping_pong(figures, 100, rounds, depth=DEEP, judged=False)
    ping_pong(figures, round(least * 1.2, 1), rounds, depth=DEEP)
    ping_pong(figures, 100, rounds, 20_000 // CPUS, DEEP, judged=False)
    ping_pong(figures, 1, rounds, 20_000 // CPUS, DEEP)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    figures = Figures()
    hold_ceilings(figures, rounds)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
