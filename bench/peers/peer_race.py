"""Libraries that take turns at one piece of work, each in a process of its own.

A process apart keeps one library's crash from ending the run. It is stopped between its turns, so that
threads which spin while they wait for more work take no time from the next library.
"""

import ctypes
import math
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

Stopwatch = Callable[[], float]  # makes one call, and returns the seconds that it took
Turn = Callable[[float], float]  # repeats a call for about so many seconds, and returns the best time

LONG_CALL = 20e-3  # seconds, beside which cold caches do not show
PATIENCE = 300  # seconds, after which a library is taken to hang
PR_SET_PDEATHSIG = 1


class BadInput(Exception):
    """The user's mistake, which ends the run."""


@dataclass(frozen=True)
class Form:
    """One way for a library to do the work."""

    name: str
    right: bool
    turn: Turn


@dataclass(frozen=True)
class Entry:
    """A library's forms, and a call that shows how much of their time is not held against it."""

    forms: list[Form]
    overhead: Stopwatch | None = None


@dataclass(frozen=True)
class Timing:
    form: str
    right: bool
    seconds: float


@dataclass(frozen=True)
class Outcome:
    """One library's times. It has none if it failed, or if it does not offer the operator."""

    library: str
    timings: list[Timing] = field(default_factory=list)
    error: str = ""

    def seconds(self) -> float | None:
        """The time of the fastest form whose result is right."""
        return min((timing.seconds for timing in self.timings if timing.right), default=None)

    def merged(self, other: "Outcome") -> "Outcome":
        """The best times of two races. A fault in either counts."""
        if self.error or other.error:
            return self if self.error else other
        pairs = zip(self.timings, other.timings, strict=True)
        best = [Timing(a.form, a.right and b.right, min(a.seconds, b.seconds)) for a, b in pairs]
        return Outcome(self.library, best)

    def fault(self) -> str:
        return "fails" if self.error else "wrong" if self.timings and not self.seconds() else ""


@dataclass(frozen=True)
class Row:
    name: str  # of the layer or the model
    kind: str  # a layer's family, or the kind of a model's arithmetic
    variant: str  # a layer's type, or a model's number of threads
    ours: Outcome
    peers: list[Outcome]

    def rival(self) -> Outcome | None:
        """The fastest peer whose result is right."""
        return min((p for p in self.peers if p.seconds()), key=lambda p: p.seconds() or 0, default=None)

    def speed(self) -> float | None:
        rival = self.rival()
        ours, theirs = self.ours.seconds(), rival.seconds() if rival else None
        return theirs / ours if ours and theirs else None


def stopwatch(call: Callable[[], object]) -> Stopwatch:
    def timed() -> float:
        before = time.perf_counter()
        call()
        return time.perf_counter() - before

    return timed


def best_call(timed: Stopwatch, seconds: float) -> float:
    """One turn. Its first call finds the caches cold, so there is a second unless calls are long."""
    best, calls, start = math.inf, 0, time.perf_counter()
    while time.perf_counter() - start < (max(seconds, LONG_CALL) if calls < 2 else seconds):
        best, calls = min(best, timed()), calls + 1
    return best


def take_turns(entry: Entry, pipe: Connection) -> None:
    """Answers each length of turn that arrives with the best times so far."""
    forms, best, overhead = entry.forms, [math.inf] * len(entry.forms), math.inf
    turns = 0
    while True:
        seconds = pipe.recv()
        # A form stays in the race while it might yet be the library's fastest right one.
        reach = min((b for b, form in zip(best, forms, strict=True) if form.right), default=0.0)
        reach *= 4 if turns < 2 else 2
        for i, form in enumerate(forms):
            if turns == 0 or (form.right and best[i] <= reach):
                best[i] = min(best[i], form.turn(seconds))
        overhead = min(overhead, best_call(entry.overhead, 1e-3)) if entry.overhead else 0
        turns += 1
        # Where the overhead is nearly all, the difference of the two times is noise.
        net = (max(b - overhead, b / 10) for b in best)
        pipe.send([Timing(form.name, form.right, s) for form, s in zip(forms, net, strict=True)])


def serve(prepare: Callable[[], Entry], cpus: list[int], log: Path, pipe: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # or a stopped process would outlive the run
    os.sched_setaffinity(0, cpus)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        take_turns(prepare(), pipe)
    except BadInput as error:
        pipe.send(error)
    except Exception as error:  # the libraries' errors share no narrower base
        pipe.send(" ".join(str(error).split()) or type(error).__name__)


class Contestant:
    def __init__(self, library: str, prepare: Callable[[], Entry], cpus: list[int], log: Path) -> None:
        self.outcome = Outcome(library)
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=serve, args=(prepare, cpus, log, theirs)
        )
        self.process.start()
        theirs.close()

    def signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)

    def take_turn(self, seconds: float) -> None:
        if self.outcome.error:
            return
        self.signal(signal.SIGCONT)
        try:
            self.pipe.send(seconds)
            reply = self.pipe.recv() if self.pipe.poll(PATIENCE) else f"no answer in {PATIENCE} seconds"
        except (EOFError, OSError):
            self.process.join()
            reply = f"its process ended with status {self.process.exitcode}"
        self.signal(signal.SIGSTOP)
        if isinstance(reply, BadInput):
            raise reply
        library = self.outcome.library
        self.outcome = Outcome(library, error=reply) if isinstance(reply, str) else Outcome(library, reply)

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def race(
    entries: Iterable[tuple[str, Callable[[], Entry]]], cpus: list[int], turns: int, seconds: float, log: Path
) -> list[Outcome]:
    """`entries` pairs each library's name with what prepares it, which is called in the library's process."""
    with ExitStack() as stack:
        contestants = []
        for library, prepare in entries:
            contestants.append(Contestant(library, prepare, cpus, log))
            stack.callback(contestants[-1].close)
            contestants[-1].take_turn(seconds)
        for _ in range(turns - 1):
            for contestant in contestants:
                contestant.take_turn(seconds)
        return [contestant.outcome for contestant in contestants]
