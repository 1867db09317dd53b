"""``sapwood fit`` on one machine."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from sapwood.cli.groups import Problem, Reading
from sapwood.cli.held_out import HeldOut
from sapwood.cli.inputs import is_example, open_for_model, read_rows
from sapwood.cli.summary import Fitted, readable_size
from sapwood.cli.training import Training, attach_reading_rules, read_training, read_validation
from sapwood.data.encode import IdentifierWarning
from sapwood.data.examples import examples_for
from sapwood.data.target import encode_groups
from sapwood.explain.language import Say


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
            pool.submit(import_module, "sklearn.base")
        file, table = read_training(data, reading, problem, task)
    from sapwood.estimators.sizing import SizingRows
    from sapwood.evaluation import held_out_score

    warnings.simplefilter("ignore", IdentifierWarning)  # the summary names them
    model, fit_options = new_model(table), {}
    _check_validation(model, held_out.validation)
    examples = model._examples(table.X, table.y, table.weight)
    groups = encode_groups(table.groups, examples.n_given, examples.kept)
    if held_out.validation is not None:
        validation = examples_for(examples.schema, *read_validation(held_out.validation, reading, table))
        fit_options = {"held_out": SizingRows(validation)}

    doing(f"Growing the tree on {len(table.y):,} rows")
    attach_reading_rules(model._fit_examples(examples, groups, **fit_options), table)

    def progress(done: int, total: int) -> None:
        doing(f"Scoring on held-out rows: fold {done + 1} of {total}")

    rows, smaller = (table.X, table.y, table.weight), readable_size(model)
    scores: list[Any] = []
    smaller_scores: list[Any] = []
    if held_out.test is not None:
        schema = model.tree_.schema
        rows = read_rows(open_for_model(held_out.test, reading, schema, model.metadata_), schema)
        scores = held_out_score.score_rows(model, *rows)
        smaller_scores = held_out_score.score_rows(model.pruned(smaller), *rows) if smaller else []
    elif held_out.folds != 0:
        scores, smaller_scores = held_out_score.cross_validate(
            model, examples, groups, held_out.folds, held_out.seed, progress, smaller, **fit_options
        )
    notes = {name: file.column_notes(name, say) for name in file.names}
    about_file = file.label, file.names, file.notes(say), notes
    return Fitted(model, table, *about_file, scores, held_out.test, rows, smaller_scores=smaller_scores)


def _check_validation(model: Any, path: str | None) -> None:
    if path is None and isinstance(getattr(model, "prune", None), str):
        raise ValueError("--pruning tests each node on other rows, so pass --validation FILE")
    if path is not None and not hasattr(model, "cv"):
        raise ValueError("--validation is for the pruning of cart, id3 and optimal. To score on it, use --test")
    if path is not None and not model.prune:
        raise ValueError("--validation chooses how far to prune, so pass --prune. To score on it, use --test")
