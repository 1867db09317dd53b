"""The time limit. Time spent compiling kernels does not count, so a first fit finds what later ones do."""

import math
import threading
import time
from functools import cache
from typing import Any

from sapwood._jit import compile_from_now_on
from sapwood._threads import checkpoint


class TimeUp(Exception):
    """Ends a search; its best tree so far stands."""


class Spent(Exception):
    """Ends an attempt that has done the work it was allowed."""


class Clock:
    """A deadline, and an allowance of work, that a search checks between kernel calls.

    The parts of a search take turns by work, which is counted in entries, and never by time. So a search
    always takes the same course, and the deadline decides only how far it gets.
    """

    def __init__(self, end: float, allowance: float = math.inf) -> None:
        self.end, self.allowance, self.spent = end, allowance, 0

    def sooner(self, seconds: float) -> "Clock":
        return Clock(self.end - seconds)

    def allowing(self, work: float) -> "Clock":
        """A clock for one attempt, on one thread."""
        return Clock(self.end, work)

    def check(self, work: int = 0) -> None:
        checkpoint()
        if now() >= self.end:
            raise TimeUp
        self.spent += work
        if self.spent > self.allowance:
            raise Spent


def now() -> float:
    """Seconds on a watch that stands still while any thread compiles."""
    pauses = _pauses()
    return (pauses.since if pauses.depth else time.perf_counter()) - pauses.total


@cache
def _pauses() -> Any:
    from numba.core import event

    compile_from_now_on()  # uncompiled, a search would get less far within its time limit

    class Pauses(event.Listener):
        depth, since, total = 0, 0.0, 0.0
        lock = threading.Lock()

        def on_start(self, _: Any) -> None:
            with self.lock:
                if not self.depth:
                    self.since = time.perf_counter()
                self.depth += 1

        def on_end(self, _: Any) -> None:
            with self.lock:
                if self.depth == 1:
                    self.total += time.perf_counter() - self.since
                self.depth = max(self.depth - 1, 0)  # a compilation may have begun before we listened

    pauses = Pauses()
    event.register("numba:compiler_lock", pauses)
    return pauses
