"""Gives each nanosecond of a wait to its root, in the plainest way: no folding and no memory."""
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator

from .past import State, Stretch, Thread

# Nanoseconds by the name of the thread at the root, and the kind of the root.
Roots = Counter[tuple[str, str]]


def stretches(thread: Thread, start: int, end: int) -> Iterator[tuple[Stretch, int, int]]:
    """The stretches that overlap this time, each with the overlap."""
    index = bisect_right(thread.past, start, key=lambda stretch: stretch.end)
    while index < len(thread.past) and (stretch := thread.past[index]).start < end:
        yield stretch, max(start, stretch.start), min(end, stretch.end)
        index += 1


def explain(thread: Thread, start: int, end: int, roots: Roots) -> None:
    """Adds whatever kept `thread` from being further along between `start` and `end`."""
    pending = [(thread, start, end)]
    while pending:
        thread, start, end = pending.pop()
        born = thread.past[0].start
        if start < born and thread.creator:
            pending.append((thread.creator, start, min(born, end)))
        for stretch, since, until in reversed(list(stretches(thread, start, end))):
            if stretch.for_work and isinstance(stretch.waker, Thread):
                # What a kernel worker did before it got this job was for somebody else.
                pending.append((stretch.waker, max(start, born), until))
                break
            if stretch.state is not State.BLOCKED:
                roots[stretch.name, stretch.state.value] += until - since
            elif isinstance(stretch.waker, str):
                roots[stretch.name, stretch.waker] += until - since
            elif since < until:
                pending.append((stretch.waker, since, until))


def roots_of(threads: Iterable[Thread], start: int) -> Roots:
    """Of all the time after `start` in which these threads did not run."""
    roots: Roots = Counter()
    for thread in threads:
        for stretch in thread.past:
            if stretch.state is not State.RUNNING and stretch.end > start:
                explain(thread, max(start, stretch.start), stretch.end, roots)
    return roots
