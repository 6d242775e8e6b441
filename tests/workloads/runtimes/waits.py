"""usage: waits.py gil|lock|asleep|brief

gil: four threads do small steps of I/O while one computes. lock: four threads take turns at a lock
whose holder sleeps. Beside both, a pool and the reader of a queue have nothing to do. asleep: one
named thread waits from before the gate. brief: a forked child naps, and executes another script.
"""
import os
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from gate import gate

lock = threading.Lock()
over = threading.Event()


def hog():
    while not over.is_set():
        total = 0
        for i in range(10000):
            total += i * i


def step():
    while not over.is_set():
        time.sleep(0.0002)


def refresh_cache():
    time.sleep(0.02)


def _queue_up():  # begins like the C functions of queues
    while not over.is_set():
        with lock:
            refresh_cache()
        time.sleep(0.005)


def consume(items):
    items.get()


def start(target, name, *arguments):
    thread = threading.Thread(target=target, name=name, args=arguments, daemon=True)
    thread.start()
    return thread


def before_exec():
    time.sleep(0.05)


def brief():
    if not os.fork():
        before_exec()
        os.execv(sys.executable, [sys.executable, "-Sc",
                                  "import time\ndef after_exec(): time.sleep(0.05)\nafter_exec()"])
    os.wait()


def main(scene):
    if scene == "brief":
        time.sleep(0.1)
        return brief()
    pool = ThreadPoolExecutor(3, "pool")
    list(pool.map(time.sleep, [0.05] * 3))
    start(consume, "consumer", queue.Queue())
    start(consume, "Thread-77 (consume)", queue.Queue())
    time.sleep(0.05)
    gate("ready")
    if scene != "asleep":
        threads = [start(step if scene == "gil" else _queue_up, f"worker-{i}") for i in range(4)]
        threads += [start(hog, "hog")] if scene == "gil" else []
        time.sleep(1.5)
        over.set()
        for thread in threads:
            thread.join()
    gate("done")


main(sys.argv[1])
