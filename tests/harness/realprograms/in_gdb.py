"""Runs inside gdb: stops a process $stops times, and prints each thread's frames as JSON."""
import json
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore

RUN_SECONDS = 0.05


def frames() -> Iterator[dict[str, Any]]:
    """Frames that are on the stack, leaf first, each with the functions inlined into it."""
    frame, inlined = gdb.newest_frame(), []
    while frame:
        if frame.type() == gdb.INLINE_FRAME:
            inlined.append(frame.name())
        elif frame.type() != gdb.TAILCALL_FRAME:
            name = "[signal]" if frame.type() == gdb.SIGTRAMP_FRAME else frame.name()
            yield {"pc": frame.pc(), "name": name, "inlined": inlined}
            inlined = []
        frame = frame.older()


def main() -> None:
    process = gdb.selected_inferior()
    for command in ("set backtrace past-main on", "handle all nostop noprint pass",
                    "handle SIGPWR stop nopass"):
        gdb.execute(command, to_string=True)
    for _ in range(int(gdb.convenience_variable("stops"))):
        threading.Timer(RUN_SECONDS, os.kill, (process.pid, signal.SIGPWR)).start()
        gdb.execute("continue", to_string=True)
        for thread in process.threads():
            thread.switch()
            print("\nSTACK", json.dumps({"tid": thread.ptid[1], "frames": list(frames())}))
    print(gdb.execute("info files", to_string=True))
    print("FILES", json.dumps([file.filename for file in gdb.objfiles()]))


main()
