"""ID3, C4.5 and the linear criterion written the slow, obvious way. They read the encoded table."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import NormalDist

import numpy as np

E = 1e-6


@dataclass
class Node:
    counts: np.ndarray
    feature: int = -1
    threshold: float = np.nan
    children: list = field(default_factory=list)

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


def assert_matches(tree, node, at=0):
    np.testing.assert_allclose(tree.counts[at], node.counts, atol=1e-6)
    assert tree.n_children[at] == len(node.children)
    if node.children:
        assert tree.feature[at] == node.feature
        np.testing.assert_allclose(tree.threshold[at], node.threshold, atol=1e-12)
    for child, below in zip(tree.children(at), node.children, strict=True):
        assert_matches(tree, below, child)


def information(weights):
    weights = np.array([w for w in weights if w > 0])
    return float(-(weights * np.log2(weights / weights.sum())).sum())


def branches(x, n_levels, threshold):
    """A mask of the rows in each branch; gaps are in none."""
    return [x == level for level in range(n_levels)] or [x <= threshold, x > threshold]


def id3(examples, rows, factor=1.0):
    """`factor` is each class's weight in the gain."""
    y = examples.y[rows]
    w = np.ones(len(rows)) if examples.weight is None else examples.weight[rows]
    node = Node(np.bincount(y, w, examples.n_classes))
    best, parts = np.inf, []
    for feature, n_levels in enumerate(examples.schema.n_levels if len(set(y)) > 1 else []):
        x = examples.X[rows, feature]
        gaps = [np.isnan(x)] * bool(np.isnan(x).any())
        cuts = [(a + b) / 2 for a, b in pairwise(np.unique(x[~np.isnan(x)]))]
        for threshold in [np.nan] if n_levels else [np.inf] * len(gaps) + cuts:
            masks = branches(x, n_levels, threshold)[: 1 if threshold == np.inf else None] + gaps
            left = sum(information(np.bincount(y[m], w[m], examples.n_classes) * factor) for m in masks)
            if sum(m.any() for m in masks) > 1 and left < best - 1e-9:
                best, parts, node.feature, node.threshold = left, masks, feature, threshold
    node.children = [id3(examples, rows[mask], factor) for mask in parts]
    return node


class C45:
    def __init__(self, examples, least, confidence=None, raising=True):
        self.X, self.y, self.K, self.n_levels = (examples.X, examples.y, examples.n_classes, examples.schema.n_levels)
        self.least, self.confidence, self.raising, self.n_raised = least, confidence, raising, 0
        rows = np.arange(len(self.y))
        w = np.ones(len(rows)) if examples.weight is None else examples.weight
        many = (self.n_levels > 0) & (self.n_levels >= 0.3 * w.sum())
        self.averaged = ~many | many.all()
        self.root = self.grow(rows, w)
        self.collapse(self.root)
        if confidence:
            self.prune(self.root, rows, w)

    def counts(self, rows, w):
        return np.bincount(self.y[rows], w, self.K)

    def share_out(self, node, rows, w):
        x = self.X[rows, node.feature]
        masks, gaps = branches(x, self.n_levels[node.feature], node.threshold), np.isnan(x)
        for mask in masks:
            share = w[mask].sum() / w[~gaps].sum() if w[~gaps].sum() > E else 1 / len(masks)
            taken = mask | (gaps & (share > E))
            yield rows[taken], np.where(gaps, w * share, w)[taken]

    def test(self, feature, rows, w):
        """Its gain, ratio and threshold, or None."""
        x, total = self.X[rows, feature], w.sum()
        known = ~np.isnan(x)

        def gain(masks):
            after = sum(information(self.counts(rows[m], w[m])) for m in masks)
            return (information(self.counts(rows[known], w[known])) - after) / total

        if self.n_levels[feature]:
            masks, threshold = branches(x, self.n_levels[feature], None), np.nan
            if sum(w[m].sum() > self.least - E for m in masks) < 2:
                return None
            best = gain(masks)
        else:
            side = 0.1 * w[known].sum() / self.K
            side = self.least if side < self.least + E else min(side, 25)
            cuts = [(a + b) / 2 for a, b in pairwise(np.unique(x[known]))]
            cuts = [cut for cut in cuts if min(w[x <= cut].sum(), w[x > cut].sum()) > side - E]
            best = 0.0
            for cut in cuts:
                if (found := gain(branches(x, 0, cut))) > best + E:
                    best, middle = found, cut
            best -= np.log2(len(cuts) or 1) / total
            if best < E:
                return None
            column = self.X[:, feature]
            masks, threshold = branches(x, 0, middle), column[column <= middle + 1e-9].max()
        return best, best * total / information([w[m].sum() for m in [*masks, ~known]]), threshold

    def grow(self, rows, w):
        node = Node(self.counts(rows, w))
        if w.sum() < 2 * self.least - E or w.sum() < node.counts.max() + E:
            return node
        tests = {f: test for f in range(len(self.n_levels)) if (test := self.test(f, rows, w))}
        gains, best = [test[0] for f, test in tests.items() if self.averaged[f]], 0.0
        for feature, (gain, ratio, threshold) in tests.items():
            if gains and gain >= np.mean(gains) - 1e-3 and ratio > best + E:
                best, node.feature, node.threshold = ratio, feature, threshold
        if best:
            node.children = [self.grow(*part) for part in self.share_out(node, rows, w)]
        return node

    def collapse(self, node):
        own, *below = (n.counts.sum() - n.counts.max() for n in [node, *node.leaves()])
        if sum(below) >= own - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def margin(self, n, errors):
        if errors < 1:
            base = n * (1 - self.confidence ** (1 / n))
            return base + errors * (self.margin(n, 1) - base)
        if errors + 0.5 >= n:
            return max(n - errors, 0)
        p, z = (errors + 0.5) / n, NormalDist().inv_cdf(1 - self.confidence)
        return n * (p + z**2 / 2 / n + z * (p / n - p**2 / n + z**2 / 4 / n**2) ** 0.5) / (1 + z**2 / n) - errors

    def estimate(self, counts):
        n = counts.sum()
        return n - counts.max() + self.margin(n, n - counts.max()) if n > E else 0.0

    def estimate_through(self, node, rows, w):
        if not node.children:
            return self.estimate(self.counts(rows, w))
        parts = zip(node.children, self.share_out(node, rows, w), strict=True)
        return sum(self.estimate_through(child, *part) for child, part in parts)

    def prune(self, node, rows, w):
        node.counts = self.counts(rows, w)
        if not node.children:
            return
        for child, part in zip(node.children, self.share_out(node, rows, w), strict=True):
            self.prune(child, *part)
        most = max(child.counts.sum() for child in node.children)
        heaviest = [child for child in node.children if child.counts.sum() > most - E][-1]
        as_tree = sum(self.estimate(leaf.counts) for leaf in node.leaves())
        as_raised = self.estimate_through(heaviest, rows, w) if self.raising else np.inf
        if self.estimate(node.counts) < min(as_tree, as_raised) + 0.1 + E:
            node.children = []
        elif as_raised < as_tree + 0.1 + E:
            node.feature, node.threshold, node.children = (heaviest.feature, heaviest.threshold, heaviest.children)
            self.n_raised += 1
            self.prune(node, rows, w)


def linear_error(X, y):
    design = np.column_stack([np.ones(len(y)), X])
    return ((y - design @ np.linalg.lstsq(design, y)[0]) ** 2).sum()


def best_linear_cut(X, y, least):
    """The feature and threshold whose sides, of `least` rows or more, have the least error about their own
    fits."""
    cuts = [(f, (a + b) / 2) for f, x in enumerate(X.T) for a, b in pairwise(np.unique(x))]
    sides = {(f, t): (X[:, f] <= t, X[:, f] > t) for f, t in cuts}
    allowed = [cut for cut in cuts if min(map(np.sum, sides[cut])) >= least]
    return min(allowed, key=lambda cut: sum(linear_error(X[side], y[side]) for side in sides[cut]))
