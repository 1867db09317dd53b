"""``sapwood fit --cluster``: the rows stay with the workers, and only the first few are looked at here."""

from collections.abc import Callable
from typing import Any

from sapwood.cli.fit import HeldOut
from sapwood.cli.groups import Problem
from sapwood.cli.summary import Fitted
from sapwood.cli.training import Training, split_table
from sapwood.estimators.distributed import connect, read_files
from sapwood.evaluation import held_out_score
from sapwood.explain.language import Say
from sapwood.files.table import find_column, find_columns

FIRST_ROWS = 100_000  # these show the task, and which columns only number the rows


def fit_on_cluster(
    address: str,
    pattern: str,
    problem: Problem,
    new_model: Callable[[Training], Any],
    task: str | None,
    held_out: HeldOut,
    doing: Callable[[str], None],
    say: Say,
) -> Fitted:
    """One fold is held out for the score, and the tree is grown on the rest."""
    frame = read_files(pattern)
    names = list(frame.columns)
    if problem.target is None:
        raise ValueError(f"name the column to predict, for example: --target {names[-1]!r}")
    target = find_column(problem.target, names, pattern)
    weights = problem.weights and find_column(problem.weights, names, pattern)
    ignored, categorical, numeric = (
        find_columns(given or (), names, pattern) for given in (problem.ignore, problem.categorical, problem.numeric)
    )
    frame = frame.drop(columns=list(set(ignored) - {target, weights}))
    with connect(address):
        n_left_out = int(frame[target].isna().sum().compute())
        frame = frame.dropna(subset=[target])
        table = split_table(_first_rows(frame), target, weights, problem, task, categorical, numeric)
        table.set_aside |= dict.fromkeys(ignored, "--ignore")
        table.n_without_target = n_left_out
        if table.task == "classification" and table.y.dtype.kind == "i":
            frame[target] = frame[target].astype("int64")  # a gap had made the classes floats

        def parts(rows: Any) -> tuple[Any, Any, Any]:
            return rows[list(table.X)], rows[target], rows[weights] if weights else None

        share = 0 if held_out.folds == 0 else 1 / (held_out.folds or held_out_score.FOLDS)
        train, test = frame.random_split([1 - share, share], held_out.seed) if share else (frame, None)
        doing("Growing the tree on the cluster")
        model = new_model(table).fit(*parts(train))
        doing("Scoring on held-out rows")
        score = None if test is None else held_out_score.score_partitions(model, *parts(test))
    notes = [say("{:,} more rows are held out for the score; --folds 0 learns from all", score.rows)] if score else []
    return Fitted(model, table, pattern, names, notes, {}, score, sampled=True)


def _first_rows(frame: Any) -> Any:
    for partition in frame.partitions:
        if len(rows := partition.map_partitions(lambda part: part.head(FIRST_ROWS)).compute()):
            return rows
    raise ValueError("no row has a target")
