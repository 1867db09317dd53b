"""How much a tree's questions owe to chance: the same learner is fitted again on bootstrap samples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from sapwood.data.examples import Examples
from sapwood.explain import spelling
from sapwood.explain.language import speaker
from sapwood.explain.rules import RuleWriter
from sapwood.explain.wording import Wording
from sapwood.tree import predict
from sapwood.tree.schema import Kind
from sapwood.tree.tree import Tree

MATCHING_ROWS = 20_000  # enough to tell which nodes of two trees hold the same rows
CUT_QUANTILES = (0.05, 0.95)


def stability(
    tree: Tree,
    examples: Examples,
    learn: Callable[[Examples, np.ndarray | None, np.ndarray], Tree],
    *,
    groups: np.ndarray | None,
    weights_are_counts: bool,
    n_resamples: int,
    random: np.random.RandomState,
    lang: str,
) -> pd.DataFrame:
    """A row for each question of ``tree``, which ``learn`` could have made from ``examples`` and their ``groups``.

    ``learn`` is given what `bootstrap` returns.
    """
    questions, wording = np.flatnonzero(tree.n_children), Wording(tree, lang)
    feature = tree.feature[questions]
    X = examples.X[random.permutation(examples.n_rows)[:MATCHING_ROWS]]
    own_rows = _rows_at_nodes(tree, X)
    asked = np.full((n_resamples, len(questions)), -1)  # the feature that each refit asks in each question's place
    cuts, agreement, used = np.full(asked.shape, np.nan), np.full(asked.shape, np.nan), np.zeros(asked.shape, bool)
    for k in range(n_resamples if len(questions) else 0):
        refit = learn(*bootstrap(examples, groups, random, weights_are_counts))
        shared = (own_rows.T @ _rows_at_nodes(refit, X)).tocsr()  # (nodes, the refit's nodes): rows in both
        match = _most_alike(shared)[questions]
        asked[k], used[k] = np.where(match >= 0, refit.feature[match], -1), np.isin(feature, refit.feature)
        for place in np.flatnonzero(asked[k] == feature):
            cuts[k, place] = refit.threshold[match[place]]
            agreement[k, place] = _agreement(shared, tree.children(questions[place]), refit.children(match[place]))
    writer = RuleWriter(wording)
    rules = {node: writer.rule(path) for node, path in writer.paths(set(questions.tolist()))}
    table = pd.DataFrame(
        {
            "node": questions,
            "column": [tree.schema.names[j] for j in feature],
            "chosen": (asked == feature).mean(axis=0),
            "used": used.mean(axis=0),
        }
    )
    spread = pd.DataFrame(np.where(np.isfinite(cuts), cuts, np.nan))
    low, high = (spread.quantile(q, interpolation="nearest").to_numpy() for q in CUT_QUANTILES)
    for name, thresholds in (("cut", tree.threshold[questions]), ("cut_low", low), ("cut_high", high)):
        table[name] = pd.Series([_cut(wording, j, cut) for j, cut in zip(feature, thresholds, strict=True)])
    table["agreement"] = pd.DataFrame(agreement).mean().to_numpy()
    rivals = [
        np.bincount(them[(them >= 0) & (them != j)], minlength=1) for them, j in zip(asked.T, feature, strict=True)
    ]
    table["rival"] = [tree.schema.names[counts.argmax()] if counts.any() else "" for counts in rivals]
    table["rival_chosen"] = [counts.max() / n_resamples for counts in rivals]
    return table.assign(rule=[rules[node] for node in questions.tolist()])


def bootstrap(
    examples: Examples, groups: np.ndarray | None, random: np.random.RandomState, weights_are_counts: bool = False
) -> tuple[Examples, np.ndarray | None, np.ndarray]:
    """Rows drawn with replacement, within each class so that a rare one cannot vanish; their groups; and the rest.

    The copies of a row are in one group, so that no fold is tested on what it was fitted on. A row whose weight is
    a count stands for that many draws, so it is the counts that are drawn afresh, and no row is the rest.
    """
    strata = examples.schema.target.strata(examples.y)
    members = pd.Series(strata).groupby(strata).indices.values()
    if examples.weight is None or not weights_are_counts:
        drawn = np.sort(np.concatenate([random.choice(rows, len(rows)) for rows in members]))
        left_out = np.setdiff1d(np.arange(examples.n_rows), drawn)
        return examples.take(drawn), pd.factorize(drawn if groups is None else groups[drawn])[0], left_out
    counts = np.zeros(examples.n_rows)
    for rows in members:
        total = examples.weight[rows].sum()
        counts[rows] = random.multinomial(max(round(total), 1), examples.weight[rows] / total)
    drawn = np.flatnonzero(counts)
    groups = None if groups is None else pd.factorize(groups[drawn])[0]
    return replace(examples, weight=counts).take(drawn), groups, np.empty(0, np.int64)


def _rows_at_nodes(tree: Tree, X: np.ndarray) -> csr_matrix:
    """(rows, nodes), with a 1 where a row passes a node."""
    start, nodes = predict.paths(tree, predict.apply(tree, X))
    return csr_matrix((np.ones(len(nodes)), nodes, start), (len(X), tree.n_nodes))


def _most_alike(shared: csr_matrix) -> np.ndarray:
    """For each node, the other tree's node whose rows are most nearly the same, by Jaccard's index; -1 without rows."""
    own, other, pairs = shared[:, 0].toarray().ravel(), shared[0].toarray().ravel(), shared.tocoo()
    likeness = pairs.data / (own[pairs.row] + other[pairs.col] - pairs.data)
    best = csr_matrix((likeness, (pairs.row, pairs.col)), shared.shape).argmax(axis=1)
    return np.where(own > 0, np.asarray(best).ravel(), -1)


def _agreement(shared: csr_matrix, own: range, other: range) -> float:
    """The share of the rows at both of two questions that take corresponding branches."""
    from scipy.optimize import linear_sum_assignment

    branches = shared[own.start : own.stop, other.start : other.stop].toarray()
    return branches[linear_sum_assignment(branches, maximize=True)].sum() / branches.sum() if branches.any() else np.nan


def _cut(wording: Wording, feature: int, threshold: float) -> float | str:
    """A number as it is, a date or an ordered level in words, and NaN for a question that has no cut."""
    if not np.isfinite(threshold):
        return np.nan
    return threshold if wording.columns[feature].kind is Kind.NUMBER else wording.threshold(feature, threshold)


def stability_texts(table: pd.DataFrame, lang: str) -> list[list[str]]:
    """The table for the eye: its headings, and then its rows."""
    say = speaker(lang)

    def cut(value: float | str) -> str:
        return value if isinstance(value, str) else "" if np.isnan(value) else spelling.rounded(value, 6)

    titles = ["node", "column", "chosen here", "used anywhere", "cut", "90% of cuts", "same branch", "main rival"]
    return [list(map(say, titles))] + [
        [
            str(row.node),
            row.column,
            *map(spelling.percent, (row.chosen, row.used)),
            cut(row.cut),
            cut(row.cut_low) and say("{} to {}", cut(row.cut_low), cut(row.cut_high)),
            "" if np.isnan(row.agreement) else spelling.percent(row.agreement),
            row.rival and say("{} ({})", row.rival, spelling.percent(row.rival_chosen)),
        ]
        for row in table.itertuples()
    ]
