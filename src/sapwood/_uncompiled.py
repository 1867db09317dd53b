"""Running a kernel as plain Python, with the results that it gives when compiled.

Numba and NumPy agree on nearly everything. This file makes up for two differences, in the fields of records and
in logarithms. The others are left to the rules at the top of `_jit.py`.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from operator import itemgetter
from types import FunctionType, ModuleType
from typing import Any

import numpy as np


def _logarithm(of_c_library: Callable[[float], float], of_numpy: np.ufunc) -> Callable[[float], float]:
    """Numba calls the C library, from which NumPy's own logarithms differ in the last place on some processors."""
    return lambda x: np.float64(of_c_library(x)) if x > 0 else of_numpy(x)


_SCALAR_NUMPY = ModuleType("numpy")
vars(_SCALAR_NUMPY).update(
    vars(np),
    isnan=math.isnan,  # ten times as fast
    log=_logarithm(math.log, np.log),
    log2=_logarithm(math.log2, np.log2),
    log10=_logarithm(math.log10, np.log10),
    log1p=lambda x: np.float64(math.log1p(x)) if x > -1 else np.log1p(x),
)

# Making one of NumPy's scalars takes five times as long as looking it up.
_CASTS = {kind.__name__: lru_cache(4096)(kind) for kind in (np.int64, np.uint64)} | {"boolean": lru_cache(np.bool_)}


def prefetch(array: np.ndarray, index: Any) -> None:
    """Compiled, this has the processor start to fetch ``array[index]``, which may lie beyond the array."""


def with_callees(function: Callable[..., Any], callees: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    """A copy of ``function`` that finds ``callees`` in place of the global names that they have."""
    names = function.__globals__ | callees | _CASTS | {"np": _SCALAR_NUMPY}
    return FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def call(function: Callable[..., Any], arguments: tuple) -> Any:
    """Call ``function`` as Numba would: without warnings of overflow or division by zero, and for Python's numbers."""
    with np.errstate(all="ignore"):
        return _as_result(function(*_as_argument(arguments)))


def largest_array(value: Any) -> int:
    """The size of the largest array in ``value``, which may be a tuple of tuples."""
    if isinstance(value, tuple):
        return max(map(largest_array, value), default=0)
    return value.size if isinstance(value, np.ndarray) else 0


def _as_argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_argument, value))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(_with_attributes(value.dtype))
    if isinstance(value, np.void):
        return _as_argument(np.asarray(value))[()]
    return np.float64(value) if isinstance(value, float) else value


def _as_result(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_result, value))
    return value.item() if isinstance(value, np.number | np.bool_) else value


@cache
def _with_attributes(dtype: np.dtype) -> np.dtype:
    """A dtype whose records have their fields as attributes.

    `numpy.record` is slower, and for a field named ``size`` or ``mean`` gives NumPy's own attribute instead.
    """

    def field(name: str) -> property:
        return property(itemgetter(name), lambda record, value: record.__setitem__(name, value))

    return np.dtype((type("Record", (np.void,), {name: field(name) for name in dtype.names or ()}), dtype))
