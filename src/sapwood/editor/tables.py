"""An edited tree's scores, and the tables of its nodes and of its steps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.editor.profile import target_columns
from sapwood.evaluation import outcomes
from sapwood.evaluation.validation import named_scores
from sapwood.tree.tree import Tree

Scores = dict[str, dict[str, float]]


def scores_of(tree: Tree, training: Examples, held_out: Examples | None, threads: int) -> Scores:
    def on(examples: Examples) -> dict[str, float]:
        predictions = outcomes.predictions_of(tree, examples.X, examples.y, examples.weight, threads)[1]
        return named_scores(tree, predictions.summed() if examples.n_classes else predictions)

    return {"train": on(training), "held_out": {} if held_out is None else on(held_out)}


def history_table(steps: Sequence[tuple[Mapping[str, Any], Tree, Scores]]) -> pd.DataFrame:
    lines = [
        {
            "action": edit.get("action", "start"),
            "node": tuple(edit.get("node", ())),
            "column": edit.get("column"),
            "leaves": tree.n_leaves,
            **{f"{rows}_{name}": score for rows, own in scores.items() for name, score in own.items()},
        }
        for edit, tree, scores in steps
    ]
    return pd.DataFrame(lines).rename_axis("step")


def node_table(tree: Tree, held_out: Examples | None, weights_are_rows: bool) -> pd.DataFrame:
    paths: list[tuple[int, ...]] = [()]
    for node, n_children in enumerate(tree.n_children.tolist()):
        paths += [(*paths[node], branch) for branch in range(n_children)]
    columns = {
        "path": paths,
        "column": np.array([*tree.schema.names, None], object)[tree.feature],
        "rows": tree.rows,
        "weight": tree.weight,
        "prediction": tree.label,
        **target_columns(tree.schema.target, np.where(tree.rows[:, None] > 0, tree.observed, np.nan)),
    }
    if tree.equations is not None:
        del columns["prediction"]  # it differs from row to row
    if held_out is not None:
        reached = outcomes.last_whole_nodes(tree, held_out.X)
        totals = outcomes.totals_of(tree, held_out.X, reached, held_out.y, held_out.weight, are_counts=True)
        figures = np.column_stack([totals.weight if weights_are_rows else totals.rows, totals.weight, totals.sums])
        for depth in range(tree.max_depth, 0, -1):
            level = slice(*tree.depth.searchsorted([depth, depth + 1]))
            np.add.at(figures, tree.parent[level], figures[level].copy())
        observed = target_columns(tree.schema.target, outcomes.ratio(figures[:, 2:], figures[:, 1:2]))
        columns |= {f"held_out_{name}": own for name, own in {"rows": figures[:, 0], **observed}.items()}
    return pd.DataFrame(columns).rename_axis("node")
