"""``sapwood fit`` on one machine."""

import inspect
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np

from sapwood.cli.fit import HeldOut
from sapwood.cli.groups import Problem, Reading
from sapwood.cli.inputs import habits, is_example, open_table, read_labelled
from sapwood.cli.summary import Fitted
from sapwood.cli.training import Training, read_training, weight_column
from sapwood.data.encode import IdentifierWarning
from sapwood.data.examples import training_examples
from sapwood.explain.language import Say
from sapwood.files import TableFile
from sapwood.tree.schema import Column
from sapwood.tree.tree import Tree

SLOW_IMPORTS = ("sklearn.base", "numba")


def fit_locally(
    data: str,
    reading: Reading,
    problem: Problem,
    new_model: Callable[[Training], Any],
    task: str | None,
    held_out: HeldOut,
    doing: Callable[[str], None],
    say: Say,
) -> Fitted:
    with ThreadPoolExecutor(1) as pool:  # Arrow reads without the interpreter, which can import meanwhile
        if not is_example(data):
            pool.map(import_module, SLOW_IMPORTS)
        file, table = read_training(data, reading, problem, task)
    from sapwood.evaluation import held_out_score

    warnings.simplefilter("ignore", IdentifierWarning)  # the summary names them
    model, metadata = new_model(table), habits(file, file.names)
    validation, test = (
        None if path is None else open_table(path, reading, metadata=metadata)
        for path in (held_out.validation, held_out.test)
    )
    fit_options = {} if validation is None else _validation_rows(validation, model, table)

    doing(f"Growing the tree on {len(table.y):,} rows")
    rows = table.X, table.y, table.weight
    model.fit(*rows, **fit_options)
    model.metadata_ = habits(file, [*_asked_about(model.tree_), table.y.name])

    score = None
    if test is not None:
        weights = [Column(problem.weights)] if problem.weights and test.has(problem.weights) else []
        X, y = read_labelled(test, model.tree_.schema, weights)
        rows = X, y, weight_column(X.pop(problem.weights)) if weights else None
        score = held_out_score.score_rows(model, *rows)
    elif held_out.folds != 0 and model.tree_.rows[0] > 1:

        def progress(done: int, total: int) -> None:
            doing(f"Scoring on held-out rows: fold {done + 1} of {total}")

        score = held_out_score.cross_validate(model, *rows, held_out.folds, held_out.seed, progress, **fit_options)
    notes = {name: file.column_notes(name, say) for name in file.names}
    return Fitted(model, table, file.label, file.names, file.notes(say), notes, score, held_out.test, rows)


def _asked_about(tree: Tree) -> list[str]:
    """The features that a prediction may depend on. An equation may use any."""
    names = tree.schema.names
    return names if tree.equations is not None else [names[j] for j in np.unique(tree.feature[tree.n_children > 0])]


def _validation_rows(file: TableFile, model: Any, table: Training) -> dict[str, Any]:
    """The keywords that make the model choose its size on this file."""
    if "X_val" not in inspect.signature(model.fit).parameters:
        raise ValueError("--validation is for the pruning of cart, id3 and optimal. To score on it, use --test")
    if not model.prune:
        raise ValueError("--validation chooses how far to prune, so pass --prune. To score on it, use --test")
    classify = table.task == "classification"
    examples = training_examples(table.X, table.y, classify=classify, categorical_features=table.categorical)
    return dict(zip(("X_val", "y_val"), read_labelled(file, examples.schema), strict=True))
