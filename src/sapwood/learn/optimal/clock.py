"""The time limit. Time spent compiling kernels does not count, so a first fit finds what later ones do."""

import threading
import time
from functools import cache
from typing import Any

from sapwood._threads import checkpoint


class TimeUp(Exception):
    """Ends a search; its best tree so far stands."""


class Clock:
    """A deadline that a search checks between kernel calls."""

    def __init__(self, seconds: float) -> None:
        self.end = now() + seconds

    @property
    def left(self) -> float:
        return self.end - now()

    def within(self, seconds: float) -> "Clock":
        """A clock that runs out after these seconds, or with this one."""
        return Clock(min(seconds, self.left))

    def check(self) -> None:
        checkpoint()
        if now() >= self.end:
            raise TimeUp


def now() -> float:
    """Seconds on a watch that stands still while any thread compiles."""
    pauses = _pauses()
    return (pauses.since if pauses.depth else time.perf_counter()) - pauses.total


@cache
def _pauses() -> Any:
    from numba.core import event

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
