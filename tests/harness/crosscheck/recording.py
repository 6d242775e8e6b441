"""Records tracepoints on all CPUs with perf, without stacks, and reads the events back.

The file is read here because `perf script` does not print `common_flags`, which says whether an
event happened in an interrupt.
"""
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import require

TRACEPOINTS = ["sched:sched_switch", "sched:sched_waking", "sched:sched_process_fork",
               "sched:sched_process_exec", "irq:irq_handler_entry", "irq:softirq_entry",
               "timer:hrtimer_expire_entry"]
RECORD_LOST, RECORD_SAMPLE = 2, 9
# IP, TID, TIME, CPU, PERIOD, RAW, REGS_USER and IDENTIFIER, and the layout of such a sample up to
# RAW's data. The user's stack pointer comes last, where a kernel thread has a zero.
SAMPLE_TYPE = 0x11587
SAMPLE = struct.Struct("32xQI4x8x4x")
FIELD = re.compile(r"field:(.*) (\w+)(?:\[\d+\])?;\toffset:(\d+);\tsize:(\d+)")

# Runs in a mount namespace, so that the machine is not left with a tracefs. perf records for as
# long as cat runs.
RECORDER = """
    mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
    for event; do cat "/sys/kernel/tracing/events/${event%:*}/${event#*:}/format"; done >formats
    IFS=,
    exec perf record -q -a -k monotonic -m 32M --no-buildid --no-buildid-cache --no-bpf-event \
        --synth no --sample-identifier --user-regs=sp -e "$*" -o perf.data -- cat
"""


@dataclass
class Event:
    time: int
    cpu: int
    name: str
    fields: dict[str, Any]
    user_sp: int


@contextmanager
def recording(directory: Path) -> Iterator[None]:
    require("perf", "linux-perf")
    with subprocess.Popen(["unshare", "--mount", "sh", "-ec", RECORDER, "sh", *TRACEPOINTS],
                          cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as perf:
        assert perf.stdin and perf.stdout
        perf.stdin.write(b"\n")
        perf.stdin.flush()
        if not perf.stdout.readline():
            sys.exit("perf did not start recording")
        yield
    if perf.returncode:
        sys.exit(f"perf failed with status {perf.returncode}")


class Format:
    """The layout of one tracepoint, from its file in tracefs."""

    def __init__(self, text: str) -> None:
        self.name, _, number = text.split()[:3]
        self.number = int(number)
        self.fields = [(name, kind, int(offset), int(size))
                       for kind, name, offset, size in FIELD.findall(text)]

    def decode(self, raw: bytes) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, kind, offset, size in self.fields:
            if kind.startswith("__data_loc"):
                offset, size = struct.unpack_from("HH", raw, offset)
            value = raw[offset:offset + size]
            if kind in ("char", "__data_loc char[]"):
                fields[name] = value.partition(b"\0")[0].decode(errors="replace")
            else:
                fields[name] = int.from_bytes(value, sys.byteorder)
        return fields


def read_events(directory: Path) -> list[Event]:
    """In order of time."""
    texts = re.split("^name: ", (directory / "formats").read_text(), flags=re.MULTILINE)[1:]
    formats = {layout.number: layout for layout in map(Format, texts)}
    data = (directory / "perf.data").read_bytes()
    attributes, _, position, length = struct.unpack_from("4Q", data, 24)
    if struct.unpack_from("Q", data, attributes + 24)[0] != SAMPLE_TYPE:
        sys.exit("this perf writes samples in another layout than recording.py expects")
    events, end = [], position + length
    while position < end:
        kind, size = struct.unpack_from("I2xH", data, position)
        if kind == RECORD_LOST:
            sys.exit("perf lost events, so its recording proves nothing")
        if kind == RECORD_SAMPLE:
            time, cpu = SAMPLE.unpack_from(data, position)
            raw = data[position + SAMPLE.size:position + size]
            layout = formats[struct.unpack_from("H", raw)[0]]
            events.append(Event(time, cpu, layout.name, layout.decode(raw),
                                int.from_bytes(raw[-8:], sys.byteorder)))
        position += size
    return sorted(events, key=lambda event: event.time)
