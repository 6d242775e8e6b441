"""Turns the scheduler's events into each thread's past: stretches of running, queueing, waiting."""
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Optional, Union

from .recording import Event

IN_HARDIRQ, IN_SOFTIRQ = 0x08, 0x10  # in common_flags
SOFTIRQ_TIMER, SOFTIRQ_NET_RX, SOFTIRQ_HRTIMER = 1, 3, 8
ASLEEP, DEAD, IDLE = 0xff, 0x30, 0x80  # in prev_state


class State(Enum):
    RUNNING = "cpu"
    RUNNABLE = "preempted"
    BLOCKED = "blocked"


# A thread, or one of "timer", "irq", "softirq" and "none".
Waker = Union["Thread", str]


@dataclass
class Stretch:
    start: int
    end: int
    state: State
    name: str  # the thread's, at the end of the stretch
    waker: Waker
    for_work: bool  # a kernel thread's wait for something to do


@dataclass(eq=False)
class Thread:
    name: str
    since: int
    state: State
    creator: Optional["Thread"] = None
    past: list[Stretch] = field(default_factory=list)
    execs: list[tuple[int, str]] = field(default_factory=list)
    left_idle: bool = False
    # A wakeup that came while the thread was still on its way off the CPU.
    woken_early: Optional[int] = None
    # The index in `past` of the first of the waits that only timers have ended since it last woke
    # a thread.
    timed_out_from: Optional[int] = None
    blocked_at: int = 0  # its stack pointer in its last wait

    def become(self, state: State, time: int, waker: Waker = "none") -> None:
        for_work = self.left_idle and self.state is State.BLOCKED
        self.past.append(Stretch(self.since, time, self.state, self.name, waker, for_work))
        self.since, self.state = time, state

    def wake(self, time: int, waker: Waker) -> None:
        self.become(State.RUNNABLE, time, waker)
        if waker == "timer":
            if self.timed_out_from is None:
                self.timed_out_from = len(self.past) - 1
            return
        # Without stacks, this is what a false wakeup looks like: after the timer the thread woke
        # nobody, and waited again with the same stack pointer until a thread woke it.
        if self.timed_out_from is not None and isinstance(waker, Thread):
            for stretch in self.past[self.timed_out_from:]:
                stretch.waker = waker
        self.timed_out_from = None


class Machine:
    """All threads that the events mention. The idle task is none of them."""

    def __init__(self, events: list[Event]) -> None:
        self.start = events[0].time
        self.threads: list[Thread] = []
        self.living: dict[int, Thread] = {}
        self.last_hardirq: dict[int, str] = {}
        self.last_softirq: dict[int, int] = {}
        for event in events:
            getattr(self, event.name)(event)
        for thread in self.living.values():
            thread.become(thread.state, events[-1].time)

    def add(self, tid: int, thread: Thread) -> Thread:
        self.threads.append(thread)
        self.living[tid] = thread
        return thread

    def find(self, tid: int, state: State, name: Optional[str] = None) -> Thread:
        """A thread that is new to us has been in `state` from the start."""
        thread = self.living.get(tid) or self.add(tid, Thread("?", self.start, state))
        thread.name = name or thread.name
        return thread

    def running(self, tid: int, event: Event, name: Optional[str] = None) -> Thread:
        """The thread that is on the CPU. The switch to it may have been withheld from perf."""
        thread = self.find(tid, State.RUNNING, name)
        if thread.state is State.BLOCKED:
            thread.become(State.RUNNING, event.time)
        thread.state = State.RUNNING
        return thread

    def sched_switch(self, event: Event) -> None:
        fields = event.fields
        if fields["prev_pid"]:
            thread = self.running(fields["prev_pid"], event, fields["prev_comm"])
            thread.become(State.BLOCKED if fields["prev_state"] & ASLEEP else State.RUNNABLE,
                          event.time)
            if thread.state is State.BLOCKED and event.user_sp != thread.blocked_at:
                thread.timed_out_from, thread.blocked_at = None, event.user_sp
            thread.left_idle = fields["prev_state"] == IDLE
            if fields["prev_state"] & DEAD:
                del self.living[fields["prev_pid"]]
        if fields["next_pid"]:
            thread = self.find(fields["next_pid"], State.RUNNABLE, fields["next_comm"])
            if thread.state is State.BLOCKED and thread.woken_early is not None \
                    and thread.past and thread.woken_early >= thread.past[-1].start:
                thread.state = State.RUNNABLE
            thread.become(State.RUNNING, event.time)

    def waker_of(self, event: Event) -> Waker:
        flags, tid = event.fields["common_flags"], event.fields["common_pid"]
        softirq = self.last_softirq.get(event.cpu)
        if flags & IN_HARDIRQ:
            return self.last_hardirq.get(event.cpu, "irq")
        if flags & IN_SOFTIRQ and softirq in (SOFTIRQ_TIMER, SOFTIRQ_HRTIMER):
            return "timer"
        # On loopback, a packet is received in the call that sends it.
        if flags & IN_SOFTIRQ and not (softirq == SOFTIRQ_NET_RX and tid):
            return "softirq"
        return self.running(tid, event) if tid else "irq"

    def sched_waking(self, event: Event) -> None:
        waker = self.waker_of(event)
        thread = self.find(event.fields["pid"], State.BLOCKED, event.fields["comm"])
        if isinstance(waker, Thread):
            waker.timed_out_from = None
        if thread.state is State.BLOCKED:
            thread.wake(event.time, waker)
        else:
            thread.woken_early = event.time

    def sched_process_fork(self, event: Event) -> None:
        creator = self.running(event.fields["parent_pid"], event)
        creator.timed_out_from = None
        self.add(event.fields["child_pid"],
                 Thread(event.fields["child_comm"], event.time, State.RUNNABLE, creator))

    def sched_process_exec(self, event: Event) -> None:
        thread = self.running(event.fields["pid"], event)
        thread.execs.append((event.time, event.fields["filename"]))

    def irq_handler_entry(self, event: Event) -> None:
        self.last_hardirq[event.cpu] = "irq"

    def hrtimer_expire_entry(self, event: Event) -> None:
        self.last_hardirq[event.cpu] = "timer"

    def softirq_entry(self, event: Event) -> None:
        self.last_softirq[event.cpu] = event.fields["vec"]

    def command(self, program: str) -> tuple[int, Iterable[Thread]]:
        """When `program` was first executed, and that process with all that descend from it."""
        time, first = next((time, thread) for thread in self.threads
                           for time, path in thread.execs if path == program)
        family = {first}
        for thread in self.threads:
            if thread.creator in family:
                family.add(thread)
        return time, family
