"""``sapwood fit --cluster``: the rows stay with the workers, and only counts and the first rows come here."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from sapwood.cli.groups import Problem, Reading
from sapwood.cli.held_out import HeldOut
from sapwood.cli.inputs import rate_of, reading_options
from sapwood.cli.summary import Fitted
from sapwood.cli.training import Training, assign_roles, attach_reading_rules, split_table
from sapwood.estimators.distributed import connect, split_for_score
from sapwood.evaluation import held_out_score
from sapwood.explain.language import Say
from sapwood.files import distributed

FIRST_ROWS = 100_000  # these show which columns only number the rows


def fit_on_cluster(
    address: str,
    pattern: str,
    problem: Problem,
    new_model: Callable[[Training], Any],
    task: str | None,
    held_out: HeldOut,
    doing: Callable[[str], None],
    say: Say,
    reading: Reading,
) -> Fitted:
    """One fold is held out for the score, and the tree is grown on the rest."""
    options = reading_options(reading, problem)
    with connect(address):
        file, cells = distributed.open_files(pattern, options)
        roles = assign_roles(file, problem)
        target = roles.target
        frame = distributed.read_columns(file, cells.drop(columns=list(roles.unread)))
        n_left_out = int(frame[target].isna().sum().compute())
        frame = frame.dropna(subset=[target])
        first_rows = _first_rows(frame)
        targets = distributed.stand_in(distributed.count_cells(frame[[target]])[target]).rename(target)
        table = split_table(file, first_rows, roles, problem, task, targets)
        table.n_without_target = n_left_out
        if table.exposure:
            frame[target] = frame[target].map_partitions(rate_of, frame[table.exposure], meta=(target, "float64"))
        elif table.y.dtype != targets.dtype:  # the classes 1.0 and 2.0 have become 1 and 2
            frame[target] = frame[target].map(dict(zip(targets, table.y, strict=True)), meta=(target, table.y.dtype))

        def parts(rows: Any) -> tuple[Any, Any, Any]:
            return rows[list(table.X)], rows[target], rows[roles.weight] if roles.weight else None

        model, train, test = new_model(table), frame, None
        if held_out.folds != 0:
            columns = list(table.X), target, roles.weight, roles.group
            train, test = split_for_score(model, frame, *columns, held_out.folds or held_out_score.FOLDS, held_out.seed)
        doing("Growing the tree on the cluster")
        model.fit(*parts(train), **({"groups": train[roles.group]} if roles.group else {}))
        doing("Scoring on held-out rows")
        scores = [] if test is None else held_out_score.score_partitions(model, *parts(test))
    attach_reading_rules(model, table)
    notes = [
        say("{:,} more rows are held out for the score; --folds 0 learns from them too", one.rows) for one in scores[:1]
    ]
    if getattr(model, "_tests_sizes", False):
        notes.append(say("some more rows are held out to choose the tree's size; --no-prune learns from them too"))
    column_notes = {name: file.column_notes(name, say) for name in file.names}
    return Fitted(model, table, pattern, file.names, file.notes(say) + notes, column_notes, scores, sampled=True)


def _first_rows(frame: Any) -> pd.DataFrame:
    parts: list[pd.DataFrame] = []
    for partition in frame.partitions:
        if (wanted := FIRST_ROWS - sum(map(len, parts))) == 0:
            break
        parts.append(partition.map_partitions(pd.DataFrame.head, wanted).compute())
    if not any(map(len, parts)):
        raise ValueError("no row has a target")
    return pd.concat(filter(len, parts), ignore_index=True)
