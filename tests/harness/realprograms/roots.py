"""The frames that a whole stack can end in: those where a process or a thread begins."""
import re
import subprocess
from functools import cache
from pathlib import Path

NAMED = re.compile(r"_start|_*(GI_+)?clone3?|thread_start")
NAMELESS = re.compile(r"(.+)\+0x([0-9a-f]+)")


def readelf(path: str, option: str) -> str:
    return subprocess.run(["readelf", "--wide", "--debug-dump=no-follow-links", option, path],
                          capture_output=True, text=True).stdout


@cache
def outermost_code(path: str) -> list[range]:
    """The offsets in a file of the functions whose unwind rules say that they have no caller."""
    shift = next(int(offset, 16) - int(address, 16) for offset, address in
                 re.findall(r"LOAD +(\w+) (\w+) .* R E ", readelf(path, "--program-headers")))
    callerless, found = set(), []
    for entry in readelf(path, "--debug-dump=frames").split("\n\n"):
        ends_stack = re.search(r"DW_CFA_undefined: r(16 \(rip|30 \(x30)\)", entry)
        if function := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", entry):
            if ends_stack or function[1] in callerless:
                found.append(range(int(function[2], 16) + shift, int(function[3], 16) + shift + 1))
        elif ends_stack:
            callerless.add(entry.split()[0])
    return found


class Roots:
    """A stripped file has no name for such a frame, so readelf is asked about its offset."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = {Path(path).name: path for path in paths}

    def __contains__(self, frame: str) -> bool:
        nameless = NAMELESS.fullmatch(frame)
        if not nameless:
            return bool(NAMED.fullmatch(frame))
        path, offset = self.paths.get(nameless[1]), int(nameless[2], 16)
        return path is not None and any(offset in code for code in outermost_code(path))
