"""A split as a person gives it, in the table's own values, and as a `Split`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from math import floor, isfinite
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sapwood.data.encode import select_columns, suggestion
from sapwood.data.values import encoder, is_missing
from sapwood.explain import spelling
from sapwood.tree.schema import Column, Kind, Schema
from sapwood.tree.tables import Split

OWN = "own"  # as `missing`: a branch for missing values alone
MOST_NAMED = 5  # levels in one message


class Question(NamedTuple):
    """A split, and where it sends missing values: down a branch, by STOP or BLEND, or (None) as the learner would."""

    split: Split
    missing: int | None = None

    @property
    def n_value_branches(self) -> int:
        """The branches that some value takes."""
        split = self.split
        return max(split.branches, default=sum(map(isfinite, split.cuts))) + 1

    @property
    def n_branches(self) -> int:
        return max(self.n_value_branches, 1 + (self.missing or 0))

    def with_missing(self, missing: Any) -> "Question":
        """With ``missing`` as `Editor.split` takes it."""
        n_branches = self.n_value_branches
        if missing is None:
            return self
        if isinstance(missing, str) and missing == OWN:
            return self._replace(missing=n_branches)
        if isinstance(missing, bool) or not isinstance(missing, Integral) or not 0 <= int(missing) < n_branches:
            raise ValueError(f"missing must be {OWN!r} or a branch from 0 to {n_branches - 1}, not {missing!r}")
        return self._replace(missing=int(missing))


def feature_of(column: Any, schema: Schema) -> int:
    """The position of a column that can be asked about."""
    if isinstance(column, bool) or not isinstance(column, str | Integral):
        raise TypeError(f"a column is given by its name or its position, not by {column!r}")
    (feature,) = select_columns([column], schema.names, "the split")
    if schema.columns[feature].kind is Kind.IGNORED:
        raise ValueError(f"column {schema.names[feature]!r} was set aside: name it in categorical_features to use it")
    return feature


def at_cuts(feature: int, column: Column, at: Any) -> Split:
    """The split into bands at one cut or several, in any order. With none, it asks only whether the value is there."""
    if column.kind is Kind.CATEGORY:
        raise ValueError(f"column {column.name!r} has no order, so it has no cuts: group its levels with branches=")
    given = list(at) if pd.api.types.is_list_like(at) else [at]
    cuts = sorted(_encoded_cut(column, cut) for cut in given)
    if len(set(cuts)) < len(cuts):
        raise ValueError(f"the cuts of {column.name!r} must differ, but are {given!r}")
    if column.levels and cuts and cuts[-1] == len(column.levels) - 1:
        raise ValueError(f"no level of {column.name!r} lies above {column.levels[-1]!r}, so it cannot be cut there")
    return Split.at(feature, cuts or [np.inf])


def _encoded_cut(column: Column, cut: Any) -> float:
    if column.levels:
        return _level_code(column, cut)
    if column.kind is Kind.NUMBER and isinstance(cut, str):
        with suppress(ValueError):
            cut = float(cut)
    if not isfinite(encoded := encoder(replace(column, missing_codes=()))(cut)):
        raise ValueError(f"a cut of {column.name!r} must be a finite {column.kind}, not {cut!r}")
    return encoded


def _level_code(column: Column, level: Any) -> int:
    if np.isnan(code := encoder(column)(level)):
        close = suggestion(str(level), list(map(str, column.levels)))
        raise ValueError(f"column {column.name!r} has no level {level!r}{close}")
    return int(code)


def by_groups(feature: int, column: Column, branches: Any, x: np.ndarray) -> Question:
    """The split with a branch for each group of levels. ``x`` is the column at the node, all of whose levels need one.

    In a group, ``...`` stands for every level that is not named, and None for missing values.
    """
    if not column.levels:
        raise ValueError(f"column {column.name!r} holds {column.kind}s, not levels: give its cuts with at=")
    if not pd.api.types.is_list_like(branches) or isinstance(branches, dict | set | frozenset):
        raise TypeError(f"branches must be a list with a list of levels for each branch, not {branches!r}")
    groups = [list(group) if pd.api.types.is_list_like(group) else [group] for group in branches]
    branch_of: dict[Any, int] = {}
    for number, group in enumerate(groups):
        for level in group:
            key = ... if level is ... else None if is_missing(level) else _level_code(column, level)
            if branch_of.setdefault(key, number) != number:
                raise ValueError(f"{level!r} is in two branches of {column.name!r}")
    missing, rest = branch_of.pop(None, None), branch_of.pop(..., None)
    if rest is not None:
        branch_of = dict.fromkeys(range(len(column.levels)), rest) | branch_of
    if left_out := sorted(set(pd.unique(x[~np.isnan(x)]).astype(int).tolist()) - branch_of.keys()):
        raise ValueError(
            f"rows here have {_named(column, left_out)} in {column.name!r}, which no branch takes. "
            "Name every level, or put ... in a branch for all the others"
        )
    n_branches = len(groups) - (missing == len(groups) - 1 and missing not in branch_of.values())
    if not n_branches or len(set(branch_of.values())) < n_branches:
        raise ValueError(f"each branch of {column.name!r} needs a level; only the last may be for missing values alone")
    levels = sorted(branch_of)
    split = Split(feature, levels=levels, branches=[branch_of[level] for level in levels])
    return Question(split if column.kind is Kind.CATEGORY else _as_bands(split, column), missing)


def _as_bands(split: Split, column: Column) -> Split:
    steps = np.diff(split.branches)
    if (steps < 0).any():
        raise ValueError(
            f"column {column.name!r} is ordered, so its branches must be runs of levels, from the lowest up. "
            "To group them freely, make it an unordered category"
        )
    return Split.at(split.feature, [float(split.levels[place]) for place in np.flatnonzero(steps).tolist()] or [np.inf])


def _named(column: Column, codes: Iterable[int]) -> str:
    names = [repr(column.levels[code]) for code in codes]
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def as_arguments(question: Question, column: Column) -> dict[str, Any]:
    """The arguments with which `Editor.split` asks this question, in values that JSON can hold."""
    split, missing = question
    if split.cuts:
        arguments: dict[str, Any] = {"at": [own_value(column, cut) for cut in split.cuts if isfinite(cut)]}
    else:
        arguments = {"branches": [[] for _ in range(question.n_value_branches)]}
        for level, branch in zip(split.levels, split.branches, strict=True):
            arguments["branches"][branch].append(column.levels[level])
    if missing is not None and missing >= 0:
        arguments["missing"] = OWN if missing == question.n_value_branches else missing
    return arguments


def own_value(column: Column, encoded: float) -> Any:
    """The number, level or text of a date that is read as this cut, or as one that parts all values alike."""
    if column.kind is Kind.NUMBER:
        return float(encoded)
    return column.levels[floor(encoded)] if column.levels else spelling.decoded(column, encoded)
