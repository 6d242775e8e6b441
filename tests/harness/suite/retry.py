"""Which failed tests may run once more.

A busy host can stall an emulated CPU for longer than a test allows. That is the only excuse, so it
holds only in a guest, only for a test that is tagged `timing`, and only while the kernel is sound.
"""

import re

from .plan import HOST, TestFile
from .tap import Tally

_KERNEL_FAULT = re.compile(r"\b(Oops|BUG|Kernel panic|Internal error|WARNING: CPU)\b")


def excused(place: str, file: TestFile, tally: Tally, status: int, console: str) -> list[str]:
    """The names of the file's failed tests, if every failure has that excuse.

    `status` is the guest's, and `console` is what its kernel printed.
    """
    if place == HOST or status or _KERNEL_FAULT.search(console):
        return []
    names = tally.failed_names
    return names if len(names) == tally.failed and set(names) <= file.timing_tests else []


def name_filter(names: list[str]) -> str:
    """A POSIX regular expression for exactly these names."""
    return "^(" + "|".join(re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", name) for name in names) + ")$"
