"""One pool of threads for the whole process, so that nested and concurrent fits share the cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


@cache
def _cores() -> int:
    """This process's share of the cores. joblib gives its workers theirs in ``OMP_NUM_THREADS``."""
    import joblib

    share, cores = os.environ.get("OMP_NUM_THREADS", ""), int(joblib.cpu_count())
    return min(int(share) or cores, cores) if share.isdigit() else cores


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(_cores() - 1, 1), thread_name_prefix="sapwood")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a forked child has none of the threads


def count_threads(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` stands for. A negative number counts back from all the cores."""
    if n_jobs is None or n_jobs >= 0:
        return n_jobs or 1
    return max(_cores() + 1 + n_jobs, 1)


def spans(length: int, parts: int) -> list[tuple[int, int]]:
    """Cut ``range(length)`` into at most ``parts`` nearly equal (start, stop) pairs."""
    parts = min(parts, length)
    if parts <= 1:
        return [(0, length)]
    return [(length * part // parts, length * (part + 1) // parts) for part in range(parts)]


class _Abandoned(Exception):
    """Ends a task whose result is no longer wanted."""


def checkpoint() -> None:
    """End the current task of `parallel_map` if another has failed or Ctrl-C was pressed.

    Long tasks call this between kernel calls, since only the main thread hears the keyboard.
    """
    if any(getattr(_this_thread, "failures", ())):
        raise _Abandoned


def parallel_map(task: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """``[task(item) for item in items]`` on up to ``threads`` threads, the caller's among them.

    The caller never waits for a helper that has not started, so calls can nest.
    """
    if threads == 1 or len(items) <= 1:
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    failure: list[BaseException] = []
    outer = getattr(_this_thread, "failures", ())

    def work() -> None:
        before = getattr(_this_thread, "failures", ())
        _this_thread.failures = (*outer, failure)
        try:
            for index in waiting:
                checkpoint()
                results[index] = task(items[index])
        except BaseException as error:
            failure.append(error)
        finally:
            _this_thread.failures = before

    helpers = [_pool().submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException as error:
        failure.append(error)
    if failure:
        raise failure[0]
    return results


def parallel_work(
    task: Callable[[Item], list[Item]], items: list[Item], size: Callable[[Item], int], threads: int
) -> None:
    """Run ``task`` on the items, largest first, and on every item that it returns."""
    changed, running = threading.Condition(), 0

    def work(_: int) -> None:
        nonlocal running
        while True:
            with changed:
                while running and not items:
                    changed.wait()
                if not items:
                    return
                item, running = items.pop(), running + 1
            more = []
            try:
                checkpoint()
                more = task(item)
            finally:
                with changed:
                    running -= 1
                    items.extend(more)
                    items.sort(key=size)
                    changed.notify_all()

    if items:
        items.sort(key=size)
        parallel_map(work, range(threads), threads)
