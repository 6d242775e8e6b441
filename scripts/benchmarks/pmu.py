"""What throttle and pmu-sched-audit add to a context switch, in instructions.

Both need hooks and a PMU that few virtual machines have, so this runs in an emulated arm64 guest.
There QEMU makes each instruction take one nanosecond, and a time is a count of instructions. It
says nothing of cache misses, or of what the traps of kprobes cost on real hardware.
"""
import argparse
import json
import os
import subprocess
import sys

from harness import REPO, Figures

BUILD = REPO / "build/arm64"
TRACERS = ("none", "throttle", "pmu-sched-audit")
LOADS = {
    "without perf events": "",
    "with two counters": "perf stat -o /dev/null -e cycles,instructions --",
}


def script() -> str:
    """Prints one line of JSON for each load and tracer, in turn."""
    rally = f"{BUILD}/tests/workloads/offwake/rally 2048"
    return "\n".join(
        f"{prefix} {rally}" if tracer == "none" else
        f"{BUILD}/bpfprof {tracer} -o /dev/null -- {prefix} {rally} 2>/dev/null"
        for prefix in LOADS.values() for tracer in TRACERS)


def main() -> int:
    argparse.ArgumentParser(prog="scripts/bench pmu", description=__doc__).parse_args()
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "ARCH=arm64", "all", "workloads"],
                   cwd=REPO, check=True, stdout=subprocess.DEVNULL)
    settings = {"GUEST_SMP": "1", "GUEST_QEMU": "-icount shift=0,sleep=off", "GUEST_TIMEOUT": "900"}
    lines = iter(subprocess.check_output(
        ["scripts/guest", "arm64", "6.12", "--", "sh", "-ec", script()], cwd=REPO,
        env=os.environ | settings, text=True).splitlines())
    figures = Figures()
    for load in LOADS:
        bare, *traced = (json.loads(next(lines))["best_lap_ns"] for _ in TRACERS)
        figures.add(f"a switch {load}: instructions", bare)
        for tracer, count in zip(TRACERS[1:], traced):
            figures.add(f"a switch {load}: added by {tracer}", count - bare)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
