"""What must hold of a `Tree` that comes from outside. Kernels check no bounds, so this comes first."""

import numpy as np

from sapwood.tree.schema import Kind
from sapwood.tree.tables import Equations, owners
from sapwood.tree.tree import BLEND, QUANTILE_LEVELS, STOP, Tree

# How far rounding may take a probability below 0, or a node's probabilities from a sum of 1.
PROBABILITY_SLACK = 1e-6

# The thresholds that stand for a date or a time, from the first to just past the last.
_TIMES = {Kind.DATE: (-1e8, 1e8), Kind.DATETIME: (-9e18, 9e18), Kind.TIME: (0, 86_400e6), Kind.DURATION: (-9e18, 9e18)}


def check_tree(tree: Tree) -> None:
    """Raise a ValueError that names the first fault. The shape and the positions of names are trusted."""
    _check_routes(tree)
    _check_splits(tree)
    _check_bands(tree)
    _check_values(tree)
    _check_statements(tree)
    if tree.equations is not None:
        _check_equations(tree, tree.equations)
    if tree.alpha is not None:
        rises = tree.alpha > tree.alpha[np.maximum(tree.parent, 0)]
        _refuse(rises & (tree.n_children > 0), "has an alpha above its parent's")


def _refuse(faulty: np.ndarray, fault: str, node_of: np.ndarray | None = None) -> None:
    if faulty.any():
        first = faulty.argmax()
        raise ValueError(f"node {first if node_of is None else node_of[first]} {fault}")


def _repeated(level: np.ndarray, owner: np.ndarray) -> np.ndarray:
    return (np.diff(level, prepend=-1) == 0) & (np.diff(owner, prepend=-1) == 0)


def _check_routes(tree: Tree) -> None:
    leaf = tree.n_children == 0
    _refuse(tree.n_children == 1, "has only one child")
    _refuse(leaf != (np.diff(tree.splits.start) == 0), "must have both children and a split, or neither")
    _refuse(leaf & (tree.missing != STOP), "is a leaf, but passes missing values on")
    _refuse(tree.missing >= tree.n_children, "sends missing values down a branch that it does not have")
    below = np.bincount(tree.parent[1:], tree.weight[1:], tree.n_nodes)
    _refuse((tree.missing == BLEND) & ~((below > 0) & (below < np.inf)), "blends children that have no weight")


def _check_splits(tree: Tree) -> None:
    splits, columns = tree.splits, tree.schema.columns
    node = owners(splits.start)
    category = np.array([column.kind is Kind.CATEGORY for column in columns])[splits.feature]
    ignored = np.array([column.kind is Kind.IGNORED for column in columns])[splits.feature]
    primary = splits.start[node] == np.arange(len(node))
    _refuse(ignored, "splits on a feature that was set aside", node)
    _refuse(category != np.isnan(splits.threshold), "has the wrong kind of split for its feature", node)
    _refuse(splits.flipped & (primary | category), "flips a split that is not a surrogate's threshold", node)
    bounds = [(0, len(c.levels)) if c.levels else _TIMES.get(c.kind, (-np.inf, np.inf)) for c in columns]
    least, limit = np.array(bounds)[splits.feature].T
    cuts, owner = np.append(splits.threshold, splits.later_cut), np.append(np.arange(len(node)), splits.later_cut_split)
    outside = (cuts < least[owner]) | ((cuts >= limit[owner]) & (cuts < np.inf))
    _refuse(outside, "has a threshold that its feature cannot have", node[owner])
    split = owners(splits.level_start)
    beyond = splits.branch >= tree.n_children[node[split]]
    _refuse(beyond, "sends a level down a branch that it does not have", node[split])
    _refuse(_repeated(splits.level, split), "lists a level twice", node[split])


def _check_bands(tree: Tree) -> None:
    splits = tree.splits
    split, start = splits.later_cut_split, splits.later_cut_start()
    node = owners(splits.start)[split]
    _refuse(splits.start[node] != split, "has a surrogate with several cuts", node)
    place = np.arange(len(split)) - start[split]
    before = np.where(place == 0, splits.threshold[split], np.roll(splits.later_cut, 1))
    _refuse(~(before < splits.later_cut), "has cuts that do not ascend", node)
    _refuse(place + 3 > tree.n_children[node], "has more bands than children", node)


def _check_statements(tree: Tree) -> None:
    if unknown := {*tree.monotone, *tree.round_to} - set(tree.schema.names):
        raise ValueError(f"a constraint names {min(unknown)!r:.80}, which is not among the features")
    if tree.bounds is not None and (tree.equations is None or tree.bounds[0] > tree.bounds[1]):
        raise ValueError("bounds need equations, and the lower comes first")
    if (tree.error_quantiles is None) == bool(tree.error_scale) or (tree.error_scale and tree.equations is None):
        raise ValueError("error_quantiles and error_scale go together, and need equations")
    if len({array is None for array in (tree.statistic, tree.degrees_of_freedom, tree.log_p)}) > 1:
        raise ValueError("a test needs its statistic, its degrees of freedom and its log_p")
    if tree.degrees_of_freedom is not None and tree.degrees_of_freedom.shape[1] not in (1, 2):
        raise ValueError("a test has one or two degrees_of_freedom")


def _check_values(tree: Tree) -> None:
    classes = tree.schema.classes
    width = tree.schema.target.n_outputs
    shapes = {
        "value": (tree.n_nodes, width),
        "counts": (tree.n_nodes, width),
        "costs": (width, width),
        "class_weight": (width,),
        "mean": (tree.n_nodes,),
        "quantiles": (tree.n_nodes, len(QUANTILE_LEVELS)),
    }
    for name, shape in shapes.items():
        if (array := getattr(tree, name)) is None:
            continue
        if name != "value" and (classes is None) != (name in ("mean", "quantiles")):
            raise ValueError(f"the tree has {name}, but its target has {'no ' * (classes is None)}classes")
        if array.shape != shape:
            raise ValueError(f"{name} has the shape {array.shape}, but the target needs {shape}")
    if classes is not None:
        unlikely = (np.abs(tree.value - 0.5) > 0.5 + PROBABILITY_SLACK).any(axis=1)
        _refuse(unlikely, "has a probability that is not between 0 and 1")
        _refuse(np.abs(tree.value.sum(axis=1) - 1) > PROBABILITY_SLACK, "has probabilities that do not sum to 1")
    if tree.counts is not None:
        _refuse(tree.counts.min(axis=1) < -PROBABILITY_SLACK * tree.weight[0], "has a negative count")


def _check_equations(tree: Tree, equations: Equations) -> None:
    columns = tree.schema.columns
    if tree.schema.classes is not None:
        raise ValueError("the tree has equations, but its target has classes")
    if len(equations.fill) != len(columns):
        raise ValueError(f"there are {len(equations.fill)} fill values for {len(columns)} features")
    for j in np.unique(equations.feature):
        column, fill = columns[j], equations.fill[j]
        if column.kind is Kind.IGNORED or np.isnan(fill):
            raise ValueError(f"an equation uses {column.name!r}, which was set aside or has no fill value")
        if column.kind is Kind.CATEGORY and not (fill.is_integer() and 0 <= fill < len(column.levels)):
            raise ValueError(f"the fill value of {column.name!r} is not the position of a level")
    node, term = owners(equations.start), owners(equations.level_start)
    bare = (tree.schema.n_levels[equations.feature] > 0) & (np.diff(equations.level_start) == 0)
    _refuse(bare, "has a term on a category that names no levels", node)
    _refuse(_repeated(equations.level, term), "lists a level twice", node[term])
