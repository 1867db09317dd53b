"""From a file and the user's options to the features, the target and the task."""

import unicodedata
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from pandas.api import types

from sapwood.cli.groups import Problem, Reading
from sapwood.cli.inputs import (
    EXAMPLES,
    Rows,
    is_example,
    open_for_model,
    open_table,
    rate_of,
    read_rows,
    reading_options,
    weight_column,
    with_target,
)
from sapwood.data.describe import is_identifier
from sapwood.data.encode import suggestion
from sapwood.data.examples import training_examples
from sapwood.data.task import numbers_are_classes
from sapwood.explain.spelling import exact
from sapwood.files import TableFile
from sapwood.files.identifiers import find_id_columns
from sapwood.files.names import folded
from sapwood.files.numbers import is_whole
from sapwood.tree.schema import Schema
from sapwood.tree.target import NumberTarget
from sapwood.tree.tree import Tree


@dataclass
class Training:
    file: TableFile
    X: pd.DataFrame
    y: pd.Series
    weight: np.ndarray | None
    task: str
    costs: dict[tuple[Any, Any], float] | None
    categorical: list[str]  # named by the user, and so used however many levels they have
    weight_name: str | None
    exposure: str | None  # the name of the column that is the weight, and by which the target was divided
    groups: np.ndarray | None  # each row's group, numbered from 0
    event: Any  # one of the classes, or None
    set_aside: dict[str, str] = field(default_factory=dict)  # each column, and why
    n_without_target: int = 0


class Roles(NamedTuple):
    """The columns that are not features, by their names in the file."""

    target: str
    weight: str | None  # or the exposure
    group: str | None
    ignored: list[str]

    @property
    def unread(self) -> set[str]:
        return set(self.ignored) - {self.weight, self.group}


def read_training(data: str, reading: Reading, problem: Problem, task: str | None = None) -> tuple[TableFile, Training]:
    """``task`` is the one that the algorithm can do, if it cannot do both."""
    file = open_table(data, reading_options(reading, problem))
    roles = assign_roles(
        file, replace(problem, target=problem.target or EXAMPLES[data]) if is_example(data) else problem
    )
    frame, n_left_out = with_target(file.read(roles.unread), roles.target, file.label)
    training = split_table(file, frame, roles, problem, task)
    training.n_without_target = n_left_out
    return file, training


def assign_roles(file: TableFile, problem: Problem) -> Roles:
    """Find the columns that the options name, and tell the file which of them must be numbers."""
    if len(file.names) == 1:
        raise ValueError(
            f"{file.label} has one column, {file.names[0][:60]!r}. If it has more, pass --separator or --sheet"
        )
    if (target := problem.target or file.grid.target) is None:
        example = repr(file.names[-1]) if file.grid.has_header else len(file.names)
        raise ValueError(f"name the column to predict, for example: --target {example}")
    if problem.exposure and (problem.weights or file.grid.weight):
        raise ValueError("the exposure is each row's weight, so --exposure cannot go with other weights")
    if problem.exposure and problem.task == "classification":
        raise ValueError("--exposure is for a target that is a count. Drop it, or drop --task classification")
    weight = problem.exposure or problem.weights or file.grid.weight
    roles = Roles(
        file.find(target),
        weight and file.find(weight),
        problem.groups and file.find(problem.groups),
        file.find_all(problem.ignore or ()),
    )
    if roles.target in roles.ignored:
        raise ValueError(f"{roles.target!r} is the target, so it cannot be ignored")
    if roles.target in (roles.weight, roles.group):
        raise ValueError(f"{roles.target!r} cannot be both the target and the weights or groups")
    is_number = problem.task == "regression" or problem.exposure
    file.numeric |= {name for name in (roles.weight, is_number and roles.target) if name}
    return roles


def split_table(
    file: TableFile,
    frame: pd.DataFrame,
    roles: Roles,
    problem: Problem,
    task: str | None,
    targets: pd.Series | None = None,
) -> Training:
    """Take out of the frame the columns that have other roles, and the ID columns that the user has not asked for.

    If the frame is only part of the table, ``targets`` stands for the whole table's, and becomes ``y``.
    """
    y = frame[roles.target] if targets is None else targets
    if problem.exposure:
        y, task = rate_of(frame[roles.target], frame[roles.weight]), "regression"
    else:
        has_classes = problem.cost or problem.event or roles.target in file.categorical
        task = problem.task or ("classification" if has_classes else _task_of(y, task))
    classify = task == "classification"
    if not classify and (problem.cost or problem.event):
        raise ValueError(f"{'--cost' if problem.cost else '--event'} is for classification, and this is a regression")
    y = _as_classes(y) if classify else y
    classes = y.unique().tolist() if classify else []
    X = frame.drop(columns=list({roles.target, roles.weight, roles.group} - {None}))
    ids = find_id_columns(X, {*file.categorical, *file.numeric}, classify=classify)
    if len(ids) == X.shape[1]:
        cure = "".join(f". To use the {why} {name!r}, pass --numeric" for name, why in list(ids.items())[:1])
        raise ValueError(f"no column is left to predict {roles.target!r} from{cure}")
    return Training(
        file,
        X.drop(columns=list(ids)),
        y,
        weight_column(frame[roles.weight]) if roles.weight else None,
        task,
        costs=dict(_cost(text, classes) for text in problem.cost or ()) or None,
        categorical=[name for name in X if name in file.categorical - file.ordered.keys()],
        weight_name=roles.weight,
        exposure=roles.weight if problem.exposure else None,
        groups=group_numbers(frame[roles.group]) if roles.group else None,
        event=None if problem.event is None else _named_class("--event", problem.event, classes),
        set_aside=ids | dict.fromkeys(roles.ignored, "--ignore") | ({roles.group: "--groups"} if roles.group else {}),
    )


def attach_reading_rules(model: Any, table: Training) -> None:
    """Give a model that was fitted to ``table`` the rules by which its file was read, and its weight column's name."""
    schema = with_rules(model.tree_.schema, table)
    trees = {id(tree): replace(tree, schema=schema) for tree in vars(model).values() if isinstance(tree, Tree)}
    vars(model).update({name: trees[id(tree)] for name, tree in vars(model).items() if id(tree) in trees})
    tree = model.tree_
    asked = schema.names if tree.equations is not None else [schema.names[j] for j in tree.feature[tree.n_children > 0]]
    model.metadata_ = reading_metadata(table, asked)


def read_validation(path: str, reading: Reading, table: Training) -> Rows:
    """The rows of another file, read as those of ``table`` were, before any model is fitted."""
    classify = table.task == "classification"
    examples = training_examples(table.X, table.y, classify=classify, categorical_features=table.categorical)
    schema = with_rules(examples.schema, table)
    return read_rows(open_for_model(path, reading, schema, reading_metadata(table, schema.names)), schema)


def with_rules(schema: Schema, table: Training) -> Schema:
    target = NumberTarget(schema.target.name, table.exposure) if table.task == "regression" else schema.target
    columns = tuple(map(table.file.reader.with_rules, schema.columns))
    return replace(schema, columns=columns, target=target, weight=table.weight_name)


def reading_metadata(table: Training, asked: list[str]) -> dict[str, Any]:
    """Only the units of the columns that a prediction depends on are checked in the next file."""
    conventions = table.file.reader.conventions(asked, str(table.y.name))
    conventions.names = [] if table.file.grid.has_header else table.file.names
    return {"reading": msgspec.json.decode(msgspec.json.encode(conventions))}


def group_numbers(column: pd.Series) -> np.ndarray:
    """A row without a group is a group of its own."""
    numbers, groups = pd.factorize(column)
    return np.where(numbers < 0, len(groups) + np.cumsum(numbers < 0) - 1, numbers)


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
    return (y.astype(object) if isinstance(y.dtype, pd.CategoricalDtype) else y).infer_objects()


def _cost(text: str, classes: list[Any]) -> tuple[tuple[Any, Any], float]:
    """Read ACTUAL:PREDICTED=COST, in which a class may itself hold : or =."""
    pair, _, amount = unicodedata.normalize("NFKC", text).rpartition("=")  # a Chinese keyboard types wide marks
    try:
        cost = float(amount)
        readings = [(pair[:at], pair[at + 1 :]) for at in (pair.index(":"), *range(len(pair))) if pair[at] == ":"]
    except ValueError:
        raise ValueError(
            f"--cost is ACTUAL:PREDICTED=COST, such as '{classes[0]}:{classes[-1]}=5', not {text!r}"
        ) from None
    known = {folded(str(label)) for label in classes}
    actual, predicted = next((names for names in readings if known.issuperset(map(folded, names))), readings[0])
    return (_named_class("--cost", actual, classes), _named_class("--cost", predicted, classes)), cost


def _named_class(option: str, name: str, classes: list[Any]) -> Any:
    named = {folded(str(label)): label for label in classes} | {str(label): label for label in classes}
    if (label := named.get(name, named.get(folded(name)))) is None:
        hint = suggestion(name, list(map(str, classes))) or f". The classes are {sorted(map(str, classes))[:12]}"
        raise ValueError(f"{option} names {name!r}, which is not a class{hint}")
    return label
