"""Each feature's best split of some rows, by a learner's own search: what the worksheet shows at a node.

Each is logged by the step that logs a growing tree's splits, so it is the split that the tree would make.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.chaid.grow import ChaidSettings, groupings, is_significant, question_of, rests_on_few_rows
from sapwood.learn.chaid.significance import Test
from sapwood.learn.criteria import WEIGHT
from sapwood.learn.engine.driver import Survey
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy import node as verdicts
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.grow import Inputs, entries_for, job_for
from sapwood.learn.greedy.node import C45, CART, Rules, Settings
from sapwood.learn.model.model_tree import ModelTreeSettings, best_cuts
from sapwood.learn.tally import is_heavier
from sapwood.learn.weights import relative_weights
from sapwood.tree.tables import Split
from sapwood.tree.tree import STOP

# Why a candidate cannot win.
SET_ASIDE = "it was set aside as an identifier"
PURE = "all rows have the same target"
ALL_MISSING = "it is missing in all rows"
CONSTANT = "all rows have the same value"
NOT_ALLOWED = "no split of it meets the limits on leaves"
TOO_FEW_ROWS = "too few rows would take its branches"
NO_GAIN = "it gains nothing"
BELOW_AVERAGE = "its gain is below the average"
MANY_LEVELS = "it has too many levels"
NOT_WORTH_A_THRESHOLD = "its gain does not pay for choosing a threshold"
LIKE_CHANCE = "so many levels would gain as much by chance"
NOT_SIGNIFICANT = "its adjusted p is not significant"
FEW_RARE_ROWS = "its significance rests on a few rare rows"

_OBJECTIONS = {
    verdicts.ELIGIBLE: "",
    verdicts.SMALL_BRANCHES: TOO_FEW_ROWS,
    verdicts.COSTLY_CUT: NOT_WORTH_A_THRESHOLD,
    verdicts.BELOW_AVERAGE: BELOW_AVERAGE,
    verdicts.NO_GAIN: NO_GAIN,
    verdicts.NOT_AVERAGED: MANY_LEVELS,
    verdicts.LIKE_CHANCE: LIKE_CHANCE,
}

Learner = Settings | ModelTreeSettings | ChaidSettings


class Candidate(NamedTuple):
    """A feature's best split, and the figure that the learner ranks it by (see its ``score_name``)."""

    split: Split | None
    score: float = np.nan
    objection: str = ""
    missing: int = STOP  # as in `Tree`
    missing_seen: bool = False
    test: Test | None = None  # CHAID's, with the adjusted p


def candidates(
    learner: Learner, table: Table, rows: np.ndarray | None = None, parts: np.ndarray | None = None, threads: int = 1
) -> list[Candidate]:
    """A candidate for each feature, on some distinct ``rows`` of the table, or after blends on ``parts`` of them.

    Limits on the tree's size, forced splits and random draws of features are not applied.
    """
    if isinstance(learner, ModelTreeSettings):
        cuts = best_cuts(learner, table.examples, rows, threads)
        return [Candidate(split, score, "", missing, seen) for split, score, missing, seen in cuts]
    if isinstance(learner, ChaidSettings):
        return _tested(learner, table, np.arange(table.examples.n_rows) if rows is None else rows, parts)
    survey = _survey(learner, table, table.examples, rows, parts, threads, divides=True)
    objection = NOT_ALLOWED if survey.searched else TOO_FEW_ROWS if survey.job.inputs.rules.learner == C45 else ""
    found = [Candidate(None, objection=objection)] * len(table.examples.schema.columns)
    weight = relative_weights(table.examples, with_costs=False)
    own_weight = weight[survey.rows] if len(weight) else None
    for place, own in _searched(survey):
        found[own["feature"]] = _describe(learner, table, survey, place, own, own_weight)
    return found


def two_way_splits(table: Table, rows: np.ndarray, parts: np.ndarray) -> list[Split | None]:
    """Each feature's best, by Gini or squared error and without limits, on those of the rows that have a value.

    Class weights and costs do not count.
    """
    learner = CartSettings(table.examples.schema.target.usual_criterion, surrogates=True)
    plain = replace(table.examples, class_weight=None, costs=None)
    survey = _survey(learner, table, plain, rows, parts, table.threads, divides=False)
    found: list[Split | None] = [None] * len(table.examples.schema.columns)
    for place, own in _searched(survey):
        found[own["feature"]] = _logged_split(learner, table, *survey.divide(place)[1:])
    return found


def _survey(
    learner: Settings,
    table: Table,
    examples: Examples,
    rows: np.ndarray | None,
    parts: np.ndarray | None,
    threads: int,
    divides: bool,
) -> Survey:
    if rows is not None and np.array_equal(rows, np.arange(table.examples.n_rows)):
        rows = None
    job = job_for(learner, table, examples, rows)
    columns, sample, rules = job.inputs
    if parts is not None and (parts != 1).any():
        weight = sample.weight.copy() if len(sample.weight) else np.ones(table.examples.n_rows)
        weight[slice(None) if rows is None else rows] *= parts
        sample = sample._replace(weight=weight)
    rules = Rules(*rules[:4])._replace(min_rows=rules.min_rows, min_weight=rules.min_weight)
    rules = rules._replace(rows_per_draw=job.inputs.rules.rows_per_draw, every_column=True, divides=divides)
    job = job._replace(inputs=Inputs(columns, sample, rules), max_leaves=None)
    if learner.criterion == "absolute_error":
        return Survey(job, entries_for(learner, table, threads, rows, last=False), rows, threads)
    return Survey(job, table.entries_to_read(rows, threads), rows, threads)


def _searched(survey: Survey) -> list[tuple[int, Any]]:
    """The kernel's candidates that have a split, each with its place."""
    found = enumerate(survey.node.candidates[: survey.n_columns].copy())
    return [(place, own) for place, own in found if own["verdict"] != verdicts.NO_SPLIT]


def _logged_split(learner: Settings, table: Table, logged: np.ndarray, levels: np.ndarray) -> Split:
    threshold = learner.thresholds(table, logged["feature"], logged["threshold"], logged["above"]).item()
    return Split(logged["feature"].item(), threshold, levels[:, 0].tolist(), levels[:, 1].tolist())


def _describe(
    learner: Settings, table: Table, survey: Survey, place: int, own: Any, weight: np.ndarray | None
) -> Candidate:
    """``weight`` is that of each of the survey's rows."""
    feature, objection, kind = int(own["feature"]), _OBJECTIONS[own["verdict"]], survey.job.inputs.rules.learner
    n_levels, divisor = table.examples.schema.n_levels[feature], survey.node.total[WEIGHT]
    if kind == C45:
        divisor = own["split_information"] or np.nan
    gain = own["gain"] if objection else max(own["gain"], 0.0)
    if not n_levels and not own["cut"]:
        return Candidate(None, objection=objection)
    node, logged, levels = survey.divide(place)
    missing, seen = int(node["missing"]), bool(node["missing_seen"])
    if n_levels and kind != CART:  # the finished tree has a branch for every level
        split = Split(feature, levels=list(range(n_levels)), branches=list(range(n_levels)))
        missing = int(n_levels) if missing >= 0 else missing
    else:
        split = _logged_split(learner, table, logged, levels)
    if kind == CART and not seen:
        second = np.count_nonzero(survey.keys) if weight is None else np.einsum("i,i", weight, survey.keys)
        missing = int(is_heavier(second, (len(survey.keys) if weight is None else weight.sum()) - second))
    return Candidate(split, float(gain / divisor), objection, missing, seen)


def _tested(learner: ChaidSettings, table: Table, rows: np.ndarray, parts: np.ndarray | None) -> list[Candidate]:
    categories = learner.categories(table)
    found = [Candidate(None, objection=NOT_ALLOWED)] * len(table.examples.schema.columns)
    for own in groupings(learner, categories, rows.astype(np.int64), parts):
        (split,), _, missing, seen, test = question_of(categories, own)[0]
        objection = LIKE_CHANCE if own.like_chance else "" if is_significant(learner, test) else NOT_SIGNIFICANT
        if not objection and rests_on_few_rows(learner, categories, rows, own):
            objection = FEW_RARE_ROWS
        found[own.feature] = Candidate(split, -own.test.log_p / np.log(10), objection, missing, seen, test)
    return found
