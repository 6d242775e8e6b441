"""usage: maze.py [THREADS [WAITS]]

Threads that nap at the end of random chains of calls. Before each nap a thread takes Python's own
traceback, and at the end the distinct ones are printed with their counts.
"""
import asyncio
import collections
import json
import os
import random
import sys
import threading
import time

from gate import gate

NAP = 0.001
seen = collections.Counter()
seen_lock = threading.Lock()


def note():
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append(f"{name} ({os.path.basename(code.co_filename)}:{frame.f_lineno})")
        frame = frame.f_back
    with seen_lock:
        seen[tuple(frames)] += 1
    return NAP


def nap():
    time.sleep(note())


def go_on(path):
    if not path:
        return nap()
    return path[0](path[1:])


def plain(path):
    for _ in range(1):
        go_on(path)


def through_c(path):
    sorted([path], key=go_on)


def generated(path):
    def values():
        yield 1
        yield go_on(path)
    return list(values())


def naïve_日本(path):
    try:
        raise KeyError
    except KeyError:
        return [go_on(path) for _ in "x"]


class Store:
    def __init__(self, path):
        go_on(path)

    @staticmethod
    def fetch(path):
        return Store(path)


async def handler(path):
    go_on(path)


async def request(path):
    await handler(path)


def awaited(path):
    try:
        request(path).send(None)
    except StopIteration:
        pass


def fresh(path):
    """Its code is freed after each call, and the next one is likely to get the address."""
    name, scope = f"made_{len(path)}_{random.randrange(4)}", {"go_on": go_on}
    exec(f"def {name}(path):\n    return go_on(path)", scope)
    scope.pop(name)(path)


STEPS = [plain, through_c, generated, naïve_日本, Store.fetch, awaited, fresh]


def wander(seed, waits):
    dice = random.Random(seed)
    for _ in range(waits):
        go_on(dice.choices(STEPS, k=dice.randrange(1, 5)))


async def on_a_loop(waits):
    for _ in range(waits):
        await asyncio.sleep(0)
        await request([])


def main():
    count, waits = (int(word) for word in (sys.argv[1:] + ["8", "100"][len(sys.argv) - 1:]))
    threads = [threading.Thread(target=wander, args=(i, waits), name=f"wanderer-{i}")
               for i in range(count)]
    gate("ready")
    for thread in threads:
        thread.start()
    asyncio.run(on_a_loop(waits // 10))
    for thread in threads:
        thread.join()
    for frames, times in seen.items():
        print(json.dumps({"frames": frames, "count": times}), flush=True)
    gate("done")


main()
