"""From a file and the options of ``sapwood edit`` to an `Editor`. The page starts this way, and so does its script."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sapwood.cli.groups import Problem, Reading
from sapwood.cli.inputs import open_for_model, read_rows, read_whole, with_target
from sapwood.cli.learners import Parameters, algorithm_key, new_estimator, only_task, table_parameters
from sapwood.cli.training import group_numbers, read_training, reading_metadata, with_rules
from sapwood.data.examples import Examples, examples_for
from sapwood.data.sampling import sampling_of
from sapwood.data.target import encode_groups
from sapwood.editor.editor import Editor
from sapwood.estimators.base import TreeEstimator
from sapwood.estimators.loading import load
from sapwood.learn.folds import ShuffledFolds
from sapwood.tree.schema import Column, Kind

HELD_OUT = 0.25
SHARE_TOLERANCE = 0.005  # so that a third can be written 0.33


class Start(NamedTuple):
    estimator: Any
    examples: Examples
    groups: np.ndarray | None  # of the file's rows


def edit_file(
    path: str | os.PathLike[str],
    *,
    model: TreeEstimator | str | os.PathLike[str] | None = None,
    test: str | os.PathLike[str] | None = None,
    held_out: float = HELD_OUT,
    algorithm: str = "cart",
    seed: int = 0,
    **options: Any,
) -> Editor:
    """Read a table as ``sapwood edit`` does, hold out the same rows, and give its editor.

    Parameters
    ----------
    path : path
    model : fitted estimator or path, optional
        The model to start from, which settles the target, the columns and the algorithm. By default, a lone root.
    test : path, optional
        A table of held-out rows.
    held_out : float
        Without ``test``, the share of the rows to hold out: 0, or one in so many, such as 0.25. Classes are shared
        evenly, and the copies of a row, like the rows of a group, stay together.
    algorithm, seed, **options
        The command's options, with values as they are typed: ``target="class"``, ``ignore=["id"]``,
        ``encoding="gbk"``. Those that set a parameter have its name: ``min_samples_leaf="5%"``.

    Examples
    --------
    >>> editor = edit_file("iris", target="species", held_out=0.2)
    >>> editor.examples.n_rows, editor.held_out.n_rows
    (120, 30)
    """
    data = os.fspath(path)
    problem, parameters, reading = (group_of(group, options) for group in (Problem, Parameters, Reading))
    if unknown := options.keys() - {*vars(problem), *vars(parameters), *vars(reading)}:
        raise TypeError(f"edit_file has no option {min(unknown)!r}")
    if test is not None and Path(test).resolve() == Path(data).resolve():
        raise ValueError(f"the tree learns from {test}, so a score on it is not held out. Drop --test")
    if model is None:
        start = _from_root(data, reading, problem, parameters, algorithm_key(algorithm), seed)
    else:
        start = _from_model(
            data, reading, problem, parameters, model if isinstance(model, TreeEstimator) else load(model)
        )
    estimator, examples = start.estimator, start.examples
    groups = encode_groups(start.groups, examples.n_given, examples.kept)
    if test is not None:
        file = open_for_model(os.fspath(test), reading, examples.schema, getattr(estimator, "metadata_", None))
        return estimator._edit(examples, examples_for(examples.schema, *read_rows(file, examples.schema)), groups)
    if not held_out:
        return estimator._edit(examples, None, groups)
    weights_are = getattr(estimator, "weights_are_", None) or getattr(estimator, "weights_are", "auto")
    return estimator._edit(*_hold_out(examples, groups, weights_are, held_out, seed))


def group_of(group: Any, options: dict[str, Any]) -> Any:
    """One of the command line's groups of options, from those of the ``options`` that belong to it."""
    return group(**{field.name: options[field.name] for field in fields(group) if field.name in options})


def _from_root(
    data: str, reading: Reading, problem: Problem, parameters: Parameters, algorithm: str, seed: int
) -> Start:
    if problem.exposure and algorithm != "cart":
        raise ValueError("--exposure needs --algorithm cart, whose Poisson criterion suits rates")
    _, table = read_training(data, reading, problem, only_task(algorithm))
    estimator = new_estimator(algorithm, table.task, seed, table_parameters(table) | parameters.given(table))
    examples = estimator._examples(table.X, table.y, table.weight)
    estimator.metadata_ = reading_metadata(table, examples.schema.names)
    return Start(estimator, replace(examples, schema=with_rules(examples.schema, table)), table.groups)


def _from_model(data: str, reading: Reading, problem: Problem, parameters: Parameters, model: Any) -> Start:
    schema, groups = model.tree_.schema, None
    if replace(problem, target=None, groups=None) != Problem() or parameters != Parameters():
        raise ValueError("a saved model settles the columns and the tree's options, so give none of those with --model")
    file, target = open_for_model(data, reading, schema, getattr(model, "metadata_", None)), schema.target.name
    if problem.target and not file.has(target):  # the model was fitted to an array, or to a column of another name
        schema = replace(schema, target=replace(schema.target, name=(target := file.find(problem.target))))
        file = open_for_model(data, reading, schema, getattr(model, "metadata_", None))
    elif problem.target and file.find(problem.target) != file.find(target):
        raise ValueError(f"the saved model predicts {target!r}, not {problem.target!r}. Drop --target or --model")
    if problem.groups and file.expected.target:
        group = Column(file.find(problem.groups), Kind.CATEGORY)
        frame, _ = with_target(read_whole(file, [file.expected.target, group]), target, file.label)
        groups = group_numbers(frame[group.name])
    return Start(model, examples_for(schema, *read_rows(file, schema)), groups)


def _hold_out(
    examples: Examples, groups: np.ndarray | None, weights_are: str, share: float, seed: int
) -> tuple[Examples, Examples, np.ndarray | None]:
    """The training rows, the held-out rows, and the groups of the first."""
    if not 0 < share <= 0.5 or abs(1 / round(1 / share) - share) > SHARE_TOLERANCE:
        raise ValueError(f"held_out must be 0, or one in so many, such as 0.5, 0.33 or 0.25; not {share!r}")
    sampling = sampling_of(examples, weights_are, groups)
    folds = ShuffledFolds(sampling, round(1 / share), np.random.RandomState(seed))
    if len(folds) < 2:
        raise ValueError("the table has too few distinct rows or groups to hold some out")
    fold = folds[len(folds) - 1]  # the smallest
    training, held_out = (replace(sampling.examples.take(*part), copies=None) for part in fold)
    training = replace(training, X=np.asfortranarray(training.X))  # the editor reads a column at a time
    return training, held_out, None if groups is None else np.unique(groups[fold.train.rows], return_inverse=True)[1]
