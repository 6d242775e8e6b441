"""The verdict on one test file, from the TAP that bats or cmocka printed and its exit status."""

import re
from dataclasses import dataclass, field

_PLAN = re.compile(r"1\.\.(\d+)$")
_RESULT = re.compile(r"(not )?ok \d+\b ?(.*?)(?: in \d+ms)?$")
_SKIP = re.compile(r" # skip\b", re.I)
_CMOCKA_NOISE = re.compile(r"# (not )?ok - |TAP version ")


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    remarks: list[str] = field(default_factory=list)  # all output but the plan and the passes
    failed_names: list[str] = field(default_factory=list)  # of the tests that ran and failed

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped

    def fail(self, reason: str, count: int = 1) -> None:
        self.failed += count
        self.remarks.append(f"not ok: {reason}")

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def judge(lines: list[str], status: int | None, expected: int) -> Tally:
    """Status is None if the file never ended. Expected stands in for a missing plan."""
    tally, plans = Tally(), []
    for line in lines:
        if plan := _PLAN.match(line):
            plans.append(int(plan[1]))
        elif not _CMOCKA_NOISE.match(line):
            _count(line, tally)

    planned = sum(plans) if plans else max(expected, 1)
    ran = tally.passed + tally.failed + tally.skipped
    ending = "never ended" if status is None else f"exit status {status}"
    if ran < planned:
        tally.fail(f"only {ran} of {planned} tests ran ({ending})", planned - ran)
    elif status != 0 and not tally.failed:
        tally.fail(ending)
    return tally


def _count(line: str, tally: Tally) -> None:
    result = _RESULT.match(line)
    if result and _SKIP.search(line):  # cmocka calls a skip "not ok"
        tally.skipped += 1
    elif result and result[1]:
        tally.failed += 1
        tally.failed_names.append(result[2])
    elif result:
        tally.passed += 1
        return
    tally.remarks.append(line)
