"""Learning a model tree: grow it, fit every node, prune and smooth (Quinlan 1992; Wang and Witten 1997)."""

from dataclasses import dataclass, replace

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.depth_first.grow import Grown, grow, sides_of, survey
from sapwood.learn.model.design import Design, design_of
from sapwood.learn.model.equations import dense, generations, reach_of, users_equations, users_splits
from sapwood.learn.model.node_models import Models, fit_models
from sapwood.learn.model.search import ERROR, EXACT, MEAN, ROWS, WEIGHT, Plan, model_learner
from sapwood.learn.scan import UNWEIGHTED
from sapwood.learn.sorting import sort_columns
from sapwood.learn.tally import Shape, Tally, assemble
from sapwood.learn.thresholds import midpoint
from sapwood.tree.predict import apply
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Split, Splits, starts
from sapwood.tree.ties import TIE
from sapwood.tree.tree import STOP, Tree

LEAST_SPLIT = 4  # rows
SMOOTHING = 15.0  # the rows that a parent's equation counts for, beside a child's own
OVERFITTED = 10.0  # what the error of a model with no more rows than parameters is multiplied by
MOST_REGRESSORS = 30  # in the fits that choose a linear split, whose cost grows as their square
ROWS_PER_TERM = 4  # with so many rows for every term, a node's equation may use them all


@dataclass(frozen=True)
class Settings:
    """The names mean what `ModelTreeRegressor`'s parameters do."""

    criterion: str = "m5"
    min_samples_split: float = LEAST_SPLIT
    max_depth: int | None = None
    prune: bool = True
    smoothing: bool = True


def learn_model_tree(examples: Examples, settings: Settings, threads: int = 1) -> Tree:
    design = design_of(examples)
    plan, n_terms = _plan(design, settings, threads), len(design.term_feature)
    grown = _grow(plan, threads)
    draft, offered_from = _draft(examples, design, grown), None
    if plan.linear:
        offered_from = np.full(n_terms, float(ROWS_PER_TERM * n_terms))
        offered_from[plan.regressors] = 0
    reached = apply(draft, design.X, threads)
    tested = _tested_terms(design, grown)
    models = fit_models(design, grown.n_children, grown.stats, tested, reached, offered_from, threads)
    weight = grown.stats[:, WEIGHT]
    inner = (grown.n_children > 0) & (draft.depth < (settings.max_depth or np.inf))
    if settings.prune:
        inner = _worth_keeping(draft, inner, models, weight, plan.variance)
    kept = np.flatnonzero(np.append(True, inner[draft.parent[1:]]))
    draft = draft.collapsed(inner)
    terms, matrix = dense(models, kept)
    if settings.smoothing:
        _smooth(draft, matrix, weight[kept], models.error[kept] if plan.linear else None)
    reach = reach_of(draft, design)
    splits, missing = users_splits(draft, design, reach)
    equations = users_equations(terms, matrix, design, examples.schema, reach)
    seen = _missing_seen(draft, examples.X, design.X, threads)
    return replace(draft, splits=splits, missing=missing, missing_seen=seen, equations=equations)


def _plan(design: Design, settings: Settings, threads: int) -> Plan:
    weight, n_terms = design.weight if len(design.weight) else None, len(design.term_feature)
    variance = np.average((design.y - np.average(design.y, weights=weight)) ** 2, weights=weight)
    least = float(max(settings.min_samples_split, LEAST_SPLIT))
    # M5 grows in full under any limit on depth: the cuts below a node choose its equation's terms.
    plan = Plan(design, design.weight, float(variance), len(design.y), least, False, np.empty(0, np.int64), False)
    if settings.criterion == "m5":
        return plan
    regressors = np.arange(n_terms)
    if n_terms > MOST_REGRESSORS:
        regressors = _most_useful_terms(plan, threads)
    depth = int(min(settings.max_depth or plan.max_depth, plan.max_depth))
    return plan._replace(max_depth=depth, linear=True, regressors=regressors, beyond_chance=bool(settings.prune))


def _most_useful_terms(plan: Plan, threads: int) -> np.ndarray:
    """The terms whose cuts remove the most error in an M5 tree, which also finds effects that are not
    linear."""
    grown = _grow(plan, threads)
    inner, error = grown.n_children > 0, grown.stats[:, ERROR]
    gain = error[inner] - error[1::2] - error[2::2]
    earned = np.bincount(_tested_terms(plan.design, grown)[inner], gain, len(plan.design.term_feature))
    return np.sort(np.argsort(-earned, kind="stable")[:MOST_REGRESSORS])


def _grow(plan: Plan, threads: int) -> Grown:
    return grow(model_learner(plan), sort_columns(plan.design.X, threads), None, threads)


def _tested_terms(design: Design, grown: Grown) -> np.ndarray:
    """Per node, the term that it cuts; -1 at a leaf. Of the steps that part its rows alike, that is the
    lowest."""
    feature, inner = grown.nodes["feature"], grown.n_children > 0
    step = np.where(inner & (np.diff(design.level_start)[feature] > 0), grown.nodes["below"], 0)
    return np.where(inner, design.term_start[feature] + step.astype(np.int64), -1)


def _draft(examples: Examples, design: Design, grown: Grown) -> Tree:
    """The grown tree, with every question a cut of the design's table."""
    inner, stats = grown.n_children > 0, grown.stats
    feature, no_levels = grown.nodes["feature"][inner], np.empty(0, np.int32)
    ranked = np.diff(design.level_start)[feature] > 0
    cut = np.where(ranked, grown.nodes["below"][inner] + 0.5, grown.midpoints()[inner])
    flipped, level_start = np.zeros(len(cut), np.bool_), np.zeros(len(cut) + 1, np.int64)
    splits = Splits(starts(inner), feature, cut, flipped, level_start, no_levels, no_levels)
    shape = Shape(grown.n_children, splits, np.full(len(inner), STOP), np.zeros(len(inner), np.bool_))
    counted = Tally(
        stats[:, ROWS],
        stats[:, WEIGHT] / design.weight_scale,
        stats[:, [MEAN]] / design.y_scale,
        stats[:, ERROR] / design.y_scale**2 / design.weight_scale,
    )
    return assemble(examples, shape, counted, "squared_error")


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


def _smooth(tree: Tree, matrix: np.ndarray, weight: np.ndarray, error: np.ndarray | None) -> None:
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


def weigh_cuts(examples: Examples, here: Examples, settings: Settings) -> list[tuple[Split | None, float]]:
    """Each feature's best split and its score, at the node that the rows ``here`` of the examples reach."""
    design = design_of(examples)
    plan, X = _plan(design, settings, 1), np.where(np.isnan(here.X), design.fill, here.X).copy(order="C")
    ranks = np.split(design.rank, design.level_start[1:-1])
    for feature in np.flatnonzero(np.diff(design.level_start)).tolist():
        X[:, feature] = ranks[feature][X[:, feature].astype(np.int64)]
    weight = UNWEIGHTED if here.weight is None else here.weight * design.weight_scale
    plan = plan._replace(design=design._replace(X=X, y=here.y * design.y_scale, weight=weight), weight=weight)
    entries = sort_columns(X)
    node = survey(model_learner(plan), entries)
    found: list[tuple[Split | None, float]] = [(None, np.nan)] * len(entries)
    for feature, (score, cut) in enumerate([] if node is None else node.candidates.tolist()):
        if not cut:
            continue
        below, above = sides_of(cut, entries[feature], X[:, feature])
        upper, kind = ranks[feature] > below, examples.schema.columns[feature].kind
        if kind is Kind.CATEGORY:
            split = Split(feature, levels=list(range(len(upper))), branches=(upper * 1).tolist())
        else:
            split = Split(feature, upper.argmax() - 0.5 if kind is Kind.ORDERED else midpoint(below, above))
        found[feature] = split, score / design.y_scale ** (2 if plan.linear else 0.4)
    return found
