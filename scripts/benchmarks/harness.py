"""What the benchmarks share: interleaved rounds, tracers, gated workloads and the table of figures.

A machine's speed drifts, so figures are only ever compared within one run, with the contenders
taking turns. Noise can only add time, so the best round of each is the estimate.
"""
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Optional, Union

REPO = Path(__file__).resolve().parents[2]
BPFPROF = os.environ.get("BPFPROF", str(REPO / "build/bpfprof"))
WORKLOADS = Path(os.environ.get("WORKLOADS", REPO / "build/tests/workloads"))
PATIENCE_S = 120


def interleave(contenders: Mapping[str, Callable[[], float]],
               rounds: int) -> dict[str, list[float]]:
    """Measures each contender once a round. Each round starts with a different one."""
    names = list(contenders)
    results: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contenders[name]())
    return results


def best_of(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    return {name: min(values) for name, values in interleave(contenders, rounds).items()}


def require(program: str, package: str) -> str:
    path = shutil.which(program, path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")
    return path or sys.exit(f"{program} is not installed; run: apt-get install {package}")


def wait_until(condition: Callable[[], object], what: str, poll_s: float = 0.002) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what} after {PATIENCE_S} s")
        time.sleep(poll_s)


def cpu_ns(pid: int) -> int:
    """CPU time of all of a process's threads, past and present."""
    return time.clock_gettime_ns(~pid << 3 | 2)  # what clock_getcpuclockid(3) computes


def with_reader(pid: int) -> list[int]:
    """A process and, if it is bpfprof, the child that reads files for it."""
    found = [pid]
    with suppress(OSError):  # one of them has exited
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/comm").read_text() == "bpfprof-reader\n":
                found.append(int(child))
    return found


def tracer_cpu_ns(pid: int) -> int:
    return sum(map(cpu_ns, with_reader(pid)))


def descriptors(pid: int) -> Iterator[dict[str, str]]:
    """The fields of each /proc/PID/fdinfo file."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            lines = path.read_text().splitlines()
        except OSError:
            continue  # closed meanwhile
        yield {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def map_bytes(pid: int) -> int:
    """Kernel memory of the BPF maps that a process holds."""
    return sum({fd["map_id"]: int(fd["memlock"]) for fd in descriptors(pid)
                if "map_type" in fd}.values())


def mapped_map_bytes(pid: int) -> int:
    """The part of those maps that the process has mapped, and that its resident size has too."""
    total, counts = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if not line.split()[0].endswith(":"):
            counts = line.endswith("anon_inode:bpf-map")
        elif counts and line.startswith("Rss:"):
            total += int(line.split()[1]) * 1024
    return total


def peak_rss_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def tracer_peak_bytes(pid: int) -> int:
    """Of its reader, which is forked from it, only the pages count that the two do not share."""
    return peak_rss_bytes(pid) + sum(
        int(line.split()[1]) * 1024 for reader in with_reader(pid) if reader != pid
        for line in Path(f"/proc/{reader}/smaps_rollup").read_text().splitlines()
        if line.startswith("Private_"))


@contextmanager
def running(command: Sequence[object], stop: int = signal.SIGKILL,
            **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A process that gets the signal `stop`, and is waited for, when the block ends."""
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()


def read_back(file: IO[str]) -> str:
    """What a child has written so far, without moving the file offset that it shares."""
    return os.pread(file.fileno(), 1 << 24, 0).decode(errors="replace")


@contextmanager
def tracer(command: Sequence[object], links: int = 0,
           stdout: Union[IO[str], int] = subprocess.DEVNULL) -> Iterator["subprocess.Popen[str]"]:
    """A tracer whose probes are live, interrupted when the block ends.

    bpfprof says when it is live. For another tool, give the number of BPF links that it attaches.
    """
    with tempfile.TemporaryFile("w+") as log:
        with running(command, signal.SIGINT, stdin=subprocess.DEVNULL,
                     stdout=stdout, stderr=log) as process:
            def live() -> bool:
                if process.poll() is not None:
                    sys.exit(f"{command[0]} ended before it was tracing:\n{read_back(log)}")
                if links:
                    return sum("link_id" in fd for fd in descriptors(process.pid)) >= links
                return "\nTracing" in "\n" + read_back(log)

            wait_until(live, f"{command[0]} to attach")
            yield process
        if not links and process.returncode:
            sys.exit(f"{command[0]} failed with status {process.returncode}:\n{read_back(log)}")


class Workload:
    """A program held at the gate of tests/workloads/workload.h."""

    def __init__(self, process: "subprocess.Popen[str]", truth: IO[str]) -> None:
        self.process, self.pid, self.truth = process, process.pid, truth
        self.expect("ready")

    def expect(self, word: str) -> None:
        assert self.process.stderr
        line = self.process.stderr.readline().strip()
        if line != word:
            sys.exit(f"the workload said {line!r}, not {word!r}")

    def run(self) -> list[dict[str, Any]]:
        """Lets it work, and returns what it measured. It stays alive afterwards."""
        print(file=self.process.stdin, flush=True)
        self.expect("done")
        return [json.loads(line) for line in read_back(self.truth).splitlines()]


@contextmanager
def workload(name: str, *arguments: object) -> Iterator[Workload]:
    with tempfile.TemporaryFile("w+") as truth, \
            running([WORKLOADS / name, *arguments], stdin=subprocess.PIPE, stdout=truth,
                    stderr=subprocess.PIPE, env={**os.environ, "WORKLOAD_GATE": "1"}) as process:
        yield Workload(process, truth)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def server(command: Sequence[object], ready: str, stop: int = signal.SIGKILL,
           **options: Any) -> Iterator[int]:
    """The pid of a server that has printed `ready`, and so holds the port that it was given."""
    with tempfile.TemporaryFile("w+") as log, \
            running(command, stop, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                    **options) as process:
        wait_until(lambda: ready in read_back(log) or process.poll() is not None, str(command[0]))
        if process.poll() is not None:
            sys.exit(f"{command[0]} did not start:\n{read_back(log)}")
        yield process.pid


@contextmanager
def redis(port: int) -> Iterator[int]:
    command = [require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", port,
               "--save", ""]
    with tempfile.TemporaryDirectory() as home, server(command, "Ready to accept", cwd=home) as pid:
        yield pid


class Figures:
    """Prints figures as they come, each beside its target if it has one."""

    def __init__(self) -> None:
        self.missed = 0

    def add(self, name: str, value: float, unit: str = "", at_most: Optional[float] = None,
            digits: int = 0) -> None:
        line = f"{name:<60} {value:>10,.{digits}f} {unit:<4}"
        if at_most is not None:
            met = value <= at_most
            self.missed += not met
            line += f" target: at most {at_most:g}, {'met' if met else 'MISSED'}"
        print(line.rstrip(), flush=True)

    def exit_status(self) -> int:
        return 1 if self.missed else 0
