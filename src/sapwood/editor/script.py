"""Python that makes an edited tree again. Every value of a user's is written by `repr`, so it stays a value."""

import datetime as dt
from collections.abc import Mapping
from inspect import signature
from math import isfinite
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from sapwood.estimators.base import TreeEstimator


class Script:
    """Writes expressions, and notes the modules that they need."""

    def __init__(self) -> None:
        self.modules: set[str] = set()

    def imports(self) -> list[str]:
        return [f"import {module}" for module in (*sorted(self.modules), "sapwood")]

    def estimator(self, estimator: "TreeEstimator") -> str:
        """A fitted model is written out whole, since a new fit need not give it again. Otherwise its parameters are."""
        if "tree_" in vars(estimator):
            self.modules.add("io")
            lines = "".join(f"    {line!r}\n" for line in estimator._file_text().decode().splitlines(keepends=True))
            return f"sapwood.load(io.BytesIO((\n{lines}).encode()))"
        kind = next(kind for kind in type(estimator).__mro__ if kind.__module__.startswith("sapwood."))
        given = {name: (getattr(estimator, name), own.default) for name, own in signature(kind).parameters.items()}
        if not isinstance(given.get("cv", (0,))[0], Integral | str):
            del given["cv"]  # the editor does not use a splitter
        changed = {name: own for name, (own, default) in given.items() if self.value(own) != self.value(default)}
        return self.call(f"sapwood.{kind.__name__}", **changed)

    def step(self, edit: Mapping[str, Any]) -> str:
        """The line for an entry of ``edits_``."""
        options = {name: value for name, value in edit.items() if name not in ("action", "node", "column")}
        column = [edit["column"]] if "column" in edit else []
        return self.call(f"editor.{edit['action']}", tuple(edit["node"]), *column, **options)

    def call(self, function: str, /, *arguments: Any, **options: Any) -> str:
        written = [*map(self.value, arguments), *(f"{name}={self.value(own)}" for name, own in options.items())]
        return f"{function}({', '.join(written)})"

    def value(self, value: Any) -> str:
        if isinstance(value, np.datetime64 | np.timedelta64):
            value = pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
        elif isinstance(value, np.ndarray | np.generic | pd.Index):
            value = value.tolist()
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, float) and not isfinite(value):
            return f"float('{value}')"
        for kind in (str, bytes, int, float):
            if isinstance(value, kind):
                return kind.__repr__(value)
        if isinstance(value, Mapping | pd.Series):
            return "{" + ", ".join(f"{self.value(key)}: {self.value(own)}" for key, own in value.items()) + "}"
        if isinstance(value, tuple):
            return f"({', '.join(map(self.value, value))}{',' * (len(value) == 1)})"
        if pd.api.types.is_list_like(value):
            return f"[{', '.join(map(self.value, value))}]"
        return self._of_another_type(value)

    def _of_another_type(self, value: Any) -> str:
        if isinstance(value, pd.Interval):
            self.modules.add("pandas")
            return self.call("pandas.Interval", value.left, value.right, value.closed)
        if isinstance(value, dt.datetime | dt.timedelta):
            self.modules.add("pandas")
            return self.call("pandas.Timestamp" if isinstance(value, dt.datetime) else "pandas.Timedelta", str(value))
        if isinstance(value, dt.date | dt.time):
            self.modules.add("datetime")
            kind = "date" if isinstance(value, dt.date) else "time"
            return self.call(f"datetime.{kind}.fromisoformat", value.isoformat())
        raise TypeError(f"a script cannot hold the {type(value).__name__} {value!r}")
