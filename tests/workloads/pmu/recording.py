#!/usr/bin/env python3
"""Writes a piped perf.data of a throttled cpu-clock event, whose right answer is known.

The period is 100 us, and the limit 1000 samples a second at HZ=250. So in each of 100 ticks on each
of two CPUs there are four samples, and the event is then throttled for the remaining 3.6 ms.
With the argument "napping" it follows a task, which once sleeps for a second while throttled.
"""
import struct
import sys

TICKS, TICK, PERIOD, SAMPLES = 100, 4_000_000, 100_000, 4
THROTTLE, UNTHROTTLE, SAMPLE, ATTR = 5, 6, 9, 64
IP, TID, TIME, CPU, IDENTIFIER = 1, 1 << 1, 1 << 2, 1 << 7, 1 << 16
ENABLE_ON_EXEC, SAMPLE_ID_ALL = 1 << 12, 1 << 18
FIRST_ID, PID = 40, 1234


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def attribute(flags: int) -> bytes:
    attr = struct.pack("<IIQQQQQ", 1, 128, 0, PERIOD, IP | TID | TIME | CPU | IDENTIFIER, 0, flags)
    return record(ATTR, attr.ljust(128, b"\0") + struct.pack("<QQ", FIRST_ID, FIRST_ID + 1))


def origin(time: int, cpu: int) -> bytes:
    return struct.pack("<IIQQ", PID, PID + cpu, time, cpu)


def edge(kind: int, time: int, cpu: int) -> bytes:
    event = FIRST_ID + cpu
    return record(kind, struct.pack("<3Q", time, event, event) + origin(time, cpu)
                  + struct.pack("<Q", event))


def tick(start: int, length: int, cpu: int) -> bytes:
    samples = b"".join(record(SAMPLE, struct.pack("<QQ", FIRST_ID + cpu, 0x1000)
                              + origin(start + (i + 1) * PERIOD, cpu)) for i in range(SAMPLES))
    return (samples + edge(THROTTLE, start + SAMPLES * PERIOD, cpu)
            + edge(UNTHROTTLE, start + length, cpu))


def main() -> None:
    napping = "napping" in sys.argv
    out = sys.stdout.buffer
    out.write(b"PERFILE2" + struct.pack("<Q", 16))
    out.write(attribute(SAMPLE_ID_ALL | (ENABLE_ON_EXEC if napping else 0)))
    for cpu in range(2):
        now = 10**9 + cpu
        for number in range(TICKS):
            length = 10**9 if napping and number == TICKS // 2 else TICK
            out.write(tick(now, length, cpu))
            now += length


if __name__ == "__main__":
    main()
