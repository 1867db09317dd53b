"""What each estimator parameter may be. A name means the same on every estimator that has it."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Allowed(NamedTuple):
    test: Callable[[Any], bool]
    words: str

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(lambda value: self.test(value) or other.test(value), f"{self.words} or {other.words}")


def whole(least: int) -> Allowed:
    return Allowed(
        lambda value: isinstance(value, (int, Integral)) and not isinstance(value, bool) and int(value) >= least,
        f"a whole number from {least}",
    )


def number(test: Callable[[float], bool], words: str) -> Allowed:
    return Allowed(lambda value: isinstance(value, (float, Real)) and test(float(value)), f"a number {words}")


def one_of(*choices: str) -> Allowed:
    return Allowed(lambda value: isinstance(value, str) and value in choices, " or ".join(map(repr, choices)))


NONE = Allowed(lambda value: value is None, "None")
FLAG = Allowed(lambda value: isinstance(value, (bool, np.bool_)), "True or False")
MAPPING = Allowed(lambda value: isinstance(value, Mapping), "a dict")
LIST = Allowed(lambda value: isinstance(value, Iterable) and not isinstance(value, str), "a list")
NOT_NEGATIVE = number(lambda value: value >= 0, "from 0")
SHARE = Allowed(lambda value: isinstance(value, (float, np.floating)) and 0 < float(value) <= 1, "a share of the rows")
SPLITTER = Allowed(lambda value: hasattr(value, "get_n_splits"), "a splitter")
RANDOM_STATE = Allowed(lambda value: isinstance(value, np.random.RandomState), "a RandomState")

AUTO = one_of("auto")

COMMON = {
    "max_depth": NONE | whole(1),
    "n_jobs": NONE | Allowed(lambda value: isinstance(value, (int, Integral)) and value != 0, "a count of threads"),
    "max_leaf_nodes": NONE | whole(1),
    "min_samples_split": whole(2) | SHARE,
    "min_samples_leaf": whole(1) | SHARE,
    "min_impurity_decrease": NOT_NEGATIVE,
    "monotonic_cst": NONE | LIST | MAPPING,
    "round_to": NONE | MAPPING,
    "missing": one_of("learn", "surrogate"),
    "class_weight": NONE | one_of("balanced") | MAPPING,
    "costs": NONE | MAPPING,
    "prune": FLAG,
    "prune_risk": one_of("impurity", "error"),
    "prune_rule": one_of("auto", "min", "1se"),
    "cv": AUTO | whole(2) | SPLITTER | LIST,
    "weights_are": one_of("auto", "counts", "relative"),
    "level_penalty": FLAG,
    "ccp_alpha": NONE | NOT_NEGATIVE,
    "random_state": NONE | whole(0) | RANDOM_STATE,
}
PRUNED = {**COMMON, "prune": FLAG | one_of("reduced_error", "early")}


def check_parameters(estimator: Any, allowed: Mapping[str, Allowed]) -> None:
    defaults = type(estimator).__init__.__kwdefaults__ or {}
    for name, value in vars(estimator).items():
        if value is defaults.get(name, defaults):
            continue
        if (rule := allowed.get(name)) is not None and not rule.test(value):
            raise ValueError(f"{name} of {type(estimator).__name__} must be {rule.words}, not {value!r}")


def count_rows(size: float, n_rows: int) -> int:
    """A size parameter as rows: a float is a share of the table."""
    return int(np.ceil(size * n_rows)) if isinstance(size, (float, np.floating)) else int(size)
