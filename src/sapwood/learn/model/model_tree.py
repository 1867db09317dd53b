"""Learning a model tree: grow it, fit every node, prune and smooth (Quinlan 1992; Wang and Witten 1997)."""

from dataclasses import dataclass, replace

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.engine.driver import Growth, Survey
from sapwood.learn.levels import without_chance_columns
from sapwood.learn.model.design import Design, design_of
from sapwood.learn.model.equations import dense, generations, reach_of, users_equations, users_splits
from sapwood.learn.model.node_models import Models, fit_models
from sapwood.learn.model.search import EXACT, ModelRules, model_job
from sapwood.learn.outliers import fences_of
from sapwood.learn.sorting import sort_columns
from sapwood.learn.tally import Shape, Tally, assemble, tally
from sapwood.learn.weights import as_counts
from sapwood.tree.predict import apply
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Split
from sapwood.tree.ties import TIE
from sapwood.tree.tree import STOP, Tree

LEAST_SPLIT = 4  # rows
SMOOTHING = 15.0  # the rows that a parent's equation counts for, beside a child's own
OVERFITTED = 10.0  # what the error of a model with no more rows than parameters is multiplied by
MOST_REGRESSORS = 30  # in the fits that choose a linear split, whose cost grows as their square
ROWS_PER_TERM = 4  # with so many rows for every term, a node's equation may use them all


@dataclass(frozen=True)
class ModelTreeSettings:
    """The names mean what `ModelTreeRegressor`'s parameters do."""

    criterion: str = "m5"
    min_samples_split: float = LEAST_SPLIT
    max_depth: int | None = None
    prune: bool = True
    smoothing: bool = True
    extrapolation: float | None = None
    level_penalty: bool = False

    @property
    def score_name(self) -> str:
        return "spread reduction" if self.criterion == "m5" else "error reduction"


def learn_model_tree(examples: Examples, settings: ModelTreeSettings, threads: int = 1) -> Tree:
    design = capped_design(examples, settings)
    rules, n_terms = _rules(design, settings, threads), len(design.term_feature)
    shape, reached, counted = _grow(rules, threads)
    offered_from = None
    if rules.linear:
        offered_from = np.full(n_terms, float(ROWS_PER_TERM * n_terms))
        offered_from[rules.regressors] = 0
    tested, weight = _tested_terms(design, shape), counted.weight
    models = fit_models(design, shape.n_children, np.column_stack(counted), tested, reached, offered_from, threads)
    # Until the end, every question is a cut of the design's table.
    true = tally(shape.n_children, reached, examples.y, examples.weight, 0, "squared_error", examples.copies)
    draft = assemble(examples, shape, true, "squared_error")
    inner = (shape.n_children > 0) & (draft.depth < (settings.max_depth or np.inf))
    if settings.prune:
        inner = _worth_keeping(draft, inner, models, weight, rules.variance)
    kept = np.flatnonzero(np.append(True, inner[draft.parent[1:]]))
    draft = draft.collapsed(inner)
    terms, matrix = dense(models, kept)
    if settings.smoothing:
        smooth(draft, matrix, weight[kept], models.error[kept] if rules.linear else None)
    reach = reach_of(draft, design)
    splits, missing = users_splits(draft, design, reach)
    equations = users_equations(terms, matrix, design, examples.schema, reach)
    seen = _missing_seen(draft, examples.X, design.X, threads)
    bounds = (
        None if settings.extrapolation is None else answer_bounds(design.y / design.y_scale, settings.extrapolation)
    )
    return replace(draft, splits=splits, missing=missing, missing_seen=seen, equations=equations, bounds=bounds)


def capped_design(examples: Examples, settings: ModelTreeSettings) -> Design:
    given = examples.copies
    if settings.level_penalty:
        examples = without_chance_columns(examples, find_copies=True)
    if len(counts := as_counts(examples)[0]):  # the cap reads weights as numbers of rows, as M5 does
        examples = replace(examples, copies=np.maximum(np.rint(counts), 1).astype(np.int64))
    if settings.extrapolation is not None and (limits := fences_of(examples, examples.n_copies)):
        examples = replace(examples, y=_capped_targets(examples, *limits))
    return design_of(replace(examples, copies=given))


def _capped_targets(examples: Examples, lower: float, upper: float) -> np.ndarray:
    """A target that its row's features explain is not wild. So for each row the limits move out, by twice as far as a
    linear fit to the other rows expects it to lie beyond them."""
    y = examples.y.clip(lower, upper)
    design, wild = design_of(replace(examples, y=y)), y != examples.y
    X = np.column_stack([np.ones(len(y)), design.X * design.scale])
    expected = X[wild] @ np.linalg.lstsq(X[~wild], design.y[~wild])[0] / design.y_scale
    beyond = expected - expected.clip(y[~wild].min(), y[~wild].max())
    y[wild] = examples.y[wild].clip(lower + 2 * np.minimum(beyond, 0), upper + 2 * np.maximum(beyond, 0))
    return y


def answer_bounds(y: np.ndarray, extrapolation: float) -> tuple[float, float]:
    """The range of the targets, widened by a share of itself, but not past 0 if none is negative."""
    low, high = float(y.min()), float(y.max())
    margin = extrapolation * high - extrapolation * low
    return max(low - margin, 0.0 if low >= 0 else -np.inf), high + margin


def _rules(design: Design, settings: ModelTreeSettings, threads: int) -> ModelRules:
    weight, n_terms = design.weight if len(design.weight) else None, len(design.term_feature)
    variance = np.average((design.y - np.average(design.y, weights=weight)) ** 2, weights=weight)
    least = float(max(settings.min_samples_split, LEAST_SPLIT))
    # M5 grows in full under any limit on depth: the cuts below a node choose its equation's terms.
    rules = ModelRules(design, float(variance), len(design.y), least, False, np.empty(0, np.int64), False)
    if settings.criterion == "m5":
        return rules
    regressors = np.arange(n_terms)
    if n_terms > MOST_REGRESSORS:
        regressors = _most_useful_terms(rules, threads)
    depth = int(min(settings.max_depth or rules.max_depth, rules.max_depth))
    return rules._replace(max_depth=depth, linear=True, regressors=regressors, beyond_chance=bool(settings.prune))


def _most_useful_terms(rules: ModelRules, threads: int) -> np.ndarray:
    """The terms whose cuts remove the most error in an M5 tree, which also finds effects that are not linear."""
    shape, _, counted = _grow(rules, threads)
    inner, error = shape.n_children > 0, counted.error
    gain = error[inner] - error[1::2] - error[2::2]
    earned = np.bincount(_tested_terms(rules.design, shape)[inner], gain, len(rules.design.term_feature))
    return np.sort(np.argsort(-earned, kind="stable")[:MOST_REGRESSORS])


def _grow(rules: ModelRules, threads: int) -> tuple[Shape, np.ndarray, Tally]:
    """The whole tree, each row's leaf, and each node's totals in the design's units."""
    design = rules.design
    shape, _, _, reached, _ = Growth(model_job(rules), sort_columns(design.X, threads), None, threads).run()
    return shape, reached, tally(shape.n_children, reached, design.y, design.weight, 0, "squared_error")


def _tested_terms(design: Design, shape: Shape) -> np.ndarray:
    """Per node, the term that it cuts; -1 at a leaf."""
    feature, tested = shape.splits.feature, np.full(len(shape.n_children), -1)
    step = np.where(np.diff(design.level_start)[feature] > 0, shape.splits.threshold, 0)
    tested[shape.n_children > 0] = design.term_start[feature] + step.astype(np.int64)
    return tested


def _worth_keeping(draft: Tree, allowed: np.ndarray, models: Models, weight: np.ndarray, variance: float) -> np.ndarray:
    """The nodes that stay split: those whose subtree, children first, is expected to err less than their own
    equation."""
    owner = np.repeat(np.arange(draft.n_nodes), np.diff(models.start))
    error, parameters = models.error.copy(), 1 + np.bincount(owner, models.coefficient != 0, draft.n_nodes)
    inner, levels = np.zeros(draft.n_nodes, bool), generations(draft)

    def expected(error: np.ndarray, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        factor = np.full(len(rows), OVERFITTED)
        np.divide(rows + 2 * parameters, rows - parameters, out=factor, where=rows > parameters * (1 + TIE))
        return np.sqrt(error / rows) * factor

    for children in reversed(levels):
        nodes = draft.parent[children][::2]
        below = (error[children].reshape(-1, 2).sum(axis=1), parameters[children].reshape(-1, 2).sum(axis=1) + 1)
        own = expected(error[nodes], parameters[nodes], weight[nodes])
        pays = (own > expected(*below, weight[nodes]) * (1 + TIE)) & (own >= EXACT * np.sqrt(variance))
        pays &= allowed[nodes]
        inner[nodes], error[nodes[pays]], parameters[nodes[pays]] = pays, below[0][pays], below[1][pays]
    for children in levels:
        inner[children] &= inner[draft.parent[children]]
    return inner


def smooth(tree: Tree, matrix: np.ndarray, weight: np.ndarray, error: np.ndarray | None) -> None:
    """Blend each node's equation with those above it, in place.

    From a node up to the root, the answer p becomes (n p + k q) / (n + k), where q is the parent's answer and
    n the rows of the node being left. Given each equation's ``error``, k shrinks as far as the node errs less
    than its parent, so an exact fit is not blurred.
    """
    pull, parent = np.full(tree.n_nodes, SMOOTHING), tree.parent
    if error is not None:
        pull[1:] *= np.minimum(error[1:] / weight[1:] / (error / weight)[parent[1:]], 1)
    retained = weight / (weight + pull)
    own, own_share = matrix.copy(), np.ones(tree.n_nodes)
    for nodes in generations(tree):
        own_share[nodes] = own_share[parent[nodes]] * retained[nodes]
        matrix[nodes] = matrix[parent[nodes]] + own_share[nodes, None] * (own[nodes] - own[parent[nodes]])


def _missing_seen(draft: Tree, X: np.ndarray, filled: np.ndarray, threads: int) -> np.ndarray:
    """Per node, whether some of its rows lacked the feature that it asks for."""
    seen, rows = np.zeros(draft.n_nodes, bool), np.flatnonzero(np.isnan(X).any(axis=1))
    node = apply(draft, filled[rows], threads)
    while (node > 0).any():
        rows, node = rows[node > 0], draft.parent[node[node > 0]]
        seen[node[np.isnan(X[rows, draft.feature[node]])]] = True
    return seen


def best_cuts(
    settings: ModelTreeSettings, examples: Examples, rows: np.ndarray | None, threads: int
) -> list[tuple[Split | None, float, int, bool]]:
    """Each feature's best split of some rows, its score, the branch of missing values, and whether there are any."""
    design, rows = capped_design(examples, settings), np.arange(examples.n_rows) if rows is None else rows
    rules = _rules(design, replace(settings, max_depth=None), threads)
    survey = Survey(model_job(rules), sort_columns(design.X[rows], threads), rows, threads)
    found: list[tuple[Split | None, float, int, bool]] = [(None, np.nan, STOP, False)] * len(design.fill)
    for feature, (score, cut) in enumerate(survey.node.candidates.tolist() if survey.searched else []):
        if not cut:
            continue
        threshold, fill = survey.divide(feature)[1]["threshold"].item(), design.fill[feature]
        upper = design.rank[design.level_start[feature] : design.level_start[feature + 1]] > threshold
        if examples.schema.columns[feature].kind is Kind.CATEGORY:
            split = Split(feature, levels=list(range(len(upper))), branches=(upper * 1).tolist())
        else:
            split = Split(feature, upper.argmax() - 0.5 if len(upper) else threshold)
        missing, seen = upper[int(fill)] if len(upper) else fill > threshold, np.isnan(examples.X[rows, feature]).any()
        found[feature] = split, score / design.y_scale ** (2 if rules.linear else 0.4), int(missing), bool(seen)
    return found
