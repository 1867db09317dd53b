"""Exact Shapley values of a tree with constant leaves, as path-dependent TreeSHAP defines them.

In the game, a row follows its own branch at each split on a *known* feature, and at any other split it follows every
branch by its share of the training weight. So a feature of a leaf's path lets through a part ``own`` of the row if it
is known, and a part ``usual`` if not. With ``factor(t) = usual + (own - usual) * t``, the leaf adds to the feature's
Shapley value

    value * integral from 0 to 1 of (own - usual) / factor(t) * (product of the factors of all the path's features) dt

That is a polynomial, which Gauss-Legendre quadrature integrates exactly. Products are passed down the tree and sums
over leaves up, so a row costs nodes times depth, not times depth squared (Yu and others 2022, "Linear TreeShap").
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood._threads import parallel_map, spans
from sapwood.tree.routing import Cells, choose_branch
from sapwood.tree.tables import Splits
from sapwood.tree.tree import BLEND, STOP, Tree

STEPS_PER_TASK = 2_000_000  # rows times branches: few enough that Ctrl-C is heard

# The branches, depth first. A node that can stop a row has one more, which leads to its own value.
BRANCH = np.dtype(
    [
        ("depth", np.int64),  # of the node that it leads to
        ("node", np.int64),
        ("is_end", np.bool_),
        ("number", np.int64),  # among its parent's branches, or STOP
        ("feature", np.int64),
        ("earlier", np.int64),  # the depth of the path's last branch on the same feature; 0 if there is none
        ("blend_share", np.float64),
        ("usual", np.float64),  # times that of the earlier branch
    ]
)


class Walk(NamedTuple):
    """What all rows of one tree share."""

    branches: np.ndarray  # of BRANCH
    points: np.ndarray  # of the quadrature: enough for the path that asks about most features
    weights: np.ndarray


_walks: WeakKeyDictionary[Tree, Walk] = WeakKeyDictionary()


class Path(NamedTuple):
    """The path being followed, by depth. The root's entries are those of a feature that was not asked about."""

    branch: np.ndarray  # position among the branches
    taken: np.ndarray  # what `choose_branch` gives at the node
    own: np.ndarray
    product: np.ndarray  # (depths, points): of the factors of all features so far, times the point's weight
    inverse: np.ndarray  # (depths, points): 1 / factor, or 0 where the factor is 0
    gain: np.ndarray  # (depths, points): (own - usual) / factor
    below: np.ndarray  # (depths, outputs, points): value times product, summed over the leaves below


def expected_value(tree: Tree) -> np.ndarray:
    """(outputs,): the answer when no feature is known."""
    part, share = np.ones(tree.n_nodes), _training_share(tree)
    for level in np.split(np.arange(tree.n_nodes), np.flatnonzero(np.diff(tree.depth)) + 1)[1:]:
        part[level] = part[tree.parent[level]] * share[level]
    return (part * (tree.n_children == 0)) @ tree.value


def shapley_values(tree: Tree, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """(rows, features, outputs). Where a surrogate places a row, the primary split's feature has the credit."""
    if tree.equations is not None:
        raise ValueError("SHAP values need constant leaves, and a model tree's are equations: use explain or rules")
    found = np.zeros((*X.shape, tree.value.shape[1]))
    if tree.n_nodes == 1 or not len(X):
        return found
    branches, points, weights = _walks[tree] if tree in _walks else _walks.setdefault(tree, _walk(tree))
    cells, depths = Cells.of(X), tree.max_depth + 1

    def explain(span: tuple[int, int]) -> None:
        (branch, taken), (product, inverse, gain) = np.zeros((2, depths), np.int64), np.zeros((3, depths, len(points)))
        own, below = np.empty(depths), np.zeros((depths, tree.value.shape[1], len(points)))
        own[0], product[0], inverse[0] = 1, weights, 1
        path = Path(branch, taken, own, product, inverse, gain, below)
        _explain_rows(branches, tree.splits, tree.missing, tree.value, points, path, cells, *span, found)

    parallel_map(explain, spans(len(X), min(len(X), 1 + len(X) * len(branches) // STEPS_PER_TASK)), threads)
    return found


def _training_share(tree: Tree) -> np.ndarray:
    """Each node's share of its own and its siblings' weight, with class weights. Weightless siblings share alike."""
    weight = tree.weight if tree.class_weight is None or tree.counts is None else tree.counts @ tree.class_weight
    family = tree.parent + 1
    weight = np.where(np.bincount(family, weight)[family] > 0, weight, 1.0)
    return weight / np.bincount(family, weight)[family]


def _walk(tree: Tree) -> Walk:
    branches = np.zeros(tree.n_nodes - 1 + np.count_nonzero((tree.missing == STOP) & (tree.n_children > 0)), BRANCH)
    stack = np.zeros((3, tree.max_depth + 2), np.int64)
    per_node = tree.n_children, tree.first_child, tree.feature.astype(np.int64), tree.missing
    most_features = int(_list_branches(*per_node, _training_share(tree), tree.share, stack, branches))
    points, weights = np.polynomial.legendre.leggauss((most_features + 1) // 2)
    return Walk(branches, (points + 1) / 2, weights / 2)


@kernel
def _list_branches(
    n_children: np.ndarray,
    first_child: np.ndarray,
    feature: np.ndarray,
    missing: np.ndarray,
    share: np.ndarray,
    blend_share: np.ndarray,
    stack: np.ndarray,
    branches: np.ndarray,
) -> int:
    """``stack`` holds, by depth: the branch that led there, the next branch to list, and the features so far.

    Returns the most features that a path asks about.
    """
    led, next_number, n_features = stack[0], stack[1], stack[2]
    depth, most_features = 0, 0
    for place in range(len(branches)):
        while True:
            parent = branches[led[depth]].node if depth else 0
            if next_number[depth] < n_children[parent] + int64(missing[parent] == STOP):
                break
            depth -= 1
        branch, number, earlier = branches[place], next_number[depth], depth
        next_number[depth] += 1
        while earlier and branches[led[earlier]].feature != feature[parent]:
            earlier -= 1
        branch.depth, branch.feature, branch.earlier = depth + 1, feature[parent], earlier
        n_features[depth + 1] = n_features[depth] + int64(earlier == 0)
        most_features = max(most_features, n_features[depth + 1])
        if number == n_children[parent]:
            branch.node, branch.number, branch.is_end = parent, STOP, True
            continue
        node = first_child[parent] + number
        branch.node, branch.number, branch.is_end = node, number, n_children[node] == 0
        branch.blend_share = blend_share[node]
        branch.usual = share[node] * (branches[led[earlier]].usual if earlier else 1.0)
        if n_children[node]:
            depth += 1
            led[depth], next_number[depth] = place, 0
    return most_features


@kernel
def _explain_rows(
    branches: np.ndarray,
    splits: Splits,
    missing: np.ndarray,
    value: np.ndarray,
    points: np.ndarray,
    path: Path,
    cells: Cells,
    start: int,
    stop: int,
    found: np.ndarray,
) -> None:
    for row in range(start, stop):
        path.taken[0] = choose_branch(splits, missing, int64(0), cells, row)[0]
        depth = 0
        for place in range(len(branches) + 1):
            while depth >= (branches[place].depth if place < len(branches) else 1):
                _leave(branches, path, depth, found[row])
                depth -= 1
            if place == len(branches):
                break
            depth += 1
            _enter(branches, place, value, points, path)
            if not branches[place].is_end:
                path.taken[depth] = choose_branch(splits, missing, branches[place].node, cells, row)[0]


@inlined
def _enter(branches: np.ndarray, place: int, value: np.ndarray, points: np.ndarray, path: Path) -> None:
    """Put the feature's new factor in place of its earlier one."""
    branch = branches[place]
    depth, earlier, taken = branch.depth, branch.earlier, path.taken[branch.depth - 1]
    own = path.own[earlier] * (branch.blend_share if taken == BLEND else 1.0 * (taken == branch.number))
    path.branch[depth], path.own[depth] = place, own
    for point in range(len(points)):
        factor = branch.usual + (own - branch.usual) * points[point]
        inverse = 1.0 / factor if factor > 0 else 0.0
        path.product[depth, point] = path.product[depth - 1, point] * path.inverse[earlier, point] * factor
        path.inverse[depth, point], path.gain[depth, point] = inverse, (own - branch.usual) * inverse
    for output in range(value.shape[1]):
        answer = value[branch.node, output] if branch.is_end else 0.0
        for point in range(len(points)):
            path.below[depth, output, point] = answer * path.product[depth, point]


@inlined
def _leave(branches: np.ndarray, path: Path, depth: int, found: np.ndarray) -> None:
    """Credit the feature for the leaves below, less what its earlier branch will be credited for the same leaves."""
    branch = branches[path.branch[depth]]
    for output in range(found.shape[1]):
        credit = 0.0
        for point in range(path.gain.shape[1]):
            below = path.below[depth, output, point]
            credit += below * (path.gain[depth, point] - path.gain[branch.earlier, point])
            path.below[depth - 1, output, point] += below
        found[branch.feature, output] += credit
