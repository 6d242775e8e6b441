"""Directories that are built once and shared by all checkouts, even concurrent ones."""

import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

KEEP_UNUSED_SECONDS = 7 * 24 * 3600


def directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path = Path(base, "bpfprof").absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


def entry(name: str, recipe: object, build: Callable[[Path, Path], None]) -> Path:
    """Return the directory made by build(result, scratch). A new recipe gives a new directory."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    path = directory() / f"{name}@{digest}"
    if not path.is_dir():
        with open(directory() / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.is_dir():
                _drop_unused(name)
                _create(name, path, build)
    os.utime(path)
    return path


def _create(name: str, path: Path, build: Callable[[Path, Path], None]) -> None:
    print(f"guest: fetching {name} into {path.parent}", file=sys.stderr)
    scratch = path.with_name(f"{name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    result = scratch / "result"
    result.mkdir(parents=True)
    try:
        build(result, scratch)
        result.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _drop_unused(name: str) -> None:
    """Another checkout may still want an older recipe, so only long disuse removes one."""
    for old in directory().glob(f"{name}@*"):
        if time.time() - old.stat().st_mtime > KEEP_UNUSED_SECONDS:
            shutil.rmtree(old, ignore_errors=True)
