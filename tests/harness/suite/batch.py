"""Run one batch of test files, and report each file as it ends."""

import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from . import REPO, retry, tap
from .plan import HOST, Batch, TestFile, build_directory

LOGS = REPO / "build/test-logs"
GUEST_SECONDS = 1800


@dataclass
class Outcome:
    place: str
    kernel: str = ""
    seconds: float = 0
    tallies: dict[object, tap.Tally] = field(default_factory=dict)  # by file
    status: int = 0  # of the whole batch
    console: str = ""  # what a guest's kernel printed
    second_tries: list[str] = field(default_factory=list)  # a line for each

    @property
    def tally(self) -> tap.Tally:
        total = tap.Tally()
        for tally in self.tallies.values():
            total.add(tally)
        return total

    @property
    def failures(self) -> list[str]:
        """Said again when the run ends, where a reader of a long log looks first."""
        return [line for name, tally in self.tallies.items() if tally.failed
                for line in (f"failed: {self.place} {name}",
                             *(f"     {remark:.300}" for remark in tally.remarks))]

    def record(self, name: object, tally: tap.Tally, seconds: float) -> None:
        self.tallies[name] = tally
        head = f"{'FAIL' if tally.failed else 'ok':4} {self.place:12} {name}: {tally}"
        remarks = "".join(f"     {line}\n" for line in tally.remarks)
        # One write, so that batches that run side by side do not mix their lines.
        print(f"{head} ({seconds:.0f} s)\n{remarks}", end="", flush=True)


def run(batch: Batch, name_filter: str) -> Outcome:
    """A test that retry.py excuses runs once more, alone, and its second result counts."""
    outcome = _run_once(batch, name_filter, batch.name)
    for file in batch.files:
        first = outcome.tallies[file.path]
        if names := retry.excused(batch.place, file, first, outcome.status, outcome.console):
            said = [f"second try: {batch.place} {file.path}: {name}" for name in names]
            print(*said, sep="\n", flush=True)
            again = _run_once(Batch(batch.place, batch.settings, [file]), retry.name_filter(names),
                              f"{batch.name}-{file.path.stem}-again")
            passed = min(again.tally.passed, len(names))
            first.passed += passed
            first.failed = max(len(names) - passed, again.tally.failed)
            outcome.seconds += again.seconds
            outcome.second_tries += said
    return outcome


def _run_once(batch: Batch, name_filter: str, log_name: str) -> Outcome:
    outcome, start = Outcome(batch.place), time.monotonic()
    console = LOGS / f"{log_name}.console"
    LOGS.mkdir(parents=True, exist_ok=True)
    console.unlink(missing_ok=True)
    with (open(LOGS / f"{log_name}.log", "w", buffering=1) as log,
          subprocess.Popen(_command(batch, name_filter, console), cwd=REPO,
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                           stderr=subprocess.STDOUT, text=True, errors="replace") as process):
        assert process.stdout
        stray = _follow(_logged(process.stdout, log), batch.files, outcome)
    outcome.status = process.returncode
    outcome.console = console.read_text(errors="replace") if console.exists() else ""
    if outcome.status and not outcome.tally.failed:
        tally = tap.Tally(remarks=stray)
        tally.fail(f"exit status {outcome.status}")
        outcome.record("after the last file", tally, 0)
    outcome.seconds = time.monotonic() - start
    return outcome


def _command(batch: Batch, name_filter: str, console: Path) -> list[str]:
    build = REPO / build_directory(batch.place)
    shared = Path(os.environ.get("BPFPROF_SHARED") or REPO.parent / "shared").resolve()
    tests = ["env", f"BPFPROF={build}/bpfprof", f"WORKLOADS={build}/tests/workloads",
             f"TEST_PLACE={batch.place}", f"BPFPROF_SHARED={shared}",
             str(Path(__file__).with_name("each.sh")), name_filter,
             *(str(file.program(batch.place)) for file in batch.files)]
    if batch.place == HOST:
        tests.insert(1, f"PATH={os.environ['PATH']}:/usr/sbin:/sbin")
        return tests if os.geteuid() == 0 else ["sudo", *tests]

    defaults = {"GUEST_TIMEOUT": str(GUEST_SECONDS), "GUEST_CONSOLE": str(console),
                "GUEST_SHARE": str(shared) if shared.is_dir() else ""}
    settings = {name: os.environ.get(name, value) for name, value in defaults.items()}
    return ["env", *map("=".join, (settings | dict(batch.settings)).items()),
            "scripts/guest", *batch.place.split("-"), "--", *tests]


def _logged(lines: Iterable[str], log: TextIO) -> Iterator[str]:
    for line in lines:
        log.write(line)
        if line.strip():
            yield line.rstrip()


def _follow(lines: Iterable[str], files: list[TestFile], outcome: Outcome) -> list[str]:
    """Judge every file, also those that the output never reaches. Returns what came after."""
    waiting, output, start = list(files), list[str](), time.monotonic()
    for line in lines:
        match line.split(" ", 1):
            case ["@@kernel", release]:
                outcome.kernel = release
            case ["@@begin", _]:
                output, start = [], time.monotonic()
            case ["@@end", status]:
                file = waiting.pop(0)
                outcome.record(file.path, tap.judge(output, int(status), file.tests),
                               time.monotonic() - start)
                output = []
            case _:
                output.append(line)
    for file in waiting:
        outcome.record(file.path, tap.judge(output, None, file.tests), time.monotonic() - start)
        output, start = [], time.monotonic()
    return output
