"""What the agent's history costs: memory beside real servers, disk for a day, time for an answer.

The day and the week are those of the host of tests/workloads/agent/simulated.h.
"""
import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from agent import CPUS, Agent, agent, cgroup, inside, own_seconds
from harness import (BPFPROF, REPO, WORKLOADS, Figures, free_port, map_bytes, mapped_map_bytes,
                     redis, require, running, tracer_peak_bytes)
from offwake import MB, run_parts
from why import positive

sys.path.append(str(REPO / "tests/harness"))
from realprograms.programs import postgres  # noqa: E402

DAY = 86400
ROWS = 3000
VIEWS = ("/", "/why", "/stalls")


def megabytes_in(directory: str) -> float:
    return sum(file.stat().st_size for file in Path(directory).iterdir()) / MB


def peak_megabytes(it: Agent) -> float:
    return (tracer_peak_bytes(it.pid) + map_bytes(it.pid) - mapped_map_bytes(it.pid)) / MB


@contextmanager
def busy_servers(group: Path) -> Iterator[None]:
    """Redis with 50 clients, PostgreSQL with 32, and a compiler that starts again and again."""
    with ExitStack() as stack:
        port = free_port()
        (group / "cgroup.procs").write_text(str(stack.enter_context(redis(port))))
        database = stack.enter_context(postgres())
        (group / "cgroup.procs").write_text(str(database.pid))
        loads: list[list[object]] = [
            [require("redis-benchmark", "redis-tools"), "-p", port, "-l", "-t", "set,get"],
            [*database.load[:-1], "-c", 32, "-T", DAY, "postgres"],
            ["sh", "-c", "while echo '#include <stdio.h>' | cc -xc -c -o /dev/null -; do :; done"]]
        for load in loads:
            stack.enter_context(running(inside(group, *load), stdout=subprocess.DEVNULL))
        yield
        (group / "cgroup.kill").write_text("1")


def memory(figures: Figures, options: argparse.Namespace) -> None:
    """The agent is scraped every 15 s, and each time asked for a page of its whole history."""
    with cgroup() as group, busy_servers(group), tempfile.TemporaryDirectory() as directory, \
            agent(["--cgroup", group, "--data-dir", directory]) as it:
        began, first = time.monotonic(), it.metrics()
        for turn in range(options.seconds // 15):
            time.sleep(15)
            it.metrics()
            it.get(f"{VIEWS[turn % len(VIEWS)]}?from=1")
        last = it.metrics()
        figures.add("busy servers: peak memory, with maps", peak_megabytes(it), "MB", at_most=120,
                    digits=1)
        figures.add("busy servers: disk", megabytes_in(directory), "MB", digits=1)
        figures.add("busy servers: share of all CPU time, by its own count",
                    100 * (own_seconds(last) - own_seconds(first)) / CPUS
                    / (time.monotonic() - began), "%", digits=2)
        figures.add("busy servers: share of waits with stacks", last["stack_share_ratio"], digits=4)


def replay(directory: str, start: int, *stretches: int) -> float:
    """Returns the megabytes that it leaves."""
    subprocess.run([str(word) for word in
                    (WORKLOADS / "agent/replay", directory, ROWS, start, *stretches)],
                   check=True, stdout=subprocess.DEVNULL)
    return megabytes_in(directory)


def slowest_answer(it: Agent, start: int, end: int, ranges: int) -> float:
    """Lengths are spread evenly by their logarithm. The agent rests after each page."""
    chance, slowest = random.Random(18), 0.0
    for turn in range(ranges):
        length = (end - start) ** (1 if turn < len(VIEWS) else chance.uniform(0.2, 1))
        first = chance.uniform(start, end - length)
        narrowed = "&cgroup=/shop/part1" if turn % 4 == 3 else ""
        began = time.monotonic()
        it.get(f"{VIEWS[turn % len(VIEWS)]}?from={first:.0f}&seconds={length:.0f}{narrowed}")
        taken = time.monotonic() - began
        slowest = max(slowest, taken)
        time.sleep(10 * taken)
    return slowest


def day(figures: Figures, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as directory:
        figures.add("a day: disk", replay(directory, int(time.time()) // DAY * DAY - DAY, DAY, 10),
                    "MB", at_most=100, digits=1)


def week(figures: Figures, options: argparse.Namespace) -> None:
    """To save time, all but its last two hours are written in steps of five minutes."""
    end = int(time.time()) // 300 * 300
    with tempfile.TemporaryDirectory() as directory, running(["sleep", DAY]) as sleeper:
        figures.add("a week: disk",
                    replay(directory, end - 7 * DAY, 7 * DAY - 7200, 300, 7200, 10), "MB", digits=1)
        with agent(["-p", sleeper.pid, "--data-dir", directory]) as it:
            figures.add(f"a week: the slowest page of {options.ranges} ranges",
                        slowest_answer(it, end - 7 * DAY, end, options.ranges), "s", at_most=1,
                        digits=2)
            figures.add("a week: peak memory, with maps", peak_megabytes(it), "MB", at_most=120,
                        digits=1)


def kills(figures: Figures, options: argparse.Namespace) -> None:
    """The whole agent is killed 200 times, with steps of 0.1 s. Each start opens what is left."""
    chance, lost = random.Random(18), []
    with tempfile.TemporaryDirectory() as directory, running(["sleep", DAY]) as sleeper:
        command = [BPFPROF, "agent", "--listen", "127.0.0.1:0", "--collect", "waits", "--step", 0.1,
                   "-p", sleeper.pid, "--data-dir", directory]
        for _ in range(200):
            with running(command, stderr=subprocess.PIPE) as process:
                if not any(line.startswith("Tracing") for line in process.stderr or []):
                    sys.exit("the agent did not start again")
                time.sleep(chance.uniform(0.2, 0.4))
                os.kill(process.pid, signal.SIGKILL)
                killed = time.time()
            answer = json.loads(subprocess.check_output(
                [BPFPROF, "report", "-i", directory, "--from", f"{killed - 1:.3f}", "--to",
                 f"{killed:.3f}", "--format", "json"]))
            covered = subprocess.check_output(["date", "+%s.%N", "-d", answer["covered"]["to"]])
            lost.append(killed - float(covered))
    figures.add("200 kills: the most that one lost", 1000 * max(lost), "ms")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench history", description=__doc__)
    parser.add_argument("--seconds", type=positive, default=960,
                        help="for which memory runs (default: 960)")
    parser.add_argument("--ranges", type=positive, default=36, help="(default: 36)")
    return run_parts(parser, memory, day, week, kills)


if __name__ == "__main__":
    sys.exit(main())
