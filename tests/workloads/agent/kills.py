"""kills.py REPLAY DIRECTORY KILLS: kills the history's writer at random, and checks what is left.

Every step that was written before the last must be there, and the last whole or not at all.
"""
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

replay, directory, kills = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
chance = random.Random(18)
reached, total_ns, unfinished = 1_700_000_100, 0, 0


def look():
    """On a copy, so that it is the next writer that has to recover from the kill."""
    copy = directory.with_suffix(".copy")
    shutil.rmtree(copy, ignore_errors=True)
    if not (directory / "history.db").exists():
        return None, 0
    shutil.copytree(directory, copy)
    with closing(sqlite3.connect(copy / "history.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            return None, 0
        return db.execute("SELECT max(to_ns) / 1000000000, total(blocked_ns) FROM waits").fetchone()


for kill in range(kills):
    with subprocess.Popen([replay, directory, "10", str(reached), "999999", "60"],
                          stdout=subprocess.PIPE, text=True) as writer:
        # Every fourth kill may fall into creating or opening it.
        first = writer.stdout.readline() if kill % 4 else ""
        time.sleep(chance.uniform(0, 0.015))
        writer.kill()
        steps = [json.loads(line) for line in (first + writer.stdout.read()).splitlines()]
    assert writer.returncode == -9, f"after {kill} kills it did not open"
    end, ns = look()
    if steps and (end or reached) == steps[-1]["from"]:
        steps.pop()
        unfinished += 1
    reached = steps[-1]["to"] if steps else reached
    total_ns += sum(step["blocked_ns"] for step in steps)
    assert (end or reached, ns) == (reached, total_ns), f"after kill {kill}: {end, ns}"
print(json.dumps({"unfinished": unfinished, "seconds": reached - 1_700_000_100}))
