"""What tracing costs real servers: throughput and p99 of redis-benchmark and pgbench.

Each tracer follows the one process that serves the load, and takes what stacks it can of its waits
and wakers. All take turns on one server, and the median round of each counts. Client and
server share a CPU: the time that an idle one takes to wake varies by more than any tracer adds.

The part `crowd` gives Redis 50 clients on a CPU of their own. Its figure is the CPU time of server,
clients and tracer for each request, which is steadier than the throughput.
"""
import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from harness import (BPFPROF, REPO, Figures, cpu_ns, descriptors, free_port, interleave, redis,
                     require, running, tracer, tracer_cpu_ns, wait_until)
from offwake import PEERS, nothing, ours, peers
from offwake import Attach as AttachCounted

sys.path.append(str(REPO / "tests/harness"))
from realprograms.programs import newest_child, postgres  # noqa: E402

UNTRACED = "untraced"
CPU = max(os.sched_getaffinity(0))
ON_CPU = ["taskset", "-c", str(CPU)]
BPFTRACE = """
tracepoint:sched:sched_switch {
    if (args->prev_pid == $1) { @since = nsecs; @kernel = kstack; @user = ustack; }
    if (args->next_pid == $1 && @since) { @off[@kernel, @user] = sum(nsecs - @since); }
}
tracepoint:sched:sched_waking /args->pid == $1/ { @wakers[comm, kstack, ustack] = count(); }
"""
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c", 'mountpoint -q "$0" || mount -t tracefs none "$0"'
                '; exec "$@"', "/sys/kernel/tracing"]

Attach = Callable[[ExitStack, int], None]
# Requests a second, and the 99th percentile of their latency in microseconds.
Result = tuple[float, float]


def offwake(stack: ExitStack, pid: int) -> None:
    stack.enter_context(tracer([BPFPROF, "offwake", "-p", pid]))


def bcc(stack: ExitStack, pid: int) -> None:
    for tool, links in ("offcputime", 1), ("wakeuptime", 2):
        stack.enter_context(tracer([require(tool, "libbpf-tools"), "-p", pid], links))


def await_perf_events(process: "subprocess.Popen[str]", count: int) -> None:
    def opened() -> bool:
        if process.poll() is not None:
            sys.exit(f"{process.args!r} ended before it was tracing")
        links = Path(f"/proc/{process.pid}/fd").iterdir()
        try:
            return sum("perf_event" in os.readlink(link) for link in links) >= count
        except FileNotFoundError:  # closed meanwhile
            return False

    wait_until(opened, "perf events to be opened")


def bpftrace(stack: ExitStack, pid: int) -> None:
    command = [*WITH_TRACEFS, require("bpftrace", "bpftrace"), "-e", BPFTRACE, pid]
    process = stack.enter_context(running(command, stdout=subprocess.DEVNULL))
    wait_until(lambda: sum("prog_type" in fd for fd in descriptors(process.pid)) >= 2
               or process.poll() is not None, "bpftrace")
    await_perf_events(process, 4)


def perf(stack: ExitStack, pid: int) -> None:
    directory = stack.enter_context(tempfile.TemporaryDirectory())
    command = [require("perf", "linux-perf"), "record", "-q", "-e", "sched:sched_switch",
               "--call-graph", "dwarf", "-o", f"{directory}/perf.data", "-p", pid]
    await_perf_events(stack.enter_context(running([*WITH_TRACEFS, *command])), 1)
    wait_until(lambda: Path(directory, "perf.data").stat().st_size, "perf's header")


TRACERS: dict[str, Attach] = {
    UNTRACED: lambda stack, pid: None,
    "bpfprof offwake": offwake,
    "offcputime + wakeuptime": bcc,
    "bpftrace": bpftrace,
    "perf record, DWARF": perf,
}


def load_redis(pid: int, port: int, attach: Attach, seconds: int) -> Result:
    with ExitStack() as stack:
        os.sched_setaffinity(pid, {CPU})
        attach(stack, pid)
        output = subprocess.check_output(
            [*ON_CPU, require("redis-benchmark", "redis-tools"), "-h", "127.0.0.1", "-p", str(port),
             "-c", "1", "-n", str(40_000 * seconds), "-t", "set", "--csv"], text=True)
    row, = csv.DictReader(output.splitlines())
    return float(row["rps"]), 1000 * float(row["p99_latency_ms"])


def crowd_ns_per_request(pid: int, port: int, attach: AttachCounted, requests: int) -> float:
    def spent_ns() -> float:
        clients = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (cpu_ns(pid) + sum(map(tracer_cpu_ns, tracers))
                + 1e9 * (clients.ru_utime + clients.ru_stime))

    with ExitStack() as stack:
        tracers = attach(stack, pid)
        before = spent_ns()
        subprocess.run(["taskset", "-c", str(min(os.sched_getaffinity(0))),
                        require("redis-benchmark", "redis-tools"), "-h", "127.0.0.1",
                        "-p", str(port), "-c", "50", "-n", str(requests), "-t", "set"], check=True,
                       stdout=subprocess.DEVNULL)
        spent = spent_ns() - before
    return spent / requests


def crowd(figures: Figures, options: argparse.Namespace) -> None:
    contenders = {UNTRACED: nothing, "offwake": ours("offwake"), "why": ours("why"), PEERS: peers}
    port = free_port()
    with redis(port) as pid:
        os.sched_setaffinity(pid, {CPU})
        times = interleave({
            name: partial(crowd_ns_per_request, pid, port, attach, 100_000 * options.seconds)
            for name, attach in contenders.items()}, options.rounds)
    for name, values in times.items():
        for title, value in zip(("first quartile", "median", "third quartile"), quantiles(values)):
            figures.add(f"50 clients, {name}: CPU a request, {title}", value, "ns")


def load_postgres(pid: int, pgbench: list[str], attach: Attach, seconds: int) -> Result:
    """One connection sleeps in \\shell until its backend is traced, and then makes selects."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        home = Path(name)
        (home / "script").write_text(
            f"\\if :held\n\\shell touch {home}/ready; until [ -e {home}/go ]; do sleep 0.01; done\n"
            "\\set held 0\n\\endif\n\\set id random(1, 100000)\n"
            "SELECT abalance FROM pgbench_accounts WHERE aid = :id;\n")
        client = stack.enter_context(running(
            [*ON_CPU, *pgbench, "-n", "-D", "held=1", "-f", "script", "-t", 15_000 * seconds,
             "--log", "postgres"], cwd=home, stdout=subprocess.DEVNULL))
        wait_until((home / "ready").exists, "pgbench")
        backend = newest_child(pid)
        os.sched_setaffinity(backend, {CPU})
        attach(stack, backend)
        (home / "go").touch()
        if client.wait():
            sys.exit("pgbench failed")
        log, = home.glob("pgbench_log.*")
        times = sorted(int(line.split()[2]) for line in log.read_text().splitlines()[1:])
    return len(times) / sum(times) * 1e6, times[len(times) * 99 // 100]


def compare(figures: Figures, title: str, load: Callable[[Attach], Result], rounds: int) -> None:
    names = list(TRACERS)
    results: dict[str, list[Result]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            results[name].append(load(TRACERS[name]))
    rates = {name: median(rate for rate, _ in results[name]) for name in names}
    for name in names:
        figures.add(f"{title}, {name}: throughput", rates[name], "/s")
        figures.add(f"{title}, {name}: p99", median(p99 for _, p99 in results[name]), "us")
    best_peer = max(rates[name] for name in names[2:])
    figures.add(f"{title}: the best peer's throughput over bpfprof's", best_peer / rates[names[1]],
                at_most=1, digits=2)


def single(figures: Figures, options: argparse.Namespace) -> None:
    port = free_port()
    with redis(port) as pid:
        compare(figures, "redis", lambda attach: load_redis(pid, port, attach, options.seconds),
                options.rounds)
    with postgres() as server:
        pgbench = [str(word) for word in server.load[:server.load.index("-n")]]
        compare(figures, "PostgreSQL",
                lambda attach: load_postgres(server.pid, pgbench, attach, options.seconds),
                options.rounds)


def main() -> int:
    parts = {"single": single, "crowd": crowd}
    parser = argparse.ArgumentParser(prog="scripts/bench servers", description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="(default: both)")
    parser.add_argument("--rounds", type=int, default=15, help="(default: 15)")
    parser.add_argument("--seconds", type=int, default=1, help="of a round, roughly (default: 1)")
    options = parser.parse_args()
    if options.rounds < 2 or options.seconds < 1:
        parser.error("--rounds must be at least 2, and --seconds at least 1")

    figures = Figures()
    for name in [options.part] if options.part else parts:
        parts[name](figures, options)
    return figures.exit_status()


if __name__ == "__main__":
    sys.exit(main())
