"""QEMU guests made from Debian's packages, without root."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

ARCHES = ("amd64", "arm64")
HOST_ARCH = "arm64" if platform.machine() == "aarch64" else "amd64"


class GuestError(Exception):
    """The guest could not be built or did not finish; the message has cause and remedy."""


class GuestTimeout(GuestError):
    pass


def find_tool(name: str) -> str:
    # depmod and mke2fs need no privileges, but a plain user's PATH lacks them.
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if not path:
        raise GuestError(f"{name} is not installed; run scripts/setup test")
    return path


def tool(name: str, *args: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Run a host program and return its output."""
    done = subprocess.run([find_tool(name), *args], cwd=cwd, input=stdin, text=True,
                          capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        raise GuestError(f"{name} failed:\n{done.stderr.strip()}")
    return done.stdout
