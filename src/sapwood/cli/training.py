"""From a file and the user's options to the features, the target and the task."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from sapwood.cli.groups import Problem, Reading
from sapwood.cli.inputs import (
    EXAMPLES,
    Rows,
    habits,
    is_example,
    open_for_model,
    open_table,
    rate_of,
    read_rows,
    weight_column,
    with_target,
)
from sapwood.data.describe import is_identifier
from sapwood.data.encode import suggestion
from sapwood.data.examples import training_examples
from sapwood.data.task import numbers_are_classes
from sapwood.explain.spelling import exact
from sapwood.files import TableFile
from sapwood.files.counters import find_counters
from sapwood.files.levels import folded
from sapwood.files.numbers import is_whole
from sapwood.tree.tree import Tree


@dataclass
class Training:
    X: pd.DataFrame
    y: pd.Series
    weight: np.ndarray | None
    task: str
    costs: dict[tuple[Any, Any], float] | None
    categorical: list[str]  # named by the user, and so used however many levels they have
    set_aside: dict[str, str] = field(default_factory=dict)  # each column, and why
    n_without_target: int = 0
    weight_name: str | None = None
    exposure: str | None = None  # the name of the column that is the weight, and by which the target was divided
    groups: np.ndarray | None = None  # each row's group, numbered from 0
    event: Any = None  # one of the classes
    metadata: dict[str, Any] = field(default_factory=dict)  # for the model's `metadata_`


def read_training(data: str, reading: Reading, problem: Problem, task: str | None = None) -> tuple[TableFile, Training]:
    """``task`` is the one that the algorithm can do, if it cannot do both."""
    file = open_table(data, reading, problem)
    if len(file.names) == 1:
        raise ValueError(
            f"{file.label} has one column, {file.names[0][:60]!r}. If it has more, pass --separator or --sheet"
        )
    if problem.target is None and not is_example(data) and not file.grid.nominal:
        raise ValueError(f"name the column to predict, for example: --target {file.names[-1]!r}")
    target = file.find(problem.target or (EXAMPLES[data] if is_example(data) else file.names[-1]))
    ignored = file.find_all(problem.ignore or ())
    if target in ignored:
        raise ValueError(f"{target!r} is the target, so it cannot be ignored")
    if problem.weights and problem.exposure:
        raise ValueError("the exposure is each row's weight, so pass --weights or --exposure, not both")
    weights = (problem.weights or problem.exposure) and file.find(problem.weights or problem.exposure)
    group = problem.groups and file.find(problem.groups)
    if problem.exposure:
        problem = replace(problem, task="regression")
    file.numeric |= {name for name in (weights, problem.task == "regression" and target) if name}
    frame, n_left_out = with_target(file.read(set(ignored) - {weights, group}), target, file.label)
    groups = pd.factorize(frame.pop(group))[0] if group else None
    if problem.exposure:
        frame[target] = rate_of(frame[target], frame[weights])
    categorical = file.find_all(problem.categorical or ())
    training = split_table(frame, target, weights, problem, task, categorical, file.numeric)
    training.set_aside |= dict.fromkeys(ignored, "--ignore")
    training.set_aside |= {group: "--groups"} if group else {}
    training.n_without_target, training.groups, training.weight_name = n_left_out, groups, weights
    training.exposure = problem.exposure and weights
    training.event = problem.event and {str(k): k for k in training.y.unique().tolist()}[problem.event]
    training.metadata = habits(file, file.names)
    return file, training


def split_table(
    frame: pd.DataFrame,
    target: str,
    weights: str | None,
    problem: Problem,
    task: str | None,
    categorical: Collection[str],
    numeric: Collection[str],
) -> Training:
    """Take out of the frame the target, the weights, and the counters that the user has not asked for."""
    if weights == target:
        raise ValueError(f"{target!r} cannot be both the target and the weights")
    y = frame.pop(target)
    weight = None if weights is None else weight_column(frame.pop(weights))
    task = problem.task or ("classification" if problem.cost or target in categorical else _task_of(y, task))
    y = _as_classes(y) if task == "classification" else y
    counters = find_counters(frame, {*categorical, *numeric}, classify=task == "classification")
    if len(counters) == frame.shape[1]:
        aside = "".join(f". To use the {why} {name!r}, pass --numeric" for name, why in list(counters.items())[:1])
        raise ValueError(f"no column is left to predict {target!r} from{aside}")
    costs = dict(_cost(text, y.unique().tolist()) for text in problem.cost or ()) if task == "classification" else {}
    if problem.cost and not costs:
        raise ValueError("--cost is for classification. Drop it, or drop --task regression")
    categorical = [name for name in categorical if name in frame]
    return Training(frame.drop(columns=list(counters)), y, weight, task, costs or None, categorical, counters)


def attach_reading_rules(model: Any, table: Training) -> None:
    """Give a model that was fitted to ``table`` the rules by which its file was read, and its weight column's name."""
    schema = replace(model.tree_.schema, weight=table.weight_name)
    for name, tree in list(vars(model).items()):
        if isinstance(tree, Tree):
            setattr(model, name, replace(tree, schema=schema))
    model.metadata_ = table.metadata


def read_validation(path: str, reading: Reading, table: Training) -> Rows:
    """The rows of another file, read as those of ``table`` were, before any model is fitted."""
    classify = table.task == "classification"
    schema = training_examples(table.X, table.y, classify=classify, categorical_features=table.categorical).schema
    schema = replace(schema, weight=table.weight_name)
    return read_rows(open_for_model(path, reading, schema, table.metadata), schema)


def _task_of(y: pd.Series, possible: str | None) -> str:
    if y.dtype.kind in "mM":
        raise ValueError(f"the target {y.name!r} holds dates or times. A tree predicts a class or a number")
    if types.is_bool_dtype(y) or not types.is_numeric_dtype(y):
        return "classification"
    if not is_whole(numbers := y.to_numpy(np.float64)):
        return "regression"
    return possible or ("classification" if numbers_are_classes(numbers) else "regression")


def _as_classes(y: pd.Series) -> pd.Series:
    if types.is_float_dtype(y):
        values = y.to_numpy(np.float64)
        y = y.astype(np.int64) if np.isfinite(values).all() and is_whole(values) else y.map(exact)
    if is_identifier(y.nunique(), len(y)) and len(y) > 100:
        raise ValueError(
            f"the target {y.name!r} differs in nearly every row, so it has no classes to learn. "
            "Name another --target, or pass --task regression if it is a number"
        )
    return y.infer_objects()


def _cost(text: str, classes: list[Any]) -> tuple[tuple[Any, Any], float]:
    """Read ACTUAL:PREDICTED=COST, in which a class may itself hold : or =."""
    pair, _, amount = unicodedata.normalize("NFKC", text).rpartition("=")  # a Chinese keyboard types wide marks
    named = {folded(str(label)): label for label in classes} | {str(label): label for label in classes}
    try:
        cost = float(amount)
        readings = [(pair[:at], pair[at + 1 :]) for at in (pair.index(":"), *range(len(pair))) if pair[at] == ":"]
    except ValueError:
        raise ValueError(
            f"--cost is ACTUAL:PREDICTED=COST, such as '{classes[0]}:{classes[-1]}=5', not {text!r}"
        ) from None
    for names in readings:
        actual, predicted = (named.get(name, named.get(folded(name))) for name in names)
        if actual is not None and predicted is not None:
            return (actual, predicted), cost
    unknown = next(name for name in readings[0] if folded(name) not in named)
    hint = suggestion(unknown, list(map(str, classes))) or f". The classes are {sorted(map(str, classes))[:12]}"
    raise ValueError(f"--cost names {unknown!r}, which is not a class{hint}")
