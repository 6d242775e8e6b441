"""gdb as the judge of stacks.

A thread that gdb stops leaves the CPU, wherever it was. That is a wait like any other, so the
profile must hold a row for that thread with the very frames that gdb then sees.
"""
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness import PATIENCE_S, require


@dataclass
class Frame:
    pc: int
    name: Optional[str]
    inlined: list[str]


@dataclass
class Mapping:
    start: int
    end: int
    offset: int
    path: str


def bare(name: str) -> str:
    """A function's name without what tools spell differently: parameters, templates, versions."""
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]", "", name)) != name:
        name = shorter
    return re.split(r"[@.]", (name.replace(" const", "").split() or [""])[-1])[0]


def read_mappings(pid: int) -> list[Mapping]:
    maps = Path(f"/proc/{pid}/maps").read_text()
    rows = re.findall(r"^(\w+)-(\w+) \S+ (\w+) \S+ \d+ +(\S.*)", maps, re.MULTILINE)
    return [Mapping(int(start, 16), int(end, 16), int(offset, 16), path)
            for start, end, offset, path in rows]


def read_aliases(files: list[str]) -> dict[str, set[str]]:
    """For each function, the names that share its address."""
    aliases: dict[str, set[str]] = defaultdict(set)
    for file in filter(lambda file: Path(file).exists(), files):
        at_address: dict[str, set[str]] = defaultdict(set)
        for table in ("--no-sort", "--dynamic"):
            listing = subprocess.run(["nm", "--defined-only", "--demangle", table, file],
                                     capture_output=True, text=True).stdout
            for address, name in re.findall(r"^(\w+) [TtWwi] (.*)", listing, re.MULTILINE):
                at_address[address].add(name)
        for names in at_address.values():
            if len(names) > 1:
                group = set(map(bare, names))
                for name in group:
                    aliases[name] |= group
    return aliases


class Oracle:
    """What gdb saw at each of `stops` moments in the life of a process."""

    def __init__(self, pid: int, stops: int) -> None:
        gdb = subprocess.run(
            [require("gdb", "gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off",
             "-iex", "set auto-load off", "-p", str(pid), "-ex", f"set $stops = {stops}",
             "-x", Path(__file__).with_name("in_gdb.py")],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE_S + stops)
        files = re.search(r"^FILES (.*)", gdb.stdout, re.MULTILINE)
        if not files:
            sys.exit(f"gdb could not read the stacks of process {pid}:\n{gdb.stderr}")
        self.mappings = read_mappings(pid)
        self.sections = [range(int(start, 16), int(end, 16)) for start, end
                         in re.findall(r"^\t0x(\w+) - 0x(\w+) is ", gdb.stdout, re.MULTILINE)]
        self.aliases = read_aliases(json.loads(files[1]))
        self.stacks = [(int(stack["tid"]), [Frame(**frame) for frame in stack["frames"]])
                       for stack in map(json.loads, re.findall(r"^STACK (.*)", gdb.stdout, re.M))]

    def mapping_of(self, frame: Frame) -> Optional[Mapping]:
        return next((m for m in self.mappings if m.start <= frame.pc < m.end), None)

    def reliable(self, frames: list[Frame]) -> list[Frame]:
        """The frames up to V8's generated code, which has no unwind rules: past it gdb guesses.

        V8 maps its builtins a second time, at an address that gdb knows no section at.
        """
        for depth, frame in enumerate(frames):
            known = any(frame.pc in section for section in self.sections)
            if not known or (frame.name or "").startswith("Builtins_"):
                return frames[:depth]
        return frames

    def is_named(self, frame: Frame, name: str) -> bool:
        mapping = self.mapping_of(frame)
        assert mapping
        if mapping.path == "[vdso]":  # gdb reads few of its symbols
            return "vdso" in name or "clock_gettime" in name or name == frame.name
        if frame.name:
            theirs = bare(frame.name)
            # Without debug information gdb takes `a__b` for a name in Ada, and prints `a.b`.
            return (frame.name in (name, name.replace("__", ".")) or
                    bare(name) in self.aliases.get(theirs, {theirs}) - {""})
        offset = frame.pc - mapping.start + mapping.offset
        return name in (f"{Path(mapping.path).name}+{at:#x}" for at in (offset, offset - 1))

    def agrees(self, frames: list[Frame], names: list[str]) -> bool:
        """Whether `names` has these frames, in order, and nothing but inlined functions between."""
        reliable, rest = self.reliable(frames), names
        for frame in reliable:
            skip = next((at for at, name in reversed(list(enumerate(rest[:len(frame.inlined) + 1])))
                         if self.is_named(frame, name)), None)
            if skip is None:
                return False
            rest = rest[skip + 1:]
        return not rest or len(reliable) < len(frames)
