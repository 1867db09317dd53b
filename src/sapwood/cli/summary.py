"""What ``sapwood fit`` prints: first as plain facts, which ``--json`` gives, and then in words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sapwood.cli.learners import ALGORITHMS
from sapwood.cli.outputs import records
from sapwood.cli.terminal import aligned, visible
from sapwood.cli.training import Training
from sapwood.explain.language import Say, speaker
from sapwood.explain.phrases import level_order
from sapwood.explain.spelling import count, rounded
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from sapwood.evaluation.held_out_score import Score

MOST_LEAVES = 200  # a larger tree is printed only to the depth that has no more branches than this
MOST_COLUMNS = 60  # of a wider table, only the columns with something to say are listed
MOST_LISTED = 6
MANY_LEAVES, READABLE_LEAVES = 30, 20  # beside a tree of more than the first, one of the second is offered

TASK_WORDS = {"classification": "Classification of {}: {}", "regression": "Regression of {}: {}"}
METRIC_WORDS = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "cost": "expected cost per row",
    "rmse": "error (RMSE)",
    "mae": "error (MAE)",
    "poisson_deviance": "Poisson deviance",
}
WEIGHT_WORDS = {
    "counts": "{} is read as counts of identical rows. If it holds survey weights, pass --weights-are relative",
    "relative": "{} is read as relative weights. If it counts identical rows, pass --weights-are counts",
    "rows": "{} is read as numbers of rows. If it holds survey weights, divide by their mean, or the tree overfits",
}
BROUGHT_BACK_BY = {"identifier": "--categorical", "row counter": "--numeric", "ID number": "--numeric"}


@dataclass
class Fitted:
    model: Any
    table: Training
    source: str
    names: list[str]  # the file's columns
    notes: list[str]
    column_notes: dict[str, list[str]]
    scores: "list[Score]"  # the first is the one to judge the tree by
    tested_on: str | None = None
    reported: tuple[Any, ...] = ()  # the rows for the report
    sampled: bool = False  # `table` is only the first rows
    smaller_scores: "Sequence[Score]" = ()  # of the subtree of `readable_size`


def facts(fitted: Fitted, algorithm: str, lang: str, written: dict[str, str]) -> dict[str, Any]:
    model, table, say = fitted.model, fitted.table, speaker(lang)
    tree: Tree = model.tree_
    features = {column.name: column for column in tree.schema.columns}
    classes = None
    if tree.schema.classes is not None and tree.counts is not None:
        classes = dict(zip(map(str, tree.schema.classes.tolist()), tree.counts[0].tolist(), strict=True))
    pruning = vars(model).get("_pruning")
    steps = vars(model).get("pruning_steps_")
    scores = [
        asdict(score) | {"beats_baseline": score.beats_baseline, "test_file": fitted.tested_on}
        for score in fitted.scores
    ]
    return {
        "data": fitted.source,
        "rows": round(float(tree.rows[0])),
        "rows_without_target": table.n_without_target,
        "notes": fitted.notes
        + [say("{}: {}", table.y.name, text) for text in fitted.column_notes.get(table.y.name, ())],
        "target": table.y.name,
        "task": table.task,
        "classes": classes,
        "event": getattr(model, "event_", None),
        "weights": None if table.exposure else table.weight_name,
        "weights_are": None if table.exposure else getattr(model, "weights_are_", None),
        "columns": [
            _column_facts(fitted, name, features.get(name), say)
            for name in fitted.names
            if name in features or name in table.set_aside
        ],
        "algorithm": algorithm,
        "leaves": tree.n_leaves,
        "depth": tree.max_depth,
        "pruning": pruning and {"method": pruning.method, "grown_leaves": model._grown.n_leaves},
        "is_optimal": getattr(model, "is_optimal_", None),
        "tree": model.to_text(max_depth=printed_depth(tree), lang=lang),
        "importances": {
            name: share for name, share in zip(features, tree.importances().tolist(), strict=True) if share
        },
        "smaller": (size := readable_size(model))
        and {"max_leaves": size, "score": asdict(fitted.smaller_scores[0]) if fitted.smaller_scores else None},
        "pruning_steps": None if steps is None else records(steps),
        "score": scores[0] if scores else None,
        "scores": scores,
        "written": written,
    }


def readable_size(model: Any) -> int | None:
    """The leaves of the subtree to offer, if held-out rows chose a tree that is too large to read."""
    table = vars(model).get("_pruning")
    if table is None or np.isnan(table.loss).all() or not table.leaves[-1] <= READABLE_LEAVES:
        return None
    return READABLE_LEAVES if model.get_n_leaves() > MANY_LEAVES else None


def printed_depth(tree: Tree) -> int | None:
    if tree.n_leaves <= MOST_LEAVES:
        return None
    return max(int(np.searchsorted(np.bincount(tree.depth).cumsum(), MOST_LEAVES)) - 1, 1)


def _column_facts(fitted: Fitted, name: str, column: Column | None, say: Say) -> dict[str, Any]:
    notes = fitted.column_notes.get(name, [])
    if column is None or column.kind is Kind.IGNORED:
        why = fitted.table.set_aside.get(name, "identifier")
        return {"name": name, "kind": "set aside", "values": why, "missing": 0, "notes": notes}
    cells = None if fitted.sampled else fitted.table.X[name]
    return {
        "name": name,
        "kind": column.kind.value,
        "values": brief_levels(column, say)
        if column.levels
        else ""
        if cells is None
        else value_range(cells, column, say),
        "missing": 0 if cells is None else int(cells.isna().sum()),
        "notes": notes,
    }


def value_range(cells: pd.Series, column: Column, say: Say) -> str:
    known = cells if column.kind is Kind.NUMBER else cells.dropna()
    if not len(known) or pd.isna(low := known.min()):
        return say("empty")
    spell = {Kind.NUMBER: lambda end: rounded(float(end)), Kind.DATE: lambda end: str(end)[:10]}.get(column.kind, str)
    return say("{} to {}", spell(low), spell(known.max()))


def brief_levels(column: Column, say: Say) -> str:
    levels = [column.levels[code] for code in level_order(column)]
    return brief_list([say(str(level)) if isinstance(level, bool) else level for level in levels], say)


def brief_list(items: Any, say: Say, width: int = 50) -> str:
    texts = [str(item) for item in list(items)[:MOST_LISTED]]
    while len(texts) > 1 and len(", ".join(texts)) > width:
        texts.pop()
    return say.listed(texts)[: 2 * width] + (say(", ... ({:,} in all)", len(items)) if len(texts) < len(items) else "")


def as_text(facts: dict[str, Any], say: Say) -> str:
    parts = [
        _problem(facts, say),
        _columns(facts["columns"], say),
        _size(facts, say) + "\n" + facts["tree"],
        _steps(facts["pruning_steps"], say),
        _scores(facts["scores"], say),
        _offer(facts["smaller"], say),
        "\n".join(say("Wrote the {} to {}", say(what), visible(path)) for what, path in facts["written"].items()),
    ]
    return "\n\n".join(filter(None, parts))


def _rows(n: int, say: Say) -> str:
    return say("1 row") if n == 1 else say("{} rows", f"{n:,}")


def _problem(facts: dict[str, Any], say: Say) -> str:
    what = say("a number")
    if (classes := facts["classes"]) is not None:
        what = brief_list([say("{} ({})", label, count(rows)) for label, rows in classes.items()], say, 70)
    lines = [say("{}: {}", facts["data"], _rows(facts["rows"], say)), *(f"  {note}" for note in facts["notes"])]
    if n_left_out := facts["rows_without_target"]:
        lines.append("  " + say("left out {} with no {}", _rows(n_left_out, say), facts["target"]))
    if facts["weights_are"]:
        lines.append("  " + say(WEIGHT_WORDS[facts["weights_are"]], facts["weights"]))
    elif facts["weights"] and facts["algorithm"] in ("c45", "model"):
        lines.append("  " + say(WEIGHT_WORDS["rows"], facts["weights"]))
    lines.append(say(TASK_WORDS[facts["task"]], facts["target"], what))
    if classes is not None and all(label.lstrip("-").isdigit() for label in classes) and len(classes) > 2:
        lines.append("  " + say("if these numbers are amounts, pass --task regression"))
    return "\n".join(map(visible, lines))


def _columns(columns: list[dict[str, Any]], say: Say) -> str:
    shown = columns
    if len(columns) > MOST_COLUMNS:
        shown = [column for column in columns if column["notes"] or column["kind"] != "number"][:MOST_COLUMNS]
    rows = []
    for column in shown:
        values = column["values"]
        remarks = [values, column["missing"] and say("{:,} missing", column["missing"]), *column["notes"]]
        if column["kind"] == "set aside" and values in BROUGHT_BACK_BY:
            remarks = [say(values), *(column["notes"] or [say("to use it, pass {}", BROUGHT_BACK_BY[values])])]
        rows.append([column["name"], say(column["kind"]), say.joined("; ", filter(None, remarks))])
    if len(shown) < len(columns):
        rows.append(["...", "", say("{:,} more, which --json lists", len(columns) - len(shown))])
    return say("Columns") + "\n" + aligned(rows, "  ")


def _size(facts: dict[str, Any], say: Say) -> str:
    leaves, pruning = facts["leaves"], facts["pruning"]
    size = say("1 leaf") if leaves == 1 else say("{:,} leaves", leaves)
    text = say("{}: {}, depth {}", say(ALGORITHMS[facts["algorithm"]][0]), size, facts["depth"])
    if pruning and pruning["method"] != "none":
        grown, method = pruning["grown_leaves"], say(pruning["method"])
        text += say(", pruned from {:,} by {}", grown, method) if grown > leaves else say(", size chosen by {}", method)
    if facts["is_optimal"] is not None:
        text += say(", proved the best") if facts["is_optimal"] else say(", the best found but not proved the best")
    return text + (say(". Only the top is printed") if leaves > MOST_LEAVES else "")


def _steps(steps: list[dict[str, Any]] | None, say: Say) -> str:
    if not steps:
        return ""
    rows = [[say(name) for name in ("node", "question on", "score before", "score after", "decision")]]
    for node, feature, before, after, decision in (step.values() for step in steps[:MOST_LEAVES]):
        rows.append([node, feature, rounded(before, 4), rounded(after, 4), say(decision)])
    return (
        say("Pruning steps on the validation set; nodes are numbered as in the full tree") + "\n" + aligned(rows, "  ")
    )


def _offer(smaller: dict[str, Any] | None, say: Say) -> str:
    if smaller is None:
        return ""
    size, score = smaller["max_leaves"], smaller["score"]
    advice = say("For a tree that is easier to read, pass --max-leaves {}.", size)
    if score is None:
        return advice
    words = "{} Cut to {} leaves, this one has a held-out {} of {}."
    return say(words, advice, size, say(METRIC_WORDS[score["metric"]]), _figure(score, "value"))


def _figure(score: dict[str, Any], key: str) -> str:
    spell = {"accuracy": "{:.1%}".format, "auc": "{:.3f}".format}.get(score["metric"])
    return spell(score[key]) if spell else rounded(score[key], 2 if key == "spread" else 4)


def _scores(scores: list[dict[str, Any]], say: Say) -> str:
    if not scores:
        return say("No held-out score was taken.")
    rows = [row for score in scores for row in _score_rows(score, say)]
    useful = any(score["beats_baseline"] for score in scores[: 1 + (scores[0]["metric"] == "accuracy")])
    return aligned(rows) + ("" if useful else "\n" + say("The tree does no better than the baseline."))


def _score_rows(score: dict[str, Any], say: Say) -> list[list[str]]:
    metric, by_folds = score["metric"], score["folds"] > 1
    value, spread, baseline = (_figure(score, key) for key in ("value", "spread", "baseline"))
    if by_folds:
        how = say("standard deviation over {} folds, each with a tree of its own", score["folds"])
    elif score["test_file"]:
        how = say("standard error on {} of {}", _rows(score["rows"], say), score["test_file"])
    else:
        how = say("standard error on {}", _rows(score["rows"], say))
    answer = score["baseline_answer"]
    if metric not in ("accuracy", "cost", "auc"):
        answer = say("the median, {}" if metric == "mae" else "the mean, {}", rounded(answer))
    # English has one word for both methods, and Chinese has one for each.
    title = say("Held-out {0}" if by_folds else "Held-out {}", say(METRIC_WORDS[metric]))
    always = say("a ranking by chance") if metric == "auc" else say("always {}", answer)
    return [[title, f"{value} ± {spread}", how], [say("Baseline"), baseline, always]]
