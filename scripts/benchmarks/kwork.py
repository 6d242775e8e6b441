"""What `bpfprof kwork` adds to each event of a loopback UDP flood, and its memory.

Each packet is one NET_RX softirq. bpfprof traces all four types. It is set beside libbpf-tools'
softirqs and hardirqs, run together, and beside `perf kwork record`.

The cost is a few percent of a packet's, which is less than a machine's speed drifts. So each short
traced flood is compared with an untraced one just before and just after, and the median counts.
"""
import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

from harness import (BPFPROF, WORKLOADS, Figures, interleave, map_bytes, peak_rss_bytes, require,
                     tracer)

MB = 1e6
CPU = max(os.sched_getaffinity(0))
PACKETS = 3000
LONG_FLOOD = 500_000


def flood(*prefix: str, packets: int = PACKETS) -> float:
    """Nanoseconds a packet."""
    command = [*prefix, str(WORKLOADS / "kwork/load"), "cpu", str(CPU), "flood", str(packets)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return float(json.loads(done.stdout)["packet_ns"])


def under_bpfprof(view: str) -> float:
    with tempfile.TemporaryFile("w+") as out:
        with tracer([BPFPROF, "kwork", view, "--format", "json"], stdout=out):
            packet_ns = flood()
        out.seek(0)
        seen = sum(row["count"] for row in json.load(out)["rows"] if row["name"] == "NET_RX")
    if seen < PACKETS * 0.99:
        sys.exit(f"bpfprof saw {seen} of {PACKETS} packets")
    return packet_ns


def under_libbpf_tools() -> float:
    with tracer([require("softirqs", "libbpf-tools")], links=2), \
            tracer([require("hardirqs", "libbpf-tools")], links=2):
        return flood()


def under_perf() -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return flood(require("perf", "linux-perf"), "kwork", "record", "--no-buildid",
                     "--no-bpf-event", "-o", f"{scratch}/perf.data", "--")


def added_by(traced_flood: Callable[[], float]) -> float:
    before, traced, after = flood(), traced_flood(), flood()
    return traced - (before + after) / 2


def median_costs(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    results = interleave({name: partial(added_by, run) for name, run in contenders.items()}, rounds)
    return {name: statistics.median(costs) for name, costs in results.items()}


def compare_costs(figures: Figures, rounds: int) -> None:
    costs = median_costs({"kwork report": partial(under_bpfprof, "report"),
                          "softirqs and hardirqs": under_libbpf_tools}, rounds)
    costs |= median_costs({"kwork latency": partial(under_bpfprof, "latency"),
                           "perf kwork record": under_perf}, max(rounds // 12, 1))
    figures.add("a packet, untraced", statistics.median(flood() for _ in range(9)), "ns")
    for name, cost in costs.items():
        figures.add(f"added by {name}", cost, "ns")
    for rival, share in ("softirqs and hardirqs", 1), ("perf kwork record", 0.3):
        figures.add(f"kwork report / {rival}", costs["kwork report"] / costs[rival],
                    at_most=share, digits=2)


def measure_memory(figures: Figures, view: str) -> None:
    with tracer([BPFPROF, "kwork", view, "--interval", "0.05"]) as process:
        # A stall fills timehist's bounded queues now, so that a later one is not taken for growth.
        for _ in range(3):
            process.send_signal(signal.SIGSTOP)
            flood(packets=LONG_FLOOD // 10)
            process.send_signal(signal.SIGCONT)
            flood(packets=LONG_FLOOD // 10)
        sizes = []
        for packets in LONG_FLOOD // 4, LONG_FLOOD:
            flood(packets=packets)
            sizes.append((peak_rss_bytes(process.pid) + map_bytes(process.pid)) / MB)
    figures.add(f"kwork {view}: peak RSS and maps", sizes[1], "MB", at_most=32, digits=1)
    figures.add(f"kwork {view}: growth after the first fifth of the flood", sizes[1] - sizes[0],
                "MB", at_most=1, digits=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=120, help="default: %(default)s")
    figures = Figures()
    compare_costs(figures, parser.parse_args().rounds)
    for view in "report", "latency", "top", "timehist":
        measure_memory(figures, view)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
