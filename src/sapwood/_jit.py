"""The one place that says how kernels are run.

A kernel releases the GIL, allocates nothing and counts no references, so slices and tuples of arrays are
free to pass around, also between threads. Its caller provides every buffer. It can call other kernels by
their bare names, but cannot recurse, return an array or assign one array to a slice of another.

Compiling takes seconds, so small jobs run their kernels as plain Python until that has cost about as much. To give
the same results both ways, a kernel keeps these rules, since NumPy's scalars do not behave quite as Numba's do:

- Cast a narrow integer with `int64` or `uint64` before arithmetic that could overflow it. Only Numba widens it.
- Do not add or subtract two booleans, or apply ``~`` to one. Do not apply ``~`` to a loop's index.
- Write ``x * x`` or ``np.square(x)``: ``x ** 2`` can differ in the last place.
- Do not divide by a Python number that may be 0, such as a sum that began as ``0.0`` and had nothing added.
- Stay within arrays, store no integer that does not fit, and cast no NaN to an integer.
- Read a field from a record (``nodes[i].size``), not from an array of records. Give ``np`` functions scalars only.
"""

import math
import os
import time
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

from sapwood import _kernel_cache, _uncompiled
from sapwood._collector import collector_paused

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. Numba compiles a callee once for each type, and even each constant, that it is given; and it makes
# a float of a signed plus an unsigned number. An unsigned index also saves the test for a negative one.
int64 = cast(Callable[[Any], int], np.int64)
uint64 = cast(Callable[[Any], Any], np.uint64)
boolean = cast(Callable[[Any], bool], np.bool_)
prefetch = _uncompiled.prefetch

# A job's size is that of the largest array in a kernel's arguments. So size buffers by the job, or keep them small.
LARGE_ARRAY = 8192  # a larger job is compiled from its start
SMALL_ARRAY = 2048  # a larger job loads its kernels from the start, if the cache has them
SECONDS_TO_LOAD = 0.2  # about what it takes to import Numba and load kernels from the cache
SECONDS_TO_COMPILE = 8.0  # about what it takes to compile one learner

_seconds_uncompiled = 0.0  # threads add to it without a lock: a lost addition only delays compiling


def compile_from_now_on() -> None:
    """Run no more kernels as plain Python in this process, unless the compiler is switched off."""
    global _seconds_uncompiled
    _seconds_uncompiled = math.inf


@cache
def compile_mode() -> str:
    """When kernels are compiled: "auto", "always" or "never"."""
    mode = os.environ.get("SAPWOOD_COMPILE") or "auto"
    if mode not in ("auto", "always", "never"):
        raise ValueError(f"the environment variable SAPWOOD_COMPILE must be auto, always or never, not {mode!r}")
    return "never" if _is_set("NUMBA_DISABLE_JIT") else mode


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")


def kernel(function: Function) -> Function:
    """Compile ``function`` on first use, for calls from Python and from other kernels."""
    return cast(Function, _Kernel(function))


def subroutine(function: Function) -> Function:
    """Like `kernel`, for a function that only kernels call: it compiles faster, and Python cannot call it."""
    return cast(Function, _Kernel(function, no_cpython_wrapper=True))


def inlined(function: Function) -> Function:
    """Like `subroutine`, for a function whose body must become part of the loop that calls it."""
    return cast(Function, _Kernel(function, no_cpython_wrapper=True, forceinline=True))


def memoized(function: Function) -> Function:
    """Like `inlined`, for a long function of numbers that calls no kernel. Uncompiled, it remembers results."""
    made = cast(_Kernel, inlined(function))
    made.uncompiled = lru_cache(4096)(made.uncompiled)
    return cast(Function, made)


def pasted(function: Function) -> Function:
    """Like `inlined`, for a large function with one caller: its source is pasted in, so it is compiled only once."""
    return cast(Function, _Kernel(function, inline="always"))


class _Kernel:
    """Stands for a Numba dispatcher, so that Numba is imported only when a kernel is first needed."""

    def __init__(self, function: Callable[..., Any], **options: bool | str) -> None:
        self.function = function
        self.options = options
        self.has_run = False
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        if self.has_run:
            return self.dispatcher(*arguments)
        if self.options:
            raise TypeError(f"{self.function.__name__} can only be called from a kernel")
        if not self._is_worth_compiling(arguments):
            return self._run_uncompiled(arguments)
        with collector_paused():  # the compiler makes millions of objects
            result = self.dispatcher(*arguments)
        self.has_run = True
        return result

    def _is_worth_compiling(self, arguments: tuple) -> bool:
        if compile_mode() != "auto":
            return compile_mode() == "always"
        size = _uncompiled.largest_array(arguments)
        if size > LARGE_ARRAY:
            compile_from_now_on()
        if _seconds_uncompiled > SECONDS_TO_COMPILE:
            return True
        return (size > SMALL_ARRAY or _seconds_uncompiled > SECONDS_TO_LOAD) and self.is_cached

    def _run_uncompiled(self, arguments: tuple) -> Any:
        global _seconds_uncompiled
        start = time.thread_time()
        result = _uncompiled.call(self.uncompiled, arguments)
        seconds = time.thread_time() - start
        _seconds_uncompiled += seconds
        return result

    @cached_property
    def uncompiled(self) -> Callable[..., Any]:
        """The function, calling other kernels' functions directly."""
        used = {name: self.function.__globals__.get(name) for name in self.function.__code__.co_names}
        callees = {name: callee.uncompiled for name, callee in used.items() if isinstance(callee, _Kernel)}
        return _uncompiled.with_callees(self.function, callees)

    @cached_property
    def is_cached(self) -> bool:
        return self.cached_as is not None and _kernel_cache.has(self.cached_as)

    @property
    def cached_as(self) -> str | None:
        """Its name in the cache, which watches only our own files. A subroutine is kept within its callers."""
        name = f"{self.function.__module__}.{self.function.__name__}"
        return name if name.startswith("sapwood.") and not self.options else None

    def __reduce__(self) -> str:
        return self.function.__qualname__

    # What Numba asks of a callee.

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    @property
    def py_func(self) -> Callable[..., Any]:
        return self.function

    @property
    def targetoptions(self) -> dict[str, bool | str]:
        return self.options

    @cached_property
    def dispatcher(self) -> Any:
        from sapwood import _numba

        made = _numba.dispatcher(self.function, self.options, self.cached_as)
        return vars(self).setdefault("dispatcher", made)  # threads that arrive together get the same one
